//===- Rows.cpp - Norms and activations as linalg ops ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Lowerings.h"
#include "Storage.h"
#include "quantir/Codegen/RowMath.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::to_linalg;

Results to_linalg::lower(TensorBuilder &b, RmsNormOp op, ValueRange outputs) {
  Results results(outputs);
  Value input = op.getInput();
  if (op.getResidual())
    input = results[1] = b.map(
        {input, op.getResidual()}, outputs[1], [&](ValueRange, ValueRange in) {
          return fromF32(toF32(b, in[0]) + toF32(b, in[1]), in[2].getType());
        });
  Loops all = loopRange(0, rankOf(input));
  Loops rows = loopRange(0, all.size() - 1);
  Value zeros =
      b.clear(b.empty(ArrayRef(b.sizes(input)).drop_back(), b.getF32Type()));
  Value squares = b.generic({{input, all}}, {zeros, rows},
                            [&](ValueRange, ValueRange in) -> Value {
                              Expr value = toF32(b, in[0]);
                              return Expr(b, in[1]) + value * value;
                            });
  Value factors = b.map({}, squares, [&](ValueRange, ValueRange in) -> Value {
    return emitNormFactor(op, {b, in[0]});
  });
  results[0] =
      b.generic({{input, all}, {factors, rows}}, {outputs[0], all},
                [&](ValueRange at, ValueRange in) {
                  auto read = [&](Value row) {
                    return row ? toF32(b, b.read(row, at.back())) : Expr();
                  };
                  Expr value = toF32(b, in[0]);
                  Expr weight = read(op.getWeight());
                  return fromF32(emitNormalize(value, {b, in[1]}, weight,
                                               read(op.getBias())),
                                 in[2].getType());
                });
  return results;
}

Results to_linalg::lower(TensorBuilder &b, SwigluOp op, ValueRange outputs) {
  Swiglu settings = op.getSettings();
  int64_t half = op.getInput().getType().getShape().back() / 2;
  return {b.map({}, outputs[0], [&](ValueRange at, ValueRange in) {
    auto read = [&](Value tensor, int64_t offset) {
      SmallVector<Value> position(at);
      position.back() =
          Expr(b, at.back()) * (settings.isInterleaved ? 2 : 1) + offset;
      return toF32(b, b.read(tensor, position));
    };
    Expr gate = read(op.getInput(), 0);
    Expr up = op.getUp()
                  ? read(op.getUp(), 0)
                  : read(op.getInput(), settings.isInterleaved ? 1 : half);
    return fromF32(emitSwiglu(settings, gate, up), in[0].getType());
  })};
}
