//===- Builder.cpp - Ascend device functions and their launches -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantir/Targets/Ascend/Builder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/RegionUtils.h"
#include "quantir/Dialect/Dialect.h"
#include "quantir/Targets/Ascend/Dialects.h"
#include "quantir/Targets/DeviceCode.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::ascend;

Window Window::from(Expr row, Expr column) const {
  return {memref,     element,          offset + row * rowStride + column,
          rows - row, columns - column, rowStride};
}

Window ascend::getWindow(Value memref, Type element, Expr rows, Expr columns) {
  return {memref, element, rows.like(0), rows, columns, columns};
}

TileShape TileShape::of(Expr tile) {
  auto type = cast<RankedTensorType>(tile.getType());
  return {type.getDimSize(0), type.getDimSize(1)};
}

RankedTensorType TileShape::typeOf(Type element) const {
  return RankedTensorType::get({rows, columns}, element);
}

//===----------------------------------------------------------------------===//
// Core
//===----------------------------------------------------------------------===//

Core::Core(Emitter &e, const Chip &chip, func::FuncOp function, int64_t cores)
    : e(e), chip(chip), spec(getSpec(chip)), function(function), cores(cores) {}

void Core::forEach(Expr count, function_ref<void(Expr)> body, Expr taken) {
  std::optional<int64_t> known = count.getConstant();
  if (known && *known <= 0)
    return;
  busyCores = std::max(busyCores, std::min(known.value_or(cores), cores));
  Expr first = e.wrap(hivm::GetBlockIdxOp::create(e, e.getI64Type()));
  if (taken) {
    busyCores = cores;
    first = (first + cores - taken % cores) % cores;
  }
  e.loop(first, count, cores, body);
}

Value Core::empty(TileShape shape, Type element) {
  return tensor::EmptyOp::create(e, shape.typeOf(element), ValueRange());
}

Value Core::getParameter(Value memref, Type element) {
  Value &parameter = parameters[{memref, element}];
  if (!parameter)
    parameter = function.front().addArgument(
        MemRefType::get(ShapedType::kDynamic, element), memref.getLoc());
  return parameter;
}

static OpFoldResult asIndex(Emitter &e, Expr number) {
  if (std::optional<int64_t> known = number.getConstant())
    return e.getIndexAttr(*known);
  return e.index(number);
}

/// The sizes of the part of a tile that lies inside the window.
static SmallVector<OpFoldResult> clip(Emitter &e, const Window &window,
                                      TileShape shape) {
  auto clamp = [&](Expr size, int64_t limit) {
    return asIndex(e, limit == 1 ? e.i64(1) : min(size, limit));
  };
  return {clamp(window.rows, shape.rows), clamp(window.columns, shape.columns)};
}

static bool isWhole(ArrayRef<OpFoldResult> sizes, TileShape shape) {
  return isConstantIntValue(sizes[0], shape.rows) &&
         isConstantIntValue(sizes[1], shape.columns);
}

Value Core::view(const Window &window, ArrayRef<OpFoldResult> sizes) {
  SmallVector<OpFoldResult> strides = {asIndex(e, window.rowStride),
                                       e.getIndexAttr(1)};
  return memref::ReinterpretCastOp::create(
      e, getParameter(window.memref, window.element), asIndex(e, window.offset),
      sizes, strides);
}

Expr Core::load(const Window &window, TileShape shape,
                const LoadOptions &options) {
  SmallVector<OpFoldResult> sizes = clip(e, window, shape);
  Value source = view(window, sizes);
  Value buffer = memref::AllocOp::create(
      e, MemRefType::get({shape.rows, shape.columns}, window.element));
  Value target = buffer;
  if (!isWhole(sizes, shape))
    target = memref::SubViewOp::create(
        e, buffer, getAsIndexOpFoldResult(e.getContext(), {0, 0}), sizes,
        getAsIndexOpFoldResult(e.getContext(), {1, 1}));

  Expr isShort;
  if (options.pad) {
    isShort = e.size(sizes[1]) < shape.columns;
    if (!options.padsOnlyColumns)
      isShort = isShort | (e.size(sizes[0]) < shape.rows);
  }
  if (isShort && isShort.getConstant() != 0)
    hivm::LoadOp::create(
        e, source, target, e.getAttr<hivm::PadModeAttr>(hivm::PadMode::Value),
        options.pad, e.index(e.i64(0)), Value(), e.getBoolAttr(true), isShort);
  else
    hivm::LoadOp::create(e, source, target, hivm::PadModeAttr(), Value(),
                         Value(), Value(), BoolAttr(), Value());
  Value tile = bufferization::ToTensorOp::create(
      e, shape.typeOf(window.element), buffer, /*restrict=*/true,
      /*writable=*/true);
  // A mark on the memref would send ascend950's loads for L1 through UB.
  if (options.isDoubleBuffered)
    annotation::MarkOp::create(e, tile)->setAttr(kCopiesAttrName,
                                                 e.getI32IntegerAttr(2));
  return e.wrap(tile);
}

void Core::store(Expr tile, const Window &window) {
  TileShape shape = TileShape::of(tile);
  SmallVector<OpFoldResult> sizes = clip(e, window, shape);
  Value source = tile;
  if (!isWhole(sizes, shape))
    source = tensor::ExtractSliceOp::create(
        e, source, getAsIndexOpFoldResult(e.getContext(), {0, 0}), sizes,
        getAsIndexOpFoldResult(e.getContext(), {1, 1}));
  hivm::StoreOp::create(e, source, view(window, sizes));
}

Expr Core::multiply(Expr a, Expr b, bool isTransposed, Expr sums,
                    Expr isFirst) {
  auto [m, k] = TileShape::of(a);
  int64_t n = isTransposed ? TileShape::of(b).rows : TileShape::of(b).columns;
  if (!sums) {
    sums = e.wrap(empty({m, n}, a.getElementType().isInteger()
                                    ? e.getI32Type()
                                    : Type(e.getF32Type())));
    isFirst = eq(e.i64(0), 0);
  }
  Value rows = e.index(e.i64(m)), depth = e.index(e.i64(k));
  return e.wrap(hivm::MmadL1Op::create(
      e, sums.getType(), a, b, isFirst, rows, depth, e.index(e.i64(n)), sums,
      ValueRange(), ValueRange(), Value(), isTransposed));
}

Expr Core::loadScalar(Value memref, Type element, Expr index) {
  return e.wrap(
      memref::LoadOp::create(e, getParameter(memref, element), e.index(index)));
}

//===----------------------------------------------------------------------===//
// Launcher
//===----------------------------------------------------------------------===//

static func::FuncOp addFunction(gpu::GPUModuleOp module, const Chip &chip,
                                Location loc, std::string name) {
  std::ranges::replace_if(name, std::not_fn(llvm::isAlnum), '_');
  Builder builder(module.getContext());
  auto function =
      func::FuncOp::create(loc, name, builder.getFunctionType({}, {}));
  function->setAttr(kEntryAttrName, builder.getUnitAttr());
  function->setAttr(
      "hacc.function_kind",
      builder.getAttr<hacc::FunctionKindAttr>(hacc::FunctionKind::Device));
  function->setAttr(gpu::GPUDialect::getKernelFuncAttrName(),
                    builder.getUnitAttr());
  function->setAttr(kTargetAttrName, builder.getStringAttr(chip.name));
  function.addEntryBlock();
  SymbolTable(module).insert(function);
  return function;
}

/// Brings the host's numbers into `function`, and appends those that are not
/// constants to `arguments`.
static void capture(Emitter &e, func::FuncOp function,
                    SmallVectorImpl<Value> &arguments) {
  Region &body = function.getBody();
  function.walk([&](memref::DimOp size) {
    if (body.isAncestor(size.getSource().getParentRegion()))
      return;
    size.replaceAllUsesWith(
        e.index(e.dim(size.getSource(), *size.getConstantIndex())));
    size.erase();
  });

  SetVector<Value> used;
  function.walk([&](Operation *op) {
    for (Value operand : op->getOperands())
      if (!body.isAncestor(operand.getParentRegion()))
        used.insert(operand);
  });
  auto device = ImplicitLocOpBuilder::atBlockBegin(e.getLoc(), &body.front());
  for (Value value : used) {
    Value inside;
    if (matchPattern(value, m_Constant())) {
      inside = device.clone(*value.getDefiningOp())->getResult(0);
    } else {
      bool isIndex = value.getType().isIndex();
      arguments.push_back(isIndex ? Value(e.size(value)) : value);
      inside = body.addArgument(arguments.back().getType(), value.getLoc());
      if (isIndex)
        inside = arith::IndexCastOp::create(device, value.getType(), inside);
    }
    replaceAllUsesInRegionWith(value, inside, body);
  }
}

/// Gives `function` the form of a Triton-Ascend kernel, the only one in which
/// the vendor's passes connect the cube and vector units on both chips.
static void finishSignature(func::FuncOp function, const Spec &spec) {
  Builder builder(function.getContext());
  // The grid's three sizes, and the block's place in it.
  constexpr int kGridParameters = 6;
  for (int i = 0; i < kGridParameters; ++i)
    function.front().addArgument(builder.getI32Type(), function.getLoc());
  function.setType(
      builder.getFunctionType(function.front().getArgumentTypes(), {}));
  auto prepend = [&](hacc::ArgType kind, Type type) {
    (void)function.insertArgument(
        0, type,
        builder.getDictionaryAttr(builder.getNamedAttr(
            "hacc.arg_type", builder.getAttr<hacc::ArgTypeAttr>(kind))),
        function.getLoc());
  };
  Type bytes = MemRefType::get(ShapedType::kDynamic, builder.getI8Type());
  prepend(hacc::ArgType::Workspace, bytes);
  prepend(hacc::ArgType::Lock, bytes);
  if (!spec.isA5)
    prepend(hacc::ArgType::SyncBase, builder.getI64Type());
  // It picks the pipeline, so a module's functions must agree on it.
  function->setAttr("mix_mode", builder.getStringAttr("mix"));
}

/// Gathers the constants, merges equal ops and drops unused ones.
static void tidy(func::FuncOp function) {
  // No loop starts below zero, and the vendor's passes refuse empty windows.
  function.walk([](scf::ForOp loop) {
    if (getConstantIntValue(loop.getUpperBound()).value_or(1) > 0)
      return;
    loop.replaceAllUsesWith(loop.getInitArgs());
    loop.erase();
  });
  Block &entry = function.front();
  SmallVector<arith::ConstantOp> constants;
  function.walk([&](arith::ConstantOp op) {
    if (!isa<ShapedType>(op.getType()))
      constants.push_back(op);
  });
  for (arith::ConstantOp op : llvm::reverse(constants))
    op->moveBefore(&entry, entry.begin());
  IRRewriter rewriter(function.getContext());
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, function);
  (void)runRegionDCE(rewriter, function.getBody());
}

Core Launcher::build(const Twine &name, Unit unit,
                     function_ref<void(Core &)> body) {
  func::FuncOp function =
      addFunction(device::getDeviceModule(symbols, chip), chip, e.getLoc(),
                  (prefix + "_" + name).str());
  Core core(e, chip, function,
            unit == Unit::Cube ? spec.cubeCores : spec.vectorCores);
  OpBuilder::InsertionGuard guard(e);
  e.setInsertionPointToStart(&function.front());
  body(core);
  func::ReturnOp::create(e);
  tidy(function);
  lowerArithmetic(function, chip);
  tidy(function);
  return core;
}

bool Launcher::fits(Unit unit, int64_t spare, function_ref<void(Core &)> body) {
  OwningOpRef<func::FuncOp> function = build("trial", unit, body).function;
  Spec smaller = spec;
  smaller.buffers.ub -= spare;
  return !errorToBool(checkBuffers(*function, smaller));
}

void Launcher::launch(const Twine &name, Unit unit, int64_t variants,
                      function_ref<void(Core &, int64_t)> body) {
  gpu::GPUModuleOp module = device::getDeviceModule(symbols, chip);
  for (int64_t variant = 0;; ++variant) {
    Core core = build(name, unit, [&](Core &fresh) { body(fresh, variant); });
    func::FuncOp function = core.function;
    if (function.front().without_terminator().empty())
      return function.erase();
    if (errorToBool(checkBuffers(function, spec)) && variant + 1 < variants) {
      function.erase();
      continue;
    }

    SmallVector<Value> arguments;
    for (const auto &[key, parameter] : core.parameters)
      arguments.push_back(e.address(key.first));
    capture(e, function, arguments);
    tidy(function);
    finishSignature(function, spec);
    Value one = e.index(e.i64(1));
    gpu::LaunchFuncOp::create(
        e,
        SymbolRefAttr::get(module.getNameAttr(),
                           FlatSymbolRefAttr::get(function)),
        gpu::KernelDim3{e.index(e.i64(core.busyCores)), one, one},
        gpu::KernelDim3{one, one, one}, Value(), arguments, Value());
    return;
  }
}

void Launcher::launch(const Twine &name, Unit unit,
                      function_ref<void(Core &)> body) {
  launch(name, unit, 1, [&](Core &core, int64_t) { body(core); });
}

SmallVector<Value>
ascend::launchStep(KernelBuilder &builder, StringRef name,
                   ArrayRef<Value> inputs, ArrayRef<Value> outputs,
                   function_ref<void(Launcher &, const StepArguments &)> body) {
  return builder.step(
      name, inputs, outputs, [&](Emitter &e, const StepArguments &arguments) {
        auto host = cast<FunctionOpInterface>(e.getBlock()->getParentOp());
        Launcher launcher(e, builder.getSymbols(), builder.getChip(),
                          host.getName());
        body(launcher, arguments);
      });
}
