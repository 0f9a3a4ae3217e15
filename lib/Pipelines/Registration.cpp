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

void quantir::registerEverything(mlir::DialectRegistry &registry) {
  mlir::registerAllDialects(registry);
  mlir::registerAllExtensions(registry);
  mlir::registerAllToLLVMIRTranslations(registry);
  registerDialects(registry);
  registerCPUKernels(registry);
  registerNVIDIAKernels(registry);
  registerAMDKernels(registry);
}

void quantir::registerPassesAndPipelines() {
  registerQuantIRPasses();
  registerLowerPipeline();
}
