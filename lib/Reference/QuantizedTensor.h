//===- QuantizedTensor.h - A quantized tensor in host memory --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_REFERENCE_QUANTIZEDTENSOR_H
#define QUANTIR_LIB_REFERENCE_QUANTIZEDTENSOR_H

#include "quantir/Numerics/Format.h"
#include "quantir/TensorIO/Tensor.h"

namespace quantir::reference {

using Shape = llvm::SmallVector<int64_t, 4>;

/// "4x32", or "()" for rank 0.
std::string describe(llvm::ArrayRef<int64_t> shape);
/// "[1, 7]": the coordinates of a row-major position.
std::string describePosition(llvm::ArrayRef<int64_t> shape, int64_t index);

/// Accepts an absent tensor, and any single element where `shape` is empty.
llvm::Error checkShape(const llvm::Twine &name, const Tensor &tensor,
                       llvm::ArrayRef<int64_t> shape);

/// The bits of one element of a tensor of at most 32 bits.
uint32_t loadBits(const Tensor &tensor, int64_t index);
void storeBits(const Tensor &tensor, int64_t index, uint32_t bits);

/// The nearest BF16, FP16 or F32 as IEEE has it: it may be infinite.
double roundTo(Element type, double value);
/// The gap between numbers of `type` around `value`.
double spacing(Element type, double value);
/// BF16, FP16 or F32, for a tensor of one of those.
Element floatElementOf(const Tensor &tensor);

/// The indices from `begin` up to `end`.
struct Span {
  int64_t begin;
  int64_t end;
};

/// The elements under one scale. Rows are counted across batches.
struct Block {
  Span rows;
  Span columns;
};

/// The parts of a quantized tensor in the public layout; those that the format
/// lacks are absent. Like a Tensor, it is a handle on shared elements.
struct QuantizedTensor {
  Format format;
  Shape shape; ///< Of the floats that it stands for.
  Tensor values;
  Tensor scale = {};
  Tensor zeroPoint = {};
  Tensor outerScale = {};

  /// The rows of all batches together, or none if they are empty.
  int64_t rows() const;
  int64_t columns() const { return shape.back(); }
  Shape valuesShape() const;
  Shape scaleShape() const;
  Shape outerScaleShape() const;
  /// `prefix` starts the names of the parts in messages, as in "lhs_".
  llvm::Error checkShapes(llvm::StringRef valuesName,
                          llvm::StringRef prefix = "") const;

  Block blockOf(int64_t scaleIndex) const;
  /// Calls `visit(scaleIndex, columns)` for each block that `row` crosses.
  void forEachBlock(int64_t row,
                    llvm::function_ref<void(int64_t, Span)> visit) const;

  uint32_t codeAt(int64_t row, int64_t column) const;
  /// Columns must be stored in rising order, which clears the pad nibble.
  void storeCode(int64_t row, int64_t column, uint32_t code) const;
  /// These give 0 or 1 for a part that is absent.
  float zeroPointAt(int64_t scaleIndex) const;
  float scaleAt(int64_t scaleIndex) const;
  float outerScaleAt(int64_t row) const;

  /// Sets `out[column]` to `combine(q, zeroPoint, scale, outerScale)`.
  template <typename Combine>
  void readRow(int64_t row, llvm::MutableArrayRef<double> out,
               Combine combine) const {
    decodeRow(row, out);
    float outer = outerScaleAt(row);
    forEachBlock(row, [&](int64_t index, Span span) {
      float zero = zeroPointAt(index);
      float factor = scaleAt(index);
      for (int64_t column = span.begin; column < span.end; ++column)
        out[column] = combine(out[column], zero, factor, outer);
    });
  }

private:
  void decodeRow(int64_t row, llvm::MutableArrayRef<double> out) const;
};

} // namespace quantir::reference

#endif // QUANTIR_LIB_REFERENCE_QUANTIZEDTENSOR_H
