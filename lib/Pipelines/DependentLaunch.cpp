//===- DependentLaunch.cpp - Kernels that start early ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// Every thread of every kernel waits for the kernel before it to end. So by
// induction all earlier kernels have ended too, and a kernel may overwrite
// workspace that any of them read.

#include "Stages.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;
using namespace quantir;
using Action = NVVM::GridDepActionKind;

llvm::Error quantir::checkDependentLaunch(const Chip &chip) {
  constexpr unsigned kHopper = 90;
  StringRef digits = chip.processor;
  unsigned generation = 0;
  if (digits.consume_front("sm_") && !digits.consumeInteger(10, generation) &&
      generation >= kHopper)
    return llvm::Error::success();
  return llvm::createStringError(
      "dependent launch needs sm_90a or a later NVIDIA chip, but the target "
      "is " +
      chip.name);
}

bool quantir::isDependent(Operation *kernel) {
  return llvm::any_of(
      kernel->getRegion(0).getOps<NVVM::GriddepcontrolOp>(),
      [](auto op) { return op.getKind() == Action::launch_dependents; });
}

static void setFor(FunctionOpInterface kernel, bool enabled) {
  Block &body = kernel.front();
  Operation *wait = nullptr;
  kernel.walk([&](NVVM::GriddepcontrolOp op) {
    // A wait that only some threads reach would not hold back the others.
    if (enabled && !wait && op->getBlock() == &body)
      wait = op;
    else
      op.erase();
  });
  if (!enabled)
    return;
  auto builder = ImplicitLocOpBuilder::atBlockBegin(kernel.getLoc(), &body);
  if (!wait)
    wait = NVVM::GriddepcontrolOp::create(builder, Action::wait);
  // The next kernel starts once all workgroups of this one have come by, so it
  // takes no room that they need.
  builder.setInsertionPointAfter(wait);
  NVVM::GriddepcontrolOp::create(builder, Action::launch_dependents);
}

void quantir::setDependentLaunch(ModuleOp module, bool enabled) {
  module.walk([&](gpu::GPUModuleOp device) {
    for (auto kernel : device.getOps<FunctionOpInterface>())
      if (gpu::GPUDialect::isKernel(kernel) && !isDependent(kernel))
        setFor(kernel, enabled);
  });
}

namespace {
class SetDependentLaunch
    : public PassWrapper<SetDependentLaunch, OperationPass<ModuleOp>> {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(SetDependentLaunch)
  explicit SetDependentLaunch(bool enabled) : enabled(enabled) {}

  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<NVVM::NVVMDialect>();
  }
  void runOnOperation() override {
    setDependentLaunch(getOperation(), enabled);
  }

private:
  bool enabled;
};
} // namespace

std::unique_ptr<Pass> quantir::createDependentLaunchPass(bool enabled) {
  return std::make_unique<SetDependentLaunch>(enabled);
}
