//===- Ops.h - The ops ----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_DIALECT_OPS_H
#define QUANTIR_DIALECT_OPS_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "quantir/Dialect/Dialect.h"
#include "quantir/Dialect/Layout.h"

namespace quantir {

mlir::LogicalResult verifyOperandGroups(mlir::Operation *op,
                                        llvm::ArrayRef<int32_t> sizes,
                                        llvm::ArrayRef<size_t> required);

/// The operand groups at `Positions` hold one value, and the rest at most one.
template <size_t... Positions>
struct RequiredOperands {
  template <typename Op>
  struct Impl : mlir::OpTrait::TraitBase<Op, Impl> {
    static mlir::LogicalResult verifyTrait(mlir::Operation *op) {
      return verifyOperandGroups(
          op, llvm::cast<Op>(op).getProperties().operandSegmentSizes,
          {Positions...});
    }
  };
};

} // namespace quantir

#define GET_OP_CLASSES
#include "quantir/Dialect/CastOps.h.inc"
#define GET_OP_CLASSES
#include "quantir/Dialect/KernelOps.h.inc"
#define GET_OP_CLASSES
#include "quantir/Dialect/LayerOps.h.inc"
#define GET_OP_CLASSES
#include "quantir/Dialect/ProductOps.h.inc"
#define GET_OP_CLASSES
#include "quantir/Dialect/StorageOps.h.inc"

namespace quantir {

/// Whether `op` is one of those that remain after `--quant-decompose`.
inline bool isPrimitive(mlir::Operation *op) {
  return llvm::isa<QuantizeOp, DequantizeOp, KroneckerQuantOp, ScaledMMOp>(op);
}

} // namespace quantir

#endif // QUANTIR_DIALECT_OPS_H
