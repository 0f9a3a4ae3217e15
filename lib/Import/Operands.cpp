//===- Operands.cpp - Stored tensors as operands --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// All of this reads only weights, so it runs once, when they are prepared.

#include "Operands.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "quantir/Dialect/Ops.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::checkpoint;
using enum Role;

RankedTensorType checkpoint::getTensorType(Builder &builder, DataType type,
                                           ArrayRef<int64_t> shape) {
  Type element = builder.getIntegerType(8 * sizeOf(type));
  for (auto [known, own] : {std::pair(DataType::BF16, builder.getBF16Type()),
                            {DataType::F16, builder.getF16Type()},
                            {DataType::F32, builder.getF32Type()},
                            {DataType::F64, builder.getF64Type()}})
    if (known == type)
      element = own;
  SmallVector<int64_t> sizes(shape);
  llvm::replace(sizes, int64_t{0}, ShapedType::kDynamic);
  return RankedTensorType::get(sizes, element);
}

Value checkpoint::getF32(TensorBuilder &b, double number) {
  return arith::ConstantOp::create(b, b.getFloatAttr(b.getF32Type(), number));
}

static Value mapElements(TensorBuilder &b, Value tensor, Type element,
                         function_ref<Value(Value)> body) {
  return b.map(tensor, b.empty(b.sizes(tensor), element),
               [&](ValueRange, ValueRange in) { return body(in[0]); });
}

static Value castToIntegers(TensorBuilder &b, Value tensor, unsigned bits) {
  Type type = b.getIntegerType(bits);
  if (typeOf(tensor).getElementType() == type)
    return tensor;
  return mapElements(b, tensor, type, [&](Value number) {
    if (isa<FloatType>(number.getType()))
      number = b.emit<arith::FPToSIOp>(b.getI32Type(),
                                       b.castFloat(number, b.getF32Type()));
    return b.emit<arith::TruncIOp>(type, number);
  });
}

/// A stored shape differs from the usual one only if both are static.
Value checkpoint::reshape(TensorBuilder &b, Value tensor, const Shape &shape) {
  RankedTensorType type = typeOf(tensor);
  if (!type.hasStaticShape() || type.getShape() == ArrayRef(shape))
    return tensor;
  RankedTensorType result = type.clone(shape);
  std::optional<SmallVector<ReassociationIndices>> groups =
      getReassociationIndicesForReshape(type, result);
  if (!groups)
    return reshape(b, reshape(b, tensor, {type.getNumElements()}), shape);
  if (type.getRank() > result.getRank())
    return tensor::CollapseShapeOp::create(b, result, tensor, *groups);
  return tensor::ExpandShapeOp::create(b, result, tensor, *groups);
}

Value checkpoint::repeatElements(TensorBuilder &b, Value tensor,
                                 int64_t count) {
  int64_t size = typeOf(tensor).getNumElements();
  Value empty = b.empty({b.getIndexAttr(size), b.getIndexAttr(count)},
                        typeOf(tensor).getElementType());
  Value table = b.generic({{reshape(b, tensor, {size}), {0}}}, {empty, {0, 1}},
                          [](ValueRange, ValueRange in) { return in[0]; });
  return reshape(b, table, {size * count});
}

/// `logical` counts numbers, and is the result's shape if they take a byte.
static Value repack(TensorBuilder &b, Value words, const Packing &packing,
                    bool isTransposed, Shape logical, unsigned resultBits) {
  if (packing.wordOffset != 0)
    words = mapElements(b, words, b.getI32Type(), [&](Value word) {
      return b.emit<arith::AddIOp>(
          word, b.emit<arith::ConstantIntOp>(packing.wordOffset, 32));
    });
  logical.resize(2, 1);
  int64_t count = logical[packing.axis ^ isTransposed];
  int64_t fields = typeOf(words).getElementTypeBitWidth() / packing.bits;
  SmallVector<int64_t> order;
  for (int64_t field : llvm::seq(fields))
    order.push_back((2 * field % fields) + (2 * field / fields));
  auto ifNeeded = [&](bool isNeeded, int64_t number) {
    return isNeeded ? b.getI64IntegerAttr(number) : IntegerAttr();
  };
  logical[1] = llvm::divideCeilSigned(logical[1], int64_t{8 / resultBits});
  return RepackOp::create(b, getTensorType(b, DataType::I8, logical), words,
                          packing.bits, packing.axis, resultBits,
                          packing.isInterleaved ? b.getI64ArrayAttr(order)
                                                : nullptr,
                          ifNeeded(packing.offset != 0, packing.offset),
                          ifNeeded(count % fields != 0, count), isTransposed);
}

/// An outer scale that was never calibrated must not spoil the result.
static Value convertOuterScale(TensorBuilder &b, const Slot &slot,
                               Value scale) {
  return mapElements(b, scale, b.getF32Type(), [&](Value number) {
    number = b.castFloat(number, b.getF32Type());
    if (slot.isDivisor)
      number = b.emit<arith::DivFOp>(getF32(b, 1), number);
    auto is = [&](arith::CmpFPredicate predicate, double bound) {
      return b.emit<arith::CmpFOp>(predicate, number, getF32(b, bound));
    };
    Value isPositive = is(arith::CmpFPredicate::OGT, 0);
    Value isFinite = is(arith::CmpFPredicate::OLT, INFINITY);
    return b.emit<arith::SelectOp>(b.emit<arith::AndIOp>(isPositive, isFinite),
                                   number,
                                   getF32(b, slot.role == InputOuterScale));
  });
}

/// `tensor` has its usual shape, or stacks what would be single numbers.
static Value convert(TensorBuilder &b, const Form &form, const Slot &slot,
                     Value tensor) {
  Role role = slot.role;
  Shape logical = form.getLogicalShape(role);
  if (slot.packing.bits != 0) {
    // Columns are sorted as bytes, and packed afterwards.
    bool isPacked = role == Weight && !form.find(GroupIndex);
    return repack(b, tensor, slot.packing, slot.isTransposed, logical,
                  isPacked ? form.recipe.weight.info().bits : 8);
  }
  if (slot.isTransposed && !logical.empty())
    tensor = b.transpose(tensor);

  Type element = typeOf(tensor).getElementType();
  if (role == WeightZeroPoint || role == InputZeroPoint)
    return castToIntegers(b, tensor, 8);
  if (role == GroupIndex)
    return castToIntegers(b, tensor, 32);
  if ((role == WeightOuterScale || role == InputOuterScale) && logical.empty())
    return convertOuterScale(b, slot, tensor);
  // The low half holds the bits of an f32.
  if (role == ProductScale && element.isInteger(64))
    return mapElements(b, tensor, b.getF32Type(), [&](Value bits) {
      return b.emit<arith::BitcastOp>(
          b.getF32Type(), b.emit<arith::TruncIOp>(b.getI32Type(), bits));
    });
  bool takesAnyFloat =
      llvm::is_contained({Weight, Bias, Left, Right, Smoothing}, role);
  return takesAnyFloat || !isa<FloatType>(element)
             ? tensor
             : b.castFloats(tensor, b.getF32Type());
}

Value checkpoint::gatherColumns(TensorBuilder &b, Value matrix, Value order) {
  Value empty = b.empty(b.sizes(matrix), typeOf(matrix).getElementType());
  return b.generic(
      {{order, {1}}}, {empty, {0, 1}}, [&](ValueRange indices, ValueRange in) {
        Value column = b.emit<arith::IndexCastOp>(b.getIndexType(), in[0]);
        return b.read(matrix, {indices[0], column});
      });
}

/// The columns in the order of their groups, by counting: there is no sort op.
static Value sortByGroup(TensorBuilder &b, Value groups) {
  using enum arith::CmpIPredicate;
  Type i32 = b.getI32Type();
  auto sumOverPairs = [&](ArrayRef<Indexed> inputs, auto term) {
    return b.generic(
        inputs, {b.clear(b.empty(b.sizes(groups), i32)), {0}},
        [&](ValueRange indices, ValueRange in) {
          Value own = b.emit<arith::IndexCastOp>(i32, indices[0]);
          Value other = b.emit<arith::IndexCastOp>(i32, indices[1]);
          return b.emit<arith::AddIOp>(in.back(), term(own, other, in));
        });
  };
  auto ifTrue = [&](Value condition, Value number) {
    return b.emit<arith::SelectOp>(condition, number,
                                   b.emit<arith::ConstantIntOp>(0, 32));
  };
  Value places =
      sumOverPairs({{groups, {0}}, {groups, {1}}}, [&](Value own, Value other,
                                                       ValueRange in) {
        // Within a group, earlier columns come first.
        Value one = b.emit<arith::ConstantIntOp>(1, 32);
        Value bound = b.emit<arith::AddIOp>(
            in[0], ifTrue(b.emit<arith::CmpIOp>(slt, other, own), one));
        return ifTrue(b.emit<arith::CmpIOp>(slt, in[1], bound), one);
      });
  return sumOverPairs(
      {{places, {1}}}, [&](Value own, Value other, ValueRange in) {
        return ifTrue(b.emit<arith::CmpIOp>(eq, in[0], own), other);
      });
}

/// (q Wᵀ + product_bias) * product_scale as a layer whose input has a zero
/// point. The input's scale and zero point are one number, or one for each row.
static void unfoldScales(TensorBuilder &b, Operands &operands, Value inputScale,
                         Value zeroPoint) {
  Type f32 = b.getF32Type();
  Type i32 = b.getI32Type();
  Value scale = operands[ProductScale];
  Sizes rows = b.sizes(scale);
  Value sums = b.generic(
      {{operands[Weight], {0, 1}}}, {b.clear(b.empty(rows, i32)), {0}},
      [&](ValueRange, ValueRange in) {
        return b.emit<arith::AddIOp>(in[1], b.emit<arith::ExtSIOp>(i32, in[0]));
      });
  // Only the first rank of a row-parallel layer has it.
  Value folded = operands[ProductBias] ? operands[ProductBias]
                                       : b.clear(b.empty(rows, i32));
  Loops each = loopRange(0, rankOf(inputScale));
  operands[Bias] = b.generic(
      {{folded, {0}}, {zeroPoint, each}, {sums, {0}}, {scale, {0}}},
      {b.empty(rows, f32), {0}}, [&](ValueRange, ValueRange in) {
        Value shift =
            b.emit<arith::MulIOp>(b.emit<arith::ExtSIOp>(i32, in[1]), in[2]);
        Value bias = b.emit<arith::AddIOp>(in[0], shift);
        return b.emit<arith::MulFOp>(b.emit<arith::SIToFPOp>(f32, bias), in[3]);
      });
  operands[WeightScale] =
      b.generic({{scale, {0}}, {inputScale, each}},
                {b.empty({rows[0], b.getIndexAttr(1)}, f32), {0, 1}},
                [&](ValueRange, ValueRange in) {
                  return b.emit<arith::DivFOp>(in[0], in[1]);
                });
}

Operands checkpoint::convertArguments(TensorBuilder &b, const Form &form,
                                      ValueRange stored) {
  Operands operands;
  for (auto [argument, tensor] : llvm::zip_equal(form.arguments, stored))
    if (!argument.rotation)
      operands[argument.slot.role] =
          convert(b, form, argument.slot,
                  reshape(b, tensor, form.getStoredShape(argument.slot)));
  if (operands[ProductScale])
    unfoldScales(b, operands, operands[InputScale], operands[InputZeroPoint]);
  if (Value &groups = operands[GroupIndex]) {
    groups = sortByGroup(b, groups);
    Value &weight = operands[Weight];
    weight = gatherColumns(b, weight, groups);
    if (form.recipe.weight.info().bits == 4)
      weight = repack(b, weight, {.bits = 8}, /*isTransposed=*/false,
                      form.getLogicalShape(Weight), 4);
  }
  return operands;
}

// They are joined first, so that the code does not grow with their number.
Operands checkpoint::stackArguments(TensorBuilder &b, const Form &form,
                                    ArrayRef<ValueRange> layers) {
  Form stack = form;
  stack.outputs *= std::ssize(layers);
  Operands operands;
  for (auto [index, argument] : llvm::enumerate(form.arguments)) {
    const Slot &slot = argument.slot;
    std::optional<unsigned> axis = form.findAxis(slot, Split::Column);
    SmallVector<Value> pieces;
    for (ValueRange layer : layers)
      pieces.push_back(reshape(b, layer[index],
                               axis ? form.getStoredShape(slot) : Shape{1}));
    Value joined = convert(b, stack, slot,
                           b.emit<tensor::ConcatOp>(axis.value_or(0), pieces));
    operands[slot.role] =
        axis || treatsInput(argument)
            ? joined
            : reshape(b, repeatElements(b, joined, form.outputs),
                      {stack.outputs, 1});
  }
  if (operands[ProductScale])
    unfoldScales(b, operands,
                 repeatElements(b, operands[InputScale], form.outputs),
                 repeatElements(b, operands[InputZeroPoint], form.outputs));
  return operands;
}
