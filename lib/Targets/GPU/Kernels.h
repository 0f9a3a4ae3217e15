//===- Kernels.h - The kernels that all GPUs share ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_TARGETS_GPU_KERNELS_H
#define QUANTIR_LIB_TARGETS_GPU_KERNELS_H

#include "quantir/Dialect/Ops.h"
#include "quantir/Selection/KernelBuilder.h"
#include "quantir/Targets/GPU/Launch.h"
#include "quantir/Targets/GPU/Product.h"
#include "quantir/Targets/GPU/Vendor.h"

namespace quantir::device {

using Values = llvm::SmallVector<mlir::Value>;

/// A `KernelBuilder::step` whose body launches device functions.
Values
launchStep(KernelBuilder &builder, llvm::StringRef name,
           llvm::ArrayRef<mlir::Value> inputs,
           llvm::ArrayRef<mlir::Value> outputs,
           llvm::function_ref<void(Launcher &, const StepArguments &)> body);

Values generateMatmul(KernelBuilder &builder, ProductOp op,
                      const Method &method);
/// A product of any two formats, without the matrix unit.
Values generatePlainMatmul(KernelBuilder &builder, mlir::Operation *base);

Values generateSort(KernelBuilder &builder, mlir::Operation *base);

/// Finishes and stores the results, a thread for each `width` of a row. `sum`
/// gives their f32 sums for a batch, a row in it and their first column.
void launchResults(Launcher &launcher, llvm::StringRef name,
                   const Product &product, int64_t width,
                   llvm::function_ref<Exprs(const Work &)> sum);

} // namespace quantir::device

#endif // QUANTIR_LIB_TARGETS_GPU_KERNELS_H
