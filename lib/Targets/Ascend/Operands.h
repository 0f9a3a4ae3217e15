//===- Operands.h - The two sides of a product ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_TARGETS_ASCEND_OPERANDS_H
#define QUANTIR_LIB_TARGETS_ASCEND_OPERANDS_H

#include "Method.h"
#include "Tiles.h"

namespace quantir::ascend {

/// One side of a product as matrices of [rows, k], all i64.
struct Extents {
  Expr batches;
  Expr rows;
  Expr k;
};

/// Whether the weight is several matrices.
bool isBatched(ProductOp op);

/// The tensors of a side, in the layouts that `stage` gave them.
struct Staged {
  llvm::SmallVector<mlir::Value> getTensors() const {
    return {parts.values, parts.scale, parts.zeroPoint, parts.outerScale,
            rowSums};
  }
  Staged lookup(const StepArguments &arguments) const;

  Side side;
  /// A band of blocks is one row high, or holds whole tiles.
  Quantized parts;
  /// The sum of each row's elements, as an i32.
  mlir::Value rowSums = {};
  /// Whether a matrix of values is [K, rows], or one of scales [blocks, rows].
  bool hasTransposedValues = false;
  bool hasTransposedScales = false;
};

/// Emits the steps that bring a side into the layouts that `method` reads.
/// Those of a weight read nothing else, so they are hoisted. `k` is an index.
Staged stage(KernelBuilder &builder, ProductOp op, const Method &method,
             bool isLhs, mlir::Value k);

/// Reads the rows of a side from `row` of matrix `batch` on, `height` at a
/// time. Tiles of numbers are f32, and are null where the side lacks them.
struct Rows {
  /// `width` elements from `column` on as `element`s, and zeros after `count`.
  Expr loadElements(Element element, Expr column, Expr count,
                    int64_t width) const;
  /// The e8m0 codes of `width` elements.
  Expr loadMxScales(Expr column, int64_t width) const;

  // These give a number for each row, or one for all. They lie along a column
  // of the tile, or along a row if `isAcross`.
  Expr loadScales(Expr column, bool isAcross) const;
  Expr loadOuterScales(bool isAcross) const;
  Expr loadZeroPoints() const;
  /// From a memref with an `element` for each row of every matrix.
  Window getLine(mlir::Value memref, mlir::Type element) const;

  Core &core;
  const Staged &staged;
  Extents extents;
  Expr batch;
  Expr row;
  int64_t height;

private:
  Expr countRows() const { return getRemainder(extents.rows, row, height); }
  Window getBlocks(mlir::Value memref, Expr column) const;
  Expr loadBlocks(mlir::Value memref, Element element, Expr column,
                  int64_t blocks) const;
};

} // namespace quantir::ascend

#endif // QUANTIR_LIB_TARGETS_ASCEND_OPERANDS_H
