//===- Compare.cpp - Judging a kernel's results ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Compare.h"

#include "Blocks.h"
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

/// Compares `results` with what `compute` writes into tensors like them.
static Expected<Comparison>
compareBits(Tensors results, bool anyNan,
            llvm::function_ref<Error(llvm::MutableArrayRef<Tensor>)> compute) {
  llvm::SmallVector<Tensor> wanted;
  for (const Tensor &result : results)
    if (Error error = Tensor::create(result.getType(), result.getShape())
                          .moveInto(wanted.emplace_back()))
      return error;
  if (Error error = compute(wanted))
    return error;
  return compareBits(results, wanted, anyNan);
}

static Expected<Comparison> compareProduct(ProductOp op, Tensors operands,
                                           const Tensor &result, bool exact,
                                           Accumulation accumulation) {
  Tally tally;
  auto judge = [&](const Product &product, int64_t row) {
    return judgeProduct(product, result, row * product.n(), exact, accumulation,
                        tally);
  };
  if (auto dense = llvm::dyn_cast<ScaledMMOp>(*op)) {
    Product product = bindOp(dense, operands);
    if (Error error = product.checkShapes(result))
      return error;
    if (Error error = judge(product, 0))
      return error;
    return tally.conclude(result.getNumElements());
  }
  Expected<int64_t> spare =
      forEachRun(llvm::cast<GroupedScaledMMOp>(*op), operands, result, judge);
  if (!spare)
    return spare.takeError();
  for (int64_t i = *spare * result.getShape()[1]; i < result.getNumElements();
       ++i)
    tally.judge(result, i, {});
  return tally.conclude(result.getNumElements());
}

static Expected<Estimator> estimateAny(mlir::Operation *op, Tensors operands) {
  if (auto norm = llvm::dyn_cast<RmsNormOp>(op))
    return estimate(norm, operands);
  if (auto activation = llvm::dyn_cast<SwigluOp>(op))
    return estimate(activation, operands);
  return estimate(llvm::cast<AttentionOp>(op), operands);
}

/// `floats`, unless that passed and a norm's sum, which is exact, is wrong.
static Expected<Comparison> withSum(Comparison floats, mlir::Operation *op,
                                    Tensors operands, Tensors sums) {
  if (sums.empty() || !floats.passed)
    return floats;
  Expected<Comparison> sum =
      compareBits(sums, /*anyNan=*/true, [&](auto wanted) {
        return addResidual(llvm::cast<RmsNormOp>(op), operands, wanted[0]);
      });
  if (!sum)
    return sum;
  return sum->passed ? floats
                     : Comparison{false, "in the sum, " + sum->summary};
}

static Expected<Comparison> compareFloats(mlir::Operation *op, Tensors operands,
                                          Tensors results) {
  Expected<Estimator> floats = estimateAny(op, operands);
  if (!floats)
    return floats.takeError();
  const Tensor &result = results[0];
  if (Error error = checkShape("result", result, floats->shape))
    return error;
  int64_t length = floats->shape.back();
  std::vector<Tally> tallies(result.getNumElements() / length);
  floats->forEachRow([&](int64_t row, llvm::ArrayRef<Estimate> estimates) {
    for (int64_t column : llvm::seq(length))
      tallies[row].judge(result, row * length + column, estimates[column]);
  });
  Tally total;
  for (const Tally &tally : tallies)
    total.add(tally);
  return withSum(total.conclude(result.getNumElements()), op, operands,
                 results.drop_front());
}

static Expected<Comparison> compareAny(mlir::Operation *op, Tensors operands,
                                       Tensors results, bool exact,
                                       Accumulation accumulation) {
  if (Error error = checkTensors(op, operands, results))
    return error;
  if (auto product = llvm::dyn_cast<ProductOp>(op))
    return compareProduct(product, operands, results[0], exact, accumulation);
  if (auto kronecker = llvm::dyn_cast<KroneckerQuantOp>(op)) {
    KroneckerQuant transform = bindOp(kronecker, operands, results);
    if (Error error = transform.checkShapes())
      return error;
    return compareKronecker(transform, exact);
  }
  if (auto write = llvm::dyn_cast<CacheWriteOp>(op))
    return compareBits(results, /*anyNan=*/false, [&](auto wanted) {
      return writeCache(write, operands, wanted[0], results[0]);
    });
  return compareFloats(op, operands, results);
}

Expected<Comparison> quantir::compare(mlir::Operation *op, Tensors operands,
                                      Tensors results, bool exact,
                                      Accumulation accumulation) {
  if (!llvm::isa<ProductOp, KroneckerQuantOp, CacheWriteOp, RmsNormOp, SwigluOp,
                 AttentionOp>(op))
    return compareBits(results, !llvm::isa<QuantizeOp>(op), [&](auto wanted) {
      return interpret(op, operands, wanted);
    });
  Expected<Comparison> verdict =
      compareAny(op, operands, results, exact, accumulation);
  if (!verdict)
    return inOp(op, verdict.takeError());
  return verdict;
}

Expected<Comparison> quantir::compareFused(mlir::Operation *producer,
                                           mlir::Operation *cast,
                                           Tensors operands, Tensors results) {
  Tensors inputs = operands.take_front(producer->getNumOperands());
  if (Error error =
          checkTensors("operand", producer->getOperandTypes(), inputs))
    return inOp(producer, std::move(error));
  Expected<Estimator> floats = estimateAny(producer, inputs);
  if (!floats)
    return inOp(producer, floats.takeError());

  // The floats in between never exist, so only their shape stands in.
  llvm::SmallVector<Tensor> own = {
      Tensor::view(inputs[0].getType(), floats->shape, nullptr)};
  llvm::append_range(own, operands.drop_front(inputs.size()));
  Tensors outputs = results.take_front(cast->getNumResults());
  if (Error error = checkTensors(cast, own, outputs))
    return inOp(cast, std::move(error));
  Quantization found = bindOp(llvm::cast<QuantizeOp>(cast), own, outputs);
  if (Error error = found.checkShapes())
    return inOp(cast, std::move(error));

  auto getRow = [&](int64_t row) {
    std::vector<Estimate> estimates(floats->shape.back());
    floats->fillRow(row, estimates);
    std::vector<Interval> intervals;
    intervals.reserve(estimates.size());
    for (const Estimate &element : estimates)
      intervals.emplace_back(floatElementOf(inputs[0]), element.value,
                             element.slack);
    return intervals;
  };
  return withSum(compareCodes(found, getRow, /*allowsStrays=*/false), producer,
                 inputs, results.drop_front(outputs.size()));
}
