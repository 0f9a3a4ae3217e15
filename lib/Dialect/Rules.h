//===- Rules.h - What each op over tensors supplies -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_DIALECT_RULES_H
#define QUANTIR_LIB_DIALECT_RULES_H

#include "Checker.h"

namespace quantir {

/// Kernels keep a row, or a count for each expert, in fast memory.
constexpr int64_t kMaxRowLength = 1 << 16;
constexpr int64_t kMaxExperts = 1 << 12;

/// States the op's rules, for its verifier, for `emitShapeAssertions` and for
/// patterns that must keep it valid.
void checkRules(Checker &checker, QuantizeOp op);
void checkRules(Checker &checker, DequantizeOp op);
void checkRules(Checker &checker, FakeQuantOp op);
void checkRules(Checker &checker, KroneckerQuantOp op);
void checkRules(Checker &checker, ScaledMMOp op);
void checkRules(Checker &checker, LinearOp op);
void checkRules(Checker &checker, RepackOp op);
void checkRules(Checker &checker, RmsNormOp op);
void checkRules(Checker &checker, SwigluOp op);
void checkRules(Checker &checker, RouteOp op);
void checkRules(Checker &checker, MoeOp op);
void checkRules(Checker &checker, SortByExpertOp op);
void checkRules(Checker &checker, GroupedScaledMMOp op);
void checkRules(Checker &checker, CacheWriteOp op);
void checkRules(Checker &checker, AttentionOp op);
void checkRules(Checker &checker, AmaxOp op);
void checkRules(Checker &checker, QuantizeBothOp op);

/// The shape of each result of a valid op.
llvm::SmallVector<Shape, 1> getResultShapes(QuantizeOp op);
llvm::SmallVector<Shape, 1> getResultShapes(DequantizeOp op);
llvm::SmallVector<Shape, 1> getResultShapes(FakeQuantOp op);
llvm::SmallVector<Shape, 1> getResultShapes(KroneckerQuantOp op);
llvm::SmallVector<Shape, 1> getResultShapes(ScaledMMOp op);
llvm::SmallVector<Shape, 1> getResultShapes(LinearOp op);
llvm::SmallVector<Shape, 1> getResultShapes(RepackOp op);
llvm::SmallVector<Shape, 1> getResultShapes(RmsNormOp op);
llvm::SmallVector<Shape, 1> getResultShapes(SwigluOp op);
llvm::SmallVector<Shape, 1> getResultShapes(RouteOp op);
llvm::SmallVector<Shape, 1> getResultShapes(MoeOp op);
llvm::SmallVector<Shape, 1> getResultShapes(SortByExpertOp op);
llvm::SmallVector<Shape, 1> getResultShapes(GroupedScaledMMOp op);
llvm::SmallVector<Shape, 1> getResultShapes(CacheWriteOp op);
llvm::SmallVector<Shape, 1> getResultShapes(AttentionOp op);
llvm::SmallVector<Shape, 1> getResultShapes(AmaxOp op);
llvm::SmallVector<Shape, 1> getResultShapes(QuantizeBothOp op);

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

/// K, from the operand that tells it best.
Extent getReduction(ProductOp op);
/// A weight is packed before any lhs is seen, so its parts must also agree with
/// each other.
void checkOwnParts(Checker &checker, const Quantized &rhs);

/// M1, without which there are no `ProductShapes`.
bool checkProductRanks(Checker &checker, const Named &lhs, const Named &rhs);
/// M4 and M5.
void checkProductResult(Checker &checker, const ProductShapes &shapes,
                        mlir::Value bias, mlir::Value result);

/// The rules of `quant.linear` that depend on its recipe.
void checkRecipeRules(Checker &checker, LinearOp op, RecipeOp declaration);
void checkRecipeRules(Checker &checker, MoeOp op, RecipeOp declaration);

/// Checks the rules of a layer that depend on its recipe; `rule` says it has
/// one.
template <typename Op>
mlir::LogicalResult verifyRecipeUse(Op op, mlir::SymbolTableCollection &symbols,
                                    llvm::StringRef rule) {
  auto declaration =
      symbols.lookupNearestSymbolFrom<RecipeOp>(op, op.getRecipeAttr());
  Checker checker = Checker::verifying(op);
  if (checker.require(rule, bool(declaration),
                      "recipe is @{0}, but must name a quant.recipe",
                      op.getRecipe()))
    checkRecipeRules(checker, op, declaration);
  return mlir::success(checker.holds());
}

/// S4, for the attributes of `quant.swiglu` on any op.
void checkActivation(Checker &checker, mlir::Operation *op);

} // namespace quantir

#endif // QUANTIR_LIB_DIALECT_RULES_H
