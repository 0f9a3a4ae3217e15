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

/// The attributes of `quant.swiglu`, with their defaults.
struct Swiglu {
  bool isInterleaved;
  std::optional<float> limit;
  float alpha;
  float shift;
};

/// One of the two products of `quant.moe`. The formats are those of the
/// operands: what is stored once per tensor is stored per row.
struct ExpertProduct {
  /// "gate_up" or "down".
  llvm::StringRef name;
  /// Floats, if it has no scale.
  Quantized weight;
  /// Has no values, and each part is [E].
  Quantized input;
  mlir::Value bias;
};

} // namespace quantir

#define GET_OP_CLASSES
#include "quantir/Dialect/CacheOps.h.inc"
#define GET_OP_CLASSES
#include "quantir/Dialect/CastOps.h.inc"
#define GET_OP_CLASSES
#include "quantir/Dialect/ExpertOps.h.inc"
#define GET_OP_CLASSES
#include "quantir/Dialect/KernelOps.h.inc"
#define GET_OP_CLASSES
#include "quantir/Dialect/LayerOps.h.inc"
#define GET_OP_CLASSES
#include "quantir/Dialect/ProductOps.h.inc"
#define GET_OP_CLASSES
#include "quantir/Dialect/RowOps.h.inc"
#define GET_OP_CLASSES
#include "quantir/Dialect/StorageOps.h.inc"
#define GET_OP_CLASSES
#include "quantir/Dialect/TrainingOps.h.inc"

namespace quantir {

/// A `quant.scaled_mm` or a `quant.grouped_scaled_mm`, which share their
/// kernels.
class ProductOp
    : public mlir::Op<
          ProductOp, mlir::OpTrait::OneResult,
          mlir::OpTrait::OneTypedResult<mlir::RankedTensorType>::Impl> {
public:
  using Op::Op;
  ProductOp(ScaledMMOp op) : Op(op) {}
  ProductOp(GroupedScaledMMOp op) : Op(op) {}
  static bool classof(mlir::Operation *op) {
    return llvm::isa<ScaledMMOp, GroupedScaledMMOp>(op);
  }

  Quantized getQuantizedLhs();
  Quantized getQuantizedRhs();
  /// These are null where the op has none.
  mlir::Value getAlpha();
  mlir::Value getBias();
  mlir::Value getCounts();
  /// The length of the reduction, or ShapedType::kDynamic.
  int64_t getStaticK();
  /// The length of the reduction, read from the operands where dynamic.
  mlir::OpFoldResult reifyK(mlir::OpBuilder &builder);
};

/// How values are cast into `cache`, the operand of a cache op.
Format getCacheFormat(mlir::Value cache);

/// Whether `op` is one of those that remain after `--quant-decompose`.
inline bool isPrimitive(mlir::Operation *op) {
  return llvm::isa<QuantizeOp, DequantizeOp, KroneckerQuantOp, ProductOp,
                   RmsNormOp, SwigluOp, SortByExpertOp, CacheWriteOp,
                   AttentionOp, AmaxOp, QuantizeBothOp>(op);
}

} // namespace quantir

#endif // QUANTIR_DIALECT_OPS_H
