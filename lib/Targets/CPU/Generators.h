//===- Generators.h - The CPU kernels' generators -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_TARGETS_CPU_GENERATORS_H
#define QUANTIR_LIB_TARGETS_CPU_GENERATORS_H

#include "Dot.h"
#include "quantir/Dialect/Ops.h"
#include "quantir/Selection/KernelBuilder.h"

namespace quantir::cpu {

using Results = llvm::SmallVector<mlir::Value>;

Results generateMatmul(KernelBuilder &builder, ProductOp op, const Dot &dot);
Results generateQuantize(KernelBuilder &builder, QuantizeOp op);
Results generateQuantizeBoth(KernelBuilder &builder, QuantizeBothOp op);
Results generateAmax(KernelBuilder &builder, AmaxOp op);
Results generateDequantize(KernelBuilder &builder, DequantizeOp op);
Results generateKroneckerQuant(KernelBuilder &builder, KroneckerQuantOp op);
/// For a `quant.rms_norm` or a `quant.swiglu`.
Results generateRows(KernelBuilder &builder, mlir::Operation *op);
Results generateSort(KernelBuilder &builder, SortByExpertOp op);
Results generateCacheWrite(KernelBuilder &builder, CacheWriteOp op);
Results generateAttention(KernelBuilder &builder, AttentionOp op);

/// The step that quantizes `input` into the op's results. `stored` holds the
/// format, and those of its parts that are not to be computed. With a
/// `producer`, the step computes `input` too.
Results emitQuantizeStep(KernelBuilder &builder, mlir::Value input,
                         const Quantized &stored, mlir::Value clipRatio,
                         mlir::Operation *producer = nullptr);

} // namespace quantir::cpu

#endif // QUANTIR_LIB_TARGETS_CPU_GENERATORS_H
