//===- CompareProduct.cpp - The error bound of scaled_mm ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Compare.h"

#include <limits>

using llvm::ArrayRef;
using llvm::Expected;
using llvm::MutableArrayRef;

namespace quantir::reference {

/// What one product may go through before it is added: two scales on each
/// side, the product itself, alpha, and two conversions.
constexpr int64_t kRoundingsPerProduct = 8;

/// The terms that a narrow accumulator adds before its sum moves to f32.
constexpr size_t kNarrowRun = 128;

/// Over the runs, the total of each one's largest term.
static Lanes sumLargestTerms(ArrayRef<double> row, ArrayRef<Lanes> panel) {
  Lanes total{};
  for (size_t first = 0; first < row.size(); first += kNarrowRun) {
    Lanes largest{};
    for (size_t i = first; i < std::min(first + kNarrowRun, row.size()); ++i)
      for (size_t lane = 0; lane < total.size(); ++lane)
        largest[lane] = std::max(largest[lane], row[i] * panel[i][lane]);
    for (size_t lane = 0; lane < total.size(); ++lane)
      total[lane] += largest[lane];
  }
  return total;
}

/// Over the runs, the total of each one's largest sum of whole groups of 16.
static Lanes sumLargestSums(ArrayRef<double> row, ArrayRef<Lanes> panel) {
  constexpr size_t kGroup = 16;
  Lanes total{};
  for (size_t first = 0; first < row.size(); first += kNarrowRun) {
    Lanes sum{}, low{}, high{};
    size_t end = std::min(first + kNarrowRun, row.size());
    for (size_t i = first; i < end; i += kGroup) {
      Lanes group = dot(row.drop_front(i).take_front(kGroup), panel.slice(i));
      for (size_t lane = 0; lane < total.size(); ++lane) {
        sum[lane] += group[lane];
        low[lane] = std::min(low[lane], sum[lane]);
        high[lane] = std::max(high[lane], sum[lane]);
      }
    }
    for (size_t lane = 0; lane < total.size(); ++lane)
      total[lane] += high[lane] - low[lane];
  }
  return total;
}

/// A narrow accumulator cuts each term 13 bits below the largest of the terms
/// and its sum so far.
static Expected<Tensor> boundNarrowing(const Product &product) {
  // The terms, two cuts of the sum for each group, and the sum's own error.
  constexpr double kCuts = kNarrowRun + 16 + 6;
  auto readerOf = [](const QuantizedTensor &side) {
    // A subnormal is aligned as the least normal number is.
    const ElementInfo &info = side.format.info();
    double least = info.isInteger() ? 1 : std::ldexp(1.0, 1 - info.bias);
    return [&side, least](int64_t row, MutableArrayRef<double> out) {
      side.readRow(row, out, [&](double q, double, double s, double outer) {
        return std::max(std::abs(q), least) * std::abs(s * outer);
      });
    };
  };
  Expected<Tensor> terms = product.multiply(
      readerOf(product.lhs), readerOf(product.rhs), sumLargestTerms);
  if (!terms)
    return terms;
  Expected<Tensor> sums = product.multiply(sumLargestSums);
  if (!sums)
    return sums;
  for (int64_t i = 0, count = sums->getNumElements(); i < count; ++i)
    sums->set(i, kCuts * 0x1p-13 * (sums->get(i) + terms->get(i)));
  return sums;
}

namespace {

/// How far a kernel's f32 sum may lie from the float64 one.
class ErrorBound {
public:
  explicit ErrorBound(const Product &product)
      : product(product),
        perProduct(roundingError(kRoundingsPerProduct) + perAddition / 2) {}

  llvm::Error prepare(Accumulation accumulation) {
    if (accumulation == Accumulation::Narrow)
      if (llvm::Error error = boundNarrowing(product).moveInto(cuts))
        return error;
    return product
        .multiply([&](auto... row) { readLhs(row...); },
                  [&](auto... row) { readRhs(row...); })
        .moveInto(errors);
  }

  double at(int64_t index, double sum) const {
    double alpha = std::abs(product.getAlpha());
    double underflow = static_cast<double>(product.k()) * 0x1p-126;
    return alpha * (errors.get(index) + (cuts ? cuts.get(index) : 0)) +
           perProduct * std::abs(product.biasAt(index)) +
           perAddition / 2 * std::abs(sum) + std::max(alpha, 1.0) * underflow;
  }

  /// Whether a partial sum may pass the largest f32.
  bool mayOverflow(int64_t index) const {
    double alpha = std::max(std::abs(product.getAlpha()), 1.0);
    return alpha * errors.get(index) / perProduct >
           std::numeric_limits<float>::max();
  }

private:
  /// A kernel may multiply q and the zero point apart, so both count.
  static double magnitude(double q, double z, double s, double outer) {
    return (std::abs(q) + std::abs(z)) * std::abs(s * outer);
  }

  void readLhs(int64_t row, MutableArrayRef<double> out) const {
    product.lhs.readRow(row, out, magnitude);
  }

  /// The error that each weight may cause, for an input of 1.
  void readRhs(int64_t row, MutableArrayRef<double> out) const {
    bool weightOnly = !product.lhs.format.scale && product.rhs.format.scale;
    auto narrowing = [type = product.lhs.format.element](double weight) {
      double error = std::abs(roundTo(type, weight) - weight);
      return std::isfinite(error) ? error : 0;
    };
    product.rhs.readRow(row, out, [&](double q, double z, double s, double g) {
      double error = perProduct * magnitude(q, z, s, g);
      if (!weightOnly)
        return error;
      // The outer scale may be applied before the narrowing or after it.
      double weight = (q - z) * s;
      return error + std::max(narrowing(weight) * std::abs(g),
                              g == 1 ? 0 : narrowing(weight * g));
    });
  }

  const Product &product;
  /// Each of the K additions rounds a partial sum, and in any order none
  /// exceeds (the sum of magnitudes + the magnitude of the sum) / 2.
  double perAddition = roundingError(product.k() + 1);
  double perProduct;
  Tensor errors;
  /// Null unless the accumulator is narrow.
  Tensor cuts;
};

} // namespace

llvm::Error judgeProduct(const Product &product, const Tensor &result,
                         int64_t first, bool exact, Accumulation accumulation,
                         Tally &tally) {
  Expected<Tensor> sums = product.evaluate();
  if (!sums)
    return sums.takeError();
  ErrorBound bound(product);
  if (llvm::Error error =
          exact ? llvm::Error::success() : bound.prepare(accumulation))
    return error;
  for (int64_t i = 0, count = sums->getNumElements(); i < count; ++i) {
    double sum = sums->get(i);
    if (exact || !std::isfinite(sum))
      tally.judge(result, first + i, {sum});
    else
      tally.judge(result, first + i,
                  {sum, bound.at(i, sum), bound.mayOverflow(i)});
  }
  return llvm::Error::success();
}

} // namespace quantir::reference
