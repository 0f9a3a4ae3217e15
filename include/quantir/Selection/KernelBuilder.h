//===- KernelBuilder.h - Emits the steps of a kernel ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_SELECTION_KERNELBUILDER_H
#define QUANTIR_SELECTION_KERNELBUILDER_H

#include "mlir/IR/SymbolTable.h"
#include "quantir/Codegen/Emitter.h"
#include "quantir/Dialect/Layout.h"
#include "quantir/Selection/Chip.h"
#include "quantir/Transforms/Fusion.h"

#include <map>

namespace quantir {

/// The dense memref type for a tensor type; any other type as it is.
mlir::Type getArgumentType(mlir::Type type);

/// What the body of a step sees of the tensors that it was given.
class StepArguments {
public:
  /// The dense memref that stands for `tensor`, or the argument that stands
  /// for an index. Null for a null value.
  mlir::Value lookup(mlir::Value tensor) const;
  Quantized lookup(const Quantized &tensors) const;
  /// The same where some are results of `op`, and the outputs start with its.
  Quantized lookup(const Quantized &tensors, mlir::Operation *op) const;
  mlir::Value output(unsigned index) const { return outputs[index]; }

private:
  friend class KernelBuilder;
  llvm::SmallDenseMap<mlir::Value, mlir::Value> inputs;
  llvm::SmallVector<mlir::Value> outputs;
};

/// Stands in front of the primitive being replaced.
class KernelBuilder : public mlir::ImplicitLocOpBuilder {
public:
  using Body = llvm::function_ref<void(Emitter &, const StepArguments &)>;

  KernelBuilder(mlir::ModuleOp module, const Chip &chip);

  const Chip &getChip() const { return chip; }
  /// The module's symbols, for device code that a step adds.
  mlir::SymbolTable &getSymbols() { return symbols; }

  /// What the product at hand must apply to its results. Its tensors belong
  /// among the inputs of the step that does so.
  const FusedEpilogue &getEpilogue() const { return epilogue; }

  /// Starts on `op`, which the kernel `name` implements.
  void begin(mlir::Operation *op, llvm::StringRef name);

  /// Runs `emit` as if it generated `producer`, the primitive that gives an
  /// operand, so that all its consumers can share the steps. Those are alike
  /// only if `variant` is too.
  void visitProducer(mlir::Operation *producer, llvm::StringRef variant,
                     llvm::function_ref<void()> emit);

  /// Emits a `quantir.kernel` that reads `inputs` (tensors and indices; nulls
  /// are skipped) and fills `outputs`, and returns its results. `body` emits
  /// the host function, and runs only once for all ops that are alike in
  /// kernel, attributes, types, constant sizes and repeated operands.
  llvm::SmallVector<mlir::Value> step(llvm::StringRef name,
                                      llvm::ArrayRef<mlir::Value> inputs,
                                      llvm::ArrayRef<mlir::Value> outputs,
                                      Body body);

  /// An empty tensor for each result of the op, or that of its epilogue.
  llvm::SmallVector<mlir::Value> emptyResults();
  mlir::Value emptyLike(mlir::Value tensor);
  /// An empty tensor of `size` (an i64) bytes, for a private layout.
  mlir::Value emptyBytes(Expr size);

private:
  const Chip &chip;
  mlir::SymbolTable symbols;
  mlir::Operation *op = nullptr;
  FusedEpilogue epilogue;
  std::string kernelName;
  std::string variant;
  std::map<std::string, mlir::FlatSymbolRefAttr> functions;
};

} // namespace quantir

#endif // QUANTIR_SELECTION_KERNELBUILDER_H
