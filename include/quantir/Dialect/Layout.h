//===- Layout.h - The public layout of quantized tensors ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_DIALECT_LAYOUT_H
#define QUANTIR_DIALECT_LAYOUT_H

#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"
#include "quantir/Numerics/Format.h"

namespace quantir {

/// The tensors that together make one quantized tensor. Those that the format
/// lacks are null.
struct Quantized {
  Format format;
  mlir::Value values;
  mlir::Value scale;
  mlir::Value zeroPoint;
  mlir::Value outerScale;
};

/// The element type that ops infer for `element`: bf16, f16, f32, or else i8.
/// Operands may also be ui8 or MLIR's own 8-bit float type: the same bytes.
mlir::Type getStorageType(mlir::MLIRContext *context, Element element);

/// BF16, FP16 or F32 for those MLIR types.
std::optional<Element> getFloatElement(mlir::Type type);

/// The parts of a tensor of logical `shape` [..., R, K], which may be dynamic.
/// Values are [..., R, K], or [..., R, ceil(K / 2)] if 4-bit.
mlir::RankedTensorType getValuesType(mlir::MLIRContext *context,
                                     const Format &format,
                                     llvm::ArrayRef<int64_t> shape);
/// [..., ceil(R / blockRows), ceil(K / blockColumns)], or rank 0 per tensor.
/// Wherever rank 0 is inferred, an operand of shape [1] or [1, 1] also serves.
mlir::RankedTensorType getScaleType(mlir::MLIRContext *context,
                                    const Format &format,
                                    llvm::ArrayRef<int64_t> shape);
/// The scale's shape, in i8.
mlir::RankedTensorType getZeroPointType(mlir::MLIRContext *context,
                                        const Format &format,
                                        llvm::ArrayRef<int64_t> shape);
/// f32: rank 0 per tensor, [..., R, 1] per row.
mlir::RankedTensorType getOuterScaleType(mlir::MLIRContext *context,
                                         const Format &format,
                                         llvm::ArrayRef<int64_t> shape);

/// Emits a `cf.assert` for each rule of the primitive `op` that dynamic sizes
/// kept its verifier from checking.
void emitShapeAssertions(mlir::OpBuilder &builder, mlir::Operation *op);

} // namespace quantir

#endif // QUANTIR_DIALECT_LAYOUT_H
