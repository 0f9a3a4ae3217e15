//===- Product.h - scaled_mm in float64 -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_REFERENCE_PRODUCT_H
#define QUANTIR_LIB_REFERENCE_PRODUCT_H

#include "QuantizedTensor.h"

#include <array>

namespace quantir::reference {

/// Fills in one row of an operand, by its index across batches.
using RowReader =
    llvm::function_ref<void(int64_t, llvm::MutableArrayRef<double>)>;

/// One number for each row of a panel of the right side.
using Lanes = std::array<double, 16>;

/// Reduces a row of the left side against a panel, both along K.
using Reduction = Lanes (*)(llvm::ArrayRef<double>, llvm::ArrayRef<Lanes>);
Lanes dot(llvm::ArrayRef<double> row, llvm::ArrayRef<Lanes> panel);

/// The operands of a scaled_mm.
struct Product {
  QuantizedTensor lhs;
  QuantizedTensor rhs;
  Tensor alpha;
  Tensor bias;

  int64_t k() const { return lhs.columns(); }
  int64_t n() const { return rhs.shape.end()[-2]; }
  double getAlpha() const { return alpha ? alpha.get(0) : 1; }
  /// The bias of the result's element `index`.
  double biasAt(int64_t index) const {
    return bias ? bias.get(index % n()) : 0;
  }
  Shape resultShape() const;
  llvm::Error checkShapes(const Tensor &result) const;

  /// Reduces each pair of rows in f64, into the result's shape.
  llvm::Expected<Tensor> multiply(RowReader readLhs, RowReader readRhs,
                                  Reduction reduce = dot) const;
  /// The same for the numbers that the operands stand for.
  llvm::Expected<Tensor> multiply(Reduction reduce) const;
  /// The result in f64, before it is rounded to its type.
  llvm::Expected<Tensor> evaluate() const;
};

} // namespace quantir::reference

#endif // QUANTIR_LIB_REFERENCE_PRODUCT_H
