//===- SizeEvaluator.h - Sizes for given arguments ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_EXECUTION_SIZEEVALUATOR_H
#define QUANTIR_LIB_EXECUTION_SIZEEVALUATOR_H

#include "quantir/Execution/Arguments.h"

namespace quantir {

/// Computes the integers of a function that follow from its arguments' shapes,
/// with the ops' own folders. It adds ops to the function.
class SizeEvaluator {
public:
  SizeEvaluator(mlir::func::FuncOp function, const Shapes &shapes)
      : function(function), shapes(shapes) {}

  /// Uses `shapes` as they are now.
  std::optional<int64_t> evaluate(mlir::OpFoldResult value);
  /// Whether the last evaluation used this element of `shapes`.
  bool hasRead(const int64_t *size) const { return read.contains(size); }

private:
  mlir::Attribute fold(mlir::OpFoldResult value);
  mlir::Attribute foldOp(mlir::Operation *op);
  mlir::Attribute foldDim(mlir::Value tensor, int64_t dimension);

  mlir::func::FuncOp function;
  const Shapes &shapes;
  llvm::DenseMap<mlir::Operation *, mlir::ReifiedRankedShapedTypeDims> reified;
  llvm::DenseMap<mlir::Value, mlir::Attribute> known;
  llvm::SmallPtrSet<const int64_t *, 4> read;
};

} // namespace quantir

#endif // QUANTIR_LIB_EXECUTION_SIZEEVALUATOR_H
