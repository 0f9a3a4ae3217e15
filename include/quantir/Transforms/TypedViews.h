//===- TypedViews.h - Tensors of f4E2M1FN as bytes ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_TRANSFORMS_TYPEDVIEWS_H
#define QUANTIR_TRANSFORMS_TYPEDVIEWS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace quantir {

bool isTypedView(mlir::Type type);

/// Gives the `quant` ops under `root` packed bytes in place of typed views.
void packTypedViews(mlir::Operation *root);

/// The same for a function that has no callers, whose arguments become bytes as
/// well. A dynamic K of such an argument is twice its bytes.
void packTypedViewsAndArguments(mlir::func::FuncOp function);

} // namespace quantir

#endif // QUANTIR_TRANSFORMS_TYPEDVIEWS_H
