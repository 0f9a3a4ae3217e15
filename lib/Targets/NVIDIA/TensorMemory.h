//===- TensorMemory.h - The tcgen05 instructions --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_TARGETS_NVIDIA_TENSORMEMORY_H
#define QUANTIR_LIB_TARGETS_NVIDIA_TENSORMEMORY_H

#include "Async.h"
#include "quantir/Targets/GPU/MatrixInstruction.h"

// Tensor memory is 128 lanes by 512 columns of words. An address is an i32 with
// the lane in its high half, so adding to it moves by columns.

namespace quantir::device::nvidia::tcgen05 {

constexpr int64_t kLanes = 128;
constexpr int64_t kColumns = 512;
/// What one instruction reads of each row, whatever the element.
constexpr int64_t kRowBytes = 32;
/// The columns that a tile of 128 x 4 scales takes.
constexpr int64_t kScaleColumns = 4;

/// A whole warp runs these. `allocate` writes the address to shared memory, and
/// a workgroup can do it only once.
void allocate(Emitter &e, Expr shared, int64_t columns);
void deallocate(Emitter &e, Expr address, int64_t columns);

/// Order a thread's accesses to tensor memory with a barrier.
void fenceBeforeSync(Emitter &e);
void fenceAfterSync(Emitter &e);

/// `address` in the 32 lanes that the i32 `warp` of the workgroup can reach.
Expr getQuarter(Expr address, Expr warp);
/// Each thread of a warp moves a vector of i32 along its own lane, and must
/// wait for that.
Expr load(Emitter &e, Expr quarter, int64_t columns);
void store(Emitter &e, Expr quarter, Expr words);
void awaitLoads(Emitter &e);
void awaitStores(Emitter &e);

/// Starts a copy of the tile of scales at `offset` bytes from `shared` to all
/// four quarters.
void copyScales(Emitter &e, Expr address, Expr shared, int64_t offset);

/// The i64 descriptor of all rows of `tile`, from `byte` on.
Expr describe(Emitter &e, const SharedTile &tile, int64_t byte);

struct Operand {
  Element element;
  /// A descriptor, or for `a` also an address.
  Expr values;
  /// The address of a tile of scales, for an instruction that applies them.
  Expr scales;
};

/// Starts a product of 128 rows of `a` by the i32 `n` rows of `b`, which the i1
/// `adds` adds to `sums`. Its scales start at column `firstScale` of their
/// tile.
void multiply(Emitter &e, const MatrixInstruction &instruction, Expr sums,
              const Operand &a, const Operand &b, Expr n, int64_t firstScale,
              Expr adds);

/// Arrives at `done` once this thread's copies and products have ended.
void commit(Barrier done);

} // namespace quantir::device::nvidia::tcgen05

#endif // QUANTIR_LIB_TARGETS_NVIDIA_TENSORMEMORY_H
