//===- KernelOps.cpp - Internal ops ---------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Shapes.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "quantir/Dialect/Ops.h"

using namespace mlir;

#define GET_OP_CLASSES
#include "quantir/Dialect/KernelOps.cpp.inc"

namespace quantir {

LogicalResult KernelOp::reifyResultShapes(OpBuilder &builder,
                                          ReifiedRankedShapedTypeDims &shapes) {
  shapes =
      reifyShapes(builder, *this, llvm::map_to_vector(getOutputs(), shapeOf));
  return success();
}

LogicalResult KernelOp::verifySymbolUses(SymbolTableCollection &symbolTable) {
  auto callee = symbolTable.lookupNearestSymbolFrom<FunctionOpInterface>(
      *this, getCalleeAttr());
  if (!callee)
    return emitOpError("callee is ")
           << getCalleeAttr() << ", but must name a function";

  ArrayRef<Type> parameters = callee.getArgumentTypes();
  if (parameters.size() != getNumOperands())
    return emitOpError("has ")
           << getNumOperands() << " operands, but " << getCalleeAttr()
           << " takes " << parameters.size();
  for (auto [index, operand, parameter] :
       llvm::enumerate(getOperandTypes(), parameters)) {
    if (operand.isIndex() ? !parameter.isIndex() : !isa<MemRefType>(parameter))
      return emitOpError("operand #")
             << index << " has type " << operand << ", but " << getCalleeAttr()
             << " takes " << parameter;
  }
  return success();
}

} // namespace quantir
