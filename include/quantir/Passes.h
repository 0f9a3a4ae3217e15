//===- Passes.h - The passes ----------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_PASSES_H
#define QUANTIR_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace quantir {

#define GEN_PASS_DECL
#include "quantir/Passes.h.inc"

#define GEN_PASS_REGISTRATION
#include "quantir/Passes.h.inc"

} // namespace quantir

#endif // QUANTIR_PASSES_H
