//===- Functions.cpp - A checkpoint's layers as IR ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantir/Import/Functions.h"

#include "Activations.h"
#include "Blocks.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "quantir/Dialect/Ops.h"
#include "quantir/Dialect/Slices.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::checkpoint;
using enum Role;

namespace {
class ModuleBuilder {
public:
  explicit ModuleBuilder(ModuleOp module) : module(module) {}
  void addFunction(const Form &form);

private:
  StringRef getRecipe(const Form &form);
  Value emitProduct(TensorBuilder &b, const Form &form, Value input,
                    Operands &operands, Type type);
  Value emitLayer(TensorBuilder &b, const Form &form, Value input,
                  ValueRange stored);
  SmallVector<Value> emitBody(TensorBuilder &b, const Form &form,
                              ValueRange inputs, ValueRange stored);

  ModuleOp module;
  SmallVector<RecipeOp> recipes;
};
} // namespace

/// [M, `length`], or [E, M, `length`] for stacked experts.
static RankedTensorType getRowsType(Builder &builder, const Form &form,
                                    int64_t length, Element element) {
  Shape shape = {0, length};
  if (form.experts != 0)
    shape.insert(shape.begin(), form.experts);
  return getTensorType(builder, getStoredType(element), shape);
}

StringRef ModuleBuilder::getRecipe(const Form &form) {
  auto recipe = RecipeAttr::get(module.getContext(), form.recipe);
  for (RecipeOp known : recipes)
    if (known.getRecipe() == recipe)
      return known.getSymName();
  std::string name = form.getLabel();
  for (int copy = 2; module.lookupSymbol(name); ++copy)
    name = form.getLabel() + "_" + llvm::itostr(copy);
  auto builder = OpBuilder::atBlockBegin(module.getBody());
  if (!recipes.empty())
    builder.setInsertionPointAfter(recipes.back());
  return recipes
      .emplace_back(RecipeOp::create(builder, module.getLoc(), name, recipe))
      .getSymName();
}

/// No kernel multiplies f32, so a float layer of such a model is upstream's.
static bool needsNoRecipe(const Form &form) {
  return !form.isQuantized() && form.floatType == Element::F32;
}

Value ModuleBuilder::emitProduct(TensorBuilder &b, const Form &form,
                                 Value input, Operands &operands, Type type) {
  if (needsNoRecipe(form)) {
    Value weight = b.castFloats(operands[Weight], b.getF32Type());
    Value zeros =
        b.clear(b.empty({b.size(input, 0), b.size(weight, 0)}, b.getF32Type()));
    return b.contract({input, {0, 2}}, {weight, {1, 2}}, {zeros, {0, 1}});
  }
  return LinearOp::create(
      b, type, getRecipe(form), input, operands[Weight], operands[WeightScale],
      operands[WeightZeroPoint], operands[WeightOuterScale],
      operands[InputScale], operands[InputZeroPoint], operands[InputOuterScale],
      operands[Left], operands[Right], operands[ClipRatio], operands[Bias]);
}

/// Adds a bias for each expert, or one for all, to f32 `sums`.
static Value addBias(TensorBuilder &b, Value sums, Value bias, Type element) {
  Loops all = loopRange(0, rankOf(sums));
  Loops own = all;
  own.erase(own.end() - 2);
  return b.generic(
      {{sums, all}, {bias, own}}, {b.empty(b.sizes(sums), element), all},
      [&](ValueRange, ValueRange in) {
        Value term = b.castFloat(in[1], b.getF32Type());
        return b.castFloat(b.emit<arith::AddFOp>(in[0], term), element);
      });
}

Value ModuleBuilder::emitLayer(TensorBuilder &b, const Form &form, Value input,
                               ValueRange stored) {
  RankedTensorType type = getRowsType(b, form, form.outputs, form.floatType);
  // Each part keeps its own scales. Equal quantizations of the input are merged
  // when the function is lowered, so alike parts read the same tensors for it.
  if (!form.parts.empty()) {
    SmallVector<Value> results;
    SmallVector<SmallVector<Value>> shared;
    for (auto [part, owner] : llvm::zip_equal(form.parts, form.inputOwners)) {
      SmallVector<Value> own = stored.take_front(part->arguments.size());
      stored = stored.drop_front(own.size());
      SmallVector<Value> &forInput = shared.emplace_back();
      for (auto [argument, tensor] : llvm::zip_equal(part->arguments, own))
        if (treatsInput(argument)) {
          forInput.push_back(tensor);
          tensor = shared[owner][forInput.size() - 1];
        }
      results.push_back(emitLayer(b, *part, input, own));
    }
    return tensor::ConcatOp::create(b, type, type.getRank() - 1, results);
  }

  Operands operands = convertArguments(b, form, stored);
  input = rotate(b, form, stored, input, /*isOutput=*/false);
  input = prepareInput(b, form, operands, input);
  Value bias;
  if (form.experts != 0 || needsNoRecipe(form))
    std::swap(bias, operands[Bias]);
  Value result = emitProduct(b, form, input, operands,
                             bias ? type.clone(b.getF32Type()) : type);
  if (bias)
    result = addBias(b, result, bias, type.getElementType());
  return rotate(b, form, stored, result, /*isOutput=*/true);
}

SmallVector<Value> ModuleBuilder::emitBody(TensorBuilder &b, const Form &form,
                                           ValueRange inputs,
                                           ValueRange stored) {
  if (std::holds_alternative<Norm>(form.block))
    return emitNorm(b, form, inputs, stored);
  if (std::holds_alternative<Attention>(form.block))
    return emitAttention(b, form, inputs, stored);
  if (std::holds_alternative<Mixture>(form.block))
    return {emitMixture(b, form, getRecipe(form), inputs, stored)};
  return {emitLayer(b, form, inputs[0], stored)};
}

void ModuleBuilder::addFunction(const Form &form) {
  MLIRContext *context = module.getContext();
  auto builder =
      ImplicitLocOpBuilder::atBlockEnd(module.getLoc(), module.getBody());
  auto function = func::FuncOp::create(builder, form.function,
                                       builder.getFunctionType({}, {}));
  Block *body = builder.createBlock(&function.getBody());
  SmallVector<DictionaryAttr> attributes;
  auto addArgument = [&](StringRef name, Type type, const Slice &slice,
                         bool isWeight) {
    body->addArgument(type, NameLoc::get(builder.getStringAttr(name)));
    NamedAttrList own;
    if (isWeight)
      own.set(kWeightAttrName, builder.getUnitAttr());
    if (!slice.empty())
      own.set(kSliceAttrName, getSliceAttr(context, slice));
    attributes.push_back(own.getDictionary(context));
  };
  SmallVector<Type> inputs = {
      getRowsType(builder, form, form.inputs, form.floatType)};
  if (!std::holds_alternative<std::monostate>(form.block))
    inputs = getBlockInputs(builder, form);
  for (auto [name, type] : llvm::zip_equal(form.getInputNames(), inputs))
    addArgument(name, type,
                attributes.empty() && form.inputCut ? Slice{*form.inputCut}
                                                    : Slice(),
                false);
  for (const Form *part : form.parts.empty() ? std::vector{&form} : form.parts)
    for (const Argument &argument : part->arguments)
      addArgument(spell(argument.slot.role),
                  getTensorType(builder, argument.type, argument.shape),
                  argument.slice, true);

  auto end = func::ReturnOp::create(builder);
  TensorBuilder b(end);
  ValueRange all = body->getArguments();
  end.getOperandsMutable().assign(emitBody(
      b, form, all.take_front(inputs.size()), all.drop_front(inputs.size())));
  function.setType(b.getFunctionType(all.getTypes(), end.getOperandTypes()));
  function.setAllArgAttrs(attributes);
  if (form.resultCut)
    function.setResultAttr(0, kSliceAttrName,
                           getSliceAttr(context, {*form.resultCut}));
  if (form.isPartial)
    function.setResultAttr(0, kPartialAttrName, b.getUnitAttr());
}

OwningOpRef<ModuleOp> checkpoint::buildModule(ArrayRef<const Form *> forms,
                                              MLIRContext *context) {
  context->loadDialect<QuantIRDialect, arith::ArithDialect, func::FuncDialect,
                       linalg::LinalgDialect, math::MathDialect,
                       tensor::TensorDialect>();
  OwningOpRef<ModuleOp> module = ModuleOp::create(UnknownLoc::get(context));
  ModuleBuilder builder(*module);
  for (const Form *form : forms)
    builder.addFunction(*form);
  return module;
}
