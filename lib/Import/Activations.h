//===- Activations.h - What runs beside a layer's product -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_IMPORT_ACTIVATIONS_H
#define QUANTIR_LIB_IMPORT_ACTIVATIONS_H

#include "Operands.h"

namespace quantir::checkpoint {

/// Applies to `rows` those rotations of `form` that are on that side of it.
mlir::Value rotate(TensorBuilder &b, const Form &form, mlir::ValueRange stored,
                   mlir::Value rows, bool isOutput);

/// Does to the input what `quant.linear` has no operand for, and leaves in
/// `operands` what it has one for.
mlir::Value prepareInput(TensorBuilder &b, const Form &form, Operands &operands,
                         mlir::Value input);

} // namespace quantir::checkpoint

#endif // QUANTIR_LIB_IMPORT_ACTIVATIONS_H
