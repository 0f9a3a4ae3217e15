//===- Attributes.cpp - Formats and recipes -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "quantir/Dialect/Dialect.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace quantir {

/// Gives formats that mean the same one attribute.
static Format withoutDefaults(Format format) {
  if (format.limit == format.info().defaultLimit)
    format.limit.reset();
  if (format.rounding == format.info().defaultRounding)
    format.rounding.reset();
  return format;
}

static Recipe withoutDefaults(Recipe recipe) {
  recipe.weight = withoutDefaults(recipe.weight);
  for (std::optional<Format> *format : {&recipe.inputs, &recipe.grads})
    if (*format)
      *format = withoutDefaults(**format);
  return recipe;
}

} // namespace quantir

#define GET_ATTRDEF_CLASSES
#include "quantir/Dialect/Attributes.cpp.inc"

namespace quantir {

static LogicalResult report(function_ref<InFlightDiagnostic()> emitError,
                            llvm::Error error) {
  if (error)
    return emitError() << llvm::toString(std::move(error));
  return success();
}

// NOLINTBEGIN(performance-unnecessary-value-param): ODS declares these.
LogicalResult FormatAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                                 Format value) {
  return report(emitError, value.verify());
}

LogicalResult RecipeAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                                 Recipe value) {
  return report(emitError, value.verify());
}
// NOLINTEND(performance-unnecessary-value-param)

void QuantIRDialect::registerAttributes() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "quantir/Dialect/Attributes.cpp.inc"
      >();
}

} // namespace quantir
