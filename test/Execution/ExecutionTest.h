//===- ExecutionTest.h - A context for tests that run code ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_TEST_EXECUTION_EXECUTIONTEST_H
#define QUANTIR_TEST_EXECUTION_EXECUTIONTEST_H

#include "mlir/Dialect/Quant/IR/Quant.h"
#include "mlir/Parser/Parser.h"
#include "quantir/Pipelines/Registration.h"
#include "gtest/gtest.h"

namespace quantir {

class ExecutionTest : public testing::Test {
protected:
  ExecutionTest() {
    mlir::DialectRegistry registry;
    registerEverything(registry);
    context.appendDialectRegistry(registry);
    context.loadDialect<mlir::quant::QuantDialect>();
  }

  mlir::ModuleOp parse(llvm::StringRef text) {
    module = mlir::parseSourceString<mlir::ModuleOp>(text, &context);
    EXPECT_TRUE(module);
    return *module;
  }

  mlir::MLIRContext context{mlir::MLIRContext::Threading::DISABLED};
  mlir::OwningOpRef<mlir::ModuleOp> module;
};

} // namespace quantir

#endif // QUANTIR_TEST_EXECUTION_EXECUTIONTEST_H
