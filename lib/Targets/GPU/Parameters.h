//===- Parameters.h - From host values to a kernel's ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_TARGETS_GPU_PARAMETERS_H
#define QUANTIR_LIB_TARGETS_GPU_PARAMETERS_H

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "quantir/Codegen/Emitter.h"

namespace quantir::device {

/// Room for a TMA descriptor in the host function's frame. A kernel that uses
/// the pointer gets a copy of the descriptor.
Expr allocateDescriptor(Emitter &e);

/// Launches `function`, whose body may use the host's values, and gives it the
/// parameters that these need. This may replace `function`.
void emitLaunch(Emitter &e, mlir::gpu::GPUFuncOp function, Expr workgroups,
                int64_t threads, int64_t sharedBytes);

} // namespace quantir::device

#endif // QUANTIR_LIB_TARGETS_GPU_PARAMETERS_H
