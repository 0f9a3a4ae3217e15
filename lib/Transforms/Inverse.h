//===- Inverse.h - Inverts a small matrix ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_TRANSFORMS_INVERSE_H
#define QUANTIR_LIB_TRANSFORMS_INVERSE_H

#include "quantir/Transforms/TensorBuilder.h"

namespace quantir {

/// The transpose of the inverse of a static, square `matrix` of at most 256
/// rows, worked out in `type`, f64 or f32, and rounded to f32. It is all NaN if
/// the matrix is singular or not finite.
mlir::Value emitInverseTranspose(TensorBuilder &b, mlir::Value matrix,
                                 mlir::FloatType type);

} // namespace quantir

#endif // QUANTIR_LIB_TRANSFORMS_INVERSE_H
