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
#include "quantir/Runtime/Driver.h"
#include "quantir/Targets/DeviceCode.h"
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
  if (chip.family == Family::NVIDIA) {
    // Left alone, ptxas spills to fit one more small workgroup on a processor.
    if (residents == 0 && threads < kThreads)
      residents = 2;
    if (residents != 0)
      function->setAttr(
          NVVM::NVVMDialect::getMinctasmAttrName(),
          builder.getI32IntegerAttr(static_cast<int32_t>(residents)));
  } else if (residents != 0) {
    // Of a CDNA compute unit, or an RDNA workgroup processor.
    constexpr int64_t kSimds = 4;
    int64_t waves = residents * llvm::divideCeilSigned(threads, chip.waveSize);
    function->setAttr("rocdl.waves_per_eu",
                      builder.getI32IntegerAttr(static_cast<int32_t>(
                          llvm::divideCeilSigned(waves, kSimds))));
  }
  SymbolTable(module).insert(function);
  return function;
}

constexpr unsigned kDescriptorAlignment = 64;

static Type getDescriptorType(MLIRContext *context) {
  return LLVM::LLVMArrayType::get(IntegerType::get(context, 64),
                                  QuantirDescriptorBytes / sizeof(int64_t));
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

static void emitLaunch(Emitter &e, gpu::GPUFuncOp function, Expr workgroups,
                       const Workgroup &group) {
  SmallVector<Value> arguments = Capturer(e, function).run();
  Value one = e.index(e.i64(1));
  gpu::LaunchFuncOp::create(
      e, function, gpu::KernelDim3{e.index(workgroups), one, one},
      gpu::KernelDim3{e.index(e.i64(group.threads)), one, one},
      Value(e.i32(group.sharedBytes)), arguments);
  if (llvm::any_of(ValueRange(arguments).getTypes(),
                   llvm::IsaPred<LLVM::LLVMArrayType>))
    passDescriptorsByValue(function, arguments);
}

/// Calls a function that the host supplies.
static Value callHost(Emitter &e, SymbolTable &symbols, StringRef name,
                      Type result, ValueRange operands) {
  auto callee = symbols.lookup<LLVM::LLVMFuncOp>(name);
  if (!callee) {
    OpBuilder detached(e.getContext());
    callee = LLVM::LLVMFuncOp::create(
        detached, e.getLoc(), name,
        LLVM::LLVMFunctionType::get(result,
                                    llvm::to_vector(operands.getTypes())));
    symbols.insert(callee);
  }
  return LLVM::CallOp::create(e, callee, operands).getResult();
}

Expr Launcher::countProcessors() {
  return e.wrap(callHost(e, symbols, kCountProcessorsName, e.getI64Type(), {}));
}

Expr Launcher::encode(const TileMap &map) {
  size_t rank = map.sizes.size();
  assert(chip.family == Family::NVIDIA && "only NVIDIA has TMA");
  assert(rank <= QuantirMaxTileRank && map.box.size() == rank &&
         map.strides.size() + 1 == rank && "the ranks differ");
  constexpr std::array<int64_t, 4> kDataTypes = {
      QuantirTileBytes, QuantirTileHalves, QuantirTileWords,
      QuantirTilePaddedNibbles};

  Expr fields = e.stack(sizeof(QuantirTileMap));
  auto set = [&](size_t offset, ArrayRef<Expr> words) {
    for (auto [index, word] : llvm::enumerate(words))
      e.store(word.getType().isInteger() ? word.zext(64) : word,
              fields + static_cast<int64_t>(offset + index * sizeof(int64_t)));
  };
  set(offsetof(QuantirTileMap, base), map.base);
  set(offsetof(QuantirTileMap, dataType),
      e.i64(kDataTypes[llvm::to_underlying(map.unit)]));
  set(offsetof(QuantirTileMap, swizzleBytes), e.i64(map.swizzleBytes));
  set(offsetof(QuantirTileMap, rank), e.i64(std::ssize(map.sizes)));
  set(offsetof(QuantirTileMap, sizes), map.sizes);
  set(offsetof(QuantirTileMap, strides), map.strides);
  set(offsetof(QuantirTileMap, box),
      llvm::map_to_vector(map.box, [&](int64_t size) { return e.i64(size); }));

  Value descriptor;
  {
    OpBuilder::InsertionGuard guard(e);
    e.setInsertionPointAfterValue(fields);
    descriptor = LLVM::AllocaOp::create(e, fields.getType(),
                                        getDescriptorType(e.getContext()),
                                        e.i64(1), kDescriptorAlignment);
  }
  callHost(e, symbols, kEncodeTileMapName, e.getType<LLVM::LLVMVoidType>(),
           ValueRange{descriptor, Value(fields)});
  return e.wrap(descriptor);
}

void Workgroup::awaitInputs() {
  // It is dropped again unless dependent launch is asked for.
  if (chip.family == Family::NVIDIA)
    NVVM::GriddepcontrolOp::create(e, NVVM::GridDepActionKind::wait);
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
