//===- Lowerings.h - Each primitive as linalg ops -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_TARGETS_LINALG_LOWERINGS_H
#define QUANTIR_LIB_TARGETS_LINALG_LOWERINGS_H

#include "quantir/Dialect/Ops.h"
#include "quantir/Transforms/TensorBuilder.h"

namespace quantir::to_linalg {

using Results = llvm::SmallVector<mlir::Value>;

/// Each takes an empty tensor per result of `op`, and returns them filled.
Results lower(TensorBuilder &b, QuantizeOp op, mlir::ValueRange outputs);
Results lower(TensorBuilder &b, QuantizeBothOp op, mlir::ValueRange outputs);
Results lower(TensorBuilder &b, AmaxOp op, mlir::ValueRange outputs);
Results lower(TensorBuilder &b, DequantizeOp op, mlir::ValueRange outputs);
Results lower(TensorBuilder &b, KroneckerQuantOp op, mlir::ValueRange outputs);
Results lower(TensorBuilder &b, ScaledMMOp op, mlir::ValueRange outputs);
Results lower(TensorBuilder &b, GroupedScaledMMOp op, mlir::ValueRange outputs);
Results lower(TensorBuilder &b, SortByExpertOp op, mlir::ValueRange outputs);
Results lower(TensorBuilder &b, RmsNormOp op, mlir::ValueRange outputs);
Results lower(TensorBuilder &b, SwigluOp op, mlir::ValueRange outputs);
Results lower(TensorBuilder &b, CacheWriteOp op, mlir::ValueRange outputs);
Results lower(TensorBuilder &b, AttentionOp op, mlir::ValueRange outputs);

/// Quantizes `floats.values` under the stored scales that come with them.
/// `outputs` are as the results of `quant.quantize`.
Results quantize(TensorBuilder &b, Quantized floats, mlir::Value clipRatio,
                 mlir::ValueRange outputs);

} // namespace quantir::to_linalg

#endif // QUANTIR_LIB_TARGETS_LINALG_LOWERINGS_H
