//===- Targets.h - The built-in targets -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_TARGETS_TARGETS_H
#define QUANTIR_TARGETS_TARGETS_H

#include "mlir/IR/DialectRegistry.h"

namespace quantir {

/// Each adds a family's kernels to every context made from `registry`.
void registerCPUKernels(mlir::DialectRegistry &registry);
void registerNVIDIAKernels(mlir::DialectRegistry &registry);
void registerAMDKernels(mlir::DialectRegistry &registry);
void registerAscendKernels(mlir::DialectRegistry &registry);

} // namespace quantir

#endif // QUANTIR_TARGETS_TARGETS_H
