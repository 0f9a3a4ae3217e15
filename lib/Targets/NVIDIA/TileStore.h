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

/// What TMA needs to store 16-bit results in squares of `side`, each from a
/// `SharedTile`. It is made on the host, and a side of 0 stores nothing.
struct ResultMap {
  ResultMap(Launcher &launcher, const Plan &plan, int64_t side);

  /// Whether it can store the tile of `work`. Often a constant.
  Expr canStore(const Plan &plan, const Work &work) const;

  /// Whether it can store any tile.
  Expr isPossible;
  /// Null if it never can.
  Expr map;
};

/// The 16-bit results for `sums`, two to an i32.
Exprs packResults(Emitter &e, const Plan &plan, const Work &work,
                  const Sums &sums);

/// Stores a warpgroup's 16-bit results in squares: stmatrix lays one out in a
/// buffer, and TMA writes it in whole lines while the warpgroup goes on.
class TileStore {
public:
  static constexpr int64_t kSide = 64;
  static constexpr int64_t kBufferBytes = kSide * kSide * 2;

  /// On the host.
  TileStore(Launcher &launcher, const Plan &plan);

  Expr canStore(const Work &work) const { return result.canStore(plan, work); }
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
  ResultMap result;
  Expr memory;
  int64_t buffers = 0;
  int64_t squares = 0;
};

} // namespace quantir::device::nvidia

#endif // QUANTIR_LIB_TARGETS_NVIDIA_TILESTORE_H
