//===- Operands.h - Stored tensors as operands ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_IMPORT_OPERANDS_H
#define QUANTIR_LIB_IMPORT_OPERANDS_H

#include "quantir/Checkpoint/Layer.h"
#include "quantir/Transforms/TensorBuilder.h"

namespace quantir::checkpoint {

/// A value for each role, or null.
class Operands {
public:
  mlir::Value &operator[](Role role) {
    return values[static_cast<size_t>(role)];
  }

private:
  std::array<mlir::Value, Spelling<Role>::words.size()> values;
};

/// With the element type in which a function takes such a tensor.
mlir::RankedTensorType getTensorType(mlir::Builder &builder, DataType type,
                                     llvm::ArrayRef<int64_t> shape);
mlir::Value getF32(TensorBuilder &b, double number);

/// Brings `stored`, the arguments of `form`, into the public layout. The
/// weight's columns are sorted by group, and the group index becomes the column
/// of the input that each of them meets.
Operands convertArguments(TensorBuilder &b, const Form &form,
                          mlir::ValueRange stored);
/// The same for alike layers, one below the other: [layers * N, ...]. What a
/// layer has one of comes for each of its rows, or if it is the input's as
/// [layers].
Operands stackArguments(TensorBuilder &b, const Form &form,
                        llvm::ArrayRef<mlir::ValueRange> layers);

/// A static `tensor` in another shape.
mlir::Value reshape(TensorBuilder &b, mlir::Value tensor, const Shape &shape);

/// Each element of `tensor` for `count` in a row, as one dimension.
mlir::Value repeatElements(TensorBuilder &b, mlir::Value tensor, int64_t count);

/// Column `order[i]` of `matrix` becomes column i.
mlir::Value gatherColumns(TensorBuilder &b, mlir::Value matrix,
                          mlir::Value order);

} // namespace quantir::checkpoint

#endif // QUANTIR_LIB_IMPORT_OPERANDS_H
