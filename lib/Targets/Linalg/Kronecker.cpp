//===- Kronecker.cpp - Lowers kronecker_quant -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Lowerings.h"
#include "Storage.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::to_linalg;

/// Rounds f32 elements to `type`, and keeps them as f32.
static Value roundThrough(TensorBuilder &b, Value tensor, Type type) {
  if (type.isF32())
    return tensor;
  return b.map({}, tensor, [&](ValueRange, ValueRange in) -> Value {
    return toF32(b, fromF32({b, in[0]}, type));
  });
}

// Rows are cut and joined by index: a reshape would need a static K, and
// would bufferize to a view or a copy depending on the input's layout.

/// [..., L * R] as f32 [..., L, R].
static Value cutIntoTiles(TensorBuilder &b, Value rows, const Sizes &sizes) {
  return b.map({}, b.empty(sizes, b.getF32Type()),
               [&](ValueRange at, ValueRange) -> Value {
                 SmallVector<Value> position(at.drop_back());
                 Expr width(b, b.index(sizes.back()));
                 position.back() =
                     Expr(b, position.back()) * width + Expr(b, at.back());
                 return toF32(b, b.read(rows, position));
               });
}

/// The reverse, rounded to the type of `rows`.
static Value joinTiles(TensorBuilder &b, Value tiles, Value rows) {
  OpFoldResult tileWidth = b.size(tiles, -1);
  return b.map({}, rows, [&](ValueRange at, ValueRange in) {
    Expr column(b, at.back());
    Expr width(b, b.index(tileWidth));
    SmallVector<Value> position(at.drop_back());
    position.append({column / width, column % width});
    return fromF32({b, b.read(tiles, position)}, in[0].getType());
  });
}

/// Replaces the dimension `axis` of `tiles` by the columns of `factor`.
static Value multiply(TensorBuilder &b, Value tiles, unsigned axis,
                      Value factor) {
  unsigned summed = rankOf(tiles);
  Loops resultLoops = loopRange(0, summed);
  Loops tileLoops = resultLoops;
  tileLoops[axis] = summed;
  Value wide = b.widen(factor);
  Value zeros = b.clear(b.empty(b.sizes(tiles), b.getF32Type()));
  return b.contract({tiles, tileLoops}, {wide, {summed, axis}},
                    {zeros, resultLoops});
}

Results to_linalg::lower(TensorBuilder &b, KroneckerQuantOp op,
                         ValueRange outputs) {
  Value input = op.getInput();
  Type type = typeOf(input).getElementType();
  unsigned rank = rankOf(input);
  Sizes rowSizes = b.sizes(input);
  Sizes tileSizes = rowSizes;
  tileSizes.back() = b.size(op.getLeft(), 0);
  tileSizes.push_back(b.size(op.getRight(), 0));

  Value tiles = cutIntoTiles(b, input, tileSizes);
  tiles = roundThrough(b, multiply(b, tiles, rank, op.getRight()), type);
  tiles = multiply(b, tiles, rank - 1, op.getLeft());
  Quantized rows;
  rows.format = op.getFormatAttr().getValue();
  rows.values = joinTiles(b, tiles, b.empty(rowSizes, type));
  return quantize(b, rows, op.getClipRatio(), outputs);
}
