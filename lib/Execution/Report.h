//===- Report.h - What quant-run prints -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_EXECUTION_REPORT_H
#define QUANTIR_LIB_EXECUTION_REPORT_H

#include "quantir/Execution/Benchmark.h"
#include "quantir/Execution/Check.h"

namespace quantir {

void printSummaries(llvm::raw_ostream &out, llvm::ArrayRef<Tensor> results);

void printChecks(llvm::raw_ostream &out, llvm::ArrayRef<KernelCheck> checks);

/// `what` names the source of `expected`.
void printDistances(llvm::raw_ostream &out, llvm::StringRef what,
                    llvm::ArrayRef<Tensor> results,
                    llvm::ArrayRef<Tensor> expected);

/// Takes the counts of the launches so far, which belong to `phase`.
void printCounts(llvm::raw_ostream &out, llvm::StringRef phase, Call &call);

void printTiming(llvm::raw_ostream &out, const Timing &timing,
                 std::optional<double> operations);

} // namespace quantir

#endif // QUANTIR_LIB_EXECUTION_REPORT_H
