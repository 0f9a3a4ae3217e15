//===- Dialects.h - The part of AscendNPU-IR that we emit -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_TARGETS_ASCEND_DIALECTS_H
#define QUANTIR_TARGETS_ASCEND_DIALECTS_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "quantir/Targets/Ascend/Enums.h.inc"
#include "quantir/Targets/Ascend/annotationDialect.h.inc"
#include "quantir/Targets/Ascend/haccDialect.h.inc"
#include "quantir/Targets/Ascend/hivmDialect.h.inc"

#define GET_ATTRDEF_CLASSES
#include "quantir/Targets/Ascend/haccAttributes.h.inc"
#define GET_ATTRDEF_CLASSES
#include "quantir/Targets/Ascend/hivmAttributes.h.inc"

#define GET_OP_CLASSES
#include "quantir/Targets/Ascend/annotationOps.h.inc"
#define GET_OP_CLASSES
#include "quantir/Targets/Ascend/hivmOps.h.inc"

namespace quantir::ascend {

/// Marks a device function that a host can launch.
constexpr llvm::StringLiteral kEntryAttrName = "hacc.entry";
/// On an `annotation.mark`: how many copies of the buffer a loop rotates.
constexpr llvm::StringLiteral kCopiesAttrName = "hivm.multi_buffer";

} // namespace quantir::ascend

#endif // QUANTIR_TARGETS_ASCEND_DIALECTS_H
