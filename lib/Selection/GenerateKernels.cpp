//===- GenerateKernels.cpp - Runs the chosen generators -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "mlir/Dialect/Arith/Utils/Utils.h"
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
#include "quantir/Transforms/TypedViews.h"

namespace quantir {
#define GEN_PASS_DEF_GENERATEKERNELSPASS
#include "quantir/Passes.h.inc"
} // namespace quantir

using namespace mlir;
using namespace quantir;

static FailureOr<const Kernel *> getKernel(Operation *op, const Chip &chip) {
  auto name = op->getAttrOfType<StringAttr>(kKernelAttrName);
  const Kernel *kernel =
      name ? KernelRegistry::get(op->getContext()).lookup(name) : nullptr;
  if (!kernel)
    return op->emitOpError(
        "names no known kernel; run --quant-select-kernels first");
  if (llvm::any_of(op->getOperandTypes(), isTypedView))
    return op->emitOpError("has a typed view; run --quant-decompose first");
  // The choice may have been made for another chip, on which LLVM would abort.
  Ranking ranking = rankKernels(op, chip, std::nullopt, kernel);
  if (!ranking.getWinner())
    return op->emitOpError() << "names " << kernel->name << ", which "
                             << ranking.candidates.front().loss;
  return kernel;
}

/// If only the sizes of `op`'s results are used, takes them from its operands.
static bool dropUses(KernelBuilder &builder, Operation *op) {
  auto isSize = [](Operation *user) {
    auto size = dyn_cast<tensor::DimOp>(user);
    return size && size.getSpeculatability() == Speculation::Speculatable;
  };
  ReifiedRankedShapedTypeDims shapes;
  if (!llvm::all_of(op->getUsers(), isSize) ||
      failed(reifyResultShapes(builder, op, shapes)))
    return false;
  for (auto [result, shape] : llvm::zip_equal(op->getResults(), shapes))
    for (Operation *user : llvm::make_early_inc_range(result.getUsers())) {
      OpFoldResult size = shape[*cast<tensor::DimOp>(user).getConstantIndex()];
      user->getResult(0).replaceAllUsesWith(
          getValueOrCreateConstantIndexOp(builder, op->getLoc(), size));
      user->erase();
    }
  return true;
}

static LogicalResult generate(KernelBuilder &builder,
                              ArrayRef<Operation *> ops) {
  SmallVector<std::pair<Operation *, const Kernel *>> chosen[2];
  for (Operation *op : ops) {
    FailureOr<const Kernel *> kernel = getKernel(op, builder.getChip());
    if (failed(kernel))
      return failure();
    builder.setInsertionPoint(op);
    emitShapeAssertions(builder, op);
    chosen[isa<QuantizeOp, KroneckerQuantOp>(op)].emplace_back(op, *kernel);
  }
  // A consumer goes first, since it may quantize into a layout of its own.
  for (bool isProducer : {false, true})
    for (auto [op, kernel] : chosen[isProducer]) {
      builder.begin(op, kernel->name);
      if (!isProducer || !dropUses(builder, op))
        op->replaceAllUsesWith(kernel->generate(builder, op));
      op->erase();
    }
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
      if (failed(generate(builder, ops)))
        return signalPassFailure();
    }
  }
};
} // namespace
