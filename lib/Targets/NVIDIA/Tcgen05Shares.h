//===- Tcgen05Shares.h - Who gets warps and tensor memory -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_TARGETS_NVIDIA_TCGEN05SHARES_H
#define QUANTIR_LIB_TARGETS_NVIDIA_TCGEN05SHARES_H

#include "TensorMemory.h"
#include "quantir/Targets/GPU/Product.h"

namespace quantir::device::nvidia::tcgen05 {

/// A side without scales reads ones, for up to 256 rows.
constexpr int64_t kUnitColumns = 2 * kScaleColumns;
/// The columns of sums that a warp reads at a time.
constexpr int64_t kChunkColumns = 32;
/// Of a chunk that is being transposed: its rows are padded past the banks.
constexpr int64_t kTransposePitch = (kWarp + 4) * 4;

/// How a tiling shares out warps and tensor memory.
struct Shares {
  Shares(const Method &method, const Tiling &tiling);

  /// The shared memory through which a warp stores a chunk: its sums if they
  /// must be transposed, and else its 16-bit results.
  static int64_t countBufferBytes(const Tiling &tiling);
  /// The shared memory that is not the ring's.
  static int64_t countReservedBytes(const Method &method, const Tiling &tiling);

  bool isSwapped;
  /// The rows of `b`.
  int64_t n;
  /// In warpgroups. Finishers come first, then wideners, then single warps.
  int64_t finishers;
  int64_t wideners = 0;
  /// Of a thread, if finishers take some from the others for their totals.
  int64_t finisherRegisters = 0;
  int64_t otherRegisters = 0;

  /// Buffers of sums start at column 0, `stride` apart. If that is less than
  /// `n`, two of them overlap and share one slot of their ring.
  int64_t sumSlots;
  int64_t stride;
  /// The widened weights of a stage take a slot.
  int64_t weights = 0;
  int64_t weightSlots = 0;
  int64_t weightColumns = 0;
  /// The scales of a stage, tile after tile along K.
  int64_t aScales = 0;
  int64_t bScales = 0;
  /// All that are allocated.
  int64_t columns;
};

} // namespace quantir::device::nvidia::tcgen05

#endif // QUANTIR_LIB_TARGETS_NVIDIA_TCGEN05SHARES_H
