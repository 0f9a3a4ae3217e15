//===- Contraction.h - Recognizes products in linalg ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_TRANSFORMS_CONTRACTION_H
#define QUANTIR_LIB_TRANSFORMS_CONTRACTION_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "quantir/Transforms/TensorBuilder.h"

namespace quantir {

/// Whether `op` is a product of any kind, even one that no recipe fits.
bool isContraction(mlir::linalg::LinalgOp op);

/// Why the contraction `op` cannot become a layer, or an empty string.
std::string findObstacle(mlir::linalg::LinalgOp op);

/// Whether `op` only copies, transposes, broadcasts or widens one tensor.
bool isRearrangement(mlir::Operation *op);

/// The operand `index` of a contraction without obstacles, traced back through
/// rearrangements for as long as it keeps the `required` loops.
Indexed traceOperand(mlir::linalg::LinalgOp op, unsigned index,
                     llvm::ArrayRef<unsigned> required);

/// The loops that the operand `index` follows as it stands.
Loops getLoops(mlir::linalg::LinalgOp op, unsigned index);

} // namespace quantir

#endif // QUANTIR_LIB_TRANSFORMS_CONTRACTION_H
