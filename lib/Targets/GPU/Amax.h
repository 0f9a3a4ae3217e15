//===- Amax.h - The largest magnitude in a tensor -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_TARGETS_GPU_AMAX_H
#define QUANTIR_LIB_TARGETS_GPU_AMAX_H

#include "Traversal.h"

// Each workgroup leaves its amax in `partials` for the next launch to finish,
// which needs neither atomics nor zeroed memory.

namespace quantir::device {

/// The most workgroups that search a tensor.
constexpr int64_t kPartials = kThreads;

/// At least one.
Expr countSearchers(const DenseRows &input);

/// Reads nothing if the f32 at `unless` is above zero.
void searchTensor(Launcher &launcher, llvm::StringRef name,
                  const DenseRows &input, bool isFinite, Expr partials,
                  Expr unless = {});

void storePartial(Workgroup &group, Expr amax, Expr partials);

/// Stores the largest of `count` partials at `result`.
void finishAmax(Launcher &launcher, Expr partials, Expr count, Expr result);

} // namespace quantir::device

#endif // QUANTIR_LIB_TARGETS_GPU_AMAX_H
