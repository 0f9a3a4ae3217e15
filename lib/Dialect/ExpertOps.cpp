//===- ExpertOps.cpp - Mixture of experts ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Bytecode.h"
#include "Rules.h"
#include "quantir/Numerics/Spelling.h"

using namespace mlir;

#define GET_OP_CLASSES
#include "quantir/Dialect/ExpertOps.cpp.inc"

namespace quantir {

constexpr int64_t kMaxChosen = 64;

void checkRules(Checker &checker, RouteOp op) {
  Named logits{"logits", op.getLogits()};
  Named ids{"ids", op.getIds()};
  if (!checker.plainTensors() || !checker.rank("U1", logits, 2) ||
      !checker.staticSize("U1", logits, 1, kMaxExperts) ||
      !checker.rank("U2", ids, 2) ||
      !checker.staticSize("U2", ids, 1, typeOf(logits.value).getDimSize(1)))
    return;
  for (const Named &result : {ids, {"weights", op.getWeights()}})
    checker.shape("U2", result, getResultShapes(op)[0],
                  "for the logits and the ids");
}

SmallVector<Shape, 1> getResultShapes(RouteOp op) {
  return SmallVector<Shape, 1>(
      2, {shapeOf(op.getLogits())[0], typeOf(op.getIds()).getDimSize(1)});
}

SmallVector<Shape, 1> getResultShapes(SortByExpertOp op) {
  Shape ids = shapeOf(op.getIds());
  Shape rows = {ids[0].times(ids[1].getStatic())};
  return {{typeOf(op.getCounts()).getDimSize(0)}, rows, rows, ids};
}

void checkRules(Checker &checker, SortByExpertOp op) {
  Named ids{"ids", op.getIds()};
  Named counts{"counts", op.getCounts()};
  if (!checker.plainTensors() || !checker.rank("O1", ids, 2) ||
      !checker.staticSize("O1", ids, 1, kMaxChosen) ||
      !checker.rank("O2", counts, 1) ||
      !checker.staticSize("O2", counts, 0, kMaxExperts))
    return;
  std::array names = {"counts", "tokens", "experts", "rows"};
  for (auto [name, result, shape] :
       llvm::zip_equal(names, op->getResults(), getResultShapes(op)))
    checker.shape("O2", {name, result}, shape, "for the ids");
}

static bool hasRowBlocks(const Format &format) {
  return format.isPerTensor() || format.blockRows == 1;
}

SmallVector<Shape, 1> getResultShapes(GroupedScaledMMOp op) {
  return {{shapeOf(op.getLhs())[0], shapeOf(op.getRhs())[1]}};
}

void checkRules(Checker &checker, GroupedScaledMMOp op) {
  Named lhs{"lhs", op.getLhs()};
  Named rhs{"rhs", op.getRhs()};
  if (!checker.plainTensors() || !checker.rank("G1", lhs, 2) ||
      !checker.rank("G1", rhs, 3) ||
      !checker.staticSize("G1", rhs, 0, kMaxExperts))
    return;
  ProductOp product = op;
  Quantized left = product.getQuantizedLhs();
  Quantized right = product.getQuantizedRhs();
  checker.require("G1",
                  !isTypedView(left.format, lhs.value) &&
                      !isTypedView(right.format, rhs.value),
                  "an operand is a typed view, but must hold packed bytes");
  Shape weight = shapeOf(rhs.value);
  checker.shape("G1", {"counts", op.getCounts()}, {weight[0]},
                "to hold one count per matrix of rhs");
  checker.require("G2", hasRowBlocks(left.format),
                  "lhs has {0}, but a block must not span two runs of rows",
                  nameFormat(left.format));

  Extent k = getReduction(product);
  checker.whole(left, {shapeOf(lhs.value)[0], k}, "lhs", "lhs_");
  checker.whole(right, {weight[0], weight[1], k}, "rhs", "rhs_");
  checkOwnParts(checker, right);
  checker.shape("G3", {"bias", op.getBias()}, {weight[0], weight[1]},
                "to hold one value per row of rhs");
  checker.shape("G3", {"result", op.getResult()}, getResultShapes(op)[0],
                "for the product of its operands");
}

/// `format` with an entry for each row wherever one for the tensor is stored.
static Format storePerRow(Format format, bool scale, bool outerScale) {
  if (scale && format.scale && format.isPerTensor())
    format.blockRows = 1;
  if (outerScale && format.outer == OuterScale::Tensor && format.blockRows == 1)
    format.outer = OuterScale::Row;
  return format;
}

std::array<ExpertProduct, 2> MoeOp::getProducts(const Recipe &recipe) {
  Format inputs = recipe.inputs.value_or(Format{
      getType().getElementType().isF16() ? Element::FP16 : Element::BF16});
  std::array<ExpertProduct, 2> products = {
      {{"gate_up",
        {recipe.weight, getGateUp(), getGateUpScale(), getGateUpZeroPoint(),
         getGateUpOuterScale()},
        {inputs,
         {},
         getGateUpInputScale(),
         getGateUpInputZeroPoint(),
         getGateUpInputOuterScale()},
        getGateUpBias()},
       {"down",
        {recipe.weight, getDown(), getDownScale(), getDownZeroPoint(),
         getDownOuterScale()},
        {inputs,
         {},
         getDownInputScale(),
         getDownInputZeroPoint(),
         getDownInputOuterScale()},
        getDownBias()}}};
  for (ExpertProduct &product : products)
    for (Quantized *side : {&product.weight, &product.input})
      side->format =
          storePerRow(side->format, bool(side->scale), bool(side->outerScale));
  return products;
}

SmallVector<Shape, 1> getResultShapes(MoeOp op) {
  return {shapeOf(op.getInput())};
}

void checkRules(Checker &checker, MoeOp op) {
  Named input{"input", op.getInput()};
  Named ids{"ids", op.getIds()};
  Named gateUp{"gate_up", op.getGateUp()};
  if (!checker.plainTensors() || !checker.rank("X2", input, 2) ||
      !checker.staticSize("X2", input, 1, kMaxRowLength) ||
      !checker.rank("X2", ids, 2) ||
      !checker.staticSize("X2", ids, 1, kMaxChosen) ||
      !checker.rank("X2", gateUp, 3) ||
      !checker.staticSize("X2", gateUp, 0, kMaxExperts) ||
      !checker.staticSize("X2", gateUp, 1, 2 * kMaxRowLength))
    return;
  Shape shape = shapeOf(input.value);
  int64_t rows = typeOf(gateUp.value).getDimSize(1);
  checker.require("X2", shape[1].getStatic() % 2 == 0 && rows % 4 == 0,
                  "H is {0} and 2 I is {1}, but H and I must be even",
                  shape[1].getStatic(), rows);
  for (const Named &chosen : {ids, {"weights", op.getWeights()}})
    checker.shape("X2", chosen, {shape[0], shapeOf(ids.value)[1]},
                  "for the input and the ids");
  for (auto [index, type] : llvm::enumerate(op->getOperandTypes()))
    checker.require("X2",
                    index < 3 ||
                        (cast<ShapedType>(type).hasStaticShape() &&
                         getElementTypeOrSelf(type).isIntOrFloat() &&
                         cast<ShapedType>(type).getElementTypeBitWidth() >= 8),
                    "operand #{0} is {1}, but must be static and no typed view",
                    index, type);
  checker.like("X3", {"result", op.getResult()}, input, shape);
  checkActivation(checker, op);
}

static void checkWeight(Checker &checker, const ExpertProduct &product,
                        const Shape &logical) {
  const Quantized &weight = product.weight;
  std::string prefix = product.name.str() + "_";
  checker.shape("X2", {prefix + "bias", product.bias}, {logical[0], logical[1]},
                "to hold one value per row of the weight");
  if (weight.format.zeroPoint)
    checker.present("L3", {prefix + "scale", weight.scale},
                    "a weight with a zero point must be quantized already");
  if (weight.scale)
    return checker.whole(weight, logical, product.name, prefix);
  Type element = typeOf(weight.values).getElementType();
  checker.require("L2", getFloatElement(element).has_value(),
                  "{0} has element type {1}, but must have f32, bf16 or f16 "
                  "unless {2}scale is given",
                  product.name, element, prefix);
  checker.shape("X2", {product.name.str(), weight.values}, logical,
                "for E, H and I");
  StringRef reason = "a weight without a scale is not quantized yet";
  checker.absent("L2", {prefix + "zero_point", weight.zeroPoint}, reason);
  checker.absent("L2", {prefix + "outer_scale", weight.outerScale}, reason);
}

static void checkInput(Checker &checker, const ExpertProduct &product,
                       const Recipe &recipe, const Extent &experts) {
  const Quantized &input = product.input;
  const Format &format = input.format;
  bool isStored =
      recipe.storesInputScale() ||
      (recipe.strategy == Strategy::Delayed && format.scale && input.scale);
  bool hasOuter = format.outer != OuterScale::None;
  auto check = [&](StringRef part, Value value, bool isNeeded, bool isAllowed,
                   Element element) {
    Named named{(product.name + "_input_" + part).str(), value};
    if (isNeeded)
      checker.present("L5", named, "its inputs need it");
    if (!isAllowed)
      checker.absent("L5", named, "its inputs have no such stored part");
    checker.elementType(named, element, "for " + nameFormat(format));
    checker.shape("X2", named, {experts}, "to hold one value per expert");
  };
  checker.require("X1",
                  hasRowBlocks(format) &&
                      (!isStored || recipe.inputs->isPerTensor()) &&
                      (!input.outerScale || format.blockRows == 1),
                  "inputs have {0}, whose scales cannot follow a token to its "
                  "expert",
                  nameFormat(format));
  check("scale", input.scale, isStored || format.zeroPoint, isStored,
        format.scale.value_or(Element::F32));
  check("zero_point", input.zeroPoint, format.zeroPoint, format.zeroPoint,
        Element::INT8);
  check("outer_scale", input.outerScale, isStored && hasOuter, hasOuter,
        Element::F32);
}

void checkRecipeRules(Checker &checker, MoeOp op, RecipeOp declaration) {
  const Recipe &recipe = declaration.getRecipe().getValue();
  checker.setRecipe(declaration);
  checker.require("X1", recipe.transform == Transform::None,
                  "inputs take the transform '{0}', but must take none",
                  spell(recipe.transform));
  Shape gateUp = shapeOf(op.getGateUp());
  Extent hidden = shapeOf(op.getInput())[1];
  std::array<Shape, 2> shapes = {Shape{gateUp[0], gateUp[1], hidden},
                                 Shape{gateUp[0], hidden, gateUp[1].blocks(2)}};
  for (auto [product, shape] :
       llvm::zip_equal(op.getProducts(recipe), shapes)) {
    checkWeight(checker, product, shape);
    checkInput(checker, product, recipe, gateUp[0]);
  }
}

LogicalResult MoeOp::verifySymbolUses(SymbolTableCollection &symbolTable) {
  return verifyRecipeUse(*this, symbolTable, "X1");
}

} // namespace quantir
