//===- Module.h - From a gpu.module to AscendNPU-IR -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_TARGETS_ASCEND_MODULE_H
#define QUANTIR_TARGETS_ASCEND_MODULE_H

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "quantir/Selection/Chip.h"

// As on GPUs, a module's device code is in one `gpu.module`, and host functions
// start it with `gpu.launch_func`. Its functions are `func.func`s that take a
// memref for each address.

namespace quantir::ascend {

/// Turns the linalg ops and memref copies of bufferized functions into simple
/// kernels, so that the host never touches device memory.
mlir::LogicalResult convertLeftoversToKernels(mlir::ModuleOp module,
                                              const Chip &chip);

/// The device functions as a module that the vendor's tools parse.
std::string printModule(mlir::gpu::GPUModuleOp module);

/// An archive with a device binary for each function of `printModule`'s text,
/// from bishengir-compile and CANN's hivmc.
llvm::Expected<std::string> emitBinary(llvm::StringRef text, const Chip &chip);

} // namespace quantir::ascend

#endif // QUANTIR_TARGETS_ASCEND_MODULE_H
