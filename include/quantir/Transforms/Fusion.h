//===- Fusion.h - What a kernel takes in ----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_TRANSFORMS_FUSION_H
#define QUANTIR_TRANSFORMS_FUSION_H

#include "quantir/Codegen/Emitter.h"
#include "quantir/Dialect/Ops.h"

// `quantir.fused` only permits fusion. What joins a kernel is worked out from
// the IR each time, so a mark that later rewrites have outdated does no harm.

namespace quantir {

/// The `quant.rms_norm` or `quant.swiglu` that `op`'s kernel must compute
/// itself, or null. That kernel also writes a norm's sum, and replaces its
/// uses.
mlir::Operation *getFusedProducer(QuantizeOp op);

/// The elementwise ops that run in a product's kernel.
class FusedEpilogue {
public:
  /// A float tensor that they read. It has an element for each row of the
  /// product's result, each column, both or neither, in row-major order.
  struct Input {
    mlir::Value tensor;
    bool hasRows;
    bool hasColumns;
    bool operator==(const Input &) const = default;
  };

  FusedEpilogue() = default;
  /// Empty unless `op` is a marked `quant.scaled_mm`.
  explicit FusedEpilogue(mlir::Operation *op);

  bool empty() const { return ops.empty(); }
  /// In their order. The last gives the kernel's result.
  llvm::ArrayRef<mlir::Operation *> getOps() const { return ops; }
  llvm::ArrayRef<Input> getInputs() const { return inputs; }
  /// Those of the inputs, for a step.
  llvm::SmallVector<mlir::Value> getTensors() const;

  /// Takes the product's results before they are rounded, and each input's
  /// elements there, all in f32. An input may be a scalar beside vectors. Gives
  /// what is to be rounded to the kernel's result type.
  Expr apply(Expr results, llvm::ArrayRef<Expr> elements) const;

  /// Equal only for epilogues that `apply` emits the same code for.
  std::string getKey() const;

private:
  bool add(mlir::Operation *op);
  bool isInside(mlir::Value tensor) const;

  mlir::Value product;
  llvm::SmallVector<mlir::Operation *> ops;
  llvm::SmallVector<Input> inputs;
  /// Which input each operand from outside is.
  llvm::DenseMap<mlir::OpOperand *, unsigned> sources;
};

/// The ops that `op`'s kernel takes in, of either kind.
llvm::SmallVector<mlir::Operation *> getFusedOps(mlir::Operation *op);

} // namespace quantir

#endif // QUANTIR_TRANSFORMS_FUSION_H
