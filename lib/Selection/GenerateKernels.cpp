//===- GenerateKernels.cpp - Runs the chosen generators -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "quantir/Dialect/Ops.h"
#include "quantir/Passes.h"
#include "quantir/Selection/KernelBuilder.h"
#include "quantir/Selection/Ranking.h"

namespace quantir {
#define GEN_PASS_DEF_GENERATEKERNELSPASS
#include "quantir/Passes.h.inc"
} // namespace quantir

using namespace mlir;
using namespace quantir;

static LogicalResult generate(KernelBuilder &builder, Operation *op) {
  auto name = op->getAttrOfType<StringAttr>(kKernelAttrName);
  const Kernel *kernel =
      name ? KernelRegistry::get(op->getContext()).lookup(name) : nullptr;
  if (!kernel)
    return op->emitOpError(
        "names no known kernel; run --quant-select-kernels first");
  // The choice may have been made for another chip, on which LLVM would abort.
  const Chip &chip = builder.getChip();
  Ranking ranking = rankKernels(op, chip, std::nullopt, kernel);
  if (!ranking.getWinner())
    return op->emitOpError() << "names " << kernel->name << ", which "
                             << ranking.candidates.front().loss;

  builder.begin(op, kernel->name);
  emitShapeAssertions(builder, op);
  op->replaceAllUsesWith(kernel->generate(builder, op));
  op->erase();
  return success();
}

namespace {
class GenerateKernels
    : public quantir::impl::GenerateKernelsPassBase<GenerateKernels> {
public:
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<QuantIRDialect, arith::ArithDialect, cf::ControlFlowDialect,
                    func::FuncDialect, gpu::GPUDialect, LLVM::LLVMDialect,
                    math::MathDialect, memref::MemRefDialect, NVVM::NVVMDialect,
                    ROCDL::ROCDLDialect, scf::SCFDialect, tensor::TensorDialect,
                    vector::VectorDialect>();
  }

  void runOnOperation() override {
    llvm::Expected<const Chip &> chip = lookupChip(target);
    if (!chip) {
      emitError(getOperation().getLoc(), llvm::toString(chip.takeError()));
      return signalPassFailure();
    }
    // Kernels go into the module that holds their callers.
    llvm::MapVector<ModuleOp, SmallVector<Operation *>> primitives;
    getOperation().walk([&](Operation *op) {
      if (isPrimitive(op))
        primitives[op->getParentOfType<ModuleOp>()].push_back(op);
    });
    for (auto &[module, ops] : primitives) {
      KernelBuilder builder(module, *chip);
      for (Operation *op : ops)
        if (failed(generate(builder, op)))
          return signalPassFailure();
    }
  }
};
} // namespace
