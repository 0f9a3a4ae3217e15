//===- Compare.h - Judging a kernel's results -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_REFERENCE_COMPARE_H
#define QUANTIR_LIB_REFERENCE_COMPARE_H

#include "Estimate.h"
#include "Kronecker.h"
#include "Product.h"
#include "quantir/Reference/Interpreter.h"

#include <cmath>

// docs/numerics.md derives the bounds. Shapes must have been checked.

namespace quantir::reference {

/// The most that `count` f32 roundings in a row can change a number, relative
/// to its size.
inline double roundingError(int64_t count) {
  return std::expm1(static_cast<double>(count) * 0x1p-24);
}

/// The product's elements are those of `result` from `first` on.
llvm::Error judgeProduct(const Product &product, const Tensor &result,
                         int64_t first, bool exact, Accumulation accumulation,
                         Tally &tally);

/// The reference's value of a float that is then quantized, and the values that
/// f32 arithmetic can give instead.
struct Interval {
  Interval(Element type, double value, double slack);
  float low;
  float value;
  float high;
};

/// Judges the output of `cast`, a kernel's, by the floats of each row. With
/// `allowsStrays` a few 4-bit codes may be a step beyond their intervals.
Comparison
compareCodes(const Quantization &cast,
             llvm::function_ref<std::vector<Interval>(int64_t)> getRow,
             bool allowsStrays);

/// The results in `transform` are the kernel's.
Comparison compareKronecker(const KroneckerQuant &transform, bool exact);

} // namespace quantir::reference

#endif // QUANTIR_LIB_REFERENCE_COMPARE_H
