//===- Callbacks.h - Calls from compiled code into this process -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_EXECUTION_CALLBACKS_H
#define QUANTIR_LIB_EXECUTION_CALLBACKS_H

#include "mlir/IR/BuiltinOps.h"
#include "quantir/TensorIO/Tensor.h"

#include <deque>
#include <functional>

namespace quantir {

class Callbacks {
public:
  /// Gets views of an op's operands and results. An index is a rank-0 I64.
  using Handler = std::function<llvm::Error(
      llvm::ArrayRef<Tensor> operands, llvm::MutableArrayRef<Tensor> results)>;

  /// The function that compiled code calls, and its symbol.
  static void dispatch(void *callback, int64_t *words);
  static constexpr llvm::StringLiteral kDispatchName = "quantirCallback";

  /// Makes the reference interpreter compute every primitive of `module`.
  void interpretPrimitives(mlir::ModuleOp module);

  /// Calls `handler` each time that the primitive `op` has run. With a fused
  /// producer it gets what `compareFused` takes.
  void probe(mlir::Operation *op, Handler handler);

  /// Copies a tensor to the host, where the target's memory is another.
  std::function<llvm::Expected<Tensor>(const Tensor &)> fetch;

  /// The first error of a handler since the last call.
  llvm::Error takeError();

private:
  struct Callback {
    Callbacks *owner;
    Handler handler;
    llvm::SmallVector<mlir::Type> types;
    size_t numOperands;
  };

  /// Defines a function that passes such values to `handler`, beside `op`.
  mlir::FlatSymbolRefAttr define(mlir::Operation *op, mlir::ValueRange operands,
                                 mlir::ValueRange results, bool takesTensors,
                                 Handler handler);
  void interpret(mlir::Operation *op);

  std::deque<Callback> callbacks;
  llvm::SmallVector<mlir::OwningOpRef<mlir::ModuleOp>> interpreted;
  std::optional<std::string> failure;
};

/// A module whose one function applies a copy of `op` to its arguments.
mlir::OwningOpRef<mlir::ModuleOp> isolate(mlir::Operation *op);

/// The primitives of `module`, in order.
llvm::SmallVector<mlir::Operation *> getPrimitives(mlir::ModuleOp module);

} // namespace quantir

#endif // QUANTIR_LIB_EXECUTION_CALLBACKS_H
