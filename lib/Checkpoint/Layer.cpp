//===- Layer.cpp - The shapes and words of a form -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantir/Checkpoint/Layer.h"

#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace quantir;
using namespace quantir::checkpoint;

bool checkpoint::treatsInput(const Argument &argument) {
  Role role = argument.slot.role;
  if (argument.rotation)
    return !argument.rotation->isOnOutput;
  return (role >= Role::InputScale && role <= Role::ClipRatio) ||
         role == Role::Smoothing;
}

const Argument *Form::find(Role role) const {
  auto found = find_if(arguments, [&](const Argument &argument) {
    return argument.slot.role == role;
  });
  return found == arguments.end() ? nullptr : &*found;
}

int64_t Form::getSize(const Rotation &rotation) const {
  int64_t row = rotation.isOnOutput ? outputs : inputs;
  return rotation.size != 0 ? rotation.size : row;
}

Shape Form::getLogicalShape(Role role) const {
  using enum Role;
  const Format &weight = recipe.weight;
  Shape shape;
  if (role == Weight)
    shape = {outputs, inputs};
  else if ((role == WeightScale || role == WeightZeroPoint) &&
           !weight.isPerTensor())
    shape = {blockCount(outputs, weight.blockRows),
             blockCount(inputs, weight.blockColumns)};
  else if (role == WeightOuterScale && weight.outer == OuterScale::Row)
    shape = {outputs, 1};
  else if (role == Left || role == Right)
    shape.assign(2, role == Left ? factors.left : factors.right);
  else if (is_contained({Bias, ProductScale, ProductBias}, role))
    shape = {outputs};
  else if (role == GroupIndex || role == Smoothing)
    shape = {inputs};
  if (experts != 0)
    shape.insert(shape.begin(), experts);
  return shape;
}

Shape Form::getStoredShape(const Slot &slot) const {
  Shape shape = getLogicalShape(slot.role);
  if (slot.packing.bits != 0)
    shape.resize(2, 1);
  if (slot.isTransposed)
    std::reverse(shape.begin(), shape.end());
  if (const Packing &packing = slot.packing; packing.bits != 0)
    shape[packing.axis] = divideCeilSigned(
        shape[packing.axis], int64_t(8 * sizeOf(slot.type) / packing.bits));
  else if (slot.role == Role::Weight && recipe.weight.info().bits == 4)
    shape.back() = divideCeilSigned(shape.back(), 2);
  return shape;
}

std::optional<unsigned> Form::findAxis(const Slot &slot, Split split) const {
  Form empty = *this;
  (split == Split::Row ? empty.inputs : empty.outputs) = 0;
  Shape whole = getStoredShape(slot);
  auto axis = static_cast<size_t>(
      mismatch(whole, empty.getStoredShape(slot)).first - whole.begin());
  return axis == whole.size() ? std::nullopt : std::optional<unsigned>(axis);
}

SmallVector<StringRef> Form::getInputNames() const {
  if (std::holds_alternative<Mixture>(block))
    return {"input", "ids", "weights"};
  if (std::holds_alternative<Attention>(block))
    return {"query",  "key",   "value", "keys",
            "values", "slots", "pages", "lengths"};
  if (const Norm *norm = std::get_if<Norm>(&block); norm && norm->hasResidual)
    return {"input", "residual"};
  return {"input"};
}

StringRef checkpoint::nameFloatType(Element type) {
  return nameOf(getStoredType(type));
}

static bool isMicroscaled(const Format &format) {
  return format.scale == Element::E8M0 && format.blockRows == 1 &&
         format.blockColumns == 32;
}

std::string Form::getLabel() const {
  if (std::holds_alternative<Attention>(block))
    return recipe.weight.info().name.str();
  if (!isQuantized())
    return nameFloatType(floatType).str();
  const Format &weight = recipe.weight;
  StringRef kind = weight.info().isInteger()       ? "int"
                   : isMicroscaled(weight)         ? "mxfp"
                   : weight.scale == Element::E4M3 ? "nvfp"
                                                   : "fp";
  return formatv("{0}{1}_w{1}a{2}", kind, weight.info().bits,
                 recipe.inputs ? recipe.inputs->info().bits : 16);
}

static Verdict::Operand describeOperand(const Format &format, bool isWeight) {
  std::string type = format.info().name.str();
  if (format.info().isInteger())
    type =
        (isWeight && format.zeroPoint ? "u" : "i") + utostr(format.info().bits);
  std::string columns = itostr(format.blockColumns);
  if (format.isPerTensor())
    return {type, "tensor"};
  if (format.blockColumns == Format::kAll)
    return {type, isWeight ? "channel" : "token"};
  if (format.blockRows != 1)
    return {type, "block:" + itostr(format.blockRows) + "x" + columns};
  if (format.scale == Element::E4M3)
    return {type, "nv:" + columns};
  bool isMx = isMicroscaled(format) || (format.scale == Element::E8M0 &&
                                        format.element == Element::E2M1);
  return {type, (isMx ? "mx:" : "group:") + columns};
}

Verdict::Verdict(const Form &form)
    : weight{nameFloatType(form.floatType).str(), "none"}, inputs(weight),
      strategy("none") {
  const Recipe &recipe = form.recipe;
  if (!form.isQuantized())
    return;
  weight = describeOperand(recipe.weight, /*isWeight=*/true);
  strategy = "weight_only";
  if (!recipe.inputs)
    return;
  inputs = describeOperand(*recipe.inputs, /*isWeight=*/false);
  strategy = form.scheme->find(Role::InputScale)        ? "static"
             : form.scheme->find(Role::InputOuterScale) ? "dynamic_local"
                                                        : "dynamic";
}

std::string Verdict::describe() const {
  if (strategy == "none")
    return weight.type;
  std::string text = weight.type + " " + weight.granularity;
  if (strategy == "weight_only")
    return text + ", weight only";
  return formatv("{0} with {1} {2} {3} inputs", text, strategy, inputs.type,
                 inputs.granularity);
}

std::string checkpoint::describeShape(ArrayRef<int64_t> shape) {
  auto sizes = map_range(
      shape, [](int64_t size) { return size == 0 ? "?" : itostr(size); });
  return "[" + join(sizes, ", ") + "]";
}
