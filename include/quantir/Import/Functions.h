//===- Functions.h - A checkpoint's layers as IR --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_IMPORT_FUNCTIONS_H
#define QUANTIR_IMPORT_FUNCTIONS_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "quantir/Checkpoint/Layer.h"

namespace quantir::checkpoint {

/// A module with the recipes of `forms`, and a function for each that takes the
/// input and then the form's arguments. Every form must have a function's name.
mlir::OwningOpRef<mlir::ModuleOp>
buildModule(llvm::ArrayRef<const Form *> forms, mlir::MLIRContext *context);

} // namespace quantir::checkpoint

#endif // QUANTIR_IMPORT_FUNCTIONS_H
