//===- Rows.h - Norms and activations -------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_TARGETS_CPU_ROWS_H
#define QUANTIR_LIB_TARGETS_CPU_ROWS_H

#include "Matrix.h"

namespace quantir::cpu {

/// Computes the result of a `quant.rms_norm` or a `quant.swiglu`, a row at a
/// time, for its own kernel or for one that takes it in.
class RowProducer {
public:
  /// The step reads all operands of `op`. `sum` is the memref for a norm's
  /// second result, or null.
  RowProducer(Emitter &e, const VectorUnit &unit, mlir::Operation *op,
              const StepArguments &arguments, mlir::Value sum);

  /// `target` has the result's shape, and its element or F32. The values are
  /// rounded to the result's element either way.
  void emitRow(Expr row, const Matrix &target) const;

private:
  Expr sumSquares(Expr row) const;
  Expr normalize(Expr row, Expr column, Expr count, Expr factor) const;
  Expr activate(Expr row, Expr column, Expr count) const;

  Emitter &e;
  mlir::Operation *op;
  int64_t lanes;
  Matrix input;
  std::optional<Matrix> weight, bias, residual, sum, up;
};

} // namespace quantir::cpu

#endif // QUANTIR_LIB_TARGETS_CPU_ROWS_H
