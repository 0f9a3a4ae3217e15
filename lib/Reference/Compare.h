//===- Compare.h - Judging a kernel's results -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_REFERENCE_COMPARE_H
#define QUANTIR_LIB_REFERENCE_COMPARE_H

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

llvm::Expected<Comparison> compareProduct(const Product &product,
                                          const Tensor &result, bool exact,
                                          Accumulation accumulation);

/// The results in `transform` are the kernel's.
Comparison compareKronecker(const KroneckerQuant &transform, bool exact);

} // namespace quantir::reference

#endif // QUANTIR_LIB_REFERENCE_COMPARE_H
