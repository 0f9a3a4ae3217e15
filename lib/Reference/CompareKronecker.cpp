//===- CompareKronecker.cpp - The bounds of kronecker_quant ---------------===//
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

namespace {

/// The reference's value of a transformed element, and the values that f32
/// sums in any order can give instead.
struct Interval {
  float low;
  float value;
  float high;
};

struct Verdict {
  std::string fault;
  int64_t differing = 0;
  int64_t strays = 0;
};

class Judge {
public:
  Judge(const KroneckerQuant &transform, bool exact)
      : transform(transform), exact(exact) {}

  Verdict judgeRow(int64_t row) const;

private:
  std::vector<Interval> transformRow(int64_t row) const;
  std::string judgeScale(int64_t index, llvm::ArrayRef<Interval> block) const;
  void judgeCode(int64_t row, int64_t column, Interval interval,
                 float multiplier, Verdict &verdict) const;

  const KroneckerQuant &transform;
  bool exact;
  const QuantizedTensor &found = transform.cast.output;
  Element type = floatElementOf(transform.cast.input);
  Matrix before = transform.leftTransposed();
  Matrix after = transform.rightMatrix();
  Matrix beforeSize = before.magnitudes();
  Matrix afterSize = after.magnitudes();
};

} // namespace

std::vector<Interval> Judge::transformRow(int64_t row) const {
  double firstError = exact ? 0 : roundingError(after.rows + 1);
  double secondError = exact ? 0 : roundingError(before.rows + 1);
  Matrix tile = transform.tile(row);
  Matrix sums = tile * after;
  Matrix middle = sums.roundedTo(type);

  // The first product's error matters only where it changes the rounding.
  Matrix errors = tile.magnitudes() * afterSize;
  for (auto [error, sum, value] :
       llvm::zip_equal(errors.values, sums.values, middle.values)) {
    double slack = firstError * error;
    double moved = std::max(roundTo(type, sum + slack) - value,
                            value - roundTo(type, sum - slack));
    error = moved + secondError * (std::abs(value) + moved);
  }
  sums = before * middle;
  errors = beforeSize * errors;

  std::vector<Interval> intervals;
  auto round = [&](double value) {
    return static_cast<float>(roundTo(type, value));
  };
  for (auto [sum, error] : llvm::zip_equal(sums.values, errors.values)) {
    double slack = std::isnan(error) ? HUGE_VAL : error;
    intervals.push_back({round(sum - slack), round(sum), round(sum + slack)});
  }
  return intervals;
}

std::string Judge::judgeScale(int64_t index,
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
  float clipRatio = transform.cast.getClipRatio();
  uint32_t lowest = chooseScale(found.format, least, 1, clipRatio);
  uint32_t highest = chooseScale(found.format, most, 1, clipRatio);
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

void Judge::judgeCode(int64_t row, int64_t column, Interval interval,
                      float multiplier, Verdict &verdict) const {
  Element element = found.format.element;
  auto codeOf = [&](float x) { return quantize(found.format, x, multiplier); };
  uint32_t code = found.codeAt(row, column);
  int rank = rankOf(element, code);
  if (rank == rankOf(element, codeOf(interval.value)))
    return;
  int beyond = std::max(rankOf(element, codeOf(interval.low)) - rank,
                        rank - rankOf(element, codeOf(interval.high)));
  ++verdict.differing;
  verdict.strays += beyond > 0;
  bool mayStray = !exact && !std::isnan(multiplier);
  if (verdict.fault.empty() && beyond > (mayStray ? 1 : 0))
    verdict.fault = llvm::formatv(
        "the element is {0} at {1}, but must be {2}", decode(element, code),
        describePosition(found.shape, row * found.columns() + column),
        decode(element, codeOf(interval.value)));
}

Verdict Judge::judgeRow(int64_t row) const {
  Verdict verdict;
  std::vector<Interval> intervals = transformRow(row);
  found.forEachBlock(row, [&](int64_t index, Span span) {
    if (verdict.fault.empty())
      verdict.fault = judgeScale(
          index, {intervals.data() + span.begin, intervals.data() + span.end});
    // Codes are judged under the kernel's own scale, which may have flipped.
    float multiplier = multiplierOf(found.format, loadBits(found.scale, index));
    for (int64_t column = span.begin; column < span.end; ++column)
      judgeCode(row, column, intervals[column], multiplier, verdict);
  });
  if (found.columns() % 2 != 0 && found.codeAt(row, found.columns()) != 0)
    verdict.fault = llvm::formatv("the pad of row {0} is not zero", row);
  return verdict;
}

Comparison compareKronecker(const KroneckerQuant &transform, bool exact) {
  const QuantizedTensor &found = transform.cast.output;
  Judge judge(transform, exact);
  std::vector<Verdict> verdicts(found.rows());
  llvm::parallelFor(0, verdicts.size(),
                    [&](int64_t row) { verdicts[row] = judge.judgeRow(row); });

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
  int64_t allowed = blockCount(count, kCodesPerStray);
  return {total.strays <= allowed,
          llvm::formatv("{0} of {1} codes differ; f32 rounding explains all "
                        "but {2}, and {3} may be one step further off",
                        total.differing, count, total.strays, allowed)};
}

} // namespace quantir::reference
