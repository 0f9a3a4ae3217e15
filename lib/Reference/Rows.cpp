//===- Rows.cpp - Norms and activations -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Blocks.h"
#include "Compare.h"

#include <limits>

using llvm::Error;
using llvm::Expected;
using llvm::MutableArrayRef;

namespace quantir::reference {

constexpr double kLargest = std::numeric_limits<float>::max();
constexpr double kLeastNormal = std::numeric_limits<float>::min();

static double sumAt(const Tensor &input, const Tensor &residual,
                    int64_t index) {
  return residual ? roundTo(floatElementOf(input),
                            input.get(index) + residual.get(index))
                  : input.get(index);
}

Error addResidual(RmsNormOp op, Tensors operands, Tensor sum) {
  auto in = named(op, operands);
  Tensor input = in.getInput();
  Tensor residual = in.getResidual();
  if (Error error = checkShape("sum", sum, input.getShape()))
    return error;
  for (int64_t index : llvm::seq(sum.getNumElements()))
    sum.set(index, sumAt(input, residual, index));
  return Error::success();
}

Expected<Estimator> estimate(RmsNormOp op, Tensors operands) {
  auto in = named(op, operands);
  Tensor input = in.getInput();
  Tensor residual = in.getResidual();
  Tensor weight = in.getWeight();
  Tensor bias = in.getBias();
  int64_t k = input.getShape().back();
  if (Error error =
          joinErrors(checkShape("residual", residual, input.getShape()),
                     joinErrors(checkShape("weight", weight, {k}),
                                checkShape("bias", bias, {k}))))
    return error;

  double epsilon = op.getEpsilon().convertToDouble();
  auto fillRow = [=](int64_t row, MutableArrayRef<Estimate> out) {
    double squares = 0;
    for (auto [column, element] : llvm::enumerate(out)) {
      element.value =
          sumAt(input, residual, row * k + static_cast<int64_t>(column));
      squares += element.value * element.value;
    }
    double mean =
        (squares > kLargest ? HUGE_VAL : squares / static_cast<double>(k)) +
        epsilon;
    // Squares may underflow, and the root halves the error of their sum.
    double error = roundingError(k / 2 + 12) + 2 * kLeastNormal / mean;
    bool isOpen = (mean != 0 && error > 0.25) ||
                  std::abs(squares / kLargest - 1) < 2 * error;
    for (auto [column, element] : llvm::enumerate(out)) {
      auto at = static_cast<int64_t>(column);
      double scaled = element.value / std::sqrt(mean) * weight.get(at);
      element.value = scaled + (bias ? bias.get(at) : 0);
      element.slack = isOpen && std::isfinite(squares)
                          ? HUGE_VAL
                          : error * std::abs(scaled) +
                                roundingError(1) * std::abs(element.value) +
                                kLeastNormal * (1 + std::abs(weight.get(at)));
      if (!std::isfinite(element.value))
        element.slack = 0;
    }
  };
  return Estimator{Shape(input.getShape()), fillRow};
}

Expected<Estimator> estimate(SwigluOp op, Tensors operands) {
  auto in = named(op, operands);
  Tensor input = in.getInput();
  Tensor ups = in.getUp();
  if (Error error = checkShape("up", ups, input.getShape()))
    return error;
  Shape shape(input.getShape());
  int64_t length = shape.back();
  shape.back() /= ups ? 1 : 2;

  auto fillRow = [=, settings = op.getSettings()](
                     int64_t row, MutableArrayRef<Estimate> out) {
    double limit = settings.limit.value_or(INFINITY);
    for (auto [column, element] : llvm::enumerate(out)) {
      int64_t at = row * length + static_cast<int64_t>(column) *
                                      (settings.isInterleaved ? 2 : 1);
      double gate = std::min(input.get(at), limit);
      double up =
          ups ? ups.get(at)
              : input.get(at + (settings.isInterleaved ? 1 : length / 2));
      up = std::clamp(up, -limit, limit) + settings.shift;
      double exponent = -settings.alpha * gate;
      element.value = gate / (1 + std::exp(exponent)) * up;
      if (!std::isfinite(gate * up)) {
        element.mayOverflow = !std::isfinite(element.value);
        continue;
      }
      // The exponent's own rounding grows with it, and a small sigmoid may be
      // lost.
      double error =
          roundingError(24) + 0x1p-22 * std::clamp(exponent, 0.0, 128.0);
      element.slack =
          error * std::abs(element.value) +
          kLeastNormal * (1 + std::abs(up) + 4 * std::abs(gate * up));
    }
  };
  return Estimator{shape, fillRow};
}

} // namespace quantir::reference
