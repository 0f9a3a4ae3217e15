//===- Tape.h - What the rules of differentiation share -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_TRANSFORMS_TRAINING_TAPE_H
#define QUANTIR_LIB_TRANSFORMS_TRAINING_TAPE_H

#include "../Layers.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

#include <functional>

namespace quantir::training {

struct Named {
  std::string name;
  mlir::Value value;
};

/// What one of the functions of a step takes and gives.
struct Phase {
  llvm::SmallVector<Named> arguments;
  llvm::SmallVector<Named> results;
};

/// A function whose backward pass is being appended to it.
struct Tape {
  Tape(mlir::func::FuncOp function, bool scalesGradients)
      : function(function), scalesGradients(scalesGradients) {}

  /// Whether `value` depends on an argument that gets a gradient.
  bool isActive(mlir::Value value) const { return active.contains(value); }
  /// Adds `gradient`, which may be of another float type, to that of `value`.
  void accumulate(TensorBuilder &b, mlir::Value value, mlir::Value gradient);
  mlir::Value addArgument(Phase &phase, const llvm::Twine &name,
                          mlir::Type type);

  mlir::func::FuncOp function;
  /// Whether LSQ's factor applies.
  bool scalesGradients;
  Phase forward;
  Phase backward;
  /// The parts of each quantized weight.
  llvm::SmallVector<Named> exports;
  llvm::DenseSet<mlir::Value> active;
  llvm::DenseMap<mlir::Value, mlir::Value> gradients;
};

/// Given the gradient of an op's result, accumulates those of its operands.
using Pullback = std::function<void(TensorBuilder &, mlir::Value gradient)>;

/// These report an op that has no gradient. The first also builds the layer's
/// `result` anew, in front of it.
mlir::FailureOr<Pullback> recordLinear(Tape &tape, LinearOp op,
                                       const Recipe &recipe,
                                       llvm::StringRef name,
                                       mlir::Value &result);
mlir::LogicalResult pullElementwise(TensorBuilder &b, Tape &tape,
                                    mlir::linalg::LinalgOp op,
                                    mlir::Value gradient);

/// Fails unless `pullFakeQuant` can take `floats`, which `op` calls `name`.
mlir::LogicalResult checkFakeQuant(mlir::Operation *op, llvm::StringRef name,
                                   const Quantized &floats);
/// Gives the gradient of `floats.values`, which went through their format and
/// back. If it `learns`, a stored scale and zero point get theirs.
mlir::Value pullFakeQuant(TensorBuilder &b, Tape &tape, const Quantized &floats,
                          mlir::Value gradient, bool learns);

/// A matrix and its transpose, each quantized from the floats.
struct Orientations {
  Quantized rows;
  Quantized columns;
};

Orientations castBoth(TensorBuilder &b, Quantized floats);

/// The same under a delayed scale, whose state `phase` takes and gives.
Orientations castDelayed(TensorBuilder &b, Tape &tape, Phase &phase,
                         const llvm::Twine &name, const Quantized &floats,
                         const Delay &delay);

/// Replaces the tape's function, whose backward pass starts after `boundary`.
mlir::LogicalResult emitFunctions(Tape &tape, mlir::Operation *boundary,
                                  bool isJoint);

} // namespace quantir::training

#endif // QUANTIR_LIB_TRANSFORMS_TRAINING_TAPE_H
