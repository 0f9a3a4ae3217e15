//===- Registration.cpp - All of QuantIR in one call ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantir/Pipelines/Registration.h"

#include "mlir/InitAllDialects.h"
#include "mlir/InitAllExtensions.h"
#include "mlir/Target/LLVMIR/Dialect/All.h"
#include "quantir/Dialect/Dialect.h"
#include "quantir/Passes.h"
#include "quantir/Pipelines/Lower.h"
#include "quantir/Targets/Targets.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/Support/CommandLine.h"

void quantir::registerEverything(mlir::DialectRegistry &registry) {
  mlir::registerAllDialects(registry);
  mlir::registerAllExtensions(registry);
  mlir::registerAllToLLVMIRTranslations(registry);
  registerDialects(registry);
  registerCPUKernels(registry);
  registerNVIDIAKernels(registry);
  registerAMDKernels(registry);
  registerAscendKernels(registry);
}

void quantir::registerPassesAndPipelines() {
  registerQuantIRPasses();
  registerLowerPipeline();
}

void quantir::registerVersionPrinter() {
  llvm::cl::SetVersionPrinter([](llvm::raw_ostream &stream) {
    stream << "QuantIR " QUANTIR_VERSION ", on LLVM " LLVM_VERSION_STRING "\n";
  });
}
