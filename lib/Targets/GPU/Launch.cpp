//===- Launch.cpp - Device functions and their launches -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantir/Targets/GPU/Launch.h"

#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace quantir::device {

constexpr StringLiteral kSharedMemory = "quantir_shared";
constexpr unsigned kSharedSpace = 3;

/// HIP counts the threads of a grid in 32 bits; CUDA allows more.
constexpr int64_t kMaxGridThreads = int64_t{1} << 31;

static Attribute getTarget(MLIRContext *context, const Chip &chip) {
  constexpr int kOptimization = 2;
  if (chip.family == Family::NVIDIA)
    return NVVM::NVVMTargetAttr::get(context, kOptimization, chip.triple,
                                     chip.processor, chip.features);
  return ROCDL::ROCDLTargetAttr::get(context, kOptimization, chip.triple,
                                     chip.processor, chip.features);
}

static gpu::GPUModuleOp getDeviceModule(SymbolTable &symbols,
                                        const Chip &chip) {
  auto host = cast<ModuleOp>(symbols.getOp());
  if (auto found = host.getOps<gpu::GPUModuleOp>(); !found.empty())
    return *found.begin();

  OpBuilder builder(host.getContext());
  host->setAttr(gpu::GPUDialect::getContainerModuleAttrName(),
                builder.getUnitAttr());
  auto module = gpu::GPUModuleOp::create(
      builder, host.getLoc(), "device",
      builder.getArrayAttr(getTarget(host.getContext(), chip)));
  symbols.insert(module);
  return module;
}

static gpu::GPUFuncOp addFunction(gpu::GPUModuleOp module, const Chip &chip,
                                  Location loc, std::string name,
                                  int64_t threads, int64_t residents) {
  // PTX allows little else in a name.
  std::ranges::replace_if(name, std::not_fn(llvm::isAlnum), '_');
  OpBuilder builder(module.getContext());
  auto function = gpu::GPUFuncOp::create(builder, loc, name,
                                         builder.getFunctionType({}, {}));
  function->setAttr(gpu::GPUDialect::getKernelFuncAttrName(),
                    builder.getUnitAttr());
  function.setKnownBlockSize(
      ArrayRef<int32_t>{static_cast<int32_t>(threads), 1, 1});
  // Left alone, ptxas spills to fit one more small workgroup on a processor.
  if (residents == 0 && threads < kThreads)
    residents = 2;
  if (chip.family == Family::NVIDIA && residents != 0)
    function->setAttr(
        NVVM::NVVMDialect::getMinctasmAttrName(),
        builder.getI32IntegerAttr(static_cast<int32_t>(residents)));
  SymbolTable(module).insert(function);
  return function;
}

namespace {
/// Brings host values into a device function, through parameters that are
/// pointers, integers or floats.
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
    arguments.push_back(value);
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

static void emitLaunch(Emitter &e, gpu::GPUFuncOp function, Expr workgroups,
                       const Workgroup &group) {
  SmallVector<Value> arguments = Capturer(e, function).run();
  Value one = e.index(e.i64(1));
  gpu::LaunchFuncOp::create(
      e, function, gpu::KernelDim3{e.index(workgroups), one, one},
      gpu::KernelDim3{e.index(e.i64(group.threads)), one, one},
      Value(e.i32(group.sharedBytes)), arguments);
}

Expr Workgroup::allocate(int64_t bytes, int64_t alignment) {
  auto module = e.getBlock()->getParent()->getParentOfType<gpu::GPUModuleOp>();
  auto global = module.lookupSymbol<LLVM::GlobalOp>(kSharedMemory);
  if (!global) {
    // Sized at launch, since CUDA caps static shared memory at 48 KiB.
    auto builder = OpBuilder::atBlockBegin(module.getBody());
    global = LLVM::GlobalOp::create(
        builder, module.getLoc(), LLVM::LLVMArrayType::get(e.getI8Type(), 0),
        /*isConstant=*/false, LLVM::Linkage::External, kSharedMemory,
        Attribute(), /*alignment=*/1024, kSharedSpace);
  }
  sharedBytes = llvm::alignToPowerOf2(sharedBytes, alignment);
  Expr start =
      e.wrap(LLVM::AddressOfOp::create(e, global)) + e.i32(sharedBytes);
  sharedBytes += llvm::alignToPowerOf2(bytes, 16);
  assert(sharedBytes <= chip.sharedBytes && "more than the chip has");
  return start;
}

void Workgroup::barrier() const { gpu::BarrierOp::create(e); }

Expr Workgroup::reduceMax(Expr value, int64_t team) {
  auto wave = static_cast<int32_t>(chip.waveSize);
  for (int32_t distance = 1; distance < std::min<int64_t>(team, wave);
       distance *= 2) {
    auto other = gpu::ShuffleOp::create(e, Value(value), distance, wave,
                                        gpu::ShuffleMode::XOR);
    value = max(value, e.wrap(other.getShuffleResult()));
  }
  if (team <= wave)
    return value;

  Expr perWave = allocate(threads / wave * 4);
  e.when(eq(thread % wave, 0),
         [&] { e.store(value, perWave + thread / wave * 4, 4); });
  barrier();
  int64_t waves = team / wave;
  return quantir::reduceMax(
      e.load(e.intType(32, waves), perWave + thread / team * (waves * 4), 4));
}

void Launcher::launch(const Twine &name, Expr workgroups, int64_t threads,
                      function_ref<void(Workgroup &)> body, int64_t residents) {
  auto launchRange = [&](Expr first, Expr count) {
    gpu::GPUFuncOp function =
        addFunction(getDeviceModule(symbols, chip), chip, e.getLoc(),
                    (prefix + "_" + name).str(), threads, residents);
    Workgroup group{e, chip, threads, {}, {}};
    {
      OpBuilder::InsertionGuard guard(e);
      e.setInsertionPointToStart(&function.front());
      Value block = gpu::BlockIdOp::create(e, gpu::Dimension::x);
      Value thread = gpu::ThreadIdOp::create(e, gpu::Dimension::x);
      group.index = first + e.size(block);
      group.thread = e.size(thread).zext(32);
      body(group);
      gpu::ReturnOp::create(e);
    }
    emitLaunch(e, function, count, group);
  };

  // The loop splits a grid that is too large, and skips an empty one.
  int64_t limit = kMaxGridThreads / threads;
  std::optional<int64_t> count = workgroups.getConstant();
  if (count && *count <= 0)
    return;
  if (count && *count <= limit)
    return launchRange(e.i64(0), workgroups);
  e.loop(e.i64(0), workgroups, limit, [&](Expr first) {
    launchRange(first, min(workgroups - first, limit));
  });
}

void Launcher::forEach(const Twine &name, Expr count,
                       function_ref<void(Expr)> body) {
  launch(name, ceilDiv(count, kThreads), kThreads, [&](Workgroup &group) {
    Expr index = group.getGlobalThread();
    e.when(index < count, [&] { body(index); });
  });
}

} // namespace quantir::device
