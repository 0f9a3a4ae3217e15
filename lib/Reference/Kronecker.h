//===- Kronecker.h - The Kronecker transform in float64 -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_REFERENCE_KRONECKER_H
#define QUANTIR_LIB_REFERENCE_KRONECKER_H

#include "Casts.h"

#include <vector>

namespace quantir::reference {

/// Dense and row-major.
struct Matrix {
  Matrix(int64_t rows, int64_t columns)
      : rows(rows), columns(columns), values(rows * columns) {}
  /// The elements of `tensor` from `first` on.
  Matrix(int64_t rows, int64_t columns, const Tensor &tensor,
         int64_t first = 0);

  Matrix operator*(const Matrix &other) const;
  Matrix transposed() const;
  Matrix magnitudes() const;
  Matrix roundedTo(Element type) const;

  int64_t rows;
  int64_t columns;
  std::vector<double> values;
};

/// The operands and results of a kronecker_quant.
struct KroneckerQuant {
  /// Its input is the one before the transform.
  Quantization cast;
  Tensor left;
  Tensor right;

  Matrix leftTransposed() const;
  Matrix rightMatrix() const;
  /// One row of the input as an L x R tile.
  Matrix tile(int64_t row) const;

  llvm::Error checkShapes() const;
  llvm::Error run() const;
};

} // namespace quantir::reference

#endif // QUANTIR_LIB_REFERENCE_KRONECKER_H
