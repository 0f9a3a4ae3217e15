//===- DeviceCode.h - From a gpu.module to a binary -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_TARGETS_DEVICECODE_H
#define QUANTIR_TARGETS_DEVICECODE_H

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "quantir/Selection/Chip.h"
#include "llvm/IR/Module.h"

// A module's device code is in one `gpu.module`. Host functions start it with
// `gpu.launch_func`, and pass only LLVM pointers, integers, floats and TMA
// descriptors.

namespace quantir {

/// What host functions call: `int64_t ()`, and
/// `void (void *descriptor, const QuantirTileMap *map)`.
constexpr llvm::StringLiteral kCountProcessorsName = "quantirCountProcessors";
constexpr llvm::StringLiteral kEncodeTileMapName = "quantirEncodeTileMap";

namespace device {
/// Finds the `gpu.module` among a module's `symbols`, or makes it.
mlir::gpu::GPUModuleOp getDeviceModule(mlir::SymbolTable &symbols,
                                       const Chip &chip);
} // namespace device

/// Turns the linalg ops and memref copies of bufferized functions into simple
/// kernels, so that the host never touches device memory.
mlir::LogicalResult convertLeftoversToKernels(mlir::ModuleOp module,
                                              const Chip &chip);

/// The optimized LLVM IR that goes to the back end, or to the simulator. Null
/// after a diagnostic.
std::unique_ptr<llvm::Module> translateDeviceCode(mlir::gpu::GPUModuleOp module,
                                                  const Chip &chip,
                                                  llvm::LLVMContext &context);

/// PTX or AMDGPU assembly.
llvm::Expected<std::string> emitDeviceAssembly(llvm::Module &module,
                                               const Chip &chip);

/// A cubin from ptxas, or a code object linked by lld. What they print becomes
/// a warning of the module's context.
llvm::Expected<std::string> emitDeviceBinary(llvm::Module &module,
                                             const Chip &chip);

} // namespace quantir

#endif // QUANTIR_TARGETS_DEVICECODE_H
