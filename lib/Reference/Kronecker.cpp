//===- Kronecker.cpp - The Kronecker transform in float64 -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Kronecker.h"

#include "llvm/Support/Parallel.h"

#include <cmath>

using llvm::Error;

namespace quantir::reference {

Matrix::Matrix(int64_t rows, int64_t columns, const Tensor &tensor,
               int64_t first)
    : Matrix(rows, columns) {
  for (double &value : values)
    value = tensor.get(first++);
}

Matrix Matrix::operator*(const Matrix &other) const {
  int64_t width = other.columns;
  Matrix result(rows, width);
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t k = 0; k < columns; ++k) {
      double factor = values[i * columns + k];
      for (int64_t j = 0; j < width; ++j)
        result.values[i * width + j] += factor * other.values[k * width + j];
    }
  }
  return result;
}

Matrix Matrix::transposed() const {
  Matrix result(columns, rows);
  for (int64_t i = 0; i < rows; ++i)
    for (int64_t j = 0; j < columns; ++j)
      result.values[j * rows + i] = values[i * columns + j];
  return result;
}

Matrix Matrix::magnitudes() const {
  Matrix result = *this;
  for (double &value : result.values)
    value = std::abs(value);
  return result;
}

Matrix Matrix::roundedTo(Element type) const {
  Matrix result = *this;
  for (double &value : result.values)
    value = roundTo(type, value);
  return result;
}

static int64_t orderOf(const Tensor &factor) { return factor.getShape()[0]; }

Matrix KroneckerQuant::leftTransposed() const {
  return Matrix(orderOf(left), orderOf(left), left).transposed();
}

Matrix KroneckerQuant::rightMatrix() const {
  return {orderOf(right), orderOf(right), right};
}

Matrix KroneckerQuant::tile(int64_t row) const {
  return {orderOf(left), orderOf(right), cast.input,
          row * cast.output.columns()};
}

Error KroneckerQuant::checkShapes() const {
  Shape shape = cast.output.shape;
  shape.back() = orderOf(left) * orderOf(right);
  if (Error error = checkShape("input", cast.input, shape))
    return error;
  return cast.checkShapes();
}

Error KroneckerQuant::run() const {
  Quantization transformed = cast;
  if (Error error = Tensor::create(cast.input.getType(), cast.output.shape)
                        .moveInto(transformed.input))
    return error;
  Element type = floatElementOf(cast.input);
  Matrix before = leftTransposed();
  Matrix after = rightMatrix();
  llvm::parallelFor(0, cast.output.rows(), [&](int64_t row) {
    Matrix result = before * (tile(row) * after).roundedTo(type);
    int64_t index = row * cast.output.columns();
    for (double value : result.values)
      transformed.input.set(index++, value);
  });
  transformed.run();
  return Error::success();
}

} // namespace quantir::reference
