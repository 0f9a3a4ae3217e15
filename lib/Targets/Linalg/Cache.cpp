//===- Cache.cpp - The paged cache as linalg ops --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Lowerings.h"
#include "Storage.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "quantir/Codegen/Numerics.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::to_linalg;

Results to_linalg::lower(TensorBuilder &b, CacheWriteOp op, ValueRange) {
  Value cache = op.getCache();
  Format format = getCacheFormat(cache);
  Type element = typeOf(cache).getElementType();
  ArrayRef<int64_t> shape = typeOf(cache).getShape();
  Value one = b.index(1);
  Sizes row =
      getAsIndexOpFoldResult(b.getContext(), {1, 1, shape[2], shape[3]});
  Expr slots = Expr(b, b.index(b.size(cache, 0))) * shape[1];

  auto loop = scf::ForOp::create(b, b.index(0),
                                 b.index(b.size(op.getSlots(), 0)), one, cache);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToEnd(loop.getBody());
  Value token = loop.getInductionVar();
  Value before = loop.getRegionIterArg(0);
  Expr slot(b, toIndex({b, b.read(op.getSlots(), token)}));
  auto write = [&] {
    Value codes = b.map(
        {}, b.empty(ArrayRef(row).take_back(2), element),
        [&](ValueRange at, ValueRange) {
          Expr value = toF32(b, b.read(op.getValues(), {token, at[0], at[1]}));
          Expr multiplier = 1.0 / Expr(b, b.read(op.getScale(), at));
          Expr offset =
              op.getOffset() ? Expr(b, b.read(op.getOffset(), at)) : Expr();
          return fromCode(emitQuantizeStored(format, value, multiplier, offset),
                          element);
        });
    Sizes place = {Value(slot / shape[1]), Value(slot % shape[1]),
                   b.getIndexAttr(0), b.getIndexAttr(0)};
    return Expr(b, tensor::InsertSliceOp::create(b, codes, before, place, row,
                                                 Sizes(4, b.getIndexAttr(1))));
  };
  scf::YieldOp::create(
      b, Value(readIf(b, (slot >= 0) & (slot < slots), write, {b, before})));
  return {loop.getResult(0)};
}

Results to_linalg::lower(TensorBuilder &b, AttentionOp op, ValueRange outputs) {
  Type f64 = b.getF64Type();
  ArrayRef<int64_t> cache = op.getKeys().getType().getShape();
  int64_t sharers = op.getQuery().getType().getDimSize(1) / cache[2];
  Element element = getCacheFormat(op.getKeys()).element;
  Sizes sizes = b.sizes(op.getQuery());
  OpFoldResult tokens =
      getAsOpFoldResult(Expr(b, b.index(b.size(op.getPages(), 1))) * cache[1]);
  Expr cachePages(b, b.index(b.size(op.getKeys(), 0)));

  // Each token's page, or -1 if it takes no part.
  Value pages = b.generic(
      {{op.getLengths(), {0}}},
      {b.empty({sizes[0], tokens}, b.getI32Type()), {0, 1}},
      [&](ValueRange at, ValueRange in) -> Value {
        Expr token(b, at[1]);
        Expr page(b, b.read(op.getPages(), {at[0], token / cache[1]}));
        Expr isLive = (token < Expr(b, toIndex({b, in[0]}))) &
                      (Expr(b, toIndex(page)) < cachePages);
        return select(isLive, page, page.like(-1));
      });
  // The loops are the sequence, the head, the token and the channel.
  auto addProduct = [&](Value codes, Value scale, Value offset, ValueRange at,
                        ValueRange in) -> Value {
    Expr page(b, in[1]);
    return readIf(
        b, page >= 0,
        [&] {
          SmallVector<Value> channel = {Expr(b, at[1]) / sharers, at[3]};
          Value code = b.read(codes, {toIndex(page), Expr(b, at[2]) % cache[1],
                                      channel[0], channel[1]});
          Expr value = toF64(b, emitDecode(element, toCode(b, code)));
          if (offset)
            value = value - toF64(b, b.read(offset, channel));
          value = value * toF64(b, b.read(scale, channel));
          return Expr(b, in[2]) + toF64(b, in[0]) * value;
        },
        {b, in[2]});
  };
  Value logits = b.generic(
      {{b.widen(op.getQuery()), {0, 1, 3}}, {pages, {0, 2}}},
      {b.clear(b.empty({sizes[0], sizes[1], tokens}, f64)), {0, 1, 2}},
      [&](ValueRange at, ValueRange in) {
        return addProduct(op.getKeys(), op.getKeyScale(), op.getKeyOffset(), at,
                          in);
      });

  double factor = op.getLogitFactor();
  Sizes heads = {sizes[0], sizes[1]};
  Value lowest =
      b.map({}, b.empty(heads, f64), [&](ValueRange, ValueRange in) -> Value {
        return Expr(b, in[0]).like(-HUGE_VAL);
      });
  Value tops =
      b.generic({{logits, {0, 1, 2}}, {pages, {0, 2}}}, {lowest, {0, 1}},
                [&](ValueRange, ValueRange in) -> Value {
                  Expr top(b, in[2]);
                  return select(Expr(b, in[1]) >= 0,
                                max(Expr(b, in[0]) * factor, top), top);
                });
  Value weights = b.generic(
      {{tops, {0, 1}}, {pages, {0, 2}}}, {logits, {0, 1, 2}},
      [&](ValueRange, ValueRange in) -> Value {
        Expr logit = Expr(b, in[2]) * factor - Expr(b, in[0]);
        return select(Expr(b, in[1]) >= 0,
                      {b, b.emit<math::ExpOp>(Value(logit))}, logit.like(0));
      });
  Value totals =
      b.generic({{weights, {0, 1, 2}}}, {b.clear(b.empty(heads, f64)), {0, 1}},
                [&](ValueRange, ValueRange in) -> Value {
                  return Expr(b, in[0]) + Expr(b, in[1]);
                });
  Value sums = b.generic({{weights, {0, 1, 2}}, {pages, {0, 2}}},
                         {b.clear(b.empty(sizes, f64)), {0, 1, 3}},
                         [&](ValueRange at, ValueRange in) {
                           return addProduct(op.getValues(), op.getValueScale(),
                                             op.getValueOffset(), at, in);
                         });
  return {b.generic({{sums, {0, 1, 2}}, {totals, {0, 1}}},
                    {outputs[0], {0, 1, 2}}, [&](ValueRange, ValueRange in) {
                      Expr total(b, in[1]);
                      Expr mean =
                          select(eq(total, 0), total, Expr(b, in[0]) / total);
                      return fromF32({b, b.castFloat(mean, b.getF32Type())},
                                     in[2].getType());
                    })};
}
