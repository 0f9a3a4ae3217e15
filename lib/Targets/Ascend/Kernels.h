//===- Kernels.h - The generators of the Ascend kernels -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_TARGETS_ASCEND_KERNELS_H
#define QUANTIR_LIB_TARGETS_ASCEND_KERNELS_H

#include "quantir/Dialect/Ops.h"
#include "quantir/Selection/Kernel.h"
#include "quantir/Targets/Ascend/Builder.h"

namespace quantir::ascend {

using Values = llvm::SmallVector<mlir::Value>;

struct Method;
Values generateMatmul(KernelBuilder &builder, ScaledMMOp op,
                      const Method &method);

} // namespace quantir::ascend

#endif // QUANTIR_LIB_TARGETS_ASCEND_KERNELS_H
