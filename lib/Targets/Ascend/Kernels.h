//===- Kernels.h - The generators of the Ascend kernels -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_TARGETS_ASCEND_KERNELS_H
#define QUANTIR_LIB_TARGETS_ASCEND_KERNELS_H

#include "quantir/Dialect/Ops.h"
#include "quantir/Selection/Kernel.h"
#include "quantir/Targets/Ascend/Builder.h"

namespace quantir::ascend {

using Values = llvm::SmallVector<mlir::Value>;

/// How elements reach and leave `format`.
Fit describeCasts(const Format &format, const Chip &chip);
/// Fills `outputs`, which are the values and then each computed scale. `stored`
/// has the format and the stored operands. A `producer` of `input` joins the
/// step.
Values emitQuantizeStep(KernelBuilder &builder, mlir::Value input,
                        const Quantized &stored, mlir::Value clipRatio,
                        llvm::ArrayRef<mlir::Value> outputs,
                        mlir::Operation *producer = nullptr);
Values generateQuantize(KernelBuilder &builder, mlir::Operation *op);
Values generateQuantizeBoth(KernelBuilder &builder, mlir::Operation *base);
Values generateAmax(KernelBuilder &builder, mlir::Operation *base);
Values generateDequantize(KernelBuilder &builder, mlir::Operation *op);

/// Of a `quant.rms_norm` or a `quant.swiglu`.
Values generateRows(KernelBuilder &builder, mlir::Operation *op);

Values generateSort(KernelBuilder &builder, mlir::Operation *op);

Values generateCacheWrite(KernelBuilder &builder, mlir::Operation *op);
Values generateAttention(KernelBuilder &builder, mlir::Operation *op);

Fit describeKronecker(mlir::Operation *op, const Chip &chip);
Values generateKronecker(KernelBuilder &builder, mlir::Operation *op);

struct Method;
Values generateMatmul(KernelBuilder &builder, ProductOp op,
                      const Method &method);

} // namespace quantir::ascend

#endif // QUANTIR_LIB_TARGETS_ASCEND_KERNELS_H
