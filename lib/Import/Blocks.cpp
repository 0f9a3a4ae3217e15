//===- Blocks.cpp - The functions of norms, attention and experts ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Blocks.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "quantir/Codegen/Emitter.h"
#include "quantir/Dialect/Ops.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::checkpoint;
using enum Role;

SmallVector<Type> checkpoint::getBlockInputs(Builder &builder,
                                             const Form &form) {
  auto floats = [&](ArrayRef<int64_t> shape) {
    return getTensorType(builder, getStoredType(form.floatType), shape);
  };
  auto integers = [&](ArrayRef<int64_t> shape) {
    return getTensorType(builder, DataType::I32, shape);
  };
  if (const auto *mixture = std::get_if<Mixture>(&form.block))
    return {floats({0, form.inputs}), integers({0, mixture->chosen}),
            getTensorType(builder, DataType::F32, {0, mixture->chosen})};
  const auto *attention = std::get_if<Attention>(&form.block);
  if (!attention)
    return SmallVector<Type>(form.getInputNames().size(),
                             floats({0, form.inputs}));

  auto [heads, cacheHeads, channels, pageSize] = *attention;
  Type code = form.recipe.weight.info().isInteger()
                  ? Type(builder.getI8Type())
                  : builder.getType<Float8E4M3FNType>();
  Type added = floats({0, cacheHeads, channels});
  Type cache = RankedTensorType::get(
      {ShapedType::kDynamic, pageSize, cacheHeads, channels}, code);
  return {floats({0, heads, channels}),
          added,
          added,
          cache,
          cache,
          integers({0}),
          integers({0, 0}),
          integers({0})};
}

static Operands sortByRole(const Form &form, ValueRange stored) {
  Operands operands;
  for (auto [argument, tensor] : llvm::zip_equal(form.arguments, stored))
    operands[argument.slot.role] = tensor;
  return operands;
}

SmallVector<Value> checkpoint::emitNorm(TensorBuilder &b, const Form &form,
                                        ValueRange inputs, ValueRange stored) {
  const auto &norm = std::get<Norm>(form.block);
  Operands operands = sortByRole(form, stored);
  Value weight = reshape(b, operands[Weight], {form.outputs});
  Value bias =
      operands[Bias] ? reshape(b, operands[Bias], {form.outputs}) : Value();
  if (norm.addsOne)
    weight = b.map(weight, b.empty(b.sizes(weight), b.getF32Type()),
                   [&](ValueRange, ValueRange in) -> Value {
                     return Expr(b, in[0]).toFloat() + 1;
                   });
  Value residual = norm.hasResidual ? inputs[1] : Value();
  Type type = inputs[0].getType();
  return RmsNormOp::create(b, type, residual ? type : Type(), inputs[0], weight,
                           bias, residual, b.getF32FloatAttr(norm.epsilon))
      ->getResults();
}

SmallVector<Value> checkpoint::emitAttention(TensorBuilder &b, const Form &form,
                                             ValueRange inputs,
                                             ValueRange stored) {
  const auto &attention = std::get<Attention>(form.block);
  Shape shape = {attention.cacheHeads, attention.channels};
  Operands operands = sortByRole(form, stored);
  for (Role role : {KeyScale, KeyOffset, ValueScale, ValueOffset}) {
    Value &table = operands[role];
    if (table) {
      table = b.castFloats(table, b.getF32Type());
      table = repeatElements(
          b, table, llvm::product_of(shape) / typeOf(table).getNumElements());
      table = reshape(b, table, shape);
    } else if (role == KeyScale || role == ValueScale) {
      table = arith::ConstantOp::create(
          b,
          DenseElementsAttr::get(getTensorType(b, DataType::F32, shape), 1.0F));
    }
  }
  auto write = [&](Value added, Value cache, Role scale, Role offset) -> Value {
    return CacheWriteOp::create(b, cache.getType(), cache, added, inputs[5],
                                operands[scale], operands[offset]);
  };
  Value keys = write(inputs[1], inputs[3], KeyScale, KeyOffset);
  Value values = write(inputs[2], inputs[4], ValueScale, ValueOffset);
  Value result = AttentionOp::create(b, inputs[0].getType(), inputs[0], keys,
                                     values, inputs[6], inputs[7],
                                     operands[KeyScale], operands[ValueScale],
                                     operands[KeyOffset], operands[ValueOffset],
                                     /*factor=*/FloatAttr());
  return {result, keys, values};
}

/// The operands of one product, each with a leading dimension of `experts`.
static Operands stackExperts(TensorBuilder &b, const Form &form,
                             int64_t experts, ArrayRef<ValueRange> layers) {
  if (form.experts != 0)
    return convertArguments(b, form, layers.front());
  Operands operands = stackArguments(b, form, layers);
  for (Role role :
       {Weight, WeightScale, WeightZeroPoint, WeightOuterScale, Bias})
    if (Value &tensor = operands[role]) {
      Shape shape(typeOf(tensor).getShape());
      shape.front() /= experts;
      shape.insert(shape.begin(), experts);
      tensor = reshape(b, tensor, shape);
    }
  // A gate speaks for its up.
  for (Role role : {InputScale, InputZeroPoint, InputOuterScale})
    if (Value &tensor = operands[role]; tensor && std::ssize(layers) != experts)
      tensor = tensor::ExtractSliceOp::create(
          b, tensor, Sizes{b.getIndexAttr(0)}, Sizes{b.getIndexAttr(experts)},
          Sizes{b.getIndexAttr(2)});
  return operands;
}

Value checkpoint::emitMixture(TensorBuilder &b, const Form &form,
                              StringRef recipe, ValueRange inputs,
                              ValueRange stored) {
  const auto &mixture = std::get<Mixture>(form.block);
  size_t each = mixture.partsPerExpert;
  SmallVector<ValueRange> layers[2];
  for (auto [index, part] : llvm::enumerate(form.parts)) {
    layers[index % each + 1 == each].push_back(
        stored.take_front(part->arguments.size()));
    stored = stored.drop_front(part->arguments.size());
  }
  Operands up = stackExperts(b, *form.parts.front(), form.experts, layers[0]);
  Operands down = stackExperts(b, *form.parts.back(), form.experts, layers[1]);

  Value ids = inputs[1];
  // Other ranks' experts end up out of range, and add nothing.
  if (mixture.first != 0)
    ids = b.map(ids, b.empty(b.sizes(ids), b.getI32Type()),
                [&](ValueRange, ValueRange in) -> Value {
                  return max(Expr(b, in[0]), -1) - mixture.first;
                });
  auto number = [&](bool isSet, float value) {
    return isSet ? b.getF32FloatAttr(value) : FloatAttr();
  };
  return MoeOp::create(
      b, inputs[0].getType(), recipe, inputs[0], ids, inputs[2], up[Weight],
      down[Weight], up[WeightScale], up[WeightZeroPoint], up[WeightOuterScale],
      up[InputScale], up[InputZeroPoint], up[InputOuterScale], up[Bias],
      down[WeightScale], down[WeightZeroPoint], down[WeightOuterScale],
      down[InputScale], down[InputZeroPoint], down[InputOuterScale], down[Bias],
      mixture.isGptOss,
      number(mixture.limit.has_value(), mixture.limit.value_or(0)),
      number(mixture.isGptOss, 1.702F), number(mixture.isGptOss, 1));
}
