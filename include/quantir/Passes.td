//===- Passes.td - The passes ---------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_PASSES_TD
#define QUANTIR_PASSES_TD

include "quantir/Transforms/Passes.td"
include "quantir/Selection/Passes.td"
include "quantir/Targets/Passes.td"

#endif // QUANTIR_PASSES_TD
