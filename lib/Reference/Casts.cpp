//===- Casts.cpp - Quantizing and dequantizing tensors --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Casts.h"

#include "quantir/Numerics/Scale.h"
#include "llvm/Support/Parallel.h"

#include <cmath>
#include <vector>

namespace quantir::reference {

/// The largest magnitude in `block`. Infinity and NaN count as `nonFinite`.
static float amaxOf(const Tensor &input, const Block &block, double nonFinite) {
  auto [rows, columns] = block;
  int64_t width = input.getShape().back();
  double amax = 0;
  for (int64_t row = rows.begin; width > 0 && row < rows.end; ++row) {
    for (int64_t column = columns.begin; column < columns.end; ++column) {
      double value = input.get(row * width + column);
      amax = std::max(amax, std::isfinite(value) ? std::abs(value) : nonFinite);
    }
  }
  return static_cast<float>(amax);
}

static void computeOuterScales(const Tensor &input,
                               const QuantizedTensor &output) {
  llvm::parallelFor(0, output.outerScale.getNumElements(), [&](int64_t index) {
    Span rows = output.format.outer == OuterScale::Row ? Span{index, index + 1}
                                                       : Span{0, output.rows()};
    float amax = amaxOf(input, {rows, {0, output.columns()}}, 0);
    Tensor(output.outerScale).set(index, chooseOuterScale(output.format, amax));
  });
}

static void computeScales(const Tensor &input, const QuantizedTensor &output,
                          float clipRatio) {
  llvm::parallelFor(0, output.scale.getNumElements(), [&](int64_t index) {
    Block block = output.blockOf(index);
    storeBits(output.scale, index,
              chooseScale(output.format, amaxOf(input, block, HUGE_VAL),
                          output.outerScaleAt(block.rows.begin), clipRatio));
  });
}

llvm::Error Quantization::checkShapes() const {
  if (llvm::Error error = checkShape("clip_ratio", clipRatio, {}))
    return error;
  return output.checkShapes("values");
}

void Quantization::run() const {
  const Format &format = output.format;
  if (!storesOuterScale)
    computeOuterScales(input, output);
  if (!storesScale)
    computeScales(input, output, getClipRatio());

  bool computesScale = format.scale && !storesScale;
  llvm::parallelFor(0, output.rows(), [&](int64_t row) {
    output.forEachBlock(row, [&](int64_t index, Span span) {
      uint32_t scale = output.scale ? loadBits(output.scale, index) : 0;
      float multiplier = multiplierOf(format, scale, output.outerScaleAt(row));
      float zeroPoint = output.zeroPointAt(index);
      for (int64_t column = span.begin; column < span.end; ++column) {
        auto x = static_cast<float>(input.get(row * output.columns() + column));
        output.storeCode(
            row, column,
            computesScale ? quantize(format, x, multiplier)
                          : quantizeStored(format, x, multiplier, zeroPoint));
      }
    });
  });
}

void dequantize(const QuantizedTensor &input, Tensor result) {
  llvm::parallelFor(0, input.rows(), [&](int64_t row) {
    std::vector<double> values(input.columns());
    input.readRow(row, values, quantir::dequantize);
    for (int64_t column = 0; column < input.columns(); ++column)
      result.set(row * input.columns() + column, values[column]);
  });
}

} // namespace quantir::reference
