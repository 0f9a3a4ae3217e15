//===- AMD.h - The parts of the AMD simulator -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_SIMULATOR_AMD_AMD_H
#define QUANTIR_LIB_SIMULATOR_AMD_AMD_H

#include "../Models.h"

namespace quantir::sim::amd {

constexpr unsigned kLanes = 64;

constexpr ChipSet kGfx942 = 1, kGfx950 = 2;

InstructionTable getCrossLaneInstructions();
InstructionTable getMemoryInstructions();
InstructionTable getMatrixInstructions();

} // namespace quantir::sim::amd

#endif // QUANTIR_LIB_SIMULATOR_AMD_AMD_H
