//===- Activations.cpp - What runs beside a layer's product ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Activations.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "quantir/Dialect/Ops.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::checkpoint;
using enum Role;

static const SmallVector<ReassociationIndices> kRuns = {{0}, {1, 2}};

/// [M, K] as [M, K / length, length].
static Value splitRows(TensorBuilder &b, Value rows, int64_t length) {
  RankedTensorType type = typeOf(rows);
  int64_t runs = type.getDimSize(1) / length;
  return tensor::ExpandShapeOp::create(
      b, type.clone({type.getDimSize(0), runs, length}), rows, kRuns,
      Sizes{b.size(rows, 0), b.getIndexAttr(runs), b.getIndexAttr(length)});
}

/// Multiplies dimension `axis` of `runs` by `matrix` from the right, in f32.
static Value multiplyRuns(TensorBuilder &b, Value runs, Value matrix,
                          unsigned axis) {
  constexpr unsigned kSum = 3;
  Loops loops = loopRange(0, 3);
  loops[axis] = kSum;
  Type f32 = b.getF32Type();
  Indexed lhs{b.castFloats(runs, f32), loops};
  Indexed rhs{b.castFloats(matrix, f32), {kSum, axis}};
  return b.contract(lhs, rhs,
                    {b.clear(b.empty(b.sizes(runs), f32)), loopRange(0, 3)});
}

/// Sylvester's matrix is -1 where the indices share an odd number of bits.
static Value getSylvesterElement(TensorBuilder &b, Value row, Value column) {
  auto constant = [&](int number) {
    return b.emit<arith::ConstantIntOp>(number, 32);
  };
  Value bits =
      b.emit<arith::AndIOp>(b.emit<arith::IndexCastOp>(b.getI32Type(), row),
                            b.emit<arith::IndexCastOp>(b.getI32Type(), column));
  for (int shift = 16; shift > 0; shift /= 2)
    bits = b.emit<arith::XOrIOp>(bits,
                                 b.emit<arith::ShRUIOp>(bits, constant(shift)));
  Value isEven = b.emit<arith::CmpIOp>(arith::CmpIPredicate::eq,
                                       b.emit<arith::AndIOp>(bits, constant(1)),
                                       constant(0));
  return b.emit<arith::SelectOp>(isEven, getF32(b, 1), getF32(b, -1));
}

static Value buildHadamard(TensorBuilder &b, Operands &stored, int64_t size,
                           bool isTransposed, Type element) {
  SmallVector<Indexed> orders;
  if (Value order = stored[RotationOrder])
    orders = {{order, {0}}, {order, {1}}};
  return b.generic(
      orders, {b.empty(Sizes(2, b.getIndexAttr(size)), element), {0, 1}},
      [&](ValueRange indices, ValueRange in) {
        SmallVector<Value> at(indices);
        for (size_t axis = 0; axis < orders.size(); ++axis)
          at[axis] = b.emit<arith::IndexCastOp>(b.getIndexType(), in[axis]);
        if (isTransposed)
          std::swap(at[0], at[1]);
        return b.castFloat(stored[RotationMatrix]
                               ? b.read(stored[RotationMatrix], at)
                               : getSylvesterElement(b, at[0], at[1]),
                           element);
      });
}

static Value rotateRuns(TensorBuilder &b, const Rotation &rotation,
                        Operands &stored, Value runs) {
  RankedTensorType type = typeOf(runs);
  Type element = type.getElementType();
  int64_t size = type.getShape().back();
  if (!rotation.isHadamard)
    return b.castFloats(multiplyRuns(b, runs, stored[RotationMatrix], 2),
                        element);

  auto factor = static_cast<float>(1 / std::sqrt(static_cast<double>(size)));
  if (element.isF32() || rotation.isTrained) {
    Value sums = multiplyRuns(
        b, runs,
        buildHadamard(b, stored, size, rotation.isInverse, b.getF32Type()), 2);
    return b.map(
        sums, b.empty(b.sizes(runs), element), [&](ValueRange, ValueRange in) {
          return b.castFloat(b.emit<arith::MulFOp>(in[0], getF32(b, factor)),
                             element);
        });
  }
  // 16 bits hold 1 and -1 exactly, so the matrix unit can take this product.
  Value matrix = buildHadamard(b, stored, size, !rotation.isInverse, element);
  auto format = FormatAttr::get(b.getContext(), {*getFloatElement(element)});
  Value alpha = arith::ConstantOp::create(
      b, DenseElementsAttr::get(getTensorType(b, DataType::F32, {}), factor));
  Value none;
  return ScaledMMOp::create(b, type, runs, format, none, none, none, matrix,
                            format, none, none, none, alpha, none, none);
}

Value checkpoint::rotate(TensorBuilder &b, const Form &form, ValueRange stored,
                         Value rows, bool isOutput) {
  for (const Rotation *rotation : form.rotations) {
    if (rotation->isOnOutput != isOutput)
      continue;
    Operands own;
    for (auto [argument, tensor] : llvm::zip_equal(form.arguments, stored))
      if (argument.rotation == rotation)
        own[argument.slot.role] = tensor;
    Value runs = splitRows(b, rows, form.getSize(*rotation));
    rows = tensor::CollapseShapeOp::create(
        b, rotateRuns(b, *rotation, own, runs), kRuns);
  }
  return rows;
}

/// Applies `body` to the f32 of each element and of the `others` that it meets.
static Value mapRows(TensorBuilder &b, Value rows, ArrayRef<Indexed> others,
                     function_ref<Value(ArrayRef<Value>)> body) {
  SmallVector<Indexed> inputs = {{rows, {0, 1}}};
  llvm::append_range(inputs, others);
  Type element = typeOf(rows).getElementType();
  return b.generic(inputs, {b.empty(b.sizes(rows), element), {0, 1}},
                   [&](ValueRange, ValueRange in) {
                     SmallVector<Value> numbers;
                     for (Value number : in.drop_back())
                       numbers.push_back(b.castFloat(number, b.getF32Type()));
                     return b.castFloat(body(numbers), element);
                   });
}

/// The least or greatest of each row and zero.
template <typename Op>
static Indexed findExtremes(TensorBuilder &b, Value rows) {
  Value zeros = b.clear(b.empty(b.size(rows, 0), b.getF32Type()));
  return {b.generic({{rows, {0, 1}}}, {zeros, {0}},
                    [&](ValueRange, ValueRange in) {
                      return b.emit<Op>(in[1],
                                        b.castFloat(in[0], b.getF32Type()));
                    }),
          {0}};
}

static Value clampRows(TensorBuilder &b, Value rows, Value ratio) {
  return mapRows(b, rows,
                 {findExtremes<arith::MinimumFOp>(b, rows),
                  findExtremes<arith::MaximumFOp>(b, rows),
                  {ratio, {}}},
                 [&](ArrayRef<Value> in) {
                   Value low = b.emit<arith::MulFOp>(in[1], in[3]);
                   Value high = b.emit<arith::MulFOp>(in[2], in[3]);
                   return b.emit<arith::MinimumFOp>(
                       b.emit<arith::MaximumFOp>(in[0], low), high);
                 });
}

/// Maps each row's range onto all of the element's.
static void fitRowRange(TensorBuilder &b, const ElementInfo &info, Value rows,
                        Operands &operands) {
  Indexed least = findExtremes<arith::MinimumFOp>(b, rows);
  Indexed most = findExtremes<arith::MaximumFOp>(b, rows);
  Sizes sizes = {b.size(rows, 0), b.getIndexAttr(1)};
  operands[InputScale] =
      b.generic({least, most}, {b.empty(sizes, b.getF32Type()), {0, 1}},
                [&](ValueRange, ValueRange in) {
                  Value range = b.emit<arith::SubFOp>(in[1], in[0]);
                  Value step = b.emit<arith::DivFOp>(
                      range, getF32(b, info.largest - info.lowest));
                  return b.emit<arith::MaximumFOp>(step, getF32(b, 0x1p-126));
                });
  operands[InputZeroPoint] = b.generic(
      {least, {operands[InputScale], {0, 1}}},
      {b.empty(sizes, b.getI8Type()), {0, 1}}, [&](ValueRange, ValueRange in) {
        Value steps = b.emit<arith::DivFOp>(in[0], in[1]);
        Value zero = b.emit<arith::SubFOp>(getF32(b, info.lowest), steps);
        zero = b.emit<arith::MinNumFOp>(zero, getF32(b, info.largest));
        zero = b.emit<arith::FPToSIOp>(b.getI32Type(),
                                       b.emit<math::RoundEvenOp>(zero));
        return b.emit<arith::TruncIOp>(b.getI8Type(), zero);
      });
}

Value checkpoint::prepareInput(TensorBuilder &b, const Form &form,
                               Operands &operands, Value input) {
  auto take = [&](Role role) { return std::exchange(operands[role], {}); };
  if (Value factors = take(Smoothing))
    input = mapRows(b, input, {{factors, {1}}}, [&](ArrayRef<Value> in) {
      return b.emit<arith::MulFOp>(in[0], in[1]);
    });
  // `quant.kronecker_quant` takes two formats, and nothing in between.
  if (operands[Left] && form.recipe.transform != Transform::Kronecker) {
    Type element = typeOf(input).getElementType();
    Value tiles = splitRows(b, input, form.factors.right);
    for (auto [role, axis] : {std::pair(Right, 2U), {Left, 1U}})
      tiles = b.castFloats(multiplyRuns(b, tiles, take(role), axis), element);
    input = tensor::CollapseShapeOp::create(b, tiles, kRuns);
  }
  if (form.scheme->clampsRows)
    input = clampRows(b, input, take(ClipRatio));
  if (Value order = take(GroupIndex))
    input = gatherColumns(b, input, order);
  if (form.scheme->fitsRowRange)
    fitRowRange(b, form.recipe.inputs->info(), input, operands);
  return input;
}
