//===- Compare.cpp - Judging a kernel's results ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Compare.h"

#include "Binding.h"
#include "llvm/Support/FormatVariadic.h"

using namespace quantir;
using namespace quantir::reference;
using llvm::Error;
using llvm::Expected;

/// Stored codes have one NaN, but a float result may be any.
static Comparison compareBits(Tensors found, Tensors wanted, bool anyNan) {
  size_t bytes = 0;
  for (auto [number, got, want] : llvm::enumerate(found, wanted)) {
    for (int64_t i = 0, count = got.getNumElements(); i < count; ++i) {
      if (loadBits(got, i) == loadBits(want, i) ||
          (anyNan && std::isnan(got.get(i)) && std::isnan(want.get(i))))
        continue;
      return {false,
              llvm::formatv("result #{0} has {1:x} at {2}, but must have {3:x}",
                            number, loadBits(got, i),
                            describePosition(got.getShape(), i),
                            loadBits(want, i))};
    }
    bytes += got.getNumBytes();
  }
  return {true, llvm::formatv("all {0} bytes are equal", bytes)};
}

static Expected<Comparison> compareCast(mlir::Operation *op, Tensors operands,
                                        Tensors results) {
  llvm::SmallVector<Tensor> wanted;
  for (const Tensor &result : results)
    if (Error error = Tensor::create(result.getType(), result.getShape())
                          .moveInto(wanted.emplace_back()))
      return error;
  if (Error error = interpret(op, operands, wanted))
    return error;
  return compareBits(results, wanted, !llvm::isa<QuantizeOp>(op));
}

Expected<Comparison> quantir::compare(mlir::Operation *op, Tensors operands,
                                      Tensors results, bool exact,
                                      Accumulation accumulation) {
  if (Error error = checkTensors(op, operands, results))
    return inOp(op, std::move(error));
  if (auto multiply = llvm::dyn_cast<ScaledMMOp>(op)) {
    Product product = bindOp(multiply, operands);
    if (Error error = product.checkShapes(results[0]))
      return inOp(op, std::move(error));
    return compareProduct(product, results[0], exact, accumulation);
  }
  if (auto kronecker = llvm::dyn_cast<KroneckerQuantOp>(op)) {
    KroneckerQuant transform = bindOp(kronecker, operands, results);
    if (Error error = transform.checkShapes())
      return inOp(op, std::move(error));
    return compareKronecker(transform, exact);
  }
  return compareCast(op, operands, results);
}
