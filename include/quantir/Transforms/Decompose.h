//===- Decompose.h - Layers to primitives ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_TRANSFORMS_DECOMPOSE_H
#define QUANTIR_TRANSFORMS_DECOMPOSE_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/DialectRegistry.h"

namespace quantir {

/// Does what `--quant-decompose` does. A pass that calls this must depend on
/// the dialects of `getDecomposeDialects`.
mlir::LogicalResult decompose(mlir::ModuleOp module, bool hasF64 = true);

/// Adds the dialects whose ops `decompose` creates.
void getDecomposeDialects(mlir::DialectRegistry &registry);

} // namespace quantir

#endif // QUANTIR_TRANSFORMS_DECOMPOSE_H
