//===- Storage.h - Reads and writes the public layout ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_TARGETS_LINALG_STORAGE_H
#define QUANTIR_LIB_TARGETS_LINALG_STORAGE_H

// Blocks may be partial and 4-bit rows may be odd, which indexing maps cannot
// say in a way that survives tiling. So bodies find such elements by index.

#include "quantir/Codegen/Emitter.h"
#include "quantir/Dialect/Layout.h"
#include "quantir/Transforms/TensorBuilder.h"

namespace quantir::to_linalg {

/// A block's extent in each dimension of a tensor; possibly Format::kAll.
using BlockShape = llvm::SmallVector<int64_t>;

/// What shares a scale, and what shares an outer scale.
BlockShape getBlockShape(const Format &format, unsigned rank);
BlockShape getOuterBlockShape(const Format &format, unsigned rank);

/// The bits of a tensor's element as an i32, and back.
Expr toCode(TensorBuilder &b, mlir::Value element);
mlir::Value fromCode(Expr code, mlir::Type type);
/// An f32, bf16 or f16 element as an f32, and back.
Expr toF32(TensorBuilder &b, mlir::Value element);
mlir::Value fromF32(Expr value, mlir::Type type);

Expr toF64(TensorBuilder &b, mlir::Value scalar);
/// Between indices and i32.
Expr toI32(TensorBuilder &b, mlir::Value index);
mlir::Value toIndex(Expr integer);

/// What `read` gives if `condition` holds, without running it otherwise.
Expr readIf(TensorBuilder &b, Expr condition, llvm::function_ref<Expr()> read,
            Expr otherwise);

/// The only element of `tensor`, or null if that is null.
Expr readScalar(TensorBuilder &b, mlir::Value tensor);

/// Reads what stands behind one element of a quantized tensor. The parts that
/// it lacks give null.
class ElementReader {
public:
  ElementReader(TensorBuilder &b, const Quantized &parts,
                mlir::ValueRange position)
      : b(b), parts(parts), position(position) {}

  Expr code() const;
  /// The entry of `table`, which has one per block, that covers the element.
  Expr blockEntry(mlir::Value table) const;
  Expr scaleCode() const;
  /// In f32.
  Expr scale() const;
  Expr outerScale() const;
  /// In i32.
  Expr zeroPoint() const;

private:
  Expr readEntry(mlir::Value table, const BlockShape &block) const;

  TensorBuilder &b;
  const Quantized &parts;
  llvm::SmallVector<mlir::Value> position;
};

} // namespace quantir::to_linalg

#endif // QUANTIR_LIB_TARGETS_LINALG_STORAGE_H
