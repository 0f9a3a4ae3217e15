//===- DeviceCode.cpp - From a gpu.module to LLVM IR ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantir/Targets/DeviceCode.h"
#include "DeviceMath.h"

#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h"
#include "mlir/Conversion/GPUToROCDL/GPUToROCDLPass.h"
#include "mlir/Conversion/IndexToLLVM/IndexToLLVM.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/MemRefToLLVM/MemRefToLLVM.h"
#include "mlir/Conversion/NVVMToLLVM/NVVMToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/AMDGPU/Utils/Chipset.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Dialect/Vector/Transforms/LoweringPatterns.h"
#include "mlir/Target/LLVMIR/Dialect/GPU/GPUToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/ROCDL/ROCDLToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "mlir/Transforms/DialectConversion.h"
#include "quantir/Codegen/Backend.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace quantir;

/// A back end aborts on another chip's instructions.
static LogicalResult verifyTargets(gpu::GPUModuleOp module, const Chip &chip) {
  ArrayAttr targets = module.getTargetsAttr();
  if (!targets)
    return success();
  for (Attribute target : targets) {
    StringRef processor =
        TypeSwitch<Attribute, StringRef>(target)
            .Case<NVVM::NVVMTargetAttr, ROCDL::ROCDLTargetAttr>(
                [](auto known) { return known.getChip(); })
            .Default(StringRef("another kind of chip"));
    if (processor != chip.processor)
      return emitError(module.getLoc())
             << "the device code was generated for " << processor
             << ", but the target is " << chip.name;
  }
  return success();
}

static void loadDependencies(MLIRContext *context) {
  DialectRegistry registry;
  registerGPUDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
  registerNVVMDialectTranslation(registry);
  registerROCDLDialectTranslation(registry);
  context->appendDialectRegistry(registry);
  context->loadDialect<cf::ControlFlowDialect, LLVM::LLVMDialect,
                       NVVM::NVVMDialect, ROCDL::ROCDLDialect, ub::UBDialect,
                       vector::VectorDialect>();
}

/// Goes before the vendor's patterns, which would turn arithmetic into calls of
/// a device library.
static LogicalResult lowerPortableOps(gpu::GPUModuleOp module) {
  MLIRContext *context = module.getContext();
  LLVMTypeConverter converter(context);
  RewritePatternSet patterns(context);
  populateAffineToStdConversionPatterns(patterns);
  populateSCFToControlFlowConversionPatterns(patterns);
  arith::populateCeilFloorDivExpandOpsPatterns(patterns);
  arith::populateArithToLLVMConversionPatterns(converter, patterns);
  cf::populateControlFlowToLLVMConversionPatterns(converter, patterns);
  index::populateIndexToLLVMConversionPatterns(converter, patterns);
  populateMathToLLVMConversionPatterns(converter, patterns);
  populateFinalizeMemRefToLLVMConversionPatterns(converter, patterns);
  ub::populateUBToLLVMConversionPatterns(converter, patterns);
  vector::populateVectorBroadcastLoweringPatterns(patterns);
  populateVectorToLLVMConversionPatterns(converter, patterns);

  LLVMConversionTarget target(*context);
  target.addLegalDialect<gpu::GPUDialect, NVVM::NVVMDialect,
                         ROCDL::ROCDLDialect>();
  return applyFullConversion(module, target, std::move(patterns));
}

static LogicalResult lowerGPUOps(gpu::GPUModuleOp module, const Chip &chip) {
  MLIRContext *context = module.getContext();
  LLVMTypeConverter converter(context);
  RewritePatternSet patterns(context);
  LLVMConversionTarget target(*context);
  if (chip.family == Family::NVIDIA) {
    populateGpuToNVVMConversionPatterns(converter, patterns);
    target.addLegalDialect<NVVM::NVVMDialect>();
  } else {
    populateGpuToROCDLConversionPatterns(
        converter, patterns, gpu::amd::Runtime::HIP,
        amdgpu::Chipset::parse(chip.processor).value_or(amdgpu::Chipset()));
    arith::populateArithToLLVMConversionPatterns(converter, patterns);
    target.addLegalDialect<ROCDL::ROCDLDialect>();
  }
  target.addLegalOp<gpu::GPUModuleOp>();
  if (failed(applyFullConversion(module, target, std::move(patterns))))
    return failure();

  SmallVector<UnrealizedConversionCastOp> casts;
  module.walk([&](UnrealizedConversionCastOp op) { casts.push_back(op); });
  reconcileUnrealizedCasts(casts);
  return success();
}

/// Some NVVM ops have no intrinsic, and stand for inline PTX.
static LogicalResult lowerToInlinePTX(gpu::GPUModuleOp module) {
  RewritePatternSet patterns(module.getContext());
  populateNVVMToLLVMConversionPatterns(patterns);
  return applyPartialConversion(
      module, LLVMConversionTarget(*module.getContext()), std::move(patterns));
}

std::unique_ptr<llvm::Module>
quantir::translateDeviceCode(gpu::GPUModuleOp module, const Chip &chip,
                             llvm::LLVMContext &context) {
  if (failed(verifyTargets(module, chip)))
    return nullptr;
  loadDependencies(module.getContext());
  OwningOpRef<gpu::GPUModuleOp> copy = module.clone();
  if (failed(device::expandMath(*copy)) || failed(lowerPortableOps(*copy)) ||
      failed(lowerGPUOps(*copy, chip)) || failed(lowerToInlinePTX(*copy)))
    return nullptr;
  std::unique_ptr<llvm::Module> result =
      translateModuleToLLVMIR(*copy, context, module.getName());
  if (!result)
    return nullptr;
  if (llvm::Error error = optimizeModule(*result, chip)) {
    emitError(module.getLoc(), llvm::toString(std::move(error)));
    return nullptr;
  }
  return result;
}
