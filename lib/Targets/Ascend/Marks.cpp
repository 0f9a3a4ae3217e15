//===- Marks.cpp - The hacc and annotation dialects -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "mlir/IR/DialectImplementation.h"
#include "quantir/Dialect/Dialect.h"
#include "quantir/Targets/Ascend/Builder.h"
#include "quantir/Targets/Ascend/Dialects.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace quantir;

#include "quantir/Targets/Ascend/annotationDialect.cpp.inc"
#include "quantir/Targets/Ascend/haccDialect.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "quantir/Targets/Ascend/haccAttributes.cpp.inc"
#define GET_OP_CLASSES
#include "quantir/Targets/Ascend/annotationOps.cpp.inc"

void annotation::AnnotationDialect::initialize() { addOperations<MarkOp>(); }

void hacc::HACCDialect::initialize() {
  addAttributes<FunctionKindAttr, ArgTypeAttr>();
}

/// The tiles of a device function must fit the chip that it names.
LogicalResult
hacc::HACCDialect::verifyOperationAttribute(Operation *op,
                                            NamedAttribute attribute) {
  auto function = dyn_cast<func::FuncOp>(op);
  auto target = op->getAttrOfType<StringAttr>(kTargetAttrName);
  if (attribute.getName() != ascend::kEntryAttrName || !function || !target)
    return success();
  llvm::Expected<const Chip &> chip = lookupChip(target);
  if (!chip)
    return emitError(op->getLoc(), toString(chip.takeError()));
  if (chip->family != Family::Ascend)
    return emitError(op->getLoc()) << chip->name << " is not an Ascend chip";
  if (llvm::Error error =
          ascend::checkBuffers(function, ascend::getSpec(*chip)))
    return emitError(op->getLoc(), toString(std::move(error)));
  return success();
}
