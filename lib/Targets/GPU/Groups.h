//===- Groups.h - The tiles of a grouped product --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_TARGETS_GPU_GROUPS_H
#define QUANTIR_LIB_TARGETS_GPU_GROUPS_H

#include "quantir/Targets/GPU/Product.h"

namespace quantir::device {

/// What a grouped product has beside a dense one's operands.
struct Groups {
  /// The room for a product of `m` x `k` in tiles of `height` rows. `plane` is
  /// the form in which the main loop reads the input's scales, if it does.
  static Expr countBytes(Expr m, Expr k, int64_t experts, int64_t height,
                         const std::optional<Plane> &plane);

  /// Launches the function that reads the counts. It lists the tiles, gives
  /// each its own batch of the plane, and zeroes the spare rows of the result.
  /// Returns `product` with those tiles.
  Product launch(Launcher &launcher, llvm::StringRef name, Product product,
                 int64_t height) const;

  Expr counts;
  int64_t experts;
  /// With a plane, the product's `lhs.rest` must still hold the scales.
  std::optional<Plane> plane;
  Expr workspace;
};

} // namespace quantir::device

#endif // QUANTIR_LIB_TARGETS_GPU_GROUPS_H
