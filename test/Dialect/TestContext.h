//===- TestContext.h - A context for tests --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_TEST_DIALECT_TESTCONTEXT_H
#define QUANTIR_TEST_DIALECT_TESTCONTEXT_H

#include "mlir/Bytecode/BytecodeWriter.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Parser/Parser.h"
#include "quantir/Dialect/Ops.h"

namespace quantir {

/// A context that knows our dialects, has loaded none, and keeps its errors.
struct TestContext : mlir::MLIRContext {
  TestContext() : MLIRContext(Threading::DISABLED) {
    mlir::DialectRegistry registry;
    registry.insert<mlir::func::FuncDialect>();
    registerDialects(registry);
    appendDialectRegistry(registry);
    getDiagEngine().registerHandler(
        [this](mlir::Diagnostic &error) { errors += error.str() + "\n"; });
  }

  /// Reads text or bytecode.
  mlir::OwningOpRef<mlir::ModuleOp> parse(llvm::StringRef source) {
    return mlir::parseSourceString<mlir::ModuleOp>(source, this);
  }

  std::string errors;
};

inline std::string toBytecode(mlir::Operation *op) {
  std::string bytes;
  llvm::raw_string_ostream stream(bytes);
  return succeeded(mlir::writeBytecodeToFile(op, stream)) ? bytes : "";
}

} // namespace quantir

#endif // QUANTIR_TEST_DIALECT_TESTCONTEXT_H
