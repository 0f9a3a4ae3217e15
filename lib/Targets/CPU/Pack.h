//===- Pack.h - Into the layouts of MatmulPlan ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_TARGETS_CPU_PACK_H
#define QUANTIR_LIB_TARGETS_CPU_PACK_H

#include "MatmulPlan.h"
#include "Matrix.h"
#include "Threads.h"

namespace quantir::cpu {

/// Writes the panels of each of `batches` matrices of `n` rows to `packed`.
void emitPackWeight(Threads &threads, const MatmulPlan &plan,
                    const QuantizedMatrix &weight, Expr batches, Expr n,
                    Expr packed);

/// Widens each of `batches` matrices of `m` rows into `packed`. `alpha`, if not
/// null, joins the row scales.
void emitPackInput(Threads &threads, const MatmulPlan &plan,
                   const QuantizedMatrix &input, Expr alpha, Expr batches,
                   Expr m, Expr packed);

} // namespace quantir::cpu

#endif // QUANTIR_LIB_TARGETS_CPU_PACK_H
