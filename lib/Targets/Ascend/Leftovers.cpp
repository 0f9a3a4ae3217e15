//===- Leftovers.cpp - Simple kernels for the ops around ours -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// Up to two of an op's independent loops become the rows and columns of a tile,
// and the others are shared among the cores. A reduction takes one step at a
// time on the whole tile, so sums keep their order.

#include "Tiles.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "quantir/Targets/Ascend/Module.h"
#include "quantir/Targets/Leftovers.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::ascend;
using device::isIndependent;

/// A tile has this many lanes, halved until the unified buffer holds the
/// kernel.
constexpr int64_t kMostLanes = 8192;
constexpr int64_t kVariants = 4;
/// Makes a row of any element a whole number of 32-byte lines.
constexpr int64_t kLineLanes = 32;

/// Each step of a reduction costs the whole tile, however few rows exist, and
/// low tiles keep more cores busy.
constexpr int64_t kMostReducedRows = 16;

/// What a tile holds for `type`: bare bits if there is no arithmetic on it.
/// Null if it can hold none.
static Type getLaneType(Type type) {
  if (type.isIndex())
    return IntegerType::get(type.getContext(), 32);
  unsigned bits = type.isIntOrFloat() ? type.getIntOrFloatBitWidth() : 0;
  if (type.isF32() || type.isF16() || type.isBF16())
    return type;
  if (!llvm::is_contained({1U, 8U, 16U, 32U}, bits))
    return {};
  return IntegerType::get(type.getContext(), bits);
}

static Type getMemoryType(Type type) {
  if (type.isInteger(1))
    return IntegerType::get(type.getContext(), 8);
  return type.isIndex() || type.isInteger(64)
             ? IntegerType::get(type.getContext(), 64)
             : getLaneType(type);
}

namespace {
/// A loop of the op, if there is one for this side of the tile.
using Axis = std::optional<unsigned>;

/// Where a memref's elements lie, in terms of some indices.
struct Access {
  static Access of(Emitter &e, Value memref);

  std::optional<int64_t> getStride(Axis axis) const {
    return axis ? strides[*axis].getConstant() : 0;
  }
  /// Whether a DMA can move rows along `axis`.
  bool isDense(Axis axis) const {
    return getStride(axis) == 0 || getStride(axis) == 1;
  }
  Expr locate(ArrayRef<Expr> indices) const {
    Expr sum = offset;
    for (auto [index, stride] : llvm::zip_equal(indices, strides))
      sum = sum + index * stride;
    return sum;
  }

  Value memref;
  Expr offset;
  Exprs strides;
};

class Nest {
public:
  Nest(linalg::LinalgOp op, ArrayRef<Operation *> scalarOps, const Chip &chip)
      : e(op.getLoc(), op), op(op), body(scalarOps), chip(chip) {
    llvm::append_range(
        body, llvm::make_pointer_range(op.getBlock()->without_terminator()));
  }

  LogicalResult analyze();
  void launch(SymbolTable &symbols);

private:
  LogicalResult describeOperand(OpOperand &operand);
  void chooseAxes();
  bool gathersRows() const;
  LogicalResult classify(Operation *inner);
  bool isScalar(Value value) const {
    return scalars.contains(value) || !known.contains(value);
  }
  InFlightDiagnostic refuse(Operation *culprit) const {
    return culprit->emitOpError()
           << "cannot run on the vector unit of " << chip.name << ": ";
  }

  void chooseTile(int64_t variant);
  void emitTile(Core &core, Expr item);
  Exprs reduceFrom(Core &core, unsigned loop, ArrayRef<Expr> results);
  Exprs emitBody(Core &core, ArrayRef<Expr> results);
  Expr emitOnTiles(Core &core, Operation *inner, IRMapping &values);
  Expr asTile(Core &core, Value value);
  int64_t getStep(unsigned loop) const {
    return loop == row ? tile.rows : loop == column ? tile.columns : 1;
  }
  Window getWindow(const Access &access, Axis down, Axis across) const;
  Expr read(Core &core, const Access &access, Value result) const;

  Emitter e;
  linalg::LinalgOp op;
  SmallVector<Operation *> body;
  const Chip &chip;

  Exprs extents;
  /// By operand number, and in terms of the loops.
  SmallVector<Access> accesses;
  /// The memrefs that the body reads by index.
  DenseMap<Operation *, Access> gathers;
  Axis row;
  Axis column;
  /// The values that the kernel computes, and of those the integers that are
  /// the same in all lanes, which the scalar unit keeps.
  DenseSet<Value> known;
  DenseSet<Value> scalars;

  TileShape tile{};
  /// The current index of each loop.
  Exprs position;
};
} // namespace

//===----------------------------------------------------------------------===//
// Analysis
//===----------------------------------------------------------------------===//

Access Access::of(Emitter &e, Value memref) {
  auto layout = memref::ExtractStridedMetadataOp::create(e, memref);
  return {memref, e.size(layout.getConstifiedMixedOffset()),
          llvm::map_to_vector(layout.getConstifiedMixedStrides(),
                              [&](OpFoldResult size) { return e.size(size); })};
}

LogicalResult Nest::describeOperand(OpOperand &operand) {
  Access &access = accesses.emplace_back();
  if (!isa<MemRefType>(operand.get().getType()))
    return success();
  Access memory = Access::of(e, operand.get());
  access = {memory.memref, memory.offset, Exprs(extents.size(), e.i64(0))};
  AffineMap map = op.getMatchingIndexingMap(&operand);
  for (auto [index, stride] : llvm::zip(map.getResults(), memory.strides)) {
    if (auto loop = dyn_cast<AffineDimExpr>(index)) {
      Expr &sum = access.strides[loop.getPosition()];
      sum = sum + stride;
    } else if (auto constant = dyn_cast<AffineConstantExpr>(index)) {
      access.offset = access.offset + stride * constant.getValue();
    } else {
      return refuse(op) << "operand " << operand.getOperandNumber()
                        << " is indexed by " << AffineMapAttr::get(map)
                        << ", but each index must be a loop or a constant";
    }
  }
  return success();
}

static Axis getLoop(Value index) {
  auto op = index.getDefiningOp<linalg::IndexOp>();
  return op ? Axis(op.getDim()) : std::nullopt;
}

/// Whether only the last index of each gather varies along the columns.
bool Nest::gathersRows() const {
  auto isLastIndex = [&](OpOperand &use) {
    auto found = gathers.find(use.getOwner());
    return found != gathers.end() &&
           use.getOperandNumber() == found->second.strides.size() &&
           found->second.strides.back().getConstant() == 1 &&
           isa<FloatType>(use.getOwner()->getResult(0).getType());
  };
  auto mayBeIndex = [&](const Access &access) {
    return access.memref && access.getStride(column) != 0 &&
           getElementTypeOrSelf(access.memref).isIntOrIndex();
  };
  return llvm::none_of(accesses, mayBeIndex) &&
         llvm::all_of(body, [&](Operation *inner) {
           return getLoop(inner->getResult(0)) != column ||
                  llvm::all_of(inner->getUses(), isLastIndex);
         });
}

void Nest::chooseAxes() {
  SmallVector<unsigned> loops;
  for (unsigned loop : llvm::reverse(llvm::seq(op.getNumLoops())))
    if (isIndependent(op, loop) && extents[loop].getConstant() != 1)
      loops.push_back(loop);
  auto outputs = ArrayRef(accesses).take_back(op.getNumDpsInits());
  auto findLoop = [&](auto suits) {
    auto *found = llvm::find_if(loops, suits);
    return found == loops.end() ? Axis() : *found;
  };
  auto serves = [&](unsigned loop) {
    return loop != column && llvm::all_of(accesses, [&](const Access &access) {
             return !access.memref || access.isDense(column) ||
                    access.getStride(loop) == 1;
           });
  };

  column = findLoop([&](unsigned loop) {
    return llvm::all_of(outputs, [&](const Access &output) {
      return output.getStride(loop) == 1;
    });
  });
  // An address is a scalar, so a tile gathers at most one row.
  bool hasGather = llvm::any_of(
      gathers, [](auto &gather) { return !gather.second.strides.empty(); });
  // Only the scalar unit has 64 bits, so such an input is read as an index is.
  hasGather |= llvm::any_of(op.getDpsInputs(), [](Value input) {
    return isa<MemRefType>(input.getType()) &&
           getElementTypeOrSelf(input).isInteger(64);
  });
  if (!hasGather)
    row = findLoop(serves);
  bool isDense = llvm::all_of(accesses, [&](const Access &access) {
    return !access.memref || access.isDense(column);
  });
  if (hasGather ? !column || !isDense || !gathersRows() : !row && !isDense) {
    row = hasGather ? Axis() : column;
    column.reset();
  }
  if (!hasGather)
    return;
  for (OpOperand *input : op.getDpsInputOperands()) {
    const Access &access = accesses[input->getOperandNumber()];
    BlockArgument element = op.getMatchingBlockArgument(input);
    if (access.memref && element.getType().isSignlessIntOrIndex() &&
        access.getStride(column) == 0)
      scalars.insert(element);
  }
}

LogicalResult Nest::classify(Operation *inner) {
  if (inner->getNumResults() != 1 || inner->getNumRegions() != 0)
    return refuse(inner) << "it has no such op";
  Value result = inner->getResult(0);
  auto isAxis = [&](Value index) {
    Axis loop = getLoop(index);
    return loop && (loop == row || loop == column);
  };
  auto isUniform = [&](Value value) {
    return isScalar(value) && !isa<FloatType>(value.getType());
  };
  known.insert(result);
  bool isGather = isa<memref::LoadOp>(inner);
  if (matchPattern(inner, m_Constant()) ||
      (result.getType().isSignlessIntOrIndex() && !isAxis(result) &&
       (isGather || isa<linalg::IndexOp>(inner) ||
        isa<arith::ArithDialect>(inner->getDialect())) &&
       llvm::all_of(inner->getOperands(), isUniform))) {
    scalars.insert(result);
    return success();
  }
  if (isGather && !llvm::all_of(inner->getOperands(), [&](Value index) {
        return isScalar(index) || isAxis(index);
      }))
    return refuse(inner) << "an index is computed from floats";

  // The indices along a tile are i32s, so there is no arithmetic on them.
  bool isIndexing = isGather || isa<linalg::IndexOp>(inner) ||
                    (isa<arith::IndexCastOp, arith::CmpIOp>(inner) &&
                     inner->getOperand(0).getType().isIndex());
  if (isIndexing ? getLaneType(result.getType()) != nullptr
                 : hasVectorForm(inner))
    return success();
  return refuse(inner) << "it has no such op from (" << inner->getOperandTypes()
                       << ") to " << result.getType();
}

LogicalResult Nest::analyze() {
  for (Range range : op.createLoopRanges(e, e.getLoc()))
    extents.push_back(e.size(range.size));
  for (OpOperand &operand : op->getOpOperands())
    if (failed(describeOperand(operand)))
      return failure();
  for (Operation *inner : body) {
    if (inner->getNumResults() != 1)
      return classify(inner);
    if (auto load = dyn_cast<memref::LoadOp>(inner)) {
      if (op->isAncestor(load.getMemRef().getParentBlock()->getParentOp()))
        return refuse(inner) << "its memref is made inside the op";
      gathers[inner] = Access::of(e, load.getMemRef());
    }
  }
  chooseAxes();

  for (OpOperand *operand : op.getOpOperandsMatchingBBargs()) {
    Value element = op.getMatchingBlockArgument(operand);
    known.insert(element);
    if (!isScalar(element) &&
        getMemoryType(element.getType()) != getLaneType(element.getType()) &&
        !element.getType().isInteger(1))
      return refuse(op) << "it has no lanes of type " << element.getType();
    if (!getMemoryType(element.getType()))
      return refuse(op) << "it has no lanes of type " << element.getType();
  }
  return success(llvm::all_of(
      body, [&](Operation *inner) { return succeeded(classify(inner)); }));
}

//===----------------------------------------------------------------------===//
// Emission
//===----------------------------------------------------------------------===//

void Nest::chooseTile(int64_t variant) {
  bool transposes = llvm::any_of(accesses, [&](const Access &access) {
    return access.memref && !access.isDense(column);
  });
  auto cover = [&](Axis axis, int64_t most, int64_t multiple) -> int64_t {
    if (!axis)
      return 1;
    int64_t extent = extents[*axis].getConstant().value_or(most);
    return llvm::alignTo(std::clamp<int64_t>(extent, 1, most), multiple);
  };
  int64_t lanes = kMostLanes >> variant;
  int64_t leastRows = transposes ? kLineLanes : 1;
  tile.columns = cover(column, lanes / leastRows, kLineLanes);
  // A row of one element still takes a line.
  int64_t mostRows =
      llvm::bit_floor<uint64_t>(lanes / std::max<int64_t>(tile.columns, 8));
  if (op.getNumReductionLoops() != 0)
    mostRows = std::min(mostRows, kMostReducedRows);
  tile.rows = cover(row, mostRows, leastRows);
}

Window Nest::getWindow(const Access &access, Axis down, Axis across) const {
  Expr one = access.offset.like(1);
  auto countLeft = [&](Axis axis) {
    if (access.getStride(axis) == 0)
      return one;
    std::optional<int64_t> extent = extents[*axis].getConstant();
    if (extent && *extent % getStep(*axis) == 0)
      return one.like(getStep(*axis));
    return extents[*axis] - position[*axis];
  };
  Expr rows = countLeft(down);
  Expr columns = countLeft(across);
  return {access.memref,
          getMemoryType(getElementTypeOrSelf(access.memref)),
          access.locate(position),
          rows,
          columns,
          access.getStride(down) == 0 ? columns : access.strides[*down]};
}

/// Loads `result`, as a scalar or a whole tile.
Expr Nest::read(Core &core, const Access &access, Value result) const {
  bool isTransposed = !access.isDense(column);
  Axis down = isTransposed ? column : row;
  Axis across = isTransposed ? row : column;
  Window window = getWindow(access, down, across);
  Expr loaded;
  if (isScalar(result)) {
    loaded = core.loadScalar(window.memref, window.element, window.offset);
    if (result.getType().isIndex())
      return core.e.wrap(core.e.index(loaded));
  } else {
    auto count = [&](Axis axis) {
      return access.getStride(axis) == 0 ? 1 : getStep(*axis);
    };
    loaded = core.load(window, {count(down), count(across)});
    if (result.getType().isInteger(1))
      loaded = loaded.sext(32);
    loaded =
        broadcast(core, isTransposed ? transpose(core, loaded) : loaded, tile);
  }
  return result.getType().isInteger(1) ? ne(loaded, 0) : loaded;
}

Expr Nest::asTile(Core &core, Value value) {
  Expr lanes = e.wrap(value);
  if (value.getType().isIndex())
    lanes = e.size(value).sext(32);
  if (!isa<TensorType>(value.getType()))
    lanes = lanes.bitcast(getLaneType(lanes.getType()));
  return broadcast(core, lanes, tile);
}

Expr Nest::emitOnTiles(Core &core, Operation *inner, IRMapping &values) {
  if (auto index = dyn_cast<linalg::IndexOp>(inner))
    return numberLanes(core, tile, index.getDim() == row ? 0 : 1) +
           position[index.getDim()].sext(32);

  SmallVector<Value> operands;
  for (Value operand : inner->getOperands())
    operands.push_back(asTile(core, values.lookupOrDefault(operand)));
  Type element = inner->getResult(0).getType();
  if (isa<arith::IndexCastOp>(inner))
    return e.wrap(operands[0]).sext(element.getIntOrFloatBitWidth());
  Operation *copy = e.clone(*inner);
  copy->setOperands(operands);
  copy->getResult(0).setType(tile.typeOf(element));
  return e.wrap(copy->getResult(0));
}

Exprs Nest::emitBody(Core &core, ArrayRef<Expr> results) {
  IRMapping values;
  for (OpOperand *operand : op.getOpOperandsMatchingBBargs()) {
    Value element = op.getMatchingBlockArgument(operand);
    int64_t number = operand->getOperandNumber();
    if (op.isDpsInit(operand))
      values.map(element, Value(results[number - op.getNumDpsInputs()]));
    else if (!accesses[number].memref)
      values.map(element, operand->get());
    else if (!element.use_empty())
      values.map(element, Value(read(core, accesses[number], element)));
  }
  for (Operation *inner : body) {
    Value result = inner->getResult(0);
    if (auto load = dyn_cast<memref::LoadOp>(inner)) {
      const Access &memory = gathers.at(inner);
      Access access = {memory.memref, memory.offset,
                       Exprs(extents.size(), e.i64(0))};
      for (auto [index, stride] : llvm::zip(load.getIndices(), memory.strides))
        if (isScalar(index))
          access.offset =
              access.offset + e.size(values.lookupOrDefault(index)) * stride;
        else
          access.strides[*getLoop(index)] = stride;
      values.map(result, Value(read(core, access, result)));
    } else if (!isScalar(result)) {
      values.map(result, Value(emitOnTiles(core, inner, values)));
    } else if (Axis loop = getLoop(result)) {
      values.map(result, e.index(position[*loop]));
    } else {
      e.clone(*inner, values);
    }
  }
  return llvm::map_to_vector(
      op.getBlock()->getTerminator()->getOperands(),
      [&](Value value) { return asTile(core, values.lookupOrDefault(value)); });
}

/// Runs the loops from `loop` on that are not independent, in order.
Exprs Nest::reduceFrom(Core &core, unsigned loop, ArrayRef<Expr> results) {
  if (loop == extents.size())
    return emitBody(core, results);
  if (isIndependent(op, loop))
    return reduceFrom(core, loop + 1, results);
  return e.loop(e.i64(0), extents[loop], 1, results,
                [&](Expr index, ArrayRef<Expr> soFar) {
                  position[loop] = index;
                  return reduceFrom(core, loop + 1, soFar);
                });
}

void Nest::emitTile(Core &core, Expr item) {
  position.assign(extents.size(), e.i64(0));
  for (unsigned loop : llvm::reverse(llvm::seq(op.getNumLoops()))) {
    if (!isIndependent(op, loop))
      continue;
    Expr count = ceilDiv(extents[loop], getStep(loop));
    position[loop] = item % count * getStep(loop);
    item = item / count;
  }

  Exprs start = position;
  Exprs results;
  for (OpOperand &output : op.getDpsInitsMutable()) {
    bool isRead = op.payloadUsesValueFromOperand(&output) ||
                  op.getNumReductionLoops() != 0;
    results.push_back(isRead ? read(core, accesses[output.getOperandNumber()],
                                    op.getMatchingBlockArgument(&output))
                             : Expr());
  }
  results = reduceFrom(core, 0, results);
  position = start;
  for (auto [result, output] :
       llvm::zip(results, ArrayRef(accesses).take_back(results.size())))
    core.store(result.getElementType().isInteger(1)
                   ? convert(result.zext(32), e.getI8Type())
                   : result,
               getWindow(output, row, column));
}

void Nest::launch(SymbolTable &symbols) {
  Launcher launcher(e, symbols, chip, op->getDialect()->getNamespace());
  launcher.launch(op->getName().stripDialect(), Unit::Vector, kVariants,
                  [&](Core &core, int64_t variant) {
                    chooseTile(variant);
                    Expr count = e.i64(1);
                    for (auto [loop, extent] : llvm::enumerate(extents))
                      if (isIndependent(op, loop))
                        count = count * ceilDiv(extent, getStep(loop));
                    core.forEach(count,
                                 [&](Expr item) { emitTile(core, item); });
                  });
}

LogicalResult ascend::convertLeftoversToKernels(ModuleOp module,
                                                const Chip &chip) {
  return device::convertLeftovers(module, chip,
                                  [&](linalg::LinalgOp op,
                                      ArrayRef<Operation *> scalars,
                                      SymbolTable &symbols) {
                                    expandMath(*op.getBlock());
                                    Nest nest(op, scalars, chip);
                                    if (failed(nest.analyze()))
                                      return failure();
                                    nest.launch(symbols);
                                    return success();
                                  });
}
