//===- CompareProduct.cpp - The error bound of scaled_mm ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Compare.h"

#include "llvm/Support/Format.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/ScopedPrinter.h"

#include <limits>

using llvm::Expected;
using llvm::MutableArrayRef;

namespace quantir::reference {

/// What one product may go through before it is added: two scales on each
/// side, the product itself, alpha, and two conversions.
constexpr int64_t kRoundingsPerProduct = 8;

namespace {

/// How far a kernel's f32 sum may lie from the float64 one.
class ErrorBound {
public:
  explicit ErrorBound(const Product &product)
      : product(product),
        perProduct(roundingError(kRoundingsPerProduct) + perAddition / 2) {}

  llvm::Error prepare() {
    return product
        .multiply([&](auto... row) { readLhs(row...); },
                  [&](auto... row) { readRhs(row...); })
        .moveInto(errors);
  }

  double at(int64_t index, double sum) const {
    double alpha = std::abs(product.getAlpha());
    double underflow = static_cast<double>(product.k()) * 0x1p-126;
    return alpha * errors.get(index) +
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
};

} // namespace

static std::string show(double number, int digits = 9) {
  return llvm::to_string(llvm::format("%.*g", digits, number));
}

Expected<Comparison> compareProduct(const Product &product,
                                    const Tensor &result, bool exact) {
  Expected<Tensor> sums = product.evaluate();
  if (!sums)
    return sums.takeError();
  ErrorBound bound(product);
  if (llvm::Error error = exact ? llvm::Error::success() : bound.prepare())
    return error;

  Element type = floatElementOf(result);
  int64_t count = result.getNumElements();
  double worstError = 0;
  double worstAllowed = 1;
  for (int64_t i = 0; i < count; ++i) {
    double found = result.get(i);
    double sum = sums->get(i);
    bool bounded = !exact && std::isfinite(sum);
    double slack = bounded ? bound.at(i, sum) : 0;
    // Rounding keeps order, so this is all that the output type adds.
    bool within = roundTo(type, sum - slack) <= found &&
                  found <= roundTo(type, sum + slack);
    if (!std::isfinite(found) &&
        (within || (std::isnan(found) && std::isnan(sum)) ||
         (bounded && bound.mayOverflow(i))))
      continue;

    double allowed =
        bounded ? slack + spacing(type, std::abs(sum) + slack) / 2 : 0;
    if (!within)
      return Comparison{
          false,
          llvm::formatv("the result is {0} at {1}, but must be {2}{3}",
                        show(found), describePosition(result.getShape(), i),
                        show(bounded ? sum : roundTo(type, sum)),
                        bounded ? " within " + show(allowed, 3) : "")};
    double error = std::abs(found - sum);
    if (bounded && error * worstAllowed > worstError * allowed) {
      worstError = error;
      worstAllowed = allowed;
    }
  }
  if (worstError == 0)
    return Comparison{true, llvm::formatv("all {0} results are equal", count)};
  return Comparison{
      true, llvm::formatv("the worst of {0} results is off by {1}; the bound "
                          "there is {2}",
                          count, show(worstError, 3), show(worstAllowed, 3))};
}

} // namespace quantir::reference
