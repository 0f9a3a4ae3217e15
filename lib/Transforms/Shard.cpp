//===- Shard.cpp - One rank's share of a function -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Shard.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Iterators.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"
#include "quantir/Passes.h"

namespace quantir {
#define GEN_PASS_DEF_SHARDPASS
#include "quantir/Passes.h.inc"
} // namespace quantir

using namespace mlir;
using namespace quantir;

/// Stands for a slice until it is known whether an argument can be just that.
using Placeholder = UnrealizedConversionCastOp;

Split Sharder::getSplit(Operation *op) const {
  if (!isa_and_present<LinearOp, MoeOp>(op))
    return Split::None;
  auto word = op->getAttrOfType<StringAttr>(kSplitAttrName);
  return word ? *parseWord<Split>(word) : fallback.value_or(Split::None);
}

Cut Sharder::getShare(unsigned dimension, int64_t size) const {
  int64_t share = size / ranks;
  return {dimension, size, {{rank * share, (rank + 1) * share}}};
}

RankedTensorType quantir::getPartType(Value tensor, const Cut &cut) {
  SmallVector<int64_t> shape(typeOf(tensor).getShape());
  shape[cut.dimension] = cut.getSize();
  return typeOf(tensor).clone(shape);
}

/// Whether each element of `op`'s result depends on one of each operand.
static bool isMap(Operation *op) {
  auto map = dyn_cast_if_present<linalg::LinalgOp>(op);
  return map && map.hasPureTensorSemantics() && map.getNumDpsInits() == 1 &&
         !map.hasIndexSemantics() && map.getNumReductionLoops() == 0 &&
         llvm::all_of(map.getIndexingMapsArray(), [](AffineMap indices) {
           return indices.isProjectedPermutation(/*allowZeroInResults=*/true);
         });
}

Value Sharder::takeOfMap(Operation *op, const Cut &cut) {
  auto map = cast<linalg::LinalgOp>(op);
  AffineExpr loop = map.getIndexingMapsArray().back().getResult(cut.dimension);
  Operation *part = OpBuilder(op).clone(*op);
  for (OpOperand &operand : op->getOpOperands())
    if (std::optional<unsigned> dimension =
            map.getMatchingIndexingMap(&operand).getResultPosition(loop))
      part->setOperand(
          operand.getOperandNumber(),
          take(operand.get(), {*dimension, cut.whole, cut.ranges}));
  part->getResult(0).setType(part->getOperands().back().getType());
  return part->getResult(0);
}

Cut quantir::getGateUpCut(Cut cut, bool isInterleaved) {
  for (size_t i = 0, count = cut.ranges.size(); i < count; ++i) {
    auto [begin, end] = cut.ranges[i];
    if (isInterleaved)
      cut.ranges[i] = {2 * begin, 2 * end};
    else
      cut.ranges.push_back({cut.whole + begin, cut.whole + end});
  }
  cut.whole *= 2;
  return cut;
}

Value Sharder::takeOfSwiglu(SwigluOp op, const Cut &cut) {
  Operation *part = OpBuilder(op).clone(*op);
  for (OpOperand &operand : part->getOpOperands())
    operand.set(
        take(operand.get(),
             op.getUp() ? cut : getGateUpCut(cut, op.getInterleaved())));
  part->getResult(0).setType(getPartType(op.getResult(), cut));
  return part->getResult(0);
}

Value Sharder::take(Value tensor, const Cut &cut) {
  if (!tensor || hasFailed)
    return tensor;
  ArrayAttr slice = getSliceAttr(tensor.getContext(), {cut});
  if (Value known = parts.lookup({tensor, slice}))
    return known;

  Operation *op = tensor.getDefiningOp();
  bool isLast = cut.dimension + 1 == rankOf(tensor);
  OpBuilder builder(tensor.getContext());
  builder.setInsertionPointAfterValue(tensor);
  Value part;
  if (isLast && isa_and_present<LinearOp>(op) &&
      getSplit(op) == Split::Column) {
    part = takeColumns(cast<LinearOp>(op), cut);
  } else if (isLast && isa_and_present<SwigluOp>(op)) {
    part = takeOfSwiglu(cast<SwigluOp>(op), cut);
  } else if (isMap(op)) {
    part = takeOfMap(op, cut);
  } else if (auto empty = dyn_cast_if_present<tensor::EmptyOp>(op)) {
    Sizes sizes = empty.getMixedSizes();
    sizes[cut.dimension] = builder.getIndexAttr(cut.getSize());
    part = tensor::EmptyOp::create(builder, op->getLoc(), sizes,
                                   typeOf(tensor).getElementType());
  } else {
    auto placeholder = Placeholder::create(builder, tensor.getLoc(),
                                           getPartType(tensor, cut), tensor);
    placeholder->setAttr(kSliceAttrName, slice);
    part = placeholder.getResult(0);
  }
  return parts[{tensor, slice}] = part;
}

bool Sharder::comesInColumns(Value tensor) const {
  llvm::SetVector<Operation *> ops;
  ops.insert(tensor.getDefiningOp());
  for (size_t next = 0; next < ops.size(); ++next) {
    Operation *op = ops[next];
    if (isa_and_present<LinearOp>(op) && getSplit(op) == Split::Column)
      return true;
    if (isMap(op) || isa_and_present<SwigluOp>(op))
      for (Value operand : op->getOperands())
        ops.insert(operand.getDefiningOp());
  }
  return false;
}

void Sharder::shardResults(func::FuncOp function) {
  MLIRContext *context = function.getContext();
  Operation *end = function.front().getTerminator();
  for (OpOperand &result : end->getOpOperands()) {
    Value whole = result.get();
    if (!comesInColumns(whole))
      continue;
    int64_t size = typeOf(whole).getShape().back();
    requireUnits(whole.getDefiningOp(), "N", size, {});
    Cut cut = getShare(rankOf(whole) - 1, size);
    result.set(take(whole, cut));
    function.setResultAttr(result.getOperandNumber(), kSliceAttrName,
                           getSliceAttr(context, {cut}));
  }
}

static void expand(Placeholder placeholder) {
  TensorBuilder b(placeholder);
  Value tensor = placeholder.getOperand(0);
  Type type = placeholder.getType(0);
  Cut cut = readSliceAttr(placeholder->getAttr(kSliceAttrName), type)->front();
  SmallVector<Value> pieces;
  for (auto [begin, end] : cut.ranges) {
    Sizes sizes = b.sizes(tensor);
    Sizes offsets(sizes.size(), b.getIndexAttr(0));
    offsets[cut.dimension] = b.getIndexAttr(begin);
    sizes[cut.dimension] = b.getIndexAttr(end - begin);
    pieces.push_back(tensor::ExtractSliceOp::create(
        b, tensor, offsets, sizes, Sizes(sizes.size(), b.getIndexAttr(1))));
  }
  placeholder.getResult(0).replaceAllUsesWith(
      b.emit<tensor::ConcatOp>(cut.dimension, pieces));
  placeholder.erase();
}

static Attribute getSlice(Operation *op) {
  return isa<Placeholder>(op) ? op->getAttr(kSliceAttrName) : Attribute();
}

void Sharder::narrowArguments(func::FuncOp function) {
  for (BlockArgument argument : function.getArguments()) {
    // A size that is read is a dynamic one, which no cut changes.
    auto readers =
        llvm::filter_to_vector(argument.getUsers(), [&](Operation *user) {
          auto size = dyn_cast<tensor::DimOp>(user);
          return !size ||
                 size.getSpeculatability() != Speculation::Speculatable ||
                 !typeOf(argument).isDynamicDim(*size.getConstantIndex());
        });
    unsigned index = argument.getArgNumber();
    if (readers.size() != 1 || !getSlice(readers[0]) ||
        function.getArgAttr(index, kSliceAttrName))
      continue;
    function.setArgAttr(index, kSliceAttrName, getSlice(readers[0]));
    argument.setType(readers[0]->getResult(0).getType());
    readers[0]->getResult(0).replaceAllUsesWith(argument);
    readers[0]->erase();
  }
  function.walk([](Placeholder op) {
    if (getSlice(op))
      expand(op);
  });
  Block &body = function.front();
  function.setType(FunctionType::get(function.getContext(),
                                     body.getArgumentTypes(),
                                     body.getTerminator()->getOperandTypes()));
}

LogicalResult Sharder::shard(func::FuncOp function) {
  SmallVector<Operation *> layers;
  function.walk([&](Operation *op) {
    if (getSplit(op) != Split::None)
      layers.push_back(op);
  });
  if (function.getNumResults() != 0 && function.getResultAttr(0, kNameAttrName))
    return function.emitError("a training function cannot be sharded");
  if (layers.empty())
    return success();
  if (!function.getBody().hasOneBlock() ||
      !SymbolTable::symbolKnownUseEmpty(function, function->getParentOp()))
    return function.emitError(
        "a function that is called, or has several blocks, "
        "cannot be sharded; inline it first");

  for (Operation *layer : layers) {
    auto linear = dyn_cast<LinearOp>(layer);
    Split split = getSplit(layer);
    if (linear && split == Split::Expert)
      return layer->emitOpError("has no experts; split it by column or row");
    if (linear && split == Split::Column)
      continue;
    resolveSizes(layer);
    for (OpOperand &use : layer->getUses()) {
      if (use.getOwner() != function.front().getTerminator())
        return layer->emitOpError()
               << "gives a partial sum on each rank, which '"
               << use.getOwner()->getName()
               << "' cannot read; return it, and add it up across the ranks";
      function.setResultAttr(use.getOperandNumber(), kPartialAttrName,
                             UnitAttr::get(function.getContext()));
    }
    if (linear)
      splitRows(linear);
    else if (split == Split::Expert)
      splitExperts(cast<MoeOp>(layer));
    else
      splitWithinExperts(cast<MoeOp>(layer));
  }
  shardResults(function);
  if (hasFailed)
    return failure();

  for (Operation *op : llvm::to_vector(
           llvm::make_pointer_range(llvm::reverse(function.front()))))
    if (isa<linalg::LinalgOp, SwigluOp, LinearOp>(op))
      resolveSizes(op);
  WalkResult walk = function.walk<WalkOrder::PostOrder, ReverseIterator>(
      [&](Operation *op) -> WalkResult {
        if (op != function && isOpTriviallyDead(op))
          op->erase();
        else if (isa<LinearOp>(op) && getSplit(op) == Split::Column)
          return op->emitOpError()
                 << "is split by column, but '" << op->user_begin()->getName()
                 << "' or an op after it needs all of its result; return it, "
                    "and gather it across the ranks";
        else if (isa<LinearOp, MoeOp>(op))
          op->removeAttr(kSplitAttrName);
        return WalkResult::advance();
      });
  if (walk.wasInterrupted())
    return failure();
  narrowArguments(function);
  return success();
}

namespace {
struct ShardPass : quantir::impl::ShardPassBase<ShardPass> {
  using Base::Base;

  LogicalResult run(ModuleOp module) {
    std::optional<Split> fallback = parseWord<Split>(split);
    if (!fallback && !split.empty())
      return emitError(module.getLoc())
             << "unknown split '" << split << "'; the splits are "
             << allowedWords<Split>();
    if (rank < 0 || rank >= ranks)
      return emitError(module.getLoc())
             << "rank is " << rank.getValue() << " and tp is "
             << ranks.getValue() << ", but rank must be from 0 to tp - 1";
    // Only linalg ops say which elements meet.
    RewritePatternSet patterns(&getContext());
    linalg::populateElementwiseToLinalgConversionPatterns(patterns);
    walkAndApplyPatterns(module, std::move(patterns));
    WalkResult walk = module.walk([&](Operation *op) -> WalkResult {
      if (isa<LinearOp, MoeOp>(op) && !fallback && !op->hasAttr(kSplitAttrName))
        return op->emitOpError() << "has no '" << kSplitAttrName
                                 << "', and the pass was given no split";
      if (auto function = dyn_cast<func::FuncOp>(op))
        return Sharder(ranks, rank, fallback).shard(function);
      return WalkResult::advance();
    });
    return failure(walk.wasInterrupted());
  }

  void runOnOperation() override {
    if (failed(run(getOperation())))
      signalPassFailure();
  }
};
} // namespace
