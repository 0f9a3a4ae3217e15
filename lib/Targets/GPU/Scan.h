//===- Scan.h - Running sums across a workgroup ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_TARGETS_GPU_SCAN_H
#define QUANTIR_LIB_TARGETS_GPU_SCAN_H

#include "quantir/Targets/GPU/Launch.h"

namespace quantir::device {

struct Scan {
  /// For each of a thread's numbers, the sum of all before it.
  Exprs before;
  Expr total;
};

/// Adds up integers in the order of the threads, of which there are `kThreads`.
/// All of them must get here.
Scan scan(Workgroup &group, llvm::ArrayRef<Expr> numbers);

/// The thread's share of the i32 `counts`, which are dealt out in equal runs.
/// Negative ones are 0, and so are those past the end.
Exprs loadCounts(const Workgroup &group, Expr counts, int64_t size);

} // namespace quantir::device

#endif // QUANTIR_LIB_TARGETS_GPU_SCAN_H
