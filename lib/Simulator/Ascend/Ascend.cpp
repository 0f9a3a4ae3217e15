//===- Ascend.cpp - An Ascend chip, simulated on the host -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "../Memory.h"
#include "Core.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/DialectImplementation.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"
#include "llvm/ADT/ScopeExit.h"

#include <numeric>
#include <random>

using namespace llvm;
using namespace quantir::sim;
using namespace quantir::sim::ascend;
using mlir::func::FuncOp;

/// NPUTargetSpec.td.
static constexpr Chip kChips[] = {
    {"ascend910b", false, {0, 512 << 10, 128 << 10, 192 << 10}},
    {"ascend950", true, {0, 512 << 10, 256 << 10, 248 << 10}},
};

namespace {
/// Reads the vendor's attributes as strings. An address space becomes a number,
/// which a memref accepts.
class TextDialect : public mlir::Dialect {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(TextDialect)

  explicit TextDialect(mlir::MLIRContext *context)
      : Dialect(getDialectNamespace(), context,
                mlir::TypeID::get<TextDialect>()) {
    allowUnknownOperations();
  }
  static StringRef getDialectNamespace() { return "hivm"; }

  mlir::Attribute parseAttribute(mlir::DialectAsmParser &parser,
                                 mlir::Type) const override {
    mlir::Builder &builder = parser.getBuilder();
    mlir::StringAttr text = builder.getStringAttr(parser.getFullSymbolSpec());
    if (!text.getValue().starts_with("address_space<"))
      return text;
    constexpr std::array<StringRef, 4> kSpaces = {"gm", "cbuf", "cc", "ub"};
    return builder.getI64IntegerAttr(find(kSpaces, getCaseOf(text)) -
                                     kSpaces.begin() + 1);
  }
};

/// What a name launches.
struct Entry {
  SmallVector<Kernel, 1> parts;
  /// For each block, once the vendor's passes have asked for some.
  int64_t workspaceBytes = 0;
};

class Interpreter final : public AscendDevice {
public:
  Interpreter(const Chip &chip, uint64_t seed) : chip(chip), seed(seed) {
    context.allowUnregisteredDialects();
    context.loadDialect<TextDialect, mlir::arith::ArithDialect,
                        mlir::func::FuncDialect, mlir::memref::MemRefDialect,
                        mlir::scf::SCFDialect, mlir::tensor::TensorDialect>();
  }

  Expected<void *> allocate(size_t bytes) override;
  void free(void *pointer) override {
    allocations.erase(bit_cast<uint64_t>(pointer));
    global.free(pointer);
  }
  Error load(StringRef text) override;
  Error launch(StringRef name, const Launch &launch) override;
  std::vector<Counts> takeCounts() override { return std::move(counts); }

private:
  ascend::Value bind(mlir::Type type, const void *argument);
  Error runBlocks(const Entry &entry, ArrayRef<ascend::Value> arguments);

  const Chip &chip;
  uint64_t seed;
  mlir::MLIRContext context{mlir::MLIRContext::Threading::DISABLED};
  std::vector<mlir::OwningOpRef<mlir::ModuleOp>> modules;
  StringMap<Entry> kernels;
  GlobalMemory global;
  std::map<uint64_t, std::shared_ptr<Buffer>, std::greater<>> allocations;
  std::vector<Counts> counts;
};
} // namespace

Expected<void *> Interpreter::allocate(size_t bytes) {
  Expected<void *> data = global.allocate(bytes);
  if (data)
    allocations[bit_cast<uint64_t>(*data)] = std::make_shared<Buffer>(
        static_cast<uint8_t *>(*data), bytes, Memory::GM);
  return data;
}

/// InsertInferWorkSpaceSizeFunc.cpp leaves a host function that returns it.
static int64_t getWorkspaceBytes(mlir::ModuleOp module, StringRef kernel) {
  int64_t bytes = 0;
  if (mlir::Operation *function = module.lookupSymbol(
          (kernel + "_infer_workspace_shape_function").str()))
    function->walk(
        [&](mlir::arith::ConstantIndexOp op) { bytes = op.value(); });
  return bytes;
}

Error Interpreter::load(StringRef text) {
  std::string message;
  mlir::ScopedDiagnosticHandler handler(&context, [&](mlir::Diagnostic &one) {
    auto place = one.getLocation()->findInstanceOf<mlir::FileLineColLoc>();
    if (message.empty())
      message =
          formatv("line {0}: {1}", place ? place.getLine() : 0, one.str());
  });
  auto module = mlir::parseSourceString<mlir::ModuleOp>(
      text.str(), {&context, /*verifyAfterParse=*/false});
  // The vendor's passes infer strides by MLIR 19's rules, and verify them.
  if (!module || (!module->getOperation()->hasAttr("hivm.module_core_type") &&
                  failed(mlir::verify(*module))))
    return createStringError("cannot read the module: " + message);

  for (auto function :
       modules.emplace_back(std::move(module))->getOps<FuncOp>()) {
    if (!function->hasAttr("hacc.entry") || function.isExternal())
      continue;
    StringRef name = function.getName();
    Expected<Kernel> kernel = Kernel::decode(function, chip);
    if (!kernel)
      return createStringError("kernel '" + name + "', " +
                               llvm::toString(kernel.takeError()));
    // SplitMixKernel.cpp names the halves.
    bool isHalf =
        name.consume_back("_mix_aic") || name.consume_back("_mix_aiv");
    Entry &entry = kernels[name];
    for (const Kernel &other : entry.parts)
      if (!isHalf || other.unit == kernel->unit ||
          cast<FuncOp>(other.function).getFunctionType() !=
              function.getFunctionType())
        return createStringError("kernel '" + name + "' is already loaded");
    entry.parts.push_back(std::move(*kernel));
    entry.workspaceBytes = getWorkspaceBytes(*modules.back(), name);
  }
  return Error::success();
}

ascend::Value Interpreter::bind(mlir::Type type, const void *argument) {
  const Element &element = *Element::get(mlir::getElementTypeOrSelf(type));
  auto shaped = dyn_cast<mlir::ShapedType>(type);
  uint64_t word = argument ? 0 : kPoisonLane;
  if (argument)
    std::memcpy(&word, argument, shaped ? sizeof(word) : element.getBytes(1));
  if (!shaped) {
    ascend::Value scalar;
    scalar.element = &element;
    scalar.lane = element.wrap(word);
    return scalar;
  }

  auto buffer = std::make_shared<Buffer>(nullptr, 0, Memory::GM);
  int64_t base = 0;
  auto found = allocations.lower_bound(word);
  if (found != allocations.end() &&
      word - found->first <= uint64_t(found->second->size)) {
    buffer = found->second;
    base = word - found->first;
  }
  // A dynamic size is as much as the allocation has left.
  Shape sizes(shaped.getShape());
  llvm::replace(sizes, mlir::ShapedType::kDynamic,
                (buffer->size - base) * 8 / element.bits);
  View view = View::dense(buffer, element, sizes);
  view.base = base;
  return {view};
}

Error Interpreter::runBlocks(const Entry &entry,
                             ArrayRef<ascend::Value> arguments) {
  std::vector<int64_t> order(counts.back().blocks);
  std::iota(order.begin(), order.end(), 0);
  if (seed != 0)
    llvm::shuffle(order.begin(), order.end(), std::mt19937_64(seed));
  for (int64_t block : order) {
    std::string fault =
        runBlock(chip, entry.parts, block, arguments, counts.back(), seed);
    if (!fault.empty())
      return createStringError(formatv("kernel '{0}', block {1}, {2}",
                                       counts.back().kernel, block, fault));
  }
  return Error::success();
}

/// Triton-Ascend's signature starts with marked parameters, and ends with six
/// for the grid, of which TritonGlobalKernelArgsToHIVMOp.cpp leaves three.
static bool isSetByVendor(FuncOp function, unsigned index) {
  unsigned trailing = function->hasAttr("func_dyn_memref_args") ? 3 : 6;
  return function.getArgAttr(index, "hacc.arg_type") ||
         (function.getArgAttr(0, "hacc.arg_type") &&
          index + trailing >= function.getNumArguments());
}

Error Interpreter::launch(StringRef name, const Launch &launch) {
  auto found = kernels.find(name);
  if (found == kernels.end())
    return createStringError("no kernel named '" + name + "' is loaded");
  auto [blocks, y, z] = launch.grid;
  if (blocks == 0 || blocks > UINT16_MAX || y != 1 || z != 1)
    return createStringError(
        formatv("cannot launch kernel '{0}': the grid is ({1}, {2}, {3}), but "
                "must be 1 to 65535 blocks in one dimension",
                name, blocks, y, z));

  void *workspace = nullptr;
  if (Error error =
          allocate(found->second.workspaceBytes * blocks).moveInto(workspace))
    return error;
  scope_exit freeWorkspace([&] { free(workspace); });

  auto function = cast<FuncOp>(found->second.parts.front().function);
  SmallVector<ascend::Value> arguments;
  void **next = launch.arguments;
  for (auto [index, type] : enumerate(function.getArgumentTypes())) {
    bool isVendors = isSetByVendor(function, index);
    if (!isVendors && (!next || !*next))
      return createStringError("cannot launch kernel '" + name +
                               "': it has more parameters than arguments");
    // Of the vendor's parameters, only the workspace is usable.
    bool isWorkspace =
        getCaseOf(function.getArgAttr(index, "hacc.arg_type")) == "workspace";
    arguments.push_back(bind(type, isWorkspace ? &workspace
                                   : isVendors ? nullptr
                                               : *next++));
  }

  counts.emplace_back().kernel = name;
  counts.back().blocks = blocks;
  Error error = runBlocks(found->second, arguments);
  for (auto &[address, buffer] : allocations) {
    Traffic traffic = std::exchange(buffer->traffic, {});
    traffic.allocation = buffer->data;
    if (traffic.read != 0 || traffic.written != 0)
      counts.back().traffic.push_back(traffic);
    buffer->history.reset();
  }
  return error;
}

Expected<std::unique_ptr<AscendDevice>> AscendDevice::create(StringRef chip,
                                                             uint64_t seed) {
  for (const Chip &known : kChips)
    if (known.name == chip)
      return std::make_unique<Interpreter>(known, seed);
  return createStringError("the simulator has no Ascend chip '" + chip + "'");
}
