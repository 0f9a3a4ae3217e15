//===- Passes.td - Passes that belong to a target -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_TARGETS_PASSES_TD
#define QUANTIR_TARGETS_PASSES_TD

include "mlir/Pass/PassBase.td"

def ConvertQuantToLinalgPass
    : Pass<"convert-quant-to-linalg", "::mlir::ModuleOp"> {
  let summary = "Lowers the primitives to upstream tensor ops";
  let description = [{
    Decomposes the layers, then replaces each primitive by `linalg`, `tensor`
    and `arith` ops that upstream passes can tile, bufferize and lower. What the
    verifier could not check of dynamic shapes becomes `cf.assert`. Upstream's
    own `quant` ops stay.

    Casts give the same bytes as on every other target, and need no support for
    narrow floats from the host. A product is one `linalg.contract`. It sums in
    i32 where both sides are integers, no scale varies along K, and a static K
    rules out overflow. Otherwise it sums in f64, in which no pair of scales
    overflows or underflows.

    `arith` has no unsigned types, so `ui8` elements pass through
    `builtin.unrealized_conversion_cast`, which `--reconcile-unrealized-casts`
    removes after conversion to LLVM.
  }];
}

#endif // QUANTIR_TARGETS_PASSES_TD
