//===- StoredArguments.cpp - Arguments for what a recipe stores -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "StoredArguments.h"

#include "quantir/Dialect/Dialect.h"
#include "quantir/Dialect/Layout.h"
#include "quantir/Numerics/Kronecker.h"

using namespace mlir;
using namespace quantir;

static ArrayRef<BlockArgument> getNewArguments(func::FuncOp function) {
  if (function.isExternal())
    return {};
  return function.getArguments().drop_front(function.getNumArguments());
}

Value StoredArguments::add(func::FuncOp function, Type type, Location loc,
                           bool isWeight) {
  BlockArgument argument = function.front().addArgument(type, loc);
  if (isWeight)
    markAsWeight(argument);
  return argument;
}

void StoredArguments::markAsWeight(BlockArgument argument) {
  weights.insert(argument);
}

static FailureOr<KroneckerFactors>
chooseFactors(Operation *op, RankedTensorType input, RankedTensorType weight) {
  int64_t k = input.getShape().back();
  if (ShapedType::isDynamic(k))
    k = weight.getShape().back();
  if (ShapedType::isDynamic(k))
    return op->emitOpError("needs a static K to size the Kronecker factors of "
                           "its recipe, but K is dynamic");
  llvm::Expected<KroneckerFactors> factors = chooseKroneckerFactors(k);
  if (!factors)
    return op->emitOpError("cannot take its recipe: ")
           << toString(factors.takeError());
  return *factors;
}

FailureOr<StoredOperands>
StoredArguments::addForLayer(Operation *op, const Recipe &recipe,
                             RankedTensorType input, RankedTensorType weight) {
  MLIRContext *context = op->getContext();
  auto addNamed = [&](StringRef name, Type type, bool isWeight) {
    return add(op->getParentOfType<func::FuncOp>(), type,
               NameLoc::get(StringAttr::get(context, name), op->getLoc()),
               isWeight);
  };
  bool isTrained = recipe.strategy == Strategy::Trainable;
  bool trainsWeightScale = isTrained && recipe.weight.scale == Element::F32 &&
                           recipe.weight.outer == OuterScale::None;
  if (recipe.weight.zeroPoint && !trainsWeightScale)
    return op->emitOpError("has a float weight, but its recipe needs one that "
                           "is stored with zero points");

  StoredOperands stored;
  if (recipe.inputs &&
      (recipe.storesInputScale() || recipe.inputs->zeroPoint)) {
    const Format &format = *recipe.inputs;
    ArrayRef<int64_t> shape = input.getShape();
    RankedTensorType scale = getScaleType(context, format, shape);
    bool isWeight =
        format.isPerTensor() || (format.blockRows == Format::kAll &&
                                 shape.size() == 2 && scale.hasStaticShape());
    stored.scale = addNamed("input_scale", scale, isWeight);
    if (format.zeroPoint)
      stored.zeroPoint =
          addNamed("input_zero_point",
                   isTrained ? scale.clone(Float32Type::get(context))
                             : getZeroPointType(context, format, shape),
                   isWeight);
    // Stored block scales mean nothing without the outer scale they were for.
    if (format.outer != OuterScale::None)
      stored.outerScale = addNamed("input_outer_scale",
                                   getOuterScaleType(context, format, shape),
                                   format.outer == OuterScale::Tensor);
  }

  if (trainsWeightScale) {
    Type scale = getScaleType(context, recipe.weight, weight.getShape());
    stored.weightScale = addNamed("weight_scale", scale, /*isWeight=*/true);
    if (recipe.weight.zeroPoint)
      stored.weightZeroPoint =
          addNamed("weight_zero_point", scale, /*isWeight=*/true);
  }

  if (recipe.transform == Transform::Kronecker) {
    FailureOr<KroneckerFactors> factors = chooseFactors(op, input, weight);
    if (failed(factors))
      return failure();
    auto square = [&](int64_t size) { return input.clone({size, size}); };
    stored.left = addNamed("left", square(factors->left), /*isWeight=*/true);
    stored.right = addNamed("right", square(factors->right), /*isWeight=*/true);
  }
  return stored;
}

/// Gives `caller` its own copy of the new arguments for each call, since each
/// call is another instance of the callee's layers.
void StoredArguments::extendCalls(func::FuncOp caller,
                                  SymbolTableCollection &symbolTables) {
  if (!visited.insert(caller).second)
    return;
  caller.walk([&](func::CallOp call) {
    auto callee = symbolTables.lookupNearestSymbolFrom<func::FuncOp>(
        call, call.getCalleeAttr());
    extendCalls(callee, symbolTables);
    if (!finished.contains(callee) ||
        call->getParentWithTrait<OpTrait::IsIsolatedFromAbove>() != caller)
      return;
    ArrayRef<BlockArgument> needed = getNewArguments(callee);
    for (BlockArgument argument : needed)
      call.getOperandsMutable().append(add(caller, argument.getType(),
                                           argument.getLoc(),
                                           weights.contains(argument)));
    if (ArrayAttr attributes = call.getArgAttrsAttr()) {
      SmallVector<Attribute> padded(attributes.getValue());
      padded.append(needed.size(), DictionaryAttr::get(call.getContext()));
      call.setArgAttrsAttr(ArrayAttr::get(call.getContext(), padded));
    }
  });
  finished.insert(caller);
}

/// Refuses the uses of `function` that `extendCalls` could not extend.
static LogicalResult checkUses(func::FuncOp function,
                               ArrayRef<Operation *> users) {
  size_t count = getNewArguments(function).size();
  for (Operation *user : users) {
    auto call = dyn_cast<func::CallOp>(user);
    if (count == 0 ||
        (call && call.getNumOperands() == function.getArguments().size()))
      continue;
    InFlightDiagnostic error =
        user->emitOpError()
        << "uses @" << function.getName() << ", which gains " << count
        << " argument(s) for what its recipes store; only a func.call that is "
           "not recursive can pass them";
    error.attachNote(function.getLoc()) << "the function is here";
    return error;
  }
  return success();
}

void StoredArguments::updateSignature(func::FuncOp function) {
  if (llvm::none_of(
          function.getArguments(),
          [&](Value argument) { return weights.contains(argument); }) &&
      getNewArguments(function).empty())
    return;
  Builder builder(function.getContext());
  SmallVector<DictionaryAttr> attributes;
  function.getAllArgAttrs(attributes);
  attributes.resize(function.getArguments().size());
  for (auto [argument, dictionary] :
       llvm::zip_equal(function.getArguments(), attributes)) {
    NamedAttrList list(dictionary);
    if (weights.contains(argument))
      list.set(kWeightAttrName, builder.getUnitAttr());
    dictionary = list.getDictionary(builder.getContext());
  }
  function.setFunctionType(builder.getFunctionType(
      function.front().getArgumentTypes(), function.getResultTypes()));
  function.setAllArgAttrs(attributes);
}

LogicalResult StoredArguments::finish(ModuleOp module) {
  SymbolTableCollection symbolTables;
  auto functions = module.getOps<func::FuncOp>();
  for (func::FuncOp function : functions)
    extendCalls(function, symbolTables);

  DenseMap<Attribute, SmallVector<Operation *>> users;
  if (auto uses = SymbolTable::getSymbolUses(&module.getBodyRegion()))
    for (const SymbolTable::SymbolUse &use : *uses)
      users[use.getSymbolRef().getRootReference()].push_back(use.getUser());
  for (func::FuncOp function : functions) {
    if (failed(checkUses(function, users[function.getSymNameAttr()])))
      return failure();
    updateSignature(function);
  }
  return success();
}
