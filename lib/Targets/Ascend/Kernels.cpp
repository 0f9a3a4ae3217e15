//===- Kernels.cpp - The Ascend kernels -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Kernels.h"
#include "Method.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "quantir/Targets/Ascend/Dialects.h"
#include "quantir/Targets/Targets.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::ascend;

static void addProduct(KernelRegistry &registry, const CubeMode &mode) {
  Kernel kernel = {
      .name = ("ascend.cube." + mode.kernel).str(),
      .op = ScaledMMOp::getOperationName(),
      .family = Family::Ascend,
      .chips = {},
      .priority = mode.priority,
      .tags = {Objective::Latency, Objective::Throughput,
               Objective::Determinism},
      .fit =
          [&mode](Operation *op, const Chip &) {
            llvm::Expected<Method> method =
                chooseMethod(cast<ScaledMMOp>(op), mode);
            return method ? method->describe()
                          : Fit::rejected(toString(method.takeError()));
          },
      .generate =
          [&mode](KernelBuilder &builder, Operation *op) {
            auto product = cast<ScaledMMOp>(op);
            return generateMatmul(builder, product,
                                  cantFail(chooseMethod(product, mode)));
          }};
  if (mode.needsA5)
    kernel.chips = {"ascend950"};
  registry.add(std::move(kernel));
}

template <typename Op>
static Fit describeCast(Operation *op, const Chip &chip) {
  return describeCasts(cast<Op>(op).getQuantized().format, chip);
}

static void addAscendKernels(KernelRegistry &registry) {
  auto add = [&](StringRef name, StringRef op, auto fit, auto generate) {
    registry.add({.name = ("ascend." + name).str(),
                  .op = op,
                  .family = Family::Ascend,
                  .chips = {},
                  .priority = 10,
                  .tags = {Objective::Determinism},
                  .fit = fit,
                  .generate = generate});
  };
  add("quantize", QuantizeOp::getOperationName(), describeCast<QuantizeOp>,
      generateQuantize);
  add("dequantize", DequantizeOp::getOperationName(),
      describeCast<DequantizeOp>, generateDequantize);
  add("kronecker", KroneckerQuantOp::getOperationName(), describeKronecker,
      generateKronecker);
  for (const CubeMode &mode : getCubeModes())
    addProduct(registry, mode);
}

void quantir::registerAscendKernels(DialectRegistry &registry) {
  registry.insert<annotation::AnnotationDialect, hacc::HACCDialect,
                  hivm::HIVMDialect>();
  // A pass cannot load dialects, and the one that generates knows no target.
  registry.addExtension(+[](MLIRContext *context, gpu::GPUDialect *) {
    context->loadDialect<annotation::AnnotationDialect,
                         bufferization::BufferizationDialect, hacc::HACCDialect,
                         hivm::HIVMDialect>();
  });
  addKernels(registry, addAscendKernels);
}
