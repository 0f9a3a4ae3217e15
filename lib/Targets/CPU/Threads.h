//===- Threads.h - Calls of the runtime's parallel-for --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_TARGETS_CPU_THREADS_H
#define QUANTIR_LIB_TARGETS_CPU_THREADS_H

#include "mlir/IR/SymbolTable.h"
#include "quantir/Codegen/Emitter.h"

namespace quantir::cpu {

class Threads {
public:
  Threads(Emitter &e, mlir::SymbolTable &symbols) : e(e), symbols(symbols) {}

  /// Splits `count` items, each worth about `cost` element operations, into
  /// ranges, and runs `body(begin, end)` for them on all threads. The body is
  /// outlined; it may use any integer, float, vector or pointer from outside.
  void forRanges(Expr count, Expr cost,
                 llvm::function_ref<void(Expr, Expr)> body);
  /// The same, an item at a time.
  void forEach(Expr count, Expr cost, llvm::function_ref<void(Expr)> body);

  /// For items of unequal worth, of which `cost` is the mean. The ranges are as
  /// short as pays, so that no thread is left with all the heavy items.
  void forEachUneven(Expr count, Expr cost,
                     llvm::function_ref<void(Expr)> body);

private:
  void runRanges(Expr count, Expr length,
                 llvm::function_ref<void(Expr, Expr)> body);
  void runTasks(Expr count, llvm::function_ref<void(Expr)> body);
  Expr callRuntime(llvm::StringRef name, mlir::Type result,
                   llvm::ArrayRef<mlir::Value> arguments);

  Emitter &e;
  mlir::SymbolTable &symbols;
};

} // namespace quantir::cpu

#endif // QUANTIR_LIB_TARGETS_CPU_THREADS_H
