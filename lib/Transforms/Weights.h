//===- Weights.h - Tells weights from activations -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_TRANSFORMS_WEIGHTS_H
#define QUANTIR_LIB_TRANSFORMS_WEIGHTS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace quantir {

/// Finds the tensors that are weights: constants, marked arguments, a private
/// function's arguments that every call fills with one, and what is computed
/// from these. Unlike FixedValues it ignores scalars, so a slice of a weight is
/// one wherever it starts.
class Weights {
public:
  Weights(mlir::ModuleOp module, mlir::SymbolTableCollection &symbolTables);

  bool contains(mlir::func::FuncOp function, mlir::Value value) const;
  /// Whether `function` has an argument or a product's operand that is one.
  bool hasAny(mlir::func::FuncOp function) const;
  /// Records that `replacement` stands for `value`.
  void replace(mlir::func::FuncOp function, mlir::Value value,
               mlir::Value replacement);

  /// Whether the contents of `value` reach nothing but the weights of layers
  /// that were made after this analysis.
  bool servesOnlyAsWeight(mlir::Value value);

private:
  struct InFunction {
    llvm::DenseSet<mlir::Value> values;
    bool any = false;
  };

  void analyze(mlir::func::FuncOp function, const mlir::SymbolUserMap &users);
  bool servesOnlyAsWeight(mlir::OpOperand &use);

  mlir::SymbolTableCollection &symbolTables;
  llvm::DenseMap<mlir::Operation *, InFunction> functions;
  /// The weights of the layers that were there before.
  llvm::DenseSet<mlir::Value> oldLayerWeights;
  llvm::DenseMap<mlir::Value, bool> servesOnly;
};

} // namespace quantir

#endif // QUANTIR_LIB_TRANSFORMS_WEIGHTS_H
