//===- Repack.h - quant.repack as upstream ops ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_TRANSFORMS_REPACK_H
#define QUANTIR_LIB_TRANSFORMS_REPACK_H

#include "quantir/Dialect/Ops.h"

namespace quantir {

/// Computes the result of `op` in front of it.
mlir::Value decomposeRepack(RepackOp op);

} // namespace quantir

#endif // QUANTIR_LIB_TRANSFORMS_REPACK_H
