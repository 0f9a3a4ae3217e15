//===- Dialects.cpp - The hivm dialect ------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantir/Targets/Ascend/Dialects.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

#include "quantir/Targets/Ascend/Enums.cpp.inc"
#include "quantir/Targets/Ascend/hivmDialect.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "quantir/Targets/Ascend/hivmAttributes.cpp.inc"
#define GET_OP_CLASSES
#include "quantir/Targets/Ascend/hivmOps.cpp.inc"

void quantir::hivm::HIVMDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "quantir/Targets/Ascend/hivmAttributes.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "quantir/Targets/Ascend/hivmOps.cpp.inc"
      >();
}
