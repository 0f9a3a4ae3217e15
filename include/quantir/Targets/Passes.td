//===- Passes.td - Conversions to targets ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_TARGETS_PASSES_TD
#define QUANTIR_TARGETS_PASSES_TD

include "mlir/Pass/PassBase.td"

def ConvertQuantToLinalgPass : Pass<"convert-quant-to-linalg", "::mlir::ModuleOp"> {
  let summary = "Lowers the primitives to upstream tensor ops";
}

#endif // QUANTIR_TARGETS_PASSES_TD
