//===- TileStore.h - Results that leave by TMA ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_TARGETS_NVIDIA_TILESTORE_H
#define QUANTIR_LIB_TARGETS_NVIDIA_TILESTORE_H

#include "Async.h"
#include "quantir/Targets/GPU/Product.h"

namespace quantir::device::nvidia {

/// Stores a warpgroup's 16-bit results in squares: stmatrix lays one out in a
/// buffer, and TMA writes it in whole lines while the warpgroup goes on.
class TileStore {
public:
  static constexpr int64_t kSide = 64;
  static constexpr int64_t kBufferBytes = kSide * kSide * 2;

  /// On the host.
  TileStore(Launcher &launcher, const Plan &plan);

  /// Whether it can store this product. Often a constant.
  Expr isPossible() const { return possible; }
  /// In the device function, after all other memory. Each of `warpgroups` gets
  /// as many buffers as fit, which must be at least one.
  void allocate(Workgroup &group, int64_t warpgroups);

  /// `sums` are those of a square, as wgmma leaves them. `warp` counts from the
  /// first one that multiplies.
  void store(const Work &work, const Sums &sums, Expr warp, Expr lane);
  /// Waits until shared memory is no longer needed.
  void drain(Expr warp) const;

private:
  /// Runs `body` in the one thread of a warpgroup that issues its stores.
  void inIssuer(Expr warp, llvm::function_ref<void()> body) const;

  Emitter &e;
  const Plan &plan;
  Expr possible;
  Expr map;
  Expr memory;
  int64_t buffers = 0;
  int64_t squares = 0;
};

} // namespace quantir::device::nvidia

#endif // QUANTIR_LIB_TARGETS_NVIDIA_TILESTORE_H
