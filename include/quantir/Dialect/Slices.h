//===- Slices.h - A rank's part of a tensor -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_DIALECT_SLICES_H
#define QUANTIR_DIALECT_SLICES_H

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/BuiltinTypes.h"
#include "quantir/Numerics/Split.h"
#include "quantir/TensorIO/Slice.h"

namespace quantir {

/// The value of `quantir.slice`.
mlir::ArrayAttr getSliceAttr(mlir::MLIRContext *context, const Slice &slice);

/// Nothing unless `attribute` is such a value, and gives a tensor of `type`.
std::optional<Slice> readSliceAttr(mlir::Attribute attribute, mlir::Type type);

} // namespace quantir

#endif // QUANTIR_DIALECT_SLICES_H
