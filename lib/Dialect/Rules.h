//===- Rules.h - What each op over tensors supplies -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_DIALECT_RULES_H
#define QUANTIR_LIB_DIALECT_RULES_H

#include "Checker.h"

namespace quantir {

/// States the op's rules, for its verifier, for `emitShapeAssertions` and for
/// patterns that must keep it valid.
void checkRules(Checker &checker, QuantizeOp op);
void checkRules(Checker &checker, DequantizeOp op);
void checkRules(Checker &checker, FakeQuantOp op);
void checkRules(Checker &checker, KroneckerQuantOp op);
void checkRules(Checker &checker, ScaledMMOp op);
void checkRules(Checker &checker, LinearOp op);
void checkRules(Checker &checker, RepackOp op);

/// The shape of each result of a valid op.
llvm::SmallVector<Shape, 1> getResultShapes(QuantizeOp op);
llvm::SmallVector<Shape, 1> getResultShapes(DequantizeOp op);
llvm::SmallVector<Shape, 1> getResultShapes(FakeQuantOp op);
llvm::SmallVector<Shape, 1> getResultShapes(KroneckerQuantOp op);
llvm::SmallVector<Shape, 1> getResultShapes(ScaledMMOp op);
llvm::SmallVector<Shape, 1> getResultShapes(LinearOp op);
llvm::SmallVector<Shape, 1> getResultShapes(RepackOp op);

template <typename Op>
mlir::LogicalResult verifyRules(Op op) {
  Checker checker = Checker::verifying(op);
  checkRules(checker, op);
  return mlir::success(checker.holds());
}

/// For inference, which runs before there is an op to verify.
mlir::LogicalResult verifyHasRows(std::optional<mlir::Location> loc,
                                  const Named &tensor);

// The rules that `quant.linear` shares with the ops it decomposes into.

/// Q2 to Q5: what quantizing a tensor of shape `logical` may take as stored.
void checkStored(Checker &checker, const Quantized &stored,
                 const Shape &logical, llvm::StringRef prefix,
                 mlir::Value clipRatio);
/// K2 to K4.
void checkKronecker(Checker &checker, const Format &format, mlir::Value input,
                    mlir::Value left, mlir::Value right);

/// The sizes of [..., K] x [N, K], or of [B, M, K] x [B, N, K].
struct ProductShapes {
  ProductShapes(mlir::Value lhs, mlir::Value rhs, const Extent &k);

  /// Logical shapes, which count 4-bit values and not bytes.
  Shape lhs;
  Shape rhs;
  Shape result;
};

mlir::LogicalResult inferProductShape(
    std::optional<mlir::Location> loc, const Named &lhs, const Named &rhs,
    llvm::SmallVectorImpl<mlir::ShapedTypeComponents> &components);

/// M1, without which there are no `ProductShapes`.
bool checkProductRanks(Checker &checker, const Named &lhs, const Named &rhs);
/// M4 and M5.
void checkProductResult(Checker &checker, const ProductShapes &shapes,
                        mlir::Value bias, mlir::Value result);

/// The rules of `quant.linear` that depend on its recipe.
void checkRecipeRules(Checker &checker, LinearOp op, RecipeOp declaration);

} // namespace quantir

#endif // QUANTIR_LIB_DIALECT_RULES_H
