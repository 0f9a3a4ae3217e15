//===- DiscardableAttrs.cpp - `quantir.*` on other ops --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "mlir/Interfaces/FunctionInterfaces.h"
#include "quantir/Dialect/Ops.h"

using namespace mlir;

namespace quantir {

static InFlightDiagnostic wrongValue(Operation *op, NamedAttribute attribute) {
  return op->emitError() << "'" << attribute.getName().getValue() << "' is "
                         << attribute.getValue() << ", but must be ";
}

static LogicalResult verifyWeight(Operation *op, NamedAttribute attribute) {
  if (isa<UnitAttr>(attribute.getValue()))
    return success();
  return wrongValue(op, attribute) << "given without a value";
}

static LogicalResult verifyRecipe(Operation *op, NamedAttribute attribute) {
  Attribute value = attribute.getValue();
  if (isa<RecipeAttr>(value))
    return success();
  if (auto name = dyn_cast<StringAttr>(value)) {
    auto *dialect = op->getContext()->getLoadedDialect<QuantIRDialect>();
    if (llvm::Error error = dialect->getRecipes().lookup(name).takeError())
      return op->emitError(llvm::toString(std::move(error)));
    return success();
  }
  auto symbol = dyn_cast<FlatSymbolRefAttr>(value);
  if (symbol && SymbolTable::lookupNearestSymbolFrom<RecipeOp>(op, symbol))
    return success();
  return wrongValue(op, attribute)
         << "a recipe, a recipe's name or the symbol of a quant.recipe";
}

static LogicalResult verifyKernel(Operation *op, NamedAttribute attribute) {
  auto name = dyn_cast<StringAttr>(attribute.getValue());
  if (name && !name.empty())
    return success();
  return wrongValue(op, attribute) << "a kernel's name";
}

static LogicalResult verifyTarget(Operation *op, NamedAttribute attribute) {
  auto name = dyn_cast<StringAttr>(attribute.getValue());
  if (name && !name.empty())
    return success();
  return wrongValue(op, attribute) << "a chip's name";
}

static LogicalResult verifyHalf(Operation *op, NamedAttribute attribute) {
  auto symbol = dyn_cast<FlatSymbolRefAttr>(attribute.getValue());
  if (symbol &&
      SymbolTable::lookupNearestSymbolFrom<FunctionOpInterface>(op, symbol))
    return success();
  return wrongValue(op, attribute) << "the symbol of a function";
}

namespace {
struct KnownAttribute {
  StringLiteral name;
  /// Where it belongs: one of the places below.
  StringLiteral place;
  LogicalResult (*verify)(Operation *, NamedAttribute);
};
} // namespace

constexpr StringLiteral kOnOp = "an op";
constexpr StringLiteral kOnFunction = "a function";
constexpr StringLiteral kOnArgument = "a function argument";
constexpr StringLiteral kOnResult = "a function result";

constexpr KnownAttribute kKnownAttributes[] = {
    {kWeightAttrName, kOnArgument, verifyWeight},
    {kRecipeAttrName, kOnOp, verifyRecipe},
    {kKernelAttrName, kOnOp, verifyKernel},
    {kPrepareAttrName, kOnFunction, verifyHalf},
    {kRunAttrName, kOnFunction, verifyHalf},
    {kTargetAttrName, kOnFunction, verifyTarget},
};

static LogicalResult verifyAt(StringRef place, Operation *op,
                              NamedAttribute attribute) {
  StringRef name = attribute.getName();
  auto names = llvm::map_range(
      kKnownAttributes, [](const KnownAttribute &known) { return known.name; });
  const KnownAttribute *known = llvm::find(names, name).getCurrent();
  if (known == std::end(kKnownAttributes))
    return op->emitError() << "unknown attribute '" << name
                           << "'; expected one of " << llvm::join(names, ", ");
  if (known->place != place && (known->place != kOnOp || place != kOnFunction))
    return op->emitError() << "'" << name << "' is on " << place
                           << ", but belongs on " << known->place;
  return known->verify(op, attribute);
}

LogicalResult
QuantIRDialect::verifyOperationAttribute(Operation *op,
                                         NamedAttribute attribute) {
  return verifyAt(isa<FunctionOpInterface>(op) ? kOnFunction : kOnOp, op,
                  attribute);
}

LogicalResult
QuantIRDialect::verifyRegionArgAttribute(Operation *op, unsigned, unsigned,
                                         NamedAttribute attribute) {
  return verifyAt(kOnArgument, op, attribute);
}

LogicalResult
QuantIRDialect::verifyRegionResultAttribute(Operation *op, unsigned, unsigned,
                                            NamedAttribute attribute) {
  return verifyAt(kOnResult, op, attribute);
}

} // namespace quantir
