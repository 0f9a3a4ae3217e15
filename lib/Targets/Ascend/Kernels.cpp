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

static void addProduct(KernelRegistry &registry, const CubeMode &mode,
                       bool isGrouped) {
  Kernel kernel = {
      .name =
          ("ascend.cube." + mode.kernel + (isGrouped ? ".grouped" : "")).str(),
      .op = isGrouped ? GroupedScaledMMOp::getOperationName()
                      : ScaledMMOp::getOperationName(),
      .family = Family::Ascend,
      .chips = {},
      .priority = mode.priority,
      .tags = {Objective::Latency, Objective::Throughput,
               Objective::Determinism},
      .fit =
          [&mode](Operation *op, const Chip &) {
            llvm::Expected<Method> method =
                chooseMethod(cast<ProductOp>(op), mode);
            return method ? method->describe()
                          : Fit::rejected(toString(method.takeError()));
          },
      .generate =
          [&mode](KernelBuilder &builder, Operation *op) {
            auto product = cast<ProductOp>(op);
            return generateMatmul(builder, product,
                                  cantFail(chooseMethod(product, mode)));
          }};
  kernel.fuses = !isGrouped;
  if (mode.needsA5)
    kernel.chips = {"ascend950"};
  registry.add(std::move(kernel));
}

template <typename Op>
static Fit describeCast(Operation *op, const Chip &chip) {
  return describeCasts(cast<Op>(op).getQuantized().format, chip);
}

static Fit describeVectorOps(Operation *, const Chip &) {
  return Fit::native("vector ops");
}

/// `Operand` is a cache.
template <unsigned Operand>
static Fit describeCache(Operation *op, const Chip &chip) {
  return describeCasts(getCacheFormat(op->getOperand(Operand)), chip);
}

static void addAscendKernels(KernelRegistry &registry) {
  auto add = [&](StringRef name, StringRef op, auto fit, auto generate) {
    Kernel kernel = {.name = ("ascend." + name).str(),
                     .op = op,
                     .family = Family::Ascend,
                     .chips = {},
                     .priority = 10,
                     .tags = {Objective::Determinism},
                     .fit = fit,
                     .generate = generate};
    kernel.fuses = op == QuantizeOp::getOperationName();
    registry.add(std::move(kernel));
  };
  add("quantize", QuantizeOp::getOperationName(), describeCast<QuantizeOp>,
      generateQuantize);
  add(
      "quantize_both", QuantizeBothOp::getOperationName(),
      [](Operation *op, const Chip &chip) {
        return describeCasts(cast<QuantizeBothOp>(op).getRows().format, chip);
      },
      generateQuantizeBoth);
  add("amax", AmaxOp::getOperationName(), describeVectorOps, generateAmax);
  add("dequantize", DequantizeOp::getOperationName(),
      describeCast<DequantizeOp>, generateDequantize);
  add("kronecker", KroneckerQuantOp::getOperationName(), describeKronecker,
      generateKronecker);
  add("rms_norm", RmsNormOp::getOperationName(), describeVectorOps,
      generateRows);
  add("swiglu", SwigluOp::getOperationName(), describeVectorOps, generateRows);
  add("sort_by_expert", SortByExpertOp::getOperationName(), describeVectorOps,
      generateSort);
  add("cache_write", CacheWriteOp::getOperationName(), describeCache<0>,
      generateCacheWrite);
  add("attention", AttentionOp::getOperationName(), describeCache<1>,
      generateAttention);
  for (const CubeMode &mode : getCubeModes())
    for (bool isGrouped : {false, true})
      addProduct(registry, mode, isGrouped);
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
