//===- DeviceMath.h - Math functions without a device library -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_TARGETS_GPU_DEVICEMATH_H
#define QUANTIR_LIB_TARGETS_GPU_DEVICEMATH_H

#include "mlir/IR/Operation.h"
#include "quantir/Codegen/Emitter.h"

namespace quantir::device {

/// Rewrites the math ops in `root` to arithmetic that every chip has, so that
/// neither libdevice nor ROCm's libraries are needed. What is left over, and
/// would abort a back end, is an error.
mlir::LogicalResult expandMath(mlir::Operation *root);

/// Lets the back end contract the f32 arithmetic that `emit` adds, and divide
/// by an approximate reciprocal. That is within 2 units in the last place, but
/// gives zero for a divisor above 2^126.
Expr relaxRounding(Emitter &e, llvm::function_ref<Expr()> emit);

} // namespace quantir::device

#endif // QUANTIR_LIB_TARGETS_GPU_DEVICEMATH_H
