//===- Canonicalize.cpp - Rewrites that change no number ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Rules.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/PatternMatch.h"

using namespace mlir;

// These are patterns, not folders, because upstream's dialect cannot
// materialize constants. None turns dequantize(quantize(x)) into fake_quant,
// which would undo decomposition. None removes quantize(dequantize(q)), which
// may choose other scales, or a bias of zero, which turns -0 into +0.

namespace quantir {

template <typename Op>
static bool isValid(Op op) {
  Checker checker = Checker::probing(op);
  checkRules(checker, op);
  if constexpr (llvm::is_one_of<Op, LinearOp, MoeOp>::value) {
    auto recipe =
        SymbolTable::lookupNearestSymbolFrom<RecipeOp>(op, op.getRecipeAttr());
    if (!recipe || !checker.holds())
      return false;
    checkRecipeRules(checker, op, recipe);
  }
  return checker.holds();
}

/// The result types, as static as the operands allow.
template <typename Op>
static SmallVector<Type> getRefinedTypes(Op op) {
  SmallVector<Type> types;
  for (auto [result, shape] :
       llvm::zip_equal(op->getResults(), getResultShapes(op))) {
    RankedTensorType type = typeOf(result);
    for (auto [extent, size] : llvm::zip_equal(shape, type.getShape()))
      extent = extent.orStatic(size);
    RankedTensorType refined = type.clone(getStaticShape(shape));
    types.push_back(isTooLarge(refined) ? type : refined);
  }
  return types;
}

/// Gives the results their refined types, and casts them back for their users.
template <typename Op>
static LogicalResult refineResults(Op op, PatternRewriter &rewriter) {
  // Folding may have turned `k` into a constant that breaks a rule.
  if (!isValid(op))
    return failure();
  SmallVector<Type> types = getRefinedTypes(op);
  if (llvm::equal(types, op->getResultTypes()))
    return failure();

  rewriter.setInsertionPointAfter(op);
  rewriter.startOpModification(op);
  for (auto [result, refined] : llvm::zip_equal(op->getResults(), types)) {
    Type original = result.getType();
    if (refined == original)
      continue;
    result.setType(refined);
    auto cast = tensor::CastOp::create(rewriter, op.getLoc(), original, result);
    rewriter.replaceAllUsesExcept(result, cast, cast);
  }
  if constexpr (std::is_same_v<Op, DequantizeOp>) {
    if (ShapedType::isStatic(op.getType().getShape().back()))
      op.getKMutable().clear();
  }
  rewriter.finalizeOpModification(op);
  return success();
}

/// Reads through each `tensor.cast` that only forgets static sizes. Where they
/// would break a rule the casts stay, and the error is left for run time.
template <typename Op>
static LogicalResult absorbCasts(Op op, PatternRewriter &rewriter) {
  if (!tensor::hasFoldableTensorCastOperand(op))
    return failure();
  SmallVector<Value> original(op->getOperands());
  rewriter.startOpModification(op);
  for (OpOperand &operand : op->getOpOperands()) {
    auto cast = operand.get().template getDefiningOp<tensor::CastOp>();
    if (tensor::canFoldIntoConsumerOp(cast))
      operand.set(cast.getSource());
  }
  if (!isValid(op)) {
    op->setOperands(original);
    rewriter.cancelOpModification(op);
    return failure();
  }
  rewriter.finalizeOpModification(op);
  (void)refineResults(op, rewriter);
  return success();
}

template <typename Op, MutableOperandRange (Op::*Factor)()>
static LogicalResult dropUnitFactor(Op op, PatternRewriter &rewriter) {
  MutableOperandRange factor = (op.*Factor)();
  if (factor.empty() || !matchPattern(factor[0].get(), m_OneFloat()))
    return failure();
  rewriter.modifyOpInPlace(op, [&] { factor.clear(); });
  return success();
}

/// Drops a zero point of zeros from an op and from its `format`.
static LogicalResult dropZeroPoint(Operation *op, MutableOperandRange zeroPoint,
                                   FormatAttr &format,
                                   PatternRewriter &rewriter) {
  if (zeroPoint.empty() || !matchPattern(zeroPoint[0].get(), m_Zero()))
    return failure();
  Format symmetric = format.getValue();
  symmetric.zeroPoint = false;
  rewriter.modifyOpInPlace(op, [&] {
    zeroPoint.clear();
    format = FormatAttr::get(op->getContext(), symmetric);
  });
  return success();
}

template <typename Op>
static LogicalResult dropCastZeroPoint(Op op, PatternRewriter &rewriter) {
  return dropZeroPoint(op, op.getZeroPointMutable(), op.getProperties().format,
                       rewriter);
}

static LogicalResult dropProductZeroPoint(ScaledMMOp op,
                                          PatternRewriter &rewriter) {
  ScaledMMOp::Properties &properties = op.getProperties();
  return success(succeeded(dropZeroPoint(op, op.getLhsZeroPointMutable(),
                                         properties.lhs_format, rewriter)) ||
                 succeeded(dropZeroPoint(op, op.getRhsZeroPointMutable(),
                                         properties.rhs_format, rewriter)));
}

/// Drops a constant `k` that the static bytes of either side imply.
static LogicalResult dropImpliedK(ScaledMMOp op, PatternRewriter &rewriter) {
  Extent bytes =
      shapeOf(op.getLhs()).back().orStatic(shapeOf(op.getRhs()).back());
  if (!op.getK() || bytes.twice() != Extent::ofIndex(op.getK()))
    return failure();
  rewriter.modifyOpInPlace(op, [&] { op.getKMutable().clear(); });
  return success();
}

/// Removes a cast between a 16-bit float type and the format of that type.
template <typename Op>
static LogicalResult removeIdentity(Op op, PatternRewriter &rewriter) {
  const Format &format = op.getFormat().getValue();
  Value source = op->getOperand(0);
  if (format.scale || source.getType() != op->getResult(0).getType() ||
      getFloatElement(typeOf(source).getElementType()) != format.element)
    return failure();
  rewriter.replaceOp(op, source);
  return success();
}

template <typename Op>
static void addShapePatterns(RewritePatternSet &patterns) {
  patterns.add(absorbCasts<Op>);
  patterns.add(refineResults<Op>);
}

template <typename Op>
static void addCastPatterns(RewritePatternSet &patterns) {
  addShapePatterns<Op>(patterns);
  patterns.add(dropCastZeroPoint<Op>);
  patterns.add(removeIdentity<Op>);
}

template <typename Op>
static void addClipPattern(RewritePatternSet &patterns) {
  patterns.add(dropUnitFactor<Op, &Op::getClipRatioMutable>);
}

void QuantizeOp::getCanonicalizationPatterns(RewritePatternSet &results,
                                             MLIRContext *) {
  addCastPatterns<QuantizeOp>(results);
  addClipPattern<QuantizeOp>(results);
}

void DequantizeOp::getCanonicalizationPatterns(RewritePatternSet &results,
                                               MLIRContext *) {
  addCastPatterns<DequantizeOp>(results);
}

void FakeQuantOp::getCanonicalizationPatterns(RewritePatternSet &results,
                                              MLIRContext *) {
  addCastPatterns<FakeQuantOp>(results);
}

void KroneckerQuantOp::getCanonicalizationPatterns(RewritePatternSet &results,
                                                   MLIRContext *) {
  addShapePatterns<KroneckerQuantOp>(results);
  addClipPattern<KroneckerQuantOp>(results);
}

void ScaledMMOp::getCanonicalizationPatterns(RewritePatternSet &results,
                                             MLIRContext *) {
  addShapePatterns<ScaledMMOp>(results);
  results.add(dropUnitFactor<ScaledMMOp, &ScaledMMOp::getAlphaMutable>);
  results.add(dropProductZeroPoint);
  results.add(dropImpliedK);
}

void LinearOp::getCanonicalizationPatterns(RewritePatternSet &results,
                                           MLIRContext *) {
  addShapePatterns<LinearOp>(results);
  addClipPattern<LinearOp>(results);
}

#define QUANTIR_SHAPE_PATTERNS(Op)                                             \
  void Op::getCanonicalizationPatterns(RewritePatternSet &results,             \
                                       MLIRContext *) {                        \
    addShapePatterns<Op>(results);                                             \
  }
QUANTIR_SHAPE_PATTERNS(RepackOp)
QUANTIR_SHAPE_PATTERNS(RmsNormOp)
QUANTIR_SHAPE_PATTERNS(SwigluOp)
QUANTIR_SHAPE_PATTERNS(RouteOp)
QUANTIR_SHAPE_PATTERNS(MoeOp)
QUANTIR_SHAPE_PATTERNS(SortByExpertOp)
QUANTIR_SHAPE_PATTERNS(GroupedScaledMMOp)
QUANTIR_SHAPE_PATTERNS(CacheWriteOp)
QUANTIR_SHAPE_PATTERNS(AttentionOp)
QUANTIR_SHAPE_PATTERNS(AmaxOp)
QUANTIR_SHAPE_PATTERNS(QuantizeBothOp)
#undef QUANTIR_SHAPE_PATTERNS

} // namespace quantir
