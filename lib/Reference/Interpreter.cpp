//===- Interpreter.cpp - What each op means -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantir/Reference/Interpreter.h"

#include "Blocks.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace quantir;
using namespace quantir::reference;
using llvm::Error;

static Error run(QuantizeOp op, Tensors operands, Tensors results) {
  Quantization cast = bindOp(op, operands, results);
  if (Error error = cast.checkShapes())
    return error;
  cast.run();
  return Error::success();
}

static Error run(DequantizeOp op, Tensors operands, Tensors results) {
  QuantizedTensor input = bindOp(op, operands);
  if (Error error = input.checkShapes("values"))
    return error;
  if (Error error = checkShape("result", results[0], input.shape))
    return error;
  dequantize(input, results[0]);
  return Error::success();
}

/// Allocates the parts that the format has and no operand supplies.
static Error allocateParts(QuantizedTensor &tensor) {
  auto allocate = [](Tensor &part, std::optional<Element> element,
                     const Shape &shape) -> Error {
    if (part || !element)
      return Error::success();
    unsigned bits = infoOf(*element).bits;
    DataType narrow = bits == 16 ? DataType::U16 : DataType::U8;
    return Tensor::create(bits == 32 ? DataType::F32 : narrow, shape)
        .moveInto(part);
  };
  const Format &format = tensor.format;
  if (Error error =
          allocate(tensor.values, format.element, tensor.valuesShape()))
    return error;
  if (Error error = allocate(tensor.scale, format.scale, tensor.scaleShape()))
    return error;
  if (format.outer == OuterScale::None)
    return Error::success();
  return allocate(tensor.outerScale, Element::F32, tensor.outerScaleShape());
}

static Error run(FakeQuantOp op, Tensors operands, Tensors results) {
  Quantization cast = bindOp(op, operands);
  if (Error error = cast.checkShapes())
    return error;
  if (Error error = checkShape("result", results[0], cast.output.shape))
    return error;
  if (Error error = allocateParts(cast.output))
    return error;
  cast.run();
  dequantize(cast.output, results[0]);
  return Error::success();
}

static Error run(KroneckerQuantOp op, Tensors operands, Tensors results) {
  KroneckerQuant transform = bindOp(op, operands, results);
  if (Error error = transform.checkShapes())
    return error;
  return transform.run();
}

/// Stores `product` in `result` from the element `first` on.
static Error store(const Product &product, Tensor result, int64_t first) {
  llvm::Expected<Tensor> sums = product.evaluate();
  if (!sums)
    return sums.takeError();
  for (int64_t i = 0, count = sums->getNumElements(); i < count; ++i)
    result.set(first + i, sums->get(i));
  return Error::success();
}

static Error run(ScaledMMOp op, Tensors operands, Tensors results) {
  Product product = bindOp(op, operands);
  if (Error error = product.checkShapes(results[0]))
    return error;
  return store(product, results[0], 0);
}

static Error run(GroupedScaledMMOp op, Tensors operands, Tensors results) {
  const Tensor &result = results[0];
  std::fill_n(result.getData(), result.getNumBytes(), 0);
  return forEachRun(op, operands, result,
                    [&](const Product &run, int64_t row) {
                      return store(run, result, row * run.n());
                    })
      .takeError();
}

template <typename Op>
  requires llvm::is_one_of<Op, RmsNormOp, SwigluOp, AttentionOp>::value
static Error run(Op op, Tensors operands, Tensors results) {
  llvm::Expected<Estimator> floats = estimate(op, operands);
  if (!floats)
    return floats.takeError();
  if (Error error = checkShape("result", results[0], floats->shape))
    return error;
  floats->forEachRow([&](int64_t row, llvm::ArrayRef<Estimate> estimates) {
    Tensor result = results[0];
    int64_t index = row * floats->shape.back();
    for (const Estimate &element : estimates)
      result.set(index++, element.value);
  });
  if constexpr (std::is_same_v<Op, RmsNormOp>) {
    if (op.getSum())
      return addResidual(op, operands, results[1]);
  }
  return Error::success();
}

Error quantir::interpret(mlir::Operation *op, Tensors operands,
                         llvm::MutableArrayRef<Tensor> results) {
  if (Error error = checkTensors(op, operands, results))
    return inOp(op, std::move(error));
  return inOp(op,
              llvm::TypeSwitch<mlir::Operation *, Error>(op)
                  .Case<QuantizeOp, DequantizeOp, FakeQuantOp, KroneckerQuantOp,
                        ScaledMMOp, GroupedScaledMMOp, RmsNormOp, SwigluOp,
                        SortByExpertOp, CacheWriteOp, AttentionOp, AmaxOp,
                        QuantizeBothOp>([&](auto primitive) {
                    return run(primitive, operands, results);
                  })
                  .Default([](mlir::Operation *) {
                    return llvm::createStringError(
                        "the reference interprets only primitives");
                  }));
}
