//===- Estimate.cpp - Floats, and how far f32 may stray from them ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Estimate.h"

#include "llvm/Support/Format.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Parallel.h"
#include "llvm/Support/ScopedPrinter.h"

#include <cmath>

namespace quantir::reference {

void Estimator::forEachRow(
    llvm::function_ref<void(int64_t, llvm::ArrayRef<Estimate>)> visit) const {
  llvm::parallelFor(0, llvm::product_of(llvm::ArrayRef(shape).drop_back()),
                    [&](int64_t row) {
                      std::vector<Estimate> estimates(shape.back());
                      fillRow(row, estimates);
                      visit(row, estimates);
                    });
}

static std::string show(double number, int digits = 9) {
  return llvm::to_string(llvm::format("%.*g", digits, number));
}

void Tally::note(double error, double allowed) {
  if (error * worstAllowed > worstError * allowed) {
    worstError = error;
    worstAllowed = allowed;
  }
}

void Tally::judge(const Tensor &result, int64_t index,
                  const Estimate &estimate) {
  if (!fault.empty() || std::isinf(estimate.slack))
    return;
  Element type = floatElementOf(result);
  double found = result.get(index);
  double value = estimate.value;
  bool bounded = estimate.slack > 0 && std::isfinite(value);
  double slack = bounded ? estimate.slack : 0;
  // Rounding keeps order, so this is all that the output type adds.
  bool within = roundTo(type, value - slack) <= found &&
                found <= roundTo(type, value + slack);
  if (!std::isfinite(found) &&
      (within || (std::isnan(found) && std::isnan(value)) ||
       estimate.mayOverflow))
    return;

  double allowed = slack + spacing(type, std::abs(value) + slack) / 2;
  if (!within)
    fault =
        llvm::formatv("the result is {0} at {1}, but must be {2}{3}",
                      show(found), describePosition(result.getShape(), index),
                      show(bounded ? value : roundTo(type, value)),
                      bounded ? " within " + show(allowed, 3) : "");
  else if (bounded)
    note(std::abs(found - value), allowed);
}

void Tally::add(const Tally &later) {
  if (fault.empty())
    fault = later.fault;
  note(later.worstError, later.worstAllowed);
}

Comparison Tally::conclude(int64_t count) const {
  if (!fault.empty())
    return {false, fault};
  if (worstError == 0)
    return {true, llvm::formatv("all {0} results are equal", count)};
  return {true,
          llvm::formatv("the worst of {0} results is off by {1}; the bound "
                        "there is {2}",
                        count, show(worstError, 3), show(worstAllowed, 3))};
}

} // namespace quantir::reference
