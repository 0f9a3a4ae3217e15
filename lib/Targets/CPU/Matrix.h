//===- Matrix.h - Tensors in the public layout ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_TARGETS_CPU_MATRIX_H
#define QUANTIR_LIB_TARGETS_CPU_MATRIX_H

#include "VectorUnit.h"
#include "quantir/Dialect/Layout.h"
#include "quantir/Selection/KernelBuilder.h"

namespace quantir::cpu {

/// The product of all dimensions but the last.
Expr countRows(Emitter &e, mlir::Value shaped);

/// The element of a tensor of f32, bf16 or f16.
Element getElementOf(mlir::Value floats);

/// Runs `body(column, count, values)` for [begin, end) in vectors of `lanes`,
/// carrying `values` through. `count` is how many lanes are in range, or more.
/// The caller promises that `end - begin` is a multiple of `multiple`.
Exprs forEachVector(
    Emitter &e, Expr begin, Expr end, int64_t lanes, int64_t multiple,
    llvm::ArrayRef<Expr> values,
    llvm::function_ref<Exprs(Expr, Expr, llvm::ArrayRef<Expr>)> body);

/// `vector` with zeros from lane `count` on.
Expr keepFirst(Emitter &e, Expr vector, Expr count);

/// Rows of elements in memory, with the leading dimensions flattened.
class Matrix {
public:
  Matrix(Emitter &e, const VectorUnit &unit, Element element,
         mlir::Value memref, Expr columns);
  /// Of a memref of floats.
  Matrix(Emitter &e, const VectorUnit &unit, mlir::Value memref);

  /// `column` is even if the elements are 4-bit.
  Expr addressOf(Expr row, Expr column) const;
  /// Each code in an integer of at least 8 bits; zero from lane `count` on.
  Expr loadCodes(Expr row, Expr column, int64_t lanes, Expr count) const;
  void storeCodes(Expr codes, Expr row, Expr column, Expr count) const;
  Expr loadFloats(Expr row, Expr column, int64_t lanes, Expr count) const;
  /// For BF16, FP16 and F32.
  void storeFloats(Expr values, Expr row, Expr column, Expr count) const;

  Emitter &e;
  const VectorUnit &unit;
  Element element;
  Expr data;
  Expr rows;
  Expr columns;
};

/// A matrix with its scales and zero points.
class QuantizedMatrix : public Matrix {
public:
  /// `memrefs` holds memrefs in place of tensors.
  QuantizedMatrix(Emitter &e, const VectorUnit &unit, const Quantized &memrefs,
                  Expr columns);

  /// The number of blocks down one plane (the last two dimensions), and across.
  Expr countBlockRows() const;
  Expr countBlockColumns() const;
  /// The place among the scales of the block that holds an element.
  Expr blockOf(Expr row, Expr column) const;
  Expr addressOfScale(Expr block) const;
  Expr addressOfOuterScale(Expr row) const;

  // These give null for a part that the format lacks.
  Expr loadScaleCode(Expr block) const;
  Expr loadScale(Expr block) const;
  /// An i32.
  Expr loadZeroPoint(Expr block) const;
  Expr loadOuterScale(Expr row) const;

  Format format;
  Expr planes;
  Expr planeRows;
  Expr scales;
  Expr zeroPoints;
  Expr outerScales;
};

/// The memrefs that stand for the tensors of `quantized`.
Quantized lookup(const StepArguments &arguments, const Quantized &quantized);

/// The f32 in a one-element tensor; null for a null tensor.
Expr loadNumber(Emitter &e, const StepArguments &arguments, mlir::Value tensor);

} // namespace quantir::cpu

#endif // QUANTIR_LIB_TARGETS_CPU_MATRIX_H
