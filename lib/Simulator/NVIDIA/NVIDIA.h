//===- NVIDIA.h - The parts of the NVIDIA simulator -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_SIMULATOR_NVIDIA_NVIDIA_H
#define QUANTIR_LIB_SIMULATOR_NVIDIA_NVIDIA_H

#include "../Models.h"

namespace quantir::sim::nvidia {

constexpr unsigned kLanes = 32;

constexpr ChipSet kSm80 = 1, kSm89 = 2, kSm90a = 4, kSm100a = 8, kSm120a = 16;
constexpr ChipSet kSm90Up = kSm90a | kSm100a | kSm120a;

constexpr ChipSet kBlackwell = kSm100a | kSm120a;

InstructionTable getConversions();
InstructionTable getMatrixInstructions();
InstructionTable getMatrixMoves();
InstructionTable getTensorMemoryInstructions();
InstructionTable getTensorMemoryMMAs();
InstructionTable getTensorMemoryMoves();
InstructionTable getMBarrierInstructions();
InstructionTable getBulkCopyInstructions();
InstructionTable getWarpgroupInstructions();
InstructionTable getWgmmaInstructions();

/// Turns `ld`, `st`, `mov`, `setp` and `bra` into plain IR, and any other
/// statement into a call of `ptx.OPCODE` with the sources in order. It returns
/// the destinations, which for `wgmma` are also the first sources.
llvm::Error expandInlinePTX(llvm::CallInst &call);
/// Makes it a fault to use a result of `wgmma` before its wait.
void guardAccumulators(llvm::Function &function);

} // namespace quantir::sim::nvidia

#endif // QUANTIR_LIB_SIMULATOR_NVIDIA_NVIDIA_H
