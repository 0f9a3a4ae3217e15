//===- Parameters.cpp - From host values to a kernel's --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Parameters.h"

#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"
#include "quantir/Runtime/Driver.h"

using namespace mlir;

namespace quantir::device {

constexpr unsigned kDescriptorAlignment = 64;

static Type getDescriptorType(MLIRContext *context) {
  return LLVM::LLVMArrayType::get(IntegerType::get(context, 64),
                                  QuantirDescriptorBytes / sizeof(int64_t));
}

Expr allocateDescriptor(Emitter &e) {
  OpBuilder::InsertionGuard guard(e);
  auto host = e.getBlock()->getParent()->getParentOfType<FunctionOpInterface>();
  e.setInsertionPointToStart(&host.front());
  return e.wrap(LLVM::AllocaOp::create(e, e.getType<LLVM::LLVMPointerType>(),
                                       getDescriptorType(e.getContext()),
                                       e.i64(1), kDescriptorAlignment));
}

static bool isDescriptor(Value value) {
  auto memory = value.getDefiningOp<LLVM::AllocaOp>();
  return memory &&
         memory.getElemType() == getDescriptorType(value.getContext());
}

namespace {
/// Brings host values into a device function, through parameters that are
/// pointers, integers, floats or descriptors.
class Capturer {
public:
  Capturer(Emitter &host, gpu::GPUFuncOp function)
      : host(host), function(function),
        device(function.getLoc(), function.getContext()) {
    device.setInsertionPointToStart(&function.front());
  }

  /// Captures all that the function uses, and returns the launch's arguments.
  SmallVector<Value> run() {
    SetVector<Value> used;
    function.walk([&](Operation *op) {
      for (Value operand : op->getOperands())
        if (!function.getBody().isAncestor(operand.getParentRegion()))
          used.insert(operand);
    });
    for (Value value : used)
      replaceAllUsesInRegionWith(value, capture(value), function.getBody());
    function.setFunctionType(
        host.getFunctionType(function.front().getArgumentTypes(), {}));
    return arguments;
  }

private:
  Value capture(Value value) {
    if (matchPattern(value, m_Constant()))
      return device.clone(*value.getDefiningOp())->getResult(0);
    if (value.getType().isIndex())
      return device.index(device.wrap(capture(host.size(value))));
    if (auto type = dyn_cast<MemRefType>(value.getType()))
      return captureMemRef(value, type);
    arguments.push_back(
        isDescriptor(value)
            ? Value(host.load(getDescriptorType(host.getContext()),
                              host.wrap(value), kDescriptorAlignment))
            : value);
    return function.front().addArgument(value.getType(), value.getLoc());
  }

  Value captureMemRef(Value memref, MemRefType type) {
    auto parts = memref::ExtractStridedMetadataOp::create(host, memref);
    Value address =
        memref::ExtractAlignedPointerAsIndexOp::create(host, memref);
    Value pointer = capture(
        LLVM::IntToPtrOp::create(host, host.getType<LLVM::LLVMPointerType>(),
                                 Value(host.size(address))));

    auto baseType = MemRefType::get({}, type.getElementType());
    Value descriptor = MemRefDescriptor::fromStaticShape(
        device, device.getLoc(), LLVMTypeConverter(type.getContext()), baseType,
        pointer);
    Value base =
        UnrealizedConversionCastOp::create(device, baseType, descriptor)
            .getResult(0);

    auto mix = [&](ArrayRef<int64_t> numbers, ValueRange values) {
      SmallVector<OpFoldResult> mixed;
      for (auto [number, value] : llvm::zip_equal(numbers, values))
        mixed.push_back(ShapedType::isDynamic(number)
                            ? OpFoldResult(capture(value))
                            : device.getIndexAttr(number));
      return mixed;
    };
    auto [strides, offset] = type.getStridesAndOffset();
    auto offsets = mix(offset, parts.getOffset());
    auto sizes = mix(type.getShape(), parts.getSizes());
    return memref::ReinterpretCastOp::create(device, type, base, offsets[0],
                                             sizes,
                                             mix(strides, parts.getStrides()));
  }

  Emitter &host;
  gpu::GPUFuncOp function;
  Emitter device;
  SmallVector<Value> arguments;
};
} // namespace

/// A descriptor is an array to the launch and a pointer to the kernel, which
/// only an `llvm.func` can say.
static void passDescriptorsByValue(gpu::GPUFuncOp function,
                                   ValueRange arguments) {
  ImplicitLocOpBuilder builder(function.getLoc(), function);
  auto kernel = LLVM::LLVMFuncOp::create(
      builder, function.getName(),
      LLVM::LLVMFunctionType::get(builder.getType<LLVM::LLVMVoidType>(),
                                  function.getArgumentTypes()));
  UnitAttr unit = builder.getUnitAttr();
  kernel->setDiscardableAttrs(function->getDiscardableAttrDictionary());
  kernel->removeAttr(gpu::GPUFuncOp::getNumWorkgroupAttributionsAttrName());
  kernel->setAttr(NVVM::NVVMDialect::getKernelFuncAttrName(), unit);
  kernel->setAttr(NVVM::NVVMDialect::getMaxntidAttrName(),
                  function.getKnownBlockSizeAttr());
  kernel->setAttr(gpu::GPUDialect::KnownBlockSizeAttrHelper::getNameStr(),
                  function.getKnownBlockSizeAttr());
  for (auto [index, type] : llvm::enumerate(arguments.getTypes())) {
    if (!isa<LLVM::LLVMArrayType>(type))
      continue;
    kernel.setArgAttr(index, LLVM::LLVMDialect::getByValAttrName(),
                      TypeAttr::get(type));
    kernel.setArgAttr(index, LLVM::LLVMDialect::getAlignAttrName(),
                      builder.getI64IntegerAttr(kDescriptorAlignment));
    kernel.setArgAttr(index, NVVM::NVVMDialect::getGridConstantAttrName(),
                      unit);
  }
  kernel.getBody().takeBody(function.getBody());
  kernel.front().getTerminator()->erase();
  builder.setInsertionPointToEnd(&kernel.front());
  LLVM::ReturnOp::create(builder, ValueRange());
  function.erase();
}

void emitLaunch(Emitter &e, gpu::GPUFuncOp function, Expr workgroups,
                int64_t threads, int64_t sharedBytes) {
  SmallVector<Value> arguments = Capturer(e, function).run();
  Value one = e.index(e.i64(1));
  gpu::LaunchFuncOp::create(e, function,
                            gpu::KernelDim3{e.index(workgroups), one, one},
                            gpu::KernelDim3{e.index(e.i64(threads)), one, one},
                            Value(e.i32(sharedBytes)), arguments);
  if (llvm::any_of(ValueRange(arguments).getTypes(),
                   llvm::IsaPred<LLVM::LLVMArrayType>))
    passDescriptorsByValue(function, arguments);
}

} // namespace quantir::device
