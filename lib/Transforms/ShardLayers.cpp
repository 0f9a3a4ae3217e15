//===- ShardLayers.cpp - One rank's share of a layer ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Shard.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"
#include "quantir/Codegen/Emitter.h"

#include <numeric>

using namespace mlir;
using namespace quantir;

using Units = SmallVector<std::pair<int64_t, StringRef>>;

static const Recipe &getRecipe(auto op) {
  return SymbolTable::lookupNearestSymbolFrom<RecipeOp>(op, op.getRecipeAttr())
      .getRecipeAttr()
      .getValue();
}

void Sharder::requireUnits(Operation *op, StringRef axis, int64_t size,
                           ArrayRef<std::pair<int64_t, StringRef>> units) {
  auto findObstacle = [&](int64_t count) -> std::string {
    if (size % count != 0)
      return llvm::formatv("they do not divide {0} = {1}", axis, size);
    for (auto [unit, what] : units)
      if (count > 1 && unit != Format::kAll && size / count % unit != 0)
        return llvm::formatv(
            "a shard of {0} = {1} has {2}, which cuts {3} of {4}", axis, size,
            size / count, what, unit);
    return "";
  };
  if (hasFailed || (ShapedType::isStatic(size) && findObstacle(ranks).empty()))
    return;
  hasFailed = true;
  InFlightDiagnostic error = op->emitOpError()
                             << "cannot be split among " << ranks << " ranks: ";
  if (ShapedType::isDynamic(size)) {
    error << axis << " must be static";
    return;
  }
  constexpr int64_t kMostListed = 16;
  error << findObstacle(ranks) << "; it takes tp "
        << llvm::filter_to_vector(
               llvm::seq_inclusive<int64_t>(1, kMostListed),
               [&](int64_t count) { return findObstacle(count).empty(); });
}

/// `cut`, for a tensor with one entry for each `block` of the dimension.
static Cut inBlocks(Cut cut, int64_t block) {
  cut.whole = blockCount(cut.whole, block);
  for (auto &[begin, end] : cut.ranges) {
    begin = blockCount(begin, block);
    end = blockCount(end, block);
  }
  return cut;
}

Quantized Sharder::takeOfWeight(Quantized weight, const Cut &cut) {
  const Format &format = weight.format;
  bool isAlongK = cut.dimension + 1 == rankOf(weight.values);
  bool isPacked = isAlongK && format.info().bits == 4 &&
                  typeOf(weight.values).getElementType().isInteger();
  weight.values = take(weight.values, inBlocks(cut, isPacked ? 2 : 1));
  if (int64_t block = isAlongK ? format.blockColumns : format.blockRows;
      block != Format::kAll)
    for (Value *part : {&weight.scale, &weight.zeroPoint})
      *part = take(*part, inBlocks(cut, block));
  if (format.outer == OuterScale::Row && !isAlongK)
    weight.outerScale = take(weight.outerScale, cut);
  return weight;
}

static Quantized getWeight(LinearOp op) {
  return {getRecipe(op).weight, op.getWeight(), op.getWeightScale(),
          op.getWeightZeroPoint(), op.getWeightOuterScale()};
}

/// Sets an optional operand that is present.
static void update(MutableOperandRange operand, Value value) {
  if (value)
    operand.assign(value);
}

static void setWeight(LinearOp op, const Quantized &weight) {
  op.getWeightMutable().assign(weight.values);
  update(op.getWeightScaleMutable(), weight.scale);
  update(op.getWeightZeroPointMutable(), weight.zeroPoint);
  update(op.getWeightOuterScaleMutable(), weight.outerScale);
  op->setAttr(kSplitAttrName,
              StringAttr::get(op.getContext(), spell(Split::None)));
}

static Units getUnitsOfK(const Recipe &recipe) {
  Units units;
  for (const Format &format :
       {recipe.weight, recipe.inputs.value_or(Format())}) {
    units.emplace_back(format.blockColumns, "a scale block");
    if (format.info().bits == 4)
      units.emplace_back(2, "a byte");
  }
  return units;
}

Value Sharder::takeColumns(LinearOp op, const Cut &cut) {
  Quantized weight = getWeight(op);
  auto [begin, end] = cut.ranges.front();
  requireUnits(op, cut.ranges.size() == 1 ? "N" : "N / 2",
               (end - begin) * ranks,
               {{weight.format.blockRows, "a scale block"}});
  auto part = cast<LinearOp>(OpBuilder(op).clone(*op));
  setWeight(part, takeOfWeight(weight, {rankOf(weight.values) - 2, cut.whole,
                                        cut.ranges}));
  update(part.getBiasMutable(), take(op.getBias(), {0, cut.whole, cut.ranges}));
  part.getResult().setType(getPartType(op.getResult(), cut));
  return part;
}

/// The counts of ranks for which the constant `matrix` is block-diagonal are
/// the divisors of this.
static int64_t countDiagonalBlocks(DenseFPElementsAttr matrix) {
  int64_t side = matrix.getType().getDimSize(0);
  int64_t most = side;
  auto holds = [&](int64_t block) {
    return llvm::all_of(llvm::enumerate(matrix), [&](const auto &element) {
      auto index = static_cast<int64_t>(element.index());
      return element.value().isZero() ||
             index / side / block == index % side / block;
    });
  };
  while (side % most != 0 || !holds(side / most))
    --most;
  return most;
}

/// The rank's diagonal block. It is NaN if any other block is not zero, since
/// the shards would then not add up to the layer.
static Value takeDiagonalBlock(TensorBuilder &b, Value left, const Cut &cut) {
  Type element = typeOf(left).getElementType();
  int64_t side = cut.getSize();
  auto isStray = [&](ValueRange at, Expr value) {
    auto getBlock = [&](Value index) {
      Expr position(b, b.emit<arith::IndexCastOp>(b.getI32Type(), index));
      return ((position.toFloat() + 0.5) / side).toInt();
    };
    return ne(getBlock(at[0]), getBlock(at[1])) & ne(value, 0);
  };
  Value poison = b.generic(
      {{left, {0, 1}}}, {b.clear(b.empty({}, element)), {}},
      [&](ValueRange at, ValueRange in) -> Value {
        Expr value(b, in[0]);
        return select(isStray(at, value), value.like(double{NAN}), {b, in[1]});
      });
  OpFoldResult size = b.getIndexAttr(side);
  return b.generic({{poison, {}}}, {b.empty({size, size}, element), {0, 1}},
                   [&](ValueRange at, ValueRange in) -> Value {
                     int64_t first = cut.ranges.front().begin;
                     SmallVector<Value> position = {Expr(b, at[0]) + first,
                                                    Expr(b, at[1]) + first};
                     return Expr(b, b.read(left, position)) + Expr(b, in[0]);
                   });
}

void Sharder::splitRows(LinearOp op) {
  Units units = getUnitsOfK(getRecipe(op));
  int64_t k = op.getInput().getType().getShape().back();
  Value left = op.getLeft();
  if (left) {
    units.emplace_back(typeOf(op.getRight()).getDimSize(0), "the right factor");
    if (DenseFPElementsAttr matrix; matchPattern(left, m_Constant(&matrix)))
      units.emplace_back(k / countDiagonalBlocks(matrix),
                         "the left factor's diagonal blocks, each for a run");
  }
  requireUnits(op, "K", k, units);
  if (hasFailed)
    return;
  op.getInputMutable().assign(
      take(op.getInput(), getShare(rankOf(op.getInput()) - 1, k)));
  setWeight(
      op, takeOfWeight(getWeight(op), getShare(rankOf(op.getWeight()) - 1, k)));
  if (rank != 0)
    op.getBiasMutable().clear();
  if (TensorBuilder b(op); left && ranks > 1)
    op.getLeftMutable().assign(
        takeDiagonalBlock(b, left, getShare(0, typeOf(left).getDimSize(0))));
}

void Sharder::splitExperts(MoeOp op) {
  int64_t experts = typeOf(op.getGateUp()).getDimSize(0);
  requireUnits(op, "E", experts, {});
  Cut cut = getShare(0, experts);
  for (OpOperand &operand :
       op->getOpOperands().drop_front(op.getGateUpMutable().getOperandNumber()))
    operand.set(take(operand.get(), cut));
  if (rank == 0)
    return;
  // Other ranks' experts end up out of range, and add nothing.
  TensorBuilder b(op);
  Value ids = op.getIds();
  op.getIdsMutable().assign(b.map(ids, b.empty(b.sizes(ids), b.getI32Type()),
                                  [&](ValueRange, ValueRange in) -> Value {
                                    return max(Expr(b, in[0]), -1) -
                                           cut.ranges.front().begin;
                                  }));
}

void Sharder::splitWithinExperts(MoeOp op) {
  const Recipe &recipe = getRecipe(op);
  auto [gateUp, down] = op.getProducts(recipe);
  int64_t size = typeOf(op.getGateUp()).getDimSize(1) / 2;
  Units units = getUnitsOfK(recipe);
  units.emplace_back(recipe.weight.blockRows, "a scale block");
  units.emplace_back(2, "a pair");
  requireUnits(op, "I", size, units);

  Cut rows = getGateUpCut(getShare(1, size), op.getInterleaved());
  Quantized first = takeOfWeight(gateUp.weight, rows);
  op.getGateUpMutable().assign(first.values);
  update(op.getGateUpScaleMutable(), first.scale);
  update(op.getGateUpZeroPointMutable(), first.zeroPoint);
  update(op.getGateUpOuterScaleMutable(), first.outerScale);
  update(op.getGateUpBiasMutable(), take(gateUp.bias, rows));

  Quantized second = takeOfWeight(down.weight, getShare(2, size));
  op.getDownMutable().assign(second.values);
  update(op.getDownScaleMutable(), second.scale);
  update(op.getDownZeroPointMutable(), second.zeroPoint);
  if (rank != 0)
    op.getDownBiasMutable().clear();
}
