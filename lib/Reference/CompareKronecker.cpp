//===- CompareKronecker.cpp - The bounds of kronecker_quant ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Compare.h"

namespace quantir::reference {

Comparison compareKronecker(const KroneckerQuant &transform, bool exact) {
  Element type = floatElementOf(transform.cast.input);
  Matrix before = transform.leftTransposed();
  Matrix after = transform.rightMatrix();
  Matrix beforeSize = before.magnitudes();
  Matrix afterSize = after.magnitudes();
  auto transformRow = [&](int64_t row) {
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
    for (auto [sum, error] : llvm::zip_equal(sums.values, errors.values))
      intervals.emplace_back(type, sum, std::isnan(error) ? HUGE_VAL : error);
    return intervals;
  };
  return compareCodes(transform.cast, transformRow, /*allowsStrays=*/!exact);
}

} // namespace quantir::reference
