//===- Leftovers.h - What all devices do with the ops around ours ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_TARGETS_LEFTOVERS_H
#define QUANTIR_TARGETS_LEFTOVERS_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "quantir/Selection/Chip.h"

namespace quantir::device {

/// Emits a launch in front of `op`. `scalarOps` are the loads of arguments that
/// it depends on and the arithmetic on them, in order, which the device must
/// repeat.
using LeftoverEmitter = llvm::function_ref<mlir::LogicalResult(
    mlir::linalg::LinalgOp op, llvm::ArrayRef<mlir::Operation *> scalarOps,
    mlir::SymbolTable &symbols)>;

/// Replaces each linalg op and memref copy of the host by what `emit` gives.
/// Any other access to device memory is an error.
mlir::LogicalResult convertLeftovers(mlir::ModuleOp module, const Chip &chip,
                                     LeftoverEmitter emit);

/// Whether no two iterations of `loop` write the same element.
bool isIndependent(mlir::linalg::LinalgOp op, unsigned loop);

/// Rewrites math ops to plain arithmetic, except the `native` ones.
void populateMathExpansions(mlir::RewritePatternSet &patterns,
                            llvm::ArrayRef<llvm::StringRef> native);

} // namespace quantir::device

#endif // QUANTIR_TARGETS_LEFTOVERS_H
