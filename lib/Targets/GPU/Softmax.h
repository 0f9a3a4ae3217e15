//===- Softmax.h - Weighted sums whose weights are not yet normalized -----===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_TARGETS_GPU_SOFTMAX_H
#define QUANTIR_LIB_TARGETS_GPU_SOFTMAX_H

#include "quantir/Targets/GPU/Launch.h"

namespace quantir::device {

/// What one head has made of some tokens, in f32. A token's weight is
/// e^(logit - top).
struct Softmax {
  /// In memory `top` and `total` come first, and then the sums of all channels.
  static constexpr int64_t kHeaderBytes = 16;
  static int64_t countBytes(int64_t channels);

  /// Of no tokens, with sums for `width` channels.
  static Softmax getEmpty(Emitter &e, int64_t width);
  /// The `top` once there is a token with this logit too.
  static Expr raise(Expr top, Expr logit);

  /// `column` is the first channel, and like `width` a multiple of four.
  static Softmax load(Emitter &e, Expr record, Expr column, int64_t width);
  void store(Emitter &e, Expr record, Expr column) const;

  Softmax merge(const Softmax &other) const;
  /// Merges as `reduceLanes` does.
  Softmax mergeLanes(const Workgroup &group, int64_t stride,
                     int64_t team) const;

  Expr isEmpty() const;

  /// For loops and branches to carry.
  Exprs flatten() const { return {top, total, sums}; }
  static Softmax from(llvm::ArrayRef<Expr> flat) {
    return {flat[0], flat[1], flat[2]};
  }

  Expr top;
  /// The sum of the weights.
  Expr total;
  /// A vector with the weighted sum of each channel.
  Expr sums;
};

} // namespace quantir::device

#endif // QUANTIR_LIB_TARGETS_GPU_SOFTMAX_H
