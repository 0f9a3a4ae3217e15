//===- MainLoop.cpp - The pipelined loop along K --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Matmul.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::device;

namespace {
/// One operand, from global memory to a wave's fragments.
struct Side {
  const MatrixInstruction::Operand &operand;
  Stream values;
  std::optional<Stream> scales;
  /// The wave's first row in the tile, its fragments, and the rows of each.
  Expr firstRow;
  int64_t fragments;
  int64_t fragmentRows;
};

class MainLoop {
public:
  MainLoop(Workgroup &group, const Plan &plan, const Product &product,
           const Tile &tile)
      : group(group), e(group.e), plan(plan), instruction(plan.instruction),
        product(product), tile(tile), lhs(makeSide(/*isLhs=*/true)),
        rhs(makeSide(/*isLhs=*/false)) {}

  Exprs emit();

private:
  Side makeSide(bool isLhs);
  void startCopies(Expr step);
  void finishCopies();
  Expr readScales(const Side &side, Expr step, int64_t index, Expr k) const;
  SmallVector<Fragment> readFragments(const Side &side, Expr step,
                                      Expr k) const;
  Exprs multiplyStage(Expr step, ArrayRef<Expr> sums) const;
  Exprs sumStages(Expr begin, Expr end);
  Exprs subtractZeroPoint(Exprs sums) const;

  Workgroup &group;
  Emitter &e;
  const Plan &plan;
  const MatrixInstruction &instruction;
  const Product &product;
  const Tile &tile;
  Side lhs;
  Side rhs;
};
} // namespace

Side MainLoop::makeSide(bool isLhs) {
  const QuantizedRows &tensor = isLhs ? product.lhs : product.rhs;
  int64_t rows = isLhs ? plan.tiling.rows : plan.tiling.columns;
  int64_t bits = tensor.format.info().bits;
  auto getRow = [this, isLhs](Expr local) {
    return clampRow(tile, (isLhs ? tile.row : tile.column) + local.zext(64),
                    isLhs ? product.m : product.n);
  };
  Expr endsInNibble = ne(product.k * bits % 8, 0);
  Side side = {
      isLhs ? instruction.lhs : instruction.rhs,
      Stream(group, plan, rows, plan.tiling.stageBytes,
             {.base = tensor.values.base,
              .rowBytes = tensor.values.getRowBytes(),
              .chunkBytes = 16,
              .isAligned = plan.kMultiple % (128 / bits) == 0,
              .lastByteMask = select(endsInNibble, e.i32(0x0F), e.i32(0xFF))},
             [getRow, &tensor](Expr local) {
               return getRow(local) * tensor.values.getRowBytes();
             }),
      std::nullopt,
      isLhs ? tile.waveRow : tile.waveColumn,
      isLhs ? plan.countFragmentRows() : plan.countFragmentColumns(),
      isLhs ? instruction.m : instruction.n};
  if (!instruction.scale)
    return side;

  side.scales.emplace(
      group, plan, rows, plan.getStageK() / instruction.scaleBlock,
      Stream::Source{.base = tensor.scale,
                     .rowBytes = tensor.countBlocksPerRow(),
                     .chunkBytes = 4,
                     .isAligned =
                         plan.kMultiple % (4 * instruction.scaleBlock) == 0,
                     .lastByteMask = e.i32(0xFF)},
      [getRow, &tensor](Expr local) {
        return tensor.getBlock(getRow(local), tensor.values.e.i64(0));
      });
  return side;
}

void MainLoop::startCopies(Expr step) {
  for (Side *side : {&lhs, &rhs}) {
    side->values.start(step);
    if (side->scales)
      side->scales->start(step);
  }
  if (plan.vendor.asyncCopy)
    plan.vendor.asyncCopy->commit(e);
}

void MainLoop::finishCopies() {
  for (Side *side : {&lhs, &rhs}) {
    side->values.finish();
    if (side->scales)
      side->scales->finish();
  }
}

Expr MainLoop::readScales(const Side &side, Expr step, int64_t index,
                          Expr k) const {
  const FragmentLayout &layout = side.operand.scaleLayout;
  SharedTile stage =
      side.scales->getStage(step).dropRows(index * side.fragmentRows);
  auto [row, column] = layout.ofLane(tile.lane);
  Exprs codes;
  for (int64_t value = 0; value < layout.countValues(); ++value) {
    Position at = layout.ofValue(value);
    Expr byte = column + (at.column + k / instruction.scaleBlock);
    // Whole words, so that the steps of a stage share their loads.
    Expr word =
        e.load(e.intType(32),
               stage.getAddress(side.firstRow + row + at.row, byte & -4), 4);
    codes.push_back((word >> ((byte & 3) * 8)) & 0xFF);
  }
  return makeVector(e, codes);
}

SmallVector<Fragment> MainLoop::readFragments(const Side &side, Expr step,
                                              Expr k) const {
  Exprs values = plan.vendor.readFragments(
      e, {.tile = side.values.getStage(step),
          .operand = side.operand,
          .lane = tile.lane,
          .row = side.firstRow,
          .byte = k * infoOf(side.operand.element).bits / 8,
          .count = side.fragments,
          .rows = side.fragmentRows});
  SmallVector<Fragment> fragments;
  for (int64_t index = 0; index < side.fragments; ++index) {
    Fragment fragment = {
        values[index], side.scales ? readScales(side, step, index, k) : Expr()};
    fragments.push_back(instruction.widen ? instruction.widen(e, fragment)
                                          : fragment);
  }
  return fragments;
}

Exprs MainLoop::multiplyStage(Expr step, ArrayRef<Expr> sums) const {
  auto multiply = [&](Expr k, ArrayRef<Expr> before) {
    SmallVector<Fragment> rows = readFragments(lhs, step, k);
    SmallVector<Fragment> columns = readFragments(rhs, step, k);
    // A further row of int8 ones sums the weights that the zero point meets.
    if (product.lhs.zeroPoint)
      rows.push_back({rows[0].values.like(0x01010101), Expr()});
    Exprs after;
    for (Fragment row : rows)
      for (Fragment column : columns)
        after.push_back(instruction.emit(e, row, column, before[after.size()]));
    return after;
  };
  // Unrolled, the steps of an emulation overlap until their temporaries spill.
  if (instruction.widen)
    return e.loop(e.i32(0), e.i32(plan.getStageK()), instruction.k, sums,
                  multiply);
  Exprs result(sums);
  for (int64_t k = 0; k < plan.getStageK(); k += instruction.k)
    result = multiply(e.i32(k), result);
  return result;
}

Exprs MainLoop::subtractZeroPoint(Exprs sums) const {
  const FragmentLayout &layout = instruction.result;
  Expr laneRow = tile.waveRow + layout.ofLane(tile.lane).first;
  int64_t count = lhs.fragments * rhs.fragments;
  for (int64_t i = 0; i < lhs.fragments; ++i) {
    Exprs points;
    for (int64_t value = 0; value < layout.countValues(); ++value) {
      Expr local = laneRow + (i * instruction.m + layout.ofValue(value).row);
      Expr row = clampRow(tile, tile.row + local.zext(64), product.m);
      points.push_back(
          product.lhs.loadZeroPoint(product.lhs.getBlock(row, e.i64(0)))
              .toInt());
    }
    Expr point = makeVector(e, points);
    for (int64_t j = 0; j < rhs.fragments; ++j) {
      Expr &sum = sums[i * rhs.fragments + j];
      sum = sum - point * sums[count + j];
    }
  }
  sums.truncate(count);
  return sums;
}

/// The f32 sums over a range of stages, whose first ones are under way.
Exprs MainLoop::sumStages(Expr begin, Expr end) {
  int64_t ahead = plan.tiling.stages - 1;
  int64_t lanes = instruction.result.countValues();
  bool isInteger =
      instruction.accumulator == MatrixInstruction::Accumulator::I32;
  Exprs sums((lhs.fragments + (product.lhs.zeroPoint ? 1 : 0)) * rhs.fragments,
             e.zero(isInteger ? e.intType(32, lanes) : e.floatType(lanes)));

  sums = e.loop(begin, end, 1, sums, [&](Expr step, ArrayRef<Expr> before) {
    if (plan.vendor.asyncCopy)
      plan.vendor.asyncCopy->wait(e, ahead - 1);
    // Past this, stage `step` is complete and the one before it is free.
    group.barrier();
    startCopies(step + ahead);
    Exprs after = multiplyStage(step, before);
    finishCopies();
    return after;
  });
  if (product.lhs.zeroPoint)
    sums = subtractZeroPoint(sums);
  return llvm::map_to_vector(sums, [](Expr sum) { return sum.toFloat(); });
}

Exprs MainLoop::emit() {
  Expr steps = ceilDiv(product.k, plan.getStageK());
  e.when(steps > 0, [&] {
    for (int64_t step = 0; step < plan.tiling.stages - 1; ++step) {
      startCopies(e.i64(step));
      finishCopies();
    }
  });

  Exprs sums;
  if (plan.mayOverflow) {
    int64_t safeSteps = kMaxIntegerK / plan.getStageK();
    sums.assign(lhs.fragments * rhs.fragments,
                e.zero(e.floatType(instruction.result.countValues())));
    sums = e.loop(e.i64(0), steps, safeSteps, sums,
                  [&](Expr first, ArrayRef<Expr> before) {
                    Exprs after =
                        sumStages(first, min(first + safeSteps, steps));
                    for (auto [sum, earlier] : llvm::zip_equal(after, before))
                      sum = earlier + sum;
                    return after;
                  });
  } else {
    sums = sumStages(e.i64(0), steps);
  }
  // No copy may outlive the workgroup's shared memory.
  if (plan.vendor.asyncCopy)
    plan.vendor.asyncCopy->wait(e, 0);
  return sums;
}

Exprs device::emitMainLoop(Workgroup &group, const Plan &plan,
                           const Product &product, const Tile &tile) {
  return MainLoop(group, plan, product, tile).emit();
}
