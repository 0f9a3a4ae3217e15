//===- Interpreter.h - What each op means ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_REFERENCE_INTERPRETER_H
#define QUANTIR_REFERENCE_INTERPRETER_H

#include "mlir/IR/Operation.h"
#include "quantir/TensorIO/Tensor.h"

#include <string>

namespace quantir {

/// The data type of an MLIR element type; `index` is I64.
std::optional<DataType> dataTypeOf(mlir::Type elementType);

/// Evaluates a primitive or a fake_quant. There is one tensor per operand (an
/// index is a rank-0 I64) and one per result, already allocated with its
/// run-time shape.
llvm::Error interpret(mlir::Operation *op, llvm::ArrayRef<Tensor> operands,
                      llvm::MutableArrayRef<Tensor> results);

/// What a kernel adds a product's terms in.
enum class Accumulation : uint8_t {
  /// f32 or i32, in any order.
  Full,
  /// 13 fraction bits along each aligned 128 of K, and f32 beyond.
  Narrow,
};

struct Comparison {
  bool passed = false;
  /// One line: the error found and the bound, or the first place that differs.
  std::string summary;
};

/// Judges what a kernel made of `operands`. Casts must give the same bytes,
/// kronecker_quant may be one code step off, and floats must lie within the
/// rounding bound of float64's. A product must equal that if `exact`.
llvm::Expected<Comparison>
compare(mlir::Operation *op, llvm::ArrayRef<Tensor> operands,
        llvm::ArrayRef<Tensor> results, bool exact,
        Accumulation accumulation = Accumulation::Full);

/// Judges one kernel for the quantize `cast` and its `producer`. The operands
/// are the producer's, then the cast's other ones. The results are the cast's,
/// then the producer's other one.
llvm::Expected<Comparison> compareFused(mlir::Operation *producer,
                                        mlir::Operation *cast,
                                        llvm::ArrayRef<Tensor> operands,
                                        llvm::ArrayRef<Tensor> results);

/// Overwrites the tensor `operands` of a product or kronecker_quant with
/// seeded values, and scales that vary by row and block, whose sums are exact
/// under `accumulation`. Index operands keep their values.
llvm::Error fillExactOperands(mlir::Operation *op,
                              llvm::MutableArrayRef<Tensor> operands,
                              uint64_t seed,
                              Accumulation accumulation = Accumulation::Full);

} // namespace quantir

#endif // QUANTIR_REFERENCE_INTERPRETER_H
