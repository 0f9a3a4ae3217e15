//===- TensorBuilder.h - Builds linalg ops on tensors ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_TRANSFORMS_TENSORBUILDER_H
#define QUANTIR_TRANSFORMS_TENSORBUILDER_H

#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"

namespace quantir {

using Sizes = llvm::SmallVector<mlir::OpFoldResult>;
using Loops = llvm::SmallVector<unsigned>;

/// A tensor inside a loop nest: its dimension i follows loop `loops[i]`.
struct Indexed {
  mlir::Value tensor;
  Loops loops;
};

/// The loops `first`, `first` + 1 and so on, `count` in all.
Loops loopRange(unsigned first, unsigned count);

inline mlir::RankedTensorType typeOf(mlir::Value tensor) {
  return llvm::cast<mlir::RankedTensorType>(tensor.getType());
}
inline unsigned rankOf(mlir::Value tensor) { return typeOf(tensor).getRank(); }

/// Replaces each `tensor.dim` of a result of `op` by what its operands give.
void resolveSizes(mlir::Operation *op);

/// Shorthands for `tensor` and `linalg` ops. Bodies use this same builder.
class TensorBuilder : public mlir::ImplicitLocOpBuilder {
public:
  /// Gives one element from the loops' indices and the operands' elements, of
  /// which the output's is the last.
  using Body = llvm::function_ref<mlir::Value(mlir::ValueRange indices,
                                              mlir::ValueRange elements)>;

  /// Builds in front of `op`, with its location.
  explicit TensorBuilder(mlir::Operation *op)
      : ImplicitLocOpBuilder(op->getLoc(), op) {}

  /// Creates an op with one result, or folds it.
  template <typename Op, typename... Args>
  mlir::Value emit(Args &&...args) {
    return createOrFold<Op>(std::forward<Args>(args)...);
  }

  mlir::Value index(int64_t number);
  mlir::Value index(mlir::OpFoldResult size);
  /// A negative `dimension` counts from the end.
  mlir::OpFoldResult size(mlir::Value tensor, int64_t dimension);
  Sizes sizes(mlir::Value tensor);
  /// Emits a `cf.assert` unless the sizes are known to be equal.
  void assertEqual(mlir::OpFoldResult lhs, mlir::OpFoldResult rhs,
                   const llvm::Twine &message);

  mlir::Value empty(llvm::ArrayRef<mlir::OpFoldResult> sizes,
                    mlir::Type element);
  /// `tensor`, overwritten with zeros.
  mlir::Value clear(mlir::Value tensor);
  mlir::Value read(mlir::Value tensor, mlir::ValueRange indices);
  /// `tensor` with its floats widened or rounded.
  mlir::Value castFloats(mlir::Value tensor, mlir::Type element);
  mlir::Value widen(mlir::Value tensor) {
    return castFloats(tensor, getF32Type());
  }
  mlir::Value transpose(mlir::Value matrix);
  /// `tensor` as `type`, which differs at most in which sizes are static.
  mlir::Value castShape(mlir::Value tensor, mlir::Type type);
  /// Splits each dimension of `tensor` into its group of `sizes`.
  mlir::Value expand(mlir::Value tensor,
                     llvm::ArrayRef<llvm::SmallVector<int64_t, 2>> groups,
                     const Sizes &sizes);
  /// Widens or rounds a float scalar.
  mlir::Value castFloat(mlir::Value scalar, mlir::Type type);

  /// A `linalg.generic`, which reduces over the loops that `output` lacks.
  mlir::Value generic(llvm::ArrayRef<Indexed> inputs, const Indexed &output,
                      Body body);
  /// Overwrites each element of `output`. The `inputs` have its shape.
  mlir::Value map(mlir::ValueRange inputs, mlir::Value output, Body body);
  /// Adds the product of `lhs` and `rhs` to `output`.
  mlir::Value contract(const Indexed &lhs, const Indexed &rhs,
                       const Indexed &output);
};

} // namespace quantir

#endif // QUANTIR_TRANSFORMS_TENSORBUILDER_H
