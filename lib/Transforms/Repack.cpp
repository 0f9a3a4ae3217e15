//===- Repack.cpp - quant.repack as upstream ops --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// Every access is affine and nothing divides, so any target can run these ops.

#include "Layers.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "quantir/Transforms/TensorBuilder.h"

using namespace mlir;
using namespace quantir;

static Value getInteger(TensorBuilder &b, int64_t number, unsigned bits = 32) {
  return arith::ConstantIntOp::create(b, number, bits);
}

/// Nibble i says which field of a word holds number i of its run.
static int32_t getFieldTable(RepackOp op) {
  int32_t table = 0;
  for (auto [field, place] : llvm::enumerate(op.getFieldOrder()))
    table |= field << 4 * place;
  return table;
}

static Value readField(TensorBuilder &b, RepackOp op, Value word, Value index) {
  if (word.getType() != b.getI32Type())
    word = b.emit<arith::ExtUIOp>(b.getI32Type(), word);
  Value field = b.emit<arith::IndexCastOp>(b.getI32Type(), index);
  if (op.getOrder())
    field = b.emit<arith::AndIOp>(
        b.emit<arith::ShRUIOp>(getInteger(b, getFieldTable(op)),
                               b.emit<arith::ShLIOp>(field, getInteger(b, 2))),
        getInteger(b, 15));
  int64_t bits = op.getBits();
  Value number = b.emit<arith::ShRUIOp>(
      word, b.emit<arith::MulIOp>(field, getInteger(b, bits)));
  number =
      b.emit<arith::AddIOp>(number, getInteger(b, op.getOffset().value_or(0)));
  Value unused = getInteger(b, 32 - bits);
  number =
      b.emit<arith::ShRSIOp>(b.emit<arith::ShLIOp>(number, unused), unused);
  return b.emit<arith::TruncIOp>(b.getI8Type(), number);
}

static Value slice(TensorBuilder &b, Value matrix, const Sizes &sizes,
                   int64_t firstColumn = 0, int64_t columnStep = 1) {
  return b.emit<tensor::ExtractSliceOp>(
      matrix, Sizes{b.getIndexAttr(0), b.getIndexAttr(firstColumn)}, sizes,
      Sizes{b.getIndexAttr(1), b.getIndexAttr(columnStep)});
}

/// A byte for each number, after any transposition.
static Value unpack(TensorBuilder &b, RepackOp op) {
  // Loops 0 and 1 run over the words, and loop 2 over a word's fields.
  constexpr unsigned kFieldLoop = 2;
  Sizes extents = b.sizes(op.getInput());
  extents.push_back(b.getIndexAttr(op.getFieldsPerWord()));
  Loops loops = op.getTransposed() ? Loops{1, 0} : Loops{0, 1};
  unsigned axis = op.getAxis() ^ op.getTransposed();
  loops.insert(loops.begin() + axis + 1, kFieldLoop);
  Sizes sizes =
      llvm::map_to_vector(loops, [&](unsigned loop) { return extents[loop]; });
  Value fields = b.generic(
      {{op.getInput(), {0, 1}}}, {b.empty(sizes, b.getI8Type()), loops},
      [&](ValueRange indices, ValueRange in) {
        return readField(b, op, in[0], indices[kFieldLoop]);
      });

  using Groups = SmallVector<ReassociationIndices>;
  Value matrix = tensor::CollapseShapeOp::create(
      b, fields, axis == 0 ? Groups{{0, 1}, {2}} : Groups{{0}, {1, 2}});
  if (!op.getCount())
    return matrix;
  sizes = b.sizes(matrix);
  sizes[axis] = b.getIndexAttr(op.getCountAttr().getInt());
  return slice(b, matrix, sizes);
}

static Value packPairs(TensorBuilder &b, Value numbers) {
  Sizes sizes = b.sizes(numbers);
  Value one = b.index(1);
  Value pairs = b.emit<arith::ShRUIOp>(
      b.emit<arith::AddIOp>(b.index(sizes[1]), one), one);
  if (int64_t columns = typeOf(numbers).getDimSize(1);
      ShapedType::isDynamic(columns) || columns % 2 != 0) {
    Sizes even = {sizes[0],
                  getAsOpFoldResult(b.emit<arith::ShLIOp>(pairs, one))};
    numbers = tensor::InsertSliceOp::create(
        b, numbers, b.clear(b.empty(even, b.getI8Type())),
        Sizes(2, b.getIndexAttr(0)), sizes, Sizes(2, b.getIndexAttr(1)));
  }
  sizes[1] = getAsOpFoldResult(pairs);
  Value bytes = b.empty(sizes, b.getI8Type());
  if (llvm::is_contained(typeOf(bytes).getShape(), 0))
    return bytes;
  Value low = slice(b, numbers, sizes, 0, 2);
  Value high = slice(b, numbers, sizes, 1, 2);
  return b.map({low, high}, bytes, [&](ValueRange, ValueRange in) {
    return b.emit<arith::OrIOp>(
        b.emit<arith::AndIOp>(in[0], getInteger(b, 15, 8)),
        b.emit<arith::ShLIOp>(in[1], getInteger(b, 4, 8)));
  });
}

Value quantir::decomposeRepack(RepackOp op) {
  TensorBuilder b(op);
  Value result = unpack(b, op);
  if (op.getResultBits() == 4)
    result = packPairs(b, result);
  return b.castShape(result, op.getType());
}
