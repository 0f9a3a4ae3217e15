//===- LayerOps.cpp - Recipes and layers ----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Bytecode.h"
#include "Rules.h"
#include "quantir/Numerics/Spelling.h"

using namespace mlir;

#define GET_OP_CLASSES
#include "quantir/Dialect/LayerOps.cpp.inc"

namespace quantir {

bool LinearOp::hasQuantizedWeight() {
  return getWeightScale() &&
         !getFloatElement(getWeight().getType().getElementType());
}

static ProductShapes getShapes(LinearOp op) {
  Extent k = shapeOf(op.getInput()).back();
  // A quantized weight may hold two values in a byte.
  if (!op.hasQuantizedWeight())
    k = k.orStatic(shapeOf(op.getWeight()).back());
  return {op.getInput(), op.getWeight(), k};
}

LogicalResult LinearOp::inferReturnTypeComponents(
    MLIRContext *, std::optional<Location> loc, Adaptor adaptor,
    SmallVectorImpl<ShapedTypeComponents> &shapes) {
  return inferProductShape(loc, {"input", adaptor.getInput()},
                           {"weight", adaptor.getWeight()}, shapes);
}

SmallVector<Shape, 1> getResultShapes(LinearOp op) {
  return {getShapes(op).result};
}

static void checkFloatWeight(Checker &checker, LinearOp op,
                             const ProductShapes &shapes) {
  Type element = typeOf(op.getWeight()).getElementType();
  checker.require("L2", getFloatElement(element).has_value(),
                  "weight has element type {0}, but must have f32, bf16 or f16 "
                  "unless weight_scale is given",
                  element);
  checker.shape("L2", {"weight", op.getWeight()}, shapes.rhs,
                "to match the input");
  StringRef reason = "a weight without weight_scale is not quantized yet";
  checker.absent("L2", {"weight_zero_point", op.getWeightZeroPoint()}, reason);
  checker.absent("L2", {"weight_outer_scale", op.getWeightOuterScale()},
                 reason);
}

void checkRules(Checker &checker, LinearOp op) {
  Named input{"input", op.getInput()};
  if (!checkProductRanks(checker, input, {"weight", op.getWeight()}))
    return;
  ProductShapes shapes = getShapes(op);
  checker.shape("L2", input, shapes.lhs, "to match the weight");
  if (!op.getWeightScale())
    checkFloatWeight(checker, op, shapes);
  checkProductResult(checker, shapes, op.getBias(), op.getResult());
}

static void checkWeight(Checker &checker, LinearOp op, const Recipe &recipe) {
  const Format &format = recipe.weight;
  if (op.getWeightScale() && !op.hasQuantizedWeight() &&
      recipe.strategy == Strategy::Trainable) {
    Shape shape = getShapes(op).rhs;
    checker.shape("L2", {"weight", op.getWeight()}, shape,
                  "to match the input");
    checker.allowFloatZeroPoints();
    return checkStored(checker,
                       {format, Value(), op.getWeightScale(),
                        op.getWeightZeroPoint(), op.getWeightOuterScale()},
                       shape, "weight_", Value());
  }
  if (format.zeroPoint)
    checker.present("L3", {"weight_scale", op.getWeightScale()},
                    "a weight with a zero point must be quantized already");
  if (op.getWeightScale())
    checker.whole({format, op.getWeight(), op.getWeightScale(),
                   op.getWeightZeroPoint(), op.getWeightOuterScale()},
                  getShapes(op).rhs, "weight", "weight_");
}

static void checkInput(Checker &checker, LinearOp op, const Recipe &recipe) {
  Named scale{"input_scale", op.getInputScale()};
  if (!recipe.inputs || !recipe.inputs->scale) {
    for (const Named &operand : {scale,
                                 {"input_zero_point", op.getInputZeroPoint()},
                                 {"input_outer_scale", op.getInputOuterScale()},
                                 {"clip_ratio", op.getClipRatio()}})
      checker.absent("L4", operand, "inputs have no scale");
    return;
  }

  std::string strategy = ("the " + spell(recipe.strategy) + " strategy").str();
  if (recipe.storesInputScale())
    checker.present("L5", scale, strategy + " stores it");
  else if (recipe.strategy != Strategy::Delayed)
    checker.absent("L5", scale, strategy + " computes it");
  checkStored(checker,
              {*recipe.inputs, Value(), scale.value, op.getInputZeroPoint(),
               op.getInputOuterScale()},
              getShapes(op).lhs, "input_", op.getClipRatio());
}

static void checkTransform(Checker &checker, LinearOp op,
                           const Recipe &recipe) {
  bool isKronecker = recipe.transform == Transform::Kronecker;
  for (const Named &factor :
       {Named{"left", op.getLeft()}, Named{"right", op.getRight()}}) {
    if (isKronecker)
      checker.present("L6", factor, "inputs take a Kronecker transform");
    else
      checker.absent("L6", factor, "inputs take no transform");
  }
  if (!isKronecker || !checker.holds())
    return;
  checker.absent("L6", {"input_scale", op.getInputScale()},
                 "a Kronecker transform computes it");
  checkKronecker(checker, recipe.inputs.value_or(Format()), op.getInput(),
                 op.getLeft(), op.getRight());
  // A float weight gives K even where the input does not.
  if (!checker.holds() || op.getWeightScale())
    return;
  Shape weight = shapeOf(op.getWeight());
  weight.back() =
      typeOf(op.getLeft()).getDimSize(0) * typeOf(op.getRight()).getDimSize(0);
  checker.shape("K4", {"weight", op.getWeight()}, weight, "for the factors");
}

void checkRecipeRules(Checker &checker, LinearOp op, RecipeOp declaration) {
  const Recipe &recipe = declaration.getRecipe().getValue();
  checker.setRecipe(declaration);
  checkWeight(checker, op, recipe);
  if (recipe.strategy == Strategy::Trainable)
    checker.allowFloatZeroPoints();
  checkInput(checker, op, recipe);
  checkTransform(checker, op, recipe);
}

LogicalResult LinearOp::verifySymbolUses(SymbolTableCollection &symbolTable) {
  return verifyRecipeUse(*this, symbolTable, "L1");
}

} // namespace quantir
