//===- Warpgroup.h - Four warps that act as one ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_SIMULATOR_NVIDIA_WARPGROUP_H
#define QUANTIR_LIB_SIMULATOR_NVIDIA_WARPGROUP_H

#include "NVIDIA.h"

namespace quantir::sim::nvidia::warpgroup {

constexpr unsigned kWarps = 4, kThreads = kWarps * kLanes;
constexpr unsigned kMaxGroups = 1024 / kThreads;

/// A thread of the group that `warp` is in.
inline Thread &getThread(Warp &warp, unsigned index) {
  return warp.block.getWarp(warp.index / kWarps * kWarps +
                            index / kLanes)[index % kLanes];
}

/// Holds a warp until the others of its group come. True for the last one,
/// which acts for them all and then calls `proceed`.
bool meet(Warp &warp);
void proceed(Warp &warp);

/// An operand, which must be the same in all the threads that have met.
uint64_t getUniform(Warp &warp, unsigned operand);

} // namespace quantir::sim::nvidia::warpgroup

#endif // QUANTIR_LIB_SIMULATOR_NVIDIA_WARPGROUP_H
