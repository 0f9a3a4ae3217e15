//===- Tcgen05Shares.cpp - Who gets warps and tensor memory ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tcgen05Shares.h"

namespace quantir::device::nvidia::tcgen05 {

constexpr int64_t kMaxSlots = 4;

static int64_t countScaleColumns(const Side &side, int64_t rows,
                                 int64_t stageK) {
  if (side.scaleUse != ScaleUse::Instruction)
    return kUnitColumns;
  return llvm::divideCeilSigned(rows, kLanes) * kScaleColumns * stageK /
         side.staging.scales->getTileK();
}

/// Two where they have runs to add up, or scales for each row and column.
static int64_t countFinishers(const Method &method, const Tiling &tiling) {
  bool isBusy =
      method.run != 0 || (!tiling.isSwapped && !method.instruction->scale);
  return tiling.rows > kChunkColumns && isBusy ? 2 : 1;
}

Shares::Shares(const Method &method, const Tiling &tiling)
    : isSwapped(tiling.isSwapped), n(isSwapped ? tiling.rows : tiling.columns),
      finishers(countFinishers(method, tiling)) {
  bool widens = method.rhs.widening.has_value();
  if (widens) {
    int64_t fragments = tiling.stageK * method.rhs.sharedBits / 8 / kRowBytes;
    wideners = std::min(3 - finishers, fragments);
    weightColumns = tiling.stageK * infoOf(method.rhs.element).bits / 32;
  }

  // Three warpgroups start with 168 registers a thread, and four with 128.
  if (method.run != 0 && n > kLanes)
    std::tie(finisherRegisters, otherRegisters) = std::pair(224, 56);
  else if (method.run != 0 && widens && finishers == 2)
    std::tie(finisherRegisters, otherRegisters) = std::pair(160, 96);
  // Where buffers overlap, a finisher holds two chunks beside its addresses.
  else if (n > kLanes && wideners == 2)
    std::tie(finisherRegisters, otherRegisters) = std::pair(176, 112);

  int64_t aColumns = 0, bColumns = 0;
  if (method.instruction->scale) {
    aColumns = countScaleColumns(isSwapped ? method.rhs : method.lhs, kLanes,
                                 tiling.stageK);
    bColumns = countScaleColumns(isSwapped ? method.lhs : method.rhs, n,
                                 tiling.stageK);
  }

  int64_t room =
      (kColumns - aColumns - bColumns - 2 * weightColumns) & -kChunkColumns;
  sumSlots = std::min(room / n, method.run == 0 ? 2 : kMaxSlots);
  stride = std::min(n, room - n);
  assert(stride >= (method.run == 0 ? 0 : n) && "the tile is too large");
  int64_t end = std::max<int64_t>(sumSlots - 1, 1) * stride + n;

  if (widens) {
    weights = end;
    weightSlots = std::min(
        (kColumns - end - aColumns - bColumns) / weightColumns, kMaxSlots);
    end += weightSlots * weightColumns;
  }
  bScales = end;
  aScales = bScales + bColumns;
  columns = static_cast<int64_t>(llvm::PowerOf2Ceil(aScales + aColumns));
}

int64_t Shares::countBufferBytes(const Tiling &tiling) {
  return kChunkColumns * (tiling.isSwapped ? kTransposePitch : kWarp * 2);
}

int64_t Shares::countReservedBytes(const Method &method, const Tiling &tiling) {
  int64_t warps = countFinishers(method, tiling) * kWarpgroup / kWarp;
  // Aligning the buffers leaves a gap that holds all the barriers.
  return kSwizzlePeriod + warps * countBufferBytes(tiling);
}

} // namespace quantir::device::nvidia::tcgen05
