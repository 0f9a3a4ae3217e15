//===- Route.cpp - Decomposes quant.route ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Layers.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "quantir/Codegen/Emitter.h"

#include <limits>

using namespace mlir;
using namespace quantir;

static Expr toI32(TensorBuilder &b, Value index) {
  return {b, b.emit<arith::IndexCastOp>(b.getI32Type(), index)};
}

SmallVector<Value> quantir::decomposeRoute(RouteOp op) {
  TensorBuilder b(op);
  Type f32 = b.getF32Type();
  Sizes all = b.sizes(op.getLogits());
  int64_t k = op.getIds().getType().getDimSize(1);
  Sizes chosen = {all[0], b.getIndexAttr(k)};

  // Nothing can be sliced from no rows.
  if (isZeroInteger(all[0]))
    return {b.castShape(b.empty(chosen, b.getI32Type()), op.getIds().getType()),
            b.castShape(b.empty(chosen, f32), op.getWeights().getType())};

  // Finite logits have an order, and differences that are no NaN.
  Value logits =
      b.map(op.getLogits(), b.empty(all, f32),
            [&](ValueRange, ValueRange in) -> Value {
              constexpr float kMost = std::numeric_limits<float>::max();
              return min(max(Expr(b, in[0]).toFloat(), -kMost), kMost);
            });
  // An expert's place is the number of those that beat it.
  Value places =
      b.generic({{logits, {0, 1}}, {logits, {0, 2}}},
                {b.clear(b.empty(all, b.getI32Type())), {0, 1}},
                [&](ValueRange at, ValueRange in) -> Value {
                  Expr own(b, in[0]), other(b, in[1]), count(b, in[2]);
                  Expr isEarlier = toI32(b, at[2]) < toI32(b, at[1]);
                  return select((other > own) | (eq(other, own) & isEarlier),
                                count + 1, count);
                });
  auto pick = [&](Type element, auto getValue) {
    return b.generic({{places, {0, 2}}, {logits, {0, 2}}},
                     {b.clear(b.empty(chosen, element)), {0, 1}},
                     [&](ValueRange at, ValueRange in) -> Value {
                       return select(eq(Expr(b, in[0]), toI32(b, at[1])),
                                     getValue(at[2], in[1]), {b, in[2]});
                     });
  };
  Value ids = pick(b.getI32Type(),
                   [&](Value expert, Value) { return toI32(b, expert); });
  Value best = pick(f32, [&](Value, Value logit) { return Expr(b, logit); });

  OpFoldResult zero = b.getIndexAttr(0), one = b.getIndexAttr(1);
  Value tops = tensor::ExtractSliceOp::create(
      b, typeOf(best).clone(typeOf(best).getDimSize(0)), best,
      Sizes{zero, zero}, Sizes{all[0], one}, Sizes{one, one});
  auto weigh = [&](Value logit, Value top) {
    return Expr(b, b.emit<math::ExpOp>(Value(Expr(b, logit) - Expr(b, top))));
  };
  Value totals =
      b.generic({{op.getRenormalize() ? best : logits, {0, 1}}, {tops, {0}}},
                {b.clear(b.empty(all[0], f32)), {0}},
                [&](ValueRange, ValueRange in) -> Value {
                  return Expr(b, in[2]) + weigh(in[0], in[1]);
                });
  Value weights = b.generic({{best, {0, 1}}, {tops, {0}}, {totals, {0}}},
                            {b.empty(chosen, f32), {0, 1}},
                            [&](ValueRange, ValueRange in) -> Value {
                              return weigh(in[0], in[1]) / Expr(b, in[2]);
                            });
  return {b.castShape(ids, op.getIds().getType()),
          b.castShape(weights, op.getWeights().getType())};
}
