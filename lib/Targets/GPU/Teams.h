//===- Teams.h - What neighbouring threads tell each other ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_TARGETS_GPU_TEAMS_H
#define QUANTIR_LIB_TARGETS_GPU_TEAMS_H

#include "quantir/Targets/GPU/Launch.h"

// Values are i32 or f32 scalars, and `team` is a power of two or the whole
// workgroup. Every thread of the workgroup must get to each of these.

namespace quantir::device {

/// The `value` of the lane whose number differs by the bits of `distance`.
Expr exchange(const Workgroup &group, Expr value, int64_t distance);

/// Combines the values of every `stride`th thread in each run of `team`, as far
/// as they are in one wave. `combine` must commute, so that all get one result.
Expr reduceLanes(const Workgroup &group, Expr value, int64_t stride,
                 int64_t team, Expr (*combine)(Expr, Expr));

/// Combines the values in each run of `team` threads.
Expr reduceTeam(Workgroup &group, Expr value, int64_t team,
                Expr (*combine)(Expr, Expr));

} // namespace quantir::device

#endif // QUANTIR_LIB_TARGETS_GPU_TEAMS_H
