//===- Sort.cpp - quant.sort_by_expert as counting ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Lowerings.h"
#include "Storage.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::to_linalg;

Results to_linalg::lower(TensorBuilder &b, SortByExpertOp op,
                         ValueRange outputs) {
  Value ids = op.getIds();
  int64_t experts = op.getCounts().getType().getDimSize(0);
  int64_t k = typeOf(ids).getDimSize(1);
  auto isExpert = [&](Expr id) { return (id >= 0) & (id < experts); };

  Value counts = b.generic(
      {{ids, {1, 2}}}, {b.clear(outputs[0]), {0}},
      [&](ValueRange at, ValueRange in) -> Value {
        return Expr(b, in[1]) + eq(Expr(b, in[0]), toI32(b, at[0])).zext(32);
      });
  // A pair's row is the number of pairs that come before it.
  Value rows = b.generic(
      {{ids, {0, 1}}, {ids, {2, 3}}}, {b.clear(outputs[3]), {0, 1}},
      [&](ValueRange at, ValueRange in) -> Value {
        Expr own(b, in[0]), other(b, in[1]);
        Expr isEarlier = Expr(b, at[2]) * k + Expr(b, at[3]) <
                         Expr(b, at[0]) * k + Expr(b, at[1]);
        Expr isBefore =
            isExpert(other) & ((other < own) | (eq(other, own) & isEarlier));
        return select(isExpert(own), Expr(b, in[2]) + isBefore.zext(32),
                      own.like(-1));
      });
  auto invert = [&](Value output, bool givesToken) {
    Value spare = b.map({}, output, [&](ValueRange, ValueRange in) -> Value {
      return Expr(b, in[0]).like(-1);
    });
    return b.generic({{rows, {1, 2}}, {ids, {1, 2}}}, {spare, {0}},
                     [&](ValueRange at, ValueRange in) -> Value {
                       return select(eq(Expr(b, in[0]), toI32(b, at[0])),
                                     givesToken ? toI32(b, at[1])
                                                : Expr(b, in[1]),
                                     {b, in[2]});
                     });
  };
  return {counts, invert(outputs[1], true), invert(outputs[2], false), rows};
}
