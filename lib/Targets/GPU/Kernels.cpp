//===- Kernels.cpp - The kernels that all GPUs share ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Kernels.h"

#include "mlir/Interfaces/FunctionInterfaces.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::device;

Values
device::launchStep(KernelBuilder &builder, StringRef name,
                   ArrayRef<Value> inputs, ArrayRef<Value> outputs,
                   function_ref<void(Launcher &, const StepArguments &)> body) {
  return builder.step(
      name, inputs, outputs, [&](Emitter &e, const StepArguments &arguments) {
        auto host = cast<FunctionOpInterface>(e.getBlock()->getParentOp());
        Launcher launcher(e, builder.getSymbols(), builder.getChip(),
                          host.getName());
        body(launcher, arguments);
      });
}

void device::addVendorKernels(KernelRegistry &registry, const Vendor &vendor) {
  auto add = [&](StringRef name, StringRef op, const Fit &fit,
                 Values (*generate)(KernelBuilder &, Operation *)) {
    registry.add({.name = (vendor.name + "." + name).str(),
                  .op = op,
                  .family = vendor.family,
                  .chips = {},
                  .priority = 5,
                  .tags = {Objective::Determinism},
                  .fit = [fit](Operation *, const Chip &) { return fit; },
                  .generate = generate});
  };
  Fit elementwise = Fit::native("f32 and integer arithmetic");
  add("quantize", QuantizeOp::getOperationName(), elementwise,
      generateQuantize);
  add("dequantize", DequantizeOp::getOperationName(), elementwise,
      generateDequantize);
  add("kronecker", KroneckerQuantOp::getOperationName(),
      Fit::emulated("f32 fma, without the matrix unit"), generateKronecker);

  add("plain", ScaledMMOp::getOperationName(),
      Fit::emulated("f32 fma, without the matrix unit"), generatePlainMatmul);

  for (const MatrixInstruction &instruction : vendor.instructions) {
    auto choose = [&vendor, &instruction](Operation *op, const Chip &chip) {
      return chooseMethod(cast<ScaledMMOp>(op), chip, vendor, instruction);
    };
    registry.add(
        {.name = (vendor.name + "." + instruction.kernel).str(),
         .op = ScaledMMOp::getOperationName(),
         .family = vendor.family,
         .chips = instruction.chips,
         .priority = instruction.priority,
         .tags = {Objective::Latency, Objective::Throughput,
                  Objective::Determinism},
         .fit =
             [choose](Operation *op, const Chip &chip) {
               llvm::Expected<Method> method = choose(op, chip);
               return method ? method->describe()
                             : Fit::rejected(toString(method.takeError()));
             },
         .generate =
             [choose](KernelBuilder &builder, Operation *op) {
               return generateMatmul(builder, cast<ScaledMMOp>(op),
                                     cantFail(choose(op, builder.getChip())));
             }});
  }
}
