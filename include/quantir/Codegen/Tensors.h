//===- Tensors.h - The public layout, as addresses ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_CODEGEN_TENSORS_H
#define QUANTIR_CODEGEN_TENSORS_H

#include "quantir/Codegen/Emitter.h"
#include "quantir/Dialect/Layout.h"

namespace quantir {

/// Loads element `index` of an array as an i32 code.
Expr loadCode(Emitter &e, Element element, Expr base, Expr index);
/// Loads the same as an f32. Null if `base` is.
Expr loadNumber(Emitter &e, Element element, Expr base, Expr index);
void storeCode(Emitter &e, Element element, Expr base, Expr index, Expr code);

/// The element of a float tensor or memref.
Element getElementOf(mlir::Value shaped);

/// A tensor [matrices..., height, columns], whose rows are numbered through.
/// All sizes and positions are i64.
struct RowShape {
  /// `columns` counts elements. It defaults to the last dimension, which for
  /// 4-bit elements it is not.
  RowShape(Emitter &e, mlir::Value shaped, Expr columns = {});
  RowShape(Expr matrices, Expr height, Expr columns)
      : matrices(matrices), height(height), columns(columns) {}

  Expr getCount() const { return matrices * height; }

  Expr matrices;
  Expr height;
  Expr columns;
};

/// A dense memref. Each target adds the accesses that suit it.
struct DenseRows : RowShape {
  DenseRows(Emitter &e, mlir::Value memref, Element element, Expr columns = {})
      : RowShape(e, memref, columns), e(e), element(element),
        base(e.address(memref)) {}
  /// Of a float memref.
  DenseRows(Emitter &e, mlir::Value memref)
      : DenseRows(e, memref, getElementOf(memref)) {}

  Expr getRowBytes() const;

  Emitter &e;
  Element element;
  Expr base;
};

/// The scales and zero points of a quantized tensor. The parts that are absent
/// are null, and so is what loads from them.
class Scales {
public:
  /// Reads no values.
  Scales(Emitter &e, const Quantized &memrefs, const RowShape &shape);
  Scales(Emitter &e, const Quantized &memrefs, Expr columns)
      : Scales(e, memrefs, RowShape(e, memrefs.values, columns)) {}

  Expr countBlocksPerRow() const;
  /// The rows of blocks in one matrix.
  Expr countBands() const;
  /// The index of an element's scale and zero point.
  Expr getBlock(Expr row, Expr column) const;

  /// An i32; the rest are f32.
  Expr loadScaleCode(Expr block) const;
  Expr loadScale(Expr block) const;
  Expr loadZeroPoint(Expr block) const;
  Expr loadOuterScale(Expr row) const;

  Format format;
  Expr scale;
  Expr zeroPoint;
  Expr outerScale;

private:
  Emitter &emitter;
  RowShape shape;
};

} // namespace quantir

#endif // QUANTIR_CODEGEN_TENSORS_H
