//===- Blocks.h - The functions of norms, attention and experts -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_IMPORT_BLOCKS_H
#define QUANTIR_LIB_IMPORT_BLOCKS_H

#include "Operands.h"

namespace quantir::checkpoint {

/// What the function of a form that is not linear takes before its tensors.
llvm::SmallVector<mlir::Type> getBlockInputs(mlir::Builder &builder,
                                             const Form &form);

/// These give the function's results.
llvm::SmallVector<mlir::Value> emitNorm(TensorBuilder &b, const Form &form,
                                        mlir::ValueRange inputs,
                                        mlir::ValueRange stored);
llvm::SmallVector<mlir::Value> emitAttention(TensorBuilder &b, const Form &form,
                                             mlir::ValueRange inputs,
                                             mlir::ValueRange stored);
mlir::Value emitMixture(TensorBuilder &b, const Form &form,
                        llvm::StringRef recipe, mlir::ValueRange inputs,
                        mlir::ValueRange stored);

} // namespace quantir::checkpoint

#endif // QUANTIR_LIB_IMPORT_BLOCKS_H
