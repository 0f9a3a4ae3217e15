//===- Wgmma.h - The product of a warpgroup -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_TARGETS_NVIDIA_WGMMA_H
#define QUANTIR_LIB_TARGETS_NVIDIA_WGMMA_H

#include "quantir/Targets/GPU/Product.h"

namespace quantir::device::nvidia {

/// The rows of `a` in every wgmma, and those of one warp.
constexpr int64_t kWgmmaRows = 64;
constexpr int64_t kWgmmaWarpRows = 16;

/// D = A B + D, or D = A B.
struct Wgmma {
  Element aElement;
  Element bElement;
  int64_t n;
  /// A descriptor, or four registers.
  Exprs a;
  Expr b;
  bool adds;

  /// Starts it. Only another of the same `n` may touch the results, or the
  /// registers of `a`, before `awaitWgmmas`.
  void start(Emitter &e, llvm::MutableArrayRef<Expr> sums) const;
};

/// Where a warp's lanes hold the sums of a wgmma of `n` columns.
FragmentLayout getWgmmaSums(int64_t n);

/// Keeps LLVM, which does not know that wgmma is asynchronous, from moving the
/// writes of `registers` below this point, or later reads above it.
void pinRegisters(Emitter &e, llvm::MutableArrayRef<Expr> registers);

/// A group of wgmmas lies between these two.
void openWgmmas(Emitter &e);
void commitWgmmas(Emitter &e);
/// Waits until at most the last `pending` groups are under way.
void awaitWgmmas(Emitter &e, int64_t pending);

} // namespace quantir::device::nvidia

#endif // QUANTIR_LIB_TARGETS_NVIDIA_WGMMA_H
