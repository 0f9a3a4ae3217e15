//===- Layers.h - How each layer decomposes -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_TRANSFORMS_LAYERS_H
#define QUANTIR_LIB_TRANSFORMS_LAYERS_H

#include "quantir/Codegen/Emitter.h"
#include "quantir/Dialect/Ops.h"
#include "quantir/Transforms/TensorBuilder.h"

namespace quantir {

/// Each builds the op's results in front of it.
mlir::Value decomposeRepack(RepackOp op);
mlir::Value decomposeMoe(MoeOp op, const Recipe &recipe);
llvm::SmallVector<mlir::Value> decomposeRoute(RouteOp op);

Format getInputFormat(LinearOp op, const Recipe &recipe);

/// Packing rounds K up to whole bytes, which hides a difference of one from
/// scaled_mm, so K is checked here. Gives scaled_mm's `k` if it needs one.
mlir::Value emitK(TensorBuilder &b, LinearOp op, const Recipe &recipe);

/// The integer that a trained f32 zero point stands for, as an f32.
Expr roundZeroPoint(const Format &format, Expr zeroPoint);

inline FormatAttr getAttr(mlir::Builder &builder, const Format &format) {
  return FormatAttr::get(builder.getContext(), format);
}

/// Quantizes `floats.values` under the stored scales that come with them,
/// unless they are in the format already.
Quantized quantizeIfNeeded(TensorBuilder &b, const Quantized &floats,
                           mlir::Value clipRatio = {});

} // namespace quantir

#endif // QUANTIR_LIB_TRANSFORMS_LAYERS_H
