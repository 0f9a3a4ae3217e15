//===- HoistWeights.cpp - Prepares weights ahead of calls -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "FixedValues.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "quantir/Dialect/Dialect.h"
#include "quantir/Passes.h"

namespace quantir {
#define GEN_PASS_DEF_HOISTWEIGHTSPASS
#include "quantir/Passes.h.inc"
} // namespace quantir

using namespace mlir;
using namespace quantir;

namespace {

/// How the fixed values that the run half needs get there.
struct Handover {
  explicit Handover(const FixedValues &fixed);

  /// The results of the prepare half.
  llvm::SetVector<Value> prepared;
  /// The ops that the run half computes for itself.
  DenseSet<Operation *> repeated;
};

/// Some of a function's arguments.
struct Arguments {
  SmallVector<Value> values;
  SmallVector<DictionaryAttr> attributes;
};

} // namespace

static bool isUsedAsShape(Value value) {
  return llvm::any_of(value.getUsers(), [&](Operation *user) {
    auto reshape = dyn_cast<tensor::ReshapeOp>(user);
    return reshape && reshape.getShape() == value;
  });
}

/// Whether storing `tensor` would gain nothing, or would hide a shape.
static bool isCheap(Value tensor) {
  while (isa_and_present<tensor::CastOp, tensor::CollapseShapeOp,
                         tensor::ExpandShapeOp, tensor::ExtractSliceOp>(
      tensor.getDefiningOp()))
    tensor = tensor.getDefiningOp()->getOperand(0);

  Operation *op = tensor.getDefiningOp();
  if (auto generic = dyn_cast_if_present<linalg::GenericOp>(op))
    return linalg::isaFillOpInterface(generic).has_value();
  if (Attribute constant; matchPattern(tensor, m_Constant(&constant)))
    return isa<SplatElementsAttr>(constant) || isUsedAsShape(tensor);
  if (isa_and_present<tensor::FromElementsOp>(op))
    return isUsedAsShape(tensor);
  return isa_and_present<tensor::EmptyOp, tensor::SplatOp, linalg::FillOp>(op);
}

Handover::Handover(const FixedValues &fixed) {
  llvm::SetVector<Value> needed(llvm::from_range, fixed.getUsed());
  for (size_t next = 0; next < needed.size(); ++next) {
    Value value = needed[next];
    std::optional<FixedValues::Source> source = fixed.getSource(value);
    if (!source)
      continue;
    bool isPrepared = isa<RankedTensorType>(value.getType())
                          ? !isCheap(value)
                          : value.getType().isIndex() &&
                                source == FixedValues::Source::Shapes;
    if (isPrepared)
      prepared.insert(value);
    else if (repeated.insert(value.getDefiningOp()).second)
      needed.insert_range(getInputs(value.getDefiningOp()));
  }
}

static Arguments selectArguments(func::FuncOp function, bool weights) {
  Arguments selected;
  for (auto [index, value] : llvm::enumerate(function.getArguments())) {
    if (static_cast<bool>(function.getArgAttr(index, kWeightAttrName)) !=
        weights)
      continue;
    selected.values.push_back(value);
    selected.attributes.push_back(function.getArgAttrDict(index));
  }
  return selected;
}

/// A private function without a body. No C entry point ends in `suffix`, and
/// the symbol table renames it if a user's symbol does.
static func::FuncOp createHalf(func::FuncOp function, StringRef suffix,
                               const Arguments &arguments, TypeRange results) {
  auto type = FunctionType::get(function.getContext(),
                                ValueRange(arguments.values), results);
  auto half = func::FuncOp::create(function.getLoc(),
                                   (function.getName() + suffix).str(), type);
  half.setPrivate();
  half.setAllArgAttrs(arguments.attributes);
  return half;
}

/// Gives `function` a block with a copy of each of `values` as an argument.
static OpBuilder startBody(func::FuncOp function, ValueRange values,
                           IRMapping &copies) {
  Block &block = function.getBody().emplaceBlock();
  for (Value value : values)
    copies.map(value, block.addArgument(value.getType(), value.getLoc()));
  return OpBuilder::atBlockEnd(&block);
}

static SmallVector<Value> lookupAll(const IRMapping &copies,
                                    ValueRange values) {
  return llvm::map_to_vector(values,
                             [&](Value value) { return copies.lookup(value); });
}

static void buildPrepare(func::FuncOp prepare, ValueRange weights,
                         const FixedValues &fixed, ArrayRef<Value> results) {
  DenseSet<Value> live(llvm::from_range, results);
  SmallVector<Operation *> ops;
  for (Operation *op : llvm::reverse(fixed.getOps())) {
    auto isLive = [&](Value result) { return live.contains(result); };
    if (isa<cf::AssertOp>(op) || llvm::any_of(op->getResults(), isLive)) {
      live.insert_range(getInputs(op));
      ops.push_back(op);
    }
  }

  IRMapping copies;
  OpBuilder builder = startBody(prepare, weights, copies);
  for (Operation *op : llvm::reverse(ops))
    builder.clone(*op, copies);
  func::ReturnOp::create(builder, prepare.getLoc(), lookupAll(copies, results));
}

/// Removes from `run`, which holds the original body, what was prepared.
static void pruneRun(func::FuncOp run, const Arguments &weights,
                     const FixedValues &fixed, const Handover &handover) {
  Block &entry = run.front();
  for (Value value : handover.prepared)
    value.replaceAllUsesWith(
        entry.addArgument(value.getType(), value.getLoc()));
  for (Operation *op : llvm::reverse(fixed.getOps()))
    if (!handover.repeated.contains(op))
      op->erase();
  BitVector isWeight(entry.getNumArguments());
  for (Value weight : weights.values)
    isWeight.set(cast<BlockArgument>(weight).getArgNumber());
  entry.eraseArguments(isWeight);
}

static LogicalResult split(func::FuncOp function, SymbolTable &symbols) {
  Arguments weights = selectArguments(function, /*weights=*/true);
  Arguments inputs = selectArguments(function, /*weights=*/false);
  for (Value weight : weights.values)
    if (!isa<RankedTensorType>(weight.getType()))
      return function.emitError()
             << "argument " << cast<BlockArgument>(weight).getArgNumber()
             << " is marked " << kWeightAttrName
             << ", so it must be a ranked tensor, but is " << weight.getType();

  FixedValues fixed(function);
  Handover handover(fixed);
  ArrayRef<Value> prepared = handover.prepared.getArrayRef();
  func::FuncOp prepare =
      createHalf(function, "_prepare_weights", weights, ValueRange(prepared));
  buildPrepare(prepare, weights.values, fixed, prepared);

  Arguments runArguments = inputs;
  llvm::append_range(runArguments.values, prepared);
  runArguments.attributes.resize(runArguments.values.size());
  func::FuncOp run =
      createHalf(function, "_run", runArguments, function.getResultTypes());
  run.getBody().takeBody(function.getBody());
  symbols.insert(run, std::next(function->getIterator()));
  symbols.insert(prepare, run->getIterator());

  IRMapping copies;
  OpBuilder builder = startBody(function, run.getArguments(), copies);
  Location loc = function.getLoc();
  SmallVector<Value> operands = lookupAll(copies, inputs.values);
  llvm::append_range(operands,
                     func::CallOp::create(builder, loc, prepare,
                                          lookupAll(copies, weights.values))
                         .getResults());
  func::ReturnOp::create(
      builder, loc,
      func::CallOp::create(builder, loc, run, operands).getResults());
  function->setAttr(kPrepareAttrName, SymbolRefAttr::get(prepare));
  function->setAttr(kRunAttrName, SymbolRefAttr::get(run));

  pruneRun(run, weights, fixed, handover);
  return success();
}

namespace {
struct HoistWeightsPass
    : quantir::impl::HoistWeightsPassBase<HoistWeightsPass> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    for (func::FuncOp function : getOperation().getOps<func::FuncOp>())
      if (function.isPublic() && !function.isExternal() &&
          !function->hasAttr(kRunAttrName) && failed(split(function, symbols)))
        return signalPassFailure();
  }
};
} // namespace
