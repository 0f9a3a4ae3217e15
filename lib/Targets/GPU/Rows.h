//===- Rows.h - Tensors as a kernel reads them ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_TARGETS_GPU_ROWS_H
#define QUANTIR_LIB_TARGETS_GPU_ROWS_H

#include "quantir/Dialect/Layout.h"
#include "quantir/Selection/KernelBuilder.h"

namespace quantir::device {

/// The elements that one thread of a cast handles, where blocks allow it.
constexpr int64_t kChunk = 16;

/// Loads element `index` of an array as an i32 code.
Expr loadCode(Emitter &e, Element element, Expr base, Expr index);
/// Loads the same as an f32. Null if `base` is.
Expr loadNumber(Emitter &e, Element element, Expr base, Expr index);
void storeCode(Emitter &e, Element element, Expr base, Expr index, Expr code);
/// The codes of f32 results in a float `element`.
Expr roundResult(Element element, Expr value);
/// The element of a float tensor or memref.
Element getElementOf(mlir::Value shaped);

/// A dense tensor [matrices..., height, columns], whose rows are numbered
/// through. All sizes and positions are i64.
struct Rows {
  /// `columns` counts elements. It defaults to the last dimension, which for
  /// 4-bit elements it is not.
  Rows(Emitter &e, mlir::Value memref, Element element, Expr columns = {});
  /// Of a float memref.
  Rows(Emitter &e, mlir::Value memref)
      : Rows(e, memref, getElementOf(memref)) {}

  Expr getCount() const { return matrices * height; }
  Expr getRowBytes() const;

  /// The codes of `width` elements from `column` on, which is a multiple of
  /// `width` within the row. Those past the end of the row are zero.
  Expr load(Expr row, Expr column, int64_t width) const;
  /// The same as f32.
  Expr loadNumbers(Expr row, Expr column, int64_t width) const;
  /// The inverse of `load`.
  void store(Expr row, Expr column, Expr codes) const;

  Emitter &e;
  Element element;
  Expr base;
  Expr matrices;
  Expr height;
  Expr columns;
};

/// The memrefs that stand for `tensors` in a step.
Quantized lookupAll(const StepArguments &arguments, const Quantized &tensors);

/// Values together with their scales. The parts that are absent are null, and
/// so is what loads from them.
struct QuantizedRows {
  QuantizedRows(Emitter &e, const Quantized &memrefs, Expr columns);

  /// The widest chunk that lies within one block.
  int64_t getChunkWidth() const;
  Expr countBlocksPerRow() const;
  /// The rows of blocks in one matrix.
  Expr countBands() const;
  /// The index of an element's scale and zero point.
  Expr getBlock(Expr row, Expr column) const;

  Expr loadScaleCode(Expr block) const;
  Expr loadScale(Expr block) const;
  Expr loadZeroPoint(Expr block) const;
  Expr loadOuterScale(Expr row) const;

  Format format;
  Rows values;
  Expr scale;
  Expr zeroPoint;
  Expr outerScale;
};

} // namespace quantir::device

#endif // QUANTIR_LIB_TARGETS_GPU_ROWS_H
