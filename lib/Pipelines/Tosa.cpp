//===- Tosa.cpp - From TOSA to the dialects that compile ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Stages.h"
#include "mlir/Conversion/Passes.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "quantir/Dialect/Dialect.h"

using namespace mlir;
using namespace quantir;

/// Upstream's own pipeline also folds, which must wait for `assertShapes`.
static void addTosaLowering(OpPassManager &passes) {
  passes.addPass(createTosaToSCFPass());
  passes.addPass(tosa::createTosaToLinalgNamed());
  passes.addPass(tosa::createTosaToLinalg());
  passes.addPass(createTosaToArithPass({/*includeApplyRescale=*/true}));
  passes.addPass(createTosaToTensorPass());
}

/// Rejects what upstream's passes would silently drop, or take for granted.
static LogicalResult checkLowerable(Operation *op) {
  for (StringRef name : {kRecipeAttrName, kKernelAttrName})
    if (op->hasAttr(name))
      return emitError(op->getLoc())
             << "'" << name << "' would be lost when '" << op->getName()
             << "' is lowered; put it on a linalg op";
  auto isUnranked = llvm::IsaPred<UnrankedTensorType>;
  if (llvm::any_of(op->getOperandTypes(), isUnranked) ||
      llvm::any_of(op->getResultTypes(), isUnranked))
    return emitError(op->getLoc())
           << "cannot compile '" << op->getName()
           << "' on unranked tensors; run --tosa-infer-shapes first";
  return success();
}

LogicalResult quantir::lowerTosa(ModuleOp module) {
  for (auto function : module.getOps<func::FuncOp>()) {
    bool hasTosa = false;
    WalkResult result = function.walk([&](Operation *op) -> WalkResult {
      if (!isa_and_present<tosa::TosaDialect>(op->getDialect()))
        return WalkResult::advance();
      hasTosa = true;
      return checkLowerable(op);
    });
    if (result.wasInterrupted() ||
        (hasTosa && failed(runPasses(function, addTosaLowering))))
      return failure();
  }
  return success();
}
