//===- AMD.h - The parts of the AMD simulator -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_SIMULATOR_AMD_AMD_H
#define QUANTIR_LIB_SIMULATOR_AMD_AMD_H

#include "../Models.h"

namespace quantir::sim::amd {

constexpr ChipSet kGfx90a = 1, kGfx942 = 2, kGfx950 = 4, kGfx1201 = 8;
constexpr ChipSet kCDNA = kGfx90a | kGfx942 | kGfx950;

constexpr unsigned kMaxLanes = 64;

inline const Chip &getChip(const Thread &thread) {
  return thread.block.target.chip;
}
inline bool isOn(const Thread &thread, ChipSet chips) {
  return getChip(thread).bit & chips;
}

/// Lets the wave's next loads into LDS have new destinations.
void forgetDestinations(Warp &warp);

InstructionTable getConversionInstructions();
InstructionTable getCrossLaneInstructions();
InstructionTable getMemoryInstructions();
InstructionTable getMatrixInstructions();
InstructionTable getSynchronizationInstructions();

} // namespace quantir::sim::amd

#endif // QUANTIR_LIB_SIMULATOR_AMD_AMD_H
