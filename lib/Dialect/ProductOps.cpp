//===- ProductOps.cpp - Products of quantized tensors ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Bytecode.h"
#include "Rules.h"

using namespace mlir;

#define GET_OP_CLASSES
#include "quantir/Dialect/ProductOps.cpp.inc"

namespace quantir {

ProductShapes::ProductShapes(Value lhsTensor, Value rhsTensor, const Extent &k)
    : lhs(shapeOf(lhsTensor)), rhs(shapeOf(rhsTensor)) {
  lhs.back() = rhs.back() = k;
  if (rhs.size() == 3)
    lhs.front() = rhs.front() = lhs.front().orStatic(rhs.front());
  result = lhs;
  result.back() = rhs[rhs.size() - 2];
}

LogicalResult
inferProductShape(std::optional<Location> loc, const Named &lhs,
                  const Named &rhs,
                  SmallVectorImpl<ShapedTypeComponents> &components) {
  if (failed(verifyHasRows(loc, lhs)) || failed(verifyHasRows(loc, rhs)))
    return failure();
  int64_t lhsRank = rankOf(lhs.value);
  int64_t rhsRank = rankOf(rhs.value);
  if (rhsRank != 2 && (rhsRank != 3 || lhsRank != 3))
    return emitOptionalError(loc, rhs.name, " has rank ", rhsRank,
                             ", but must have rank 2, or rank 3 like ",
                             lhs.name);
  ProductShapes shapes(lhs.value, rhs.value, ShapedType::kDynamic);
  components.emplace_back(getStaticShape(shapes.result));
  return success();
}

bool checkProductRanks(Checker &checker, const Named &lhs, const Named &rhs) {
  int64_t lhsRank = rankOf(lhs.value);
  int64_t rhsRank = rankOf(rhs.value);
  checker.plainTensors();
  checker.require("M1", rhsRank == 2 || rhsRank == 3,
                  "{0} has rank {1}, but must have rank 2 or 3", rhs.name,
                  rhsRank);
  checker.require("M1", lhsRank > 0,
                  "{0} has rank 0, but must have rank 1 or more", lhs.name);
  return checker.require(
      "M1", rhsRank == 2 || lhsRank == 3,
      "{0} has rank {1}, but must have rank 3 like the batched {2}", lhs.name,
      lhsRank, rhs.name);
}

void checkProductResult(Checker &checker, const ProductShapes &shapes,
                        Value bias, Value result) {
  checker.shape("M4", {"bias", bias}, {shapes.result.back()},
                "to hold one value per column of the result");
  checker.shape("M5", {"result", result}, shapes.result,
                "for the product of its operands");
}

/// Calls `get` on the op under its own class.
static auto visit(Operation *op, auto get) {
  auto dense = dyn_cast<ScaledMMOp>(op);
  return dense ? get(dense) : get(cast<GroupedScaledMMOp>(op));
}

Quantized ProductOp::getQuantizedLhs() {
  return visit(*this, [](auto op) -> Quantized {
    return {op.getLhsFormat().getValue(), op.getLhs(), op.getLhsScale(),
            op.getLhsZeroPoint(), op.getLhsOuterScale()};
  });
}

Quantized ProductOp::getQuantizedRhs() {
  return visit(*this, [](auto op) -> Quantized {
    return {op.getRhsFormat().getValue(), op.getRhs(), op.getRhsScale(),
            op.getRhsZeroPoint(), op.getRhsOuterScale()};
  });
}

Value ProductOp::getAlpha() {
  auto dense = dyn_cast<ScaledMMOp>(getOperation());
  return dense ? dense.getAlpha() : Value();
}

Value ProductOp::getBias() {
  return visit(*this, [](auto op) -> Value { return op.getBias(); });
}

Value ProductOp::getCounts() {
  auto grouped = dyn_cast<GroupedScaledMMOp>(getOperation());
  return grouped ? grouped.getCounts() : Value();
}

/// The bytes of a 4-bit side leave K open by one, so any other source is
/// better.
Extent getReduction(ProductOp op) {
  Quantized left = op.getQuantizedLhs();
  Quantized right = op.getQuantizedRhs();
  Extent lhs = shapeOf(left.values).back();
  Extent rhs = shapeOf(right.values).back();
  bool lhsPacked = isPacked(left.format, left.values);
  bool rhsPacked = isPacked(right.format, right.values);
  if (lhsPacked != rhsPacked)
    return lhsPacked ? rhs : lhs;
  if (!lhsPacked)
    return lhs.orStatic(rhs);
  auto dense = dyn_cast<ScaledMMOp>(*op);
  return dense && dense.getK() ? Extent::ofIndex(dense.getK())
                               : lhs.orStatic(rhs).twice();
}

int64_t ProductOp::getStaticK() { return getReduction(*this).getStatic(); }

OpFoldResult ProductOp::reifyK(OpBuilder &builder) {
  return getReduction(*this).reify(builder, getLoc());
}

Quantized ScaledMMOp::getQuantizedLhs() {
  return ProductOp(*this).getQuantizedLhs();
}

Quantized ScaledMMOp::getQuantizedRhs() {
  return ProductOp(*this).getQuantizedRhs();
}

int64_t ScaledMMOp::getStaticK() { return ProductOp(*this).getStaticK(); }

OpFoldResult ScaledMMOp::reifyK(OpBuilder &builder) {
  return ProductOp(*this).reifyK(builder);
}

void checkOwnParts(Checker &checker, const Quantized &rhs) {
  Shape own = shapeOf(rhs.values);
  if (isPacked(rhs.format, rhs.values))
    own.back() = own.back().twice();
  checker.whole(rhs, own, "rhs", "rhs_");
}

void checkRules(Checker &checker, ScaledMMOp op) {
  if (!checkProductRanks(checker, {"lhs", op.getLhs()}, {"rhs", op.getRhs()}))
    return;
  Quantized lhs = op.getQuantizedLhs();
  Quantized rhs = op.getQuantizedRhs();
  Named k{"k", op.getK()};
  if (!isPacked(lhs.format, lhs.values) || !isPacked(rhs.format, rhs.values))
    checker.absent("M2", k, "only a product of two packed sides takes it");
  checker.size("M2", k);
  if (!checker.holds())
    return;

  ProductShapes shapes(lhs.values, rhs.values, getReduction(op));
  checker.whole(lhs, shapes.lhs, "lhs", "lhs_");
  checker.whole(rhs, shapes.rhs, "rhs", "rhs_");
  checkOwnParts(checker, rhs);
  checker.scalar("M3", {"alpha", op.getAlpha()});
  checkProductResult(checker, shapes, op.getBias(), op.getResult());
}

LogicalResult ScaledMMOp::inferReturnTypeComponents(
    MLIRContext *, std::optional<Location> loc, Adaptor adaptor,
    SmallVectorImpl<ShapedTypeComponents> &shapes) {
  return inferProductShape(loc, {"lhs", adaptor.getLhs()},
                           {"rhs", adaptor.getRhs()}, shapes);
}

SmallVector<Shape, 1> getResultShapes(ScaledMMOp op) {
  return {ProductShapes(op.getLhs(), op.getRhs(), getReduction(op)).result};
}

} // namespace quantir
