//===- Rows.h - Tensors as a kernel reads them ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_TARGETS_GPU_ROWS_H
#define QUANTIR_TARGETS_GPU_ROWS_H

#include "quantir/Codegen/Tensors.h"
#include "quantir/Selection/KernelBuilder.h"

namespace quantir::device {

/// The elements that one thread of a cast handles, where blocks allow it.
constexpr int64_t kChunk = 16;

/// The codes of f32 results in a float `element`.
Expr roundResult(Element element, Expr value);

/// A dense tensor that threads access in aligned chunks.
struct Rows : DenseRows {
  using DenseRows::DenseRows;

  /// The codes of `width` elements from `column` on, which is a multiple of
  /// `width` within the row. Those past the end of the row are zero.
  Expr load(Expr row, Expr column, int64_t width) const;
  /// The same as f32.
  Expr loadNumbers(Expr row, Expr column, int64_t width) const;
  /// The inverse of `load`.
  void store(Expr row, Expr column, Expr codes) const;
};

/// Values together with their scales.
struct QuantizedRows : Scales {
  QuantizedRows(Emitter &e, const Quantized &memrefs, Expr columns)
      : Scales(e, memrefs, columns),
        values(e, memrefs.values, format.element, columns) {}

  Rows values;
};

} // namespace quantir::device

#endif // QUANTIR_TARGETS_GPU_ROWS_H
