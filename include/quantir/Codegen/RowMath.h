//===- RowMath.h - Norms, activations and softmax as IR -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_CODEGEN_ROWMATH_H
#define QUANTIR_CODEGEN_ROWMATH_H

#include "quantir/Codegen/Emitter.h"
#include "quantir/Dialect/Ops.h"

// All of these take f32 scalars or vectors, and have no branches.

namespace quantir {

/// `value` rounded to BF16, FP16 or F32, as an f32 again.
Expr emitRoundThrough(Element element, Expr value);

/// e^x within 2 units in the last place, from `arith` ops alone. It gives 0
/// where the result would be subnormal.
Expr emitExp(Expr x);

Expr emitSwiglu(const Swiglu &settings, Expr gate, Expr up);

/// What `op` multiplies a row by whose squares add up to `squares`.
Expr emitNormFactor(RmsNormOp op, Expr squares);

/// `bias` may be null.
Expr emitNormalize(Expr value, Expr factor, Expr weight, Expr bias);

} // namespace quantir

#endif // QUANTIR_CODEGEN_ROWMATH_H
