//===- StoredArguments.h - Arguments for what a recipe stores -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_TRANSFORMS_STOREDARGUMENTS_H
#define QUANTIR_LIB_TRANSFORMS_STOREDARGUMENTS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "quantir/Numerics/Recipe.h"
#include "llvm/ADT/DenseSet.h"

namespace quantir {

/// The operands of a layer that its recipe stores. The others are null.
struct StoredOperands {
  mlir::Value scale, zeroPoint, outerScale, left, right;
  mlir::Value weightScale, weightZeroPoint;
};

/// Changes the arguments of a module's functions. Signatures are stale until
/// `finish`, since rewriting one for each layer would take quadratic time.
class StoredArguments {
public:
  /// Adds what a layer at `op` needs to the function around it.
  mlir::FailureOr<StoredOperands> addForLayer(mlir::Operation *op,
                                              const Recipe &recipe,
                                              mlir::RankedTensorType input,
                                              mlir::RankedTensorType weight);
  void markAsWeight(mlir::BlockArgument argument);
  /// Passes new arguments down from every caller, and updates signatures.
  mlir::LogicalResult finish(mlir::ModuleOp module);

private:
  mlir::Value add(mlir::func::FuncOp function, mlir::Type type,
                  mlir::Location loc, bool isWeight);
  void extendCalls(mlir::func::FuncOp caller,
                   mlir::SymbolTableCollection &symbolTables);
  void updateSignature(mlir::func::FuncOp function);

  llvm::DenseSet<mlir::Value> weights;
  llvm::DenseSet<mlir::Operation *> visited;
  /// The functions whose arguments are final.
  llvm::DenseSet<mlir::Operation *> finished;
};

} // namespace quantir

#endif // QUANTIR_LIB_TRANSFORMS_STOREDARGUMENTS_H
