//===- CompareCodes.cpp - Judges codes made from inexact floats -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Compare.h"
#include "quantir/Numerics/Scale.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Parallel.h"

namespace quantir::reference {

/// One code in this many may be a step beyond what f32 rounding explains.
constexpr int64_t kCodesPerStray = 1000;

Interval::Interval(Element type, double value, double slack)
    : low(static_cast<float>(roundTo(type, value - slack))),
      value(static_cast<float>(roundTo(type, value))),
      high(static_cast<float>(roundTo(type, value + slack))) {}

namespace {
struct Verdict {
  std::string fault;
  int64_t differing = 0;
  int64_t strays = 0;
};

struct Judge {
  Verdict judgeRow(int64_t row, llvm::ArrayRef<Interval> intervals) const;
  std::string judgeScale(int64_t row, int64_t index,
                         llvm::ArrayRef<Interval> block) const;
  void judgeCode(int64_t row, int64_t column, int64_t index, Interval interval,
                 Verdict &verdict) const;

  const Quantization &cast;
  bool allowsStrays;
  const QuantizedTensor &found = cast.output;
  bool computesScale = found.format.scale && !cast.storesScale;
};
} // namespace

std::string Judge::judgeScale(int64_t row, int64_t index,
                              llvm::ArrayRef<Interval> block) const {
  float least = 0;
  float most = 0;
  for (auto [low, value, high] : block) {
    if (!std::isfinite(value))
      low = high = INFINITY;
    least = std::max({least, low, -high});
    most = std::max({most, -low, high});
  }
  // Scale codes rise with amax, and NaN's is on top.
  auto choose = [&](float amax) {
    return chooseScale(found.format, amax, found.outerScaleAt(row),
                       cast.getClipRatio());
  };
  uint32_t lowest = choose(least);
  uint32_t highest = choose(most);
  uint32_t code = loadBits(found.scale, index);
  if (lowest <= code && code <= highest)
    return "";
  return llvm::formatv(
      "the scale is {0:x} at {1}, but must be {2:x}{3}", code,
      describePosition(found.scale.getShape(), index), lowest,
      lowest == highest ? "" : llvm::formatv(" to {0:x}", highest).str());
}

/// How many steps above zero the 4-bit `code` lies.
static int rankOf(Element element, uint32_t code) {
  if (infoOf(element).isInteger())
    return llvm::SignExtend32<4>(code);
  auto steps = static_cast<int>(code & 7);
  return code & 8 ? -steps : steps;
}

void Judge::judgeCode(int64_t row, int64_t column, int64_t index,
                      Interval interval, Verdict &verdict) const {
  // Codes are judged under the kernel's own scale, which may have flipped.
  const Format &format = found.format;
  float multiplier =
      multiplierOf(format, found.scale ? loadBits(found.scale, index) : 0,
                   found.outerScaleAt(row));
  auto codeOf = [&](float x) {
    return computesScale ? quantize(format, x, multiplier)
                         : quantizeStored(format, x, multiplier,
                                          found.zeroPointAt(index));
  };
  auto numberOf = [&](uint32_t code) { return decode(format.element, code); };
  uint32_t code = found.codeAt(row, column);
  uint32_t wanted = codeOf(interval.value);
  if (code == wanted || numberOf(code) == numberOf(wanted))
    return;

  ++verdict.differing;
  uint32_t low = codeOf(interval.low);
  uint32_t high = codeOf(interval.high);
  if (multiplier < 0)
    std::swap(low, high);
  if (numberOf(low) <= numberOf(code) && numberOf(code) <= numberOf(high))
    return;
  ++verdict.strays;
  int rank = rankOf(format.element, code);
  bool isStray = allowsStrays && !std::isnan(multiplier) &&
                 (rank == rankOf(format.element, low) - 1 ||
                  rank == rankOf(format.element, high) + 1);
  if (verdict.fault.empty() && !isStray)
    verdict.fault = llvm::formatv(
        "the element is {0} at {1}, but must be {2}", numberOf(code),
        describePosition(found.shape, row * found.columns() + column),
        numberOf(wanted));
}

Verdict Judge::judgeRow(int64_t row, llvm::ArrayRef<Interval> intervals) const {
  Verdict verdict;
  found.forEachBlock(row, [&](int64_t index, Span span) {
    if (computesScale && verdict.fault.empty())
      verdict.fault = judgeScale(
          row, index, intervals.slice(span.begin, span.end - span.begin));
    for (int64_t column = span.begin; column < span.end; ++column)
      judgeCode(row, column, index, intervals[column], verdict);
  });
  if (found.format.info().bits == 4 && found.columns() % 2 != 0 &&
      found.codeAt(row, found.columns()) != 0)
    verdict.fault = llvm::formatv("the pad of row {0} is not zero", row);
  return verdict;
}

Comparison
compareCodes(const Quantization &cast,
             llvm::function_ref<std::vector<Interval>(int64_t)> getRow,
             bool allowsStrays) {
  const QuantizedTensor &found = cast.output;
  Judge judge{cast, allowsStrays};
  std::vector<Verdict> verdicts(found.rows());
  llvm::parallelFor(0, verdicts.size(), [&](int64_t row) {
    verdicts[row] = judge.judgeRow(row, getRow(row));
  });

  Verdict total;
  for (const Verdict &verdict : verdicts) {
    if (!verdict.fault.empty())
      return {false, verdict.fault};
    total.differing += verdict.differing;
    total.strays += verdict.strays;
  }
  int64_t count = found.rows() * found.columns();
  if (total.differing == 0)
    return {true, llvm::formatv("all {0} codes are equal", count)};
  std::string summary =
      llvm::formatv("{0} of {1} codes differ; f32 rounding explains all",
                    total.differing, count);
  if (!allowsStrays)
    return {true, summary};
  int64_t allowed = blockCount(count, kCodesPerStray);
  return {total.strays <= allowed,
          llvm::formatv("{0} but {1}, and {2} may be one step further off",
                        summary, total.strays, allowed)};
}

} // namespace quantir::reference
