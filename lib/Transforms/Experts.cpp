//===- Experts.cpp - Decomposes quant.moe ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Layers.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "quantir/Codegen/Emitter.h"

using namespace mlir;
using namespace quantir;

/// `position`, an i32 that is -1 for nothing, as an index that can be read.
static Value toIndex(TensorBuilder &b, Expr position) {
  return b.emit<arith::IndexCastOp>(b.getIndexType(), max(position, 0));
}

/// A spare row is zero, so that it changes no amax.
static Value gatherTokens(TensorBuilder &b, Value input, Value tokens) {
  Type element = typeOf(input).getElementType();
  Value rows = b.empty({b.size(tokens, 0), b.size(input, 1)}, element);
  return b.generic({{tokens, {0}}}, {rows, {0, 1}},
                   [&](ValueRange at, ValueRange in) -> Value {
                     Expr token(b, in[0]);
                     Expr value(b, b.read(input, {toIndex(b, token), at[1]}));
                     return select(token >= 0, value, value.like(0));
                   });
}

/// Each row's entry of `table`, as [rows, 1].
static Value gatherByExpert(TensorBuilder &b, Value table, Value experts) {
  if (!table)
    return {};
  Value column = b.empty({b.size(experts, 0), b.getIndexAttr(1)},
                         typeOf(table).getElementType());
  return b.generic({{experts, {0}}}, {column, {0, 1}},
                   [&](ValueRange, ValueRange in) {
                     return b.read(table, toIndex(b, {b, in[0]}));
                   });
}

static Value multiply(TensorBuilder &b, const ExpertProduct &product,
                      Value rows, SortByExpertOp order) {
  Quantized floats = product.input;
  floats.values = rows;
  for (Value *part : {&floats.scale, &floats.zeroPoint, &floats.outerScale})
    *part = gatherByExpert(b, *part, order.getExperts());
  Quantized lhs = quantizeIfNeeded(b, floats);
  Quantized rhs = product.weight.scale ? product.weight
                                       : quantizeIfNeeded(b, product.weight);
  RankedTensorType type = typeOf(rows).clone(
      {typeOf(rows).getDimSize(0), typeOf(rhs.values).getDimSize(1)});
  return GroupedScaledMMOp::create(
      b, type, lhs.values, getAttr(b, lhs.format), lhs.scale, lhs.zeroPoint,
      lhs.outerScale, rhs.values, getAttr(b, rhs.format), rhs.scale,
      rhs.zeroPoint, rhs.outerScale, order.getCounts(), product.bias);
}

static Value addWeighted(TensorBuilder &b, MoeOp op, Value results,
                         Value rows) {
  Type element = op.getType().getElementType();
  auto sum = [&](ValueRange at, ValueRange) {
    Expr total;
    for (int64_t choice : llvm::seq(typeOf(rows).getDimSize(1))) {
      SmallVector<Value> pair = {at[0], b.index(choice)};
      Expr row(b, b.read(rows, pair));
      Expr weight = Expr(b, b.read(op.getWeights(), pair)).toFloat();
      Expr value(b, b.read(results, {toIndex(b, row), at[1]}));
      Expr term = select(row >= 0, weight * value.toFloat(), weight.like(0));
      total = total ? total + term : term;
    }
    return b.castFloat(total, element);
  };
  return b.map({}, b.empty(b.sizes(op.getInput()), element), sum);
}

Value quantir::decomposeMoe(MoeOp op, const Recipe &recipe) {
  TensorBuilder b(op);
  emitShapeAssertions(b, op);
  auto [gateUp, down] = op.getProducts(recipe);
  ArrayRef<int64_t> weight = typeOf(op.getGateUp()).getShape();
  RankedTensorType ids = op.getIds().getType();
  int64_t pairs =
      ids.hasStaticShape() ? ids.getNumElements() : ShapedType::kDynamic;
  auto order =
      SortByExpertOp::create(b, ids.clone({weight[0]}), ids.clone({pairs}),
                             ids.clone({pairs}), ids, op.getIds());

  Value rows = gatherTokens(b, op.getInput(), order.getTokens());
  rows = multiply(b, gateUp, rows, order);
  rows =
      SwigluOp::create(b, typeOf(rows).clone({pairs, weight[1] / 2}), rows,
                       /*up=*/Value(), op.getInterleavedAttr(),
                       op.getLimitAttr(), op.getAlphaAttr(), op.getShiftAttr());
  rows = multiply(b, down, rows, order);
  return b.castShape(addWeighted(b, op, rows, order.getRows()), op.getType());
}
