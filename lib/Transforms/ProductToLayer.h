//===- ProductToLayer.h - Rewrites one product as a layer -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_TRANSFORMS_PRODUCTTOLAYER_H
#define QUANTIR_LIB_TRANSFORMS_PRODUCTTOLAYER_H

#include "StoredArguments.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "quantir/Dialect/Ops.h"

namespace quantir {

/// Computes the result of the contraction `op`, whose operand `weightIndex` is
/// the weight, by a layer under `recipe`. What the recipe stores is added to
/// `arguments`.
mlir::FailureOr<mlir::Value> emitLayer(mlir::linalg::LinalgOp op,
                                       unsigned weightIndex, RecipeOp recipe,
                                       StoredArguments &arguments);

} // namespace quantir

#endif // QUANTIR_LIB_TRANSFORMS_PRODUCTTOLAYER_H
