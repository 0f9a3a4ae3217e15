//===- WarpgroupProduct.cpp - A tile's sums by wgmma ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "WarpgroupProduct.h"
#include "NVIDIA.h"

#include "quantir/Codegen/Numerics.h"

using namespace mlir;

namespace quantir::device::nvidia {

/// The registers of a thread that totals and partial sums may take together.
constexpr int64_t kSumRegisters = 192;
/// The rows of `b` in a wgmma where each has a scale, which takes a register
/// too.
constexpr int64_t kScaledWidth = 64;

WarpgroupProduct::Operand WarpgroupProduct::getOperand(bool isWeight) const {
  const StageLayout &layout = ring.getLayout();
  return isWeight ? Operand{plan.method.rhs, layout.rhs, work.column, true}
                  : Operand{plan.method.lhs, layout.lhs, work.planeRow, false};
}

WarpgroupProduct::WarpgroupProduct(Emitter &e, const Plan &plan,
                                   const TmaRing &ring, const Work &work,
                                   Expr warp, Expr lane)
    : e(e), plan(plan), ring(ring), work(work), lane(lane),
      a(getOperand(plan.tiling.isSwapped)),
      b(getOperand(!plan.tiling.isSwapped)),
      blocks(a.staged.rows /
             (plan.tiling.waveRows * plan.tiling.waveColumns * kWgmmaRows)),
      groupRow((warp >> 2) * (blocks * kWgmmaRows)),
      warpRow(groupRow + (warp & 3) * kWgmmaWarpRows), n(b.staged.rows),
      span(plan.tiling.stageK) {
  std::tie(a.row, b.row) = getWgmmaSums(n).ofLane(lane);
  a.row = a.row + warpRow;
  const Method &method = plan.method;
  if (method.run != 0) {
    span = std::min(span, method.run);
    while (countTotals() + n / 2 > kSumRegisters)
      n /= 2;
    if (b.side.scaleUse == ScaleUse::Partial && !b.hasUniformScale(n))
      n = std::min(n, kScaledWidth);
    sets =
        countTotals() + n > kSumRegisters || span == plan.tiling.stageK ? 1 : 2;
  }
  // The fragments of one group are widened while those of another are in use,
  // so both must fit beside the sums. Narrow wgmmas end too soon to hide the
  // wait for a short group.
  int64_t widenedK = b.staged.rows <= 64 ? 128 : 2 * method.instruction->k;
  depth = a.side.widening ? std::min(span, widenedK) : span;
}

SmallVector<WarpgroupProduct::Group> WarpgroupProduct::listGroups() const {
  SmallVector<Group> groups;
  for (int64_t first = 0; first < plan.tiling.stageK; first += span)
    for (int64_t block = 0; block < blocks; ++block)
      for (int64_t column = 0; column < b.staged.rows; column += n)
        for (int64_t k = first; k < first + span; k += depth)
          groups.push_back({block, column, k});
  return groups;
}

MutableArrayRef<Expr> WarpgroupProduct::getTotals(const Group &group) {
  return MutableArrayRef(registers).slice(
      (group.block * b.staged.rows + group.column) / 2, n / 2);
}

MutableArrayRef<Expr> WarpgroupProduct::getPartials(int64_t set) {
  return MutableArrayRef(registers).slice(countTotals() + set * n / 2, n / 2);
}

//===----------------------------------------------------------------------===//
// Reading a stage
//===----------------------------------------------------------------------===//

/// The entry for the thread's first row plus `row`.
Expr WarpgroupProduct::loadCode(const Operand &operand,
                                const StagedPlane &plane, int64_t row,
                                int64_t k) const {
  // The two rows have no bit in common, so their offsets add, and all but one
  // part of the address is constant.
  Expr own = plane.locate(operand.first, operand.row, e.i32(0));
  Expr fixed = plane.locate(e.i64(0), e.i32(row), e.i32(k)) - plane.offset;
  Expr word = e.load(e.intType(32), stage + own + (fixed & -4), 4);
  return plane.plane->getEntryBytes() == 4 ? word
                                           : word >> (fixed & 3) * 8 & 0xFF;
}

Exprs WarpgroupProduct::getA(int64_t block, int64_t k) {
  SharedTile tile = ring.getLayout().getValues(a.staged, stage);
  int64_t row = block * kWgmmaRows;
  int64_t byte = k * a.side.sharedBits / 8;
  if (!a.side.widening)
    return {describeMatrix(e, tile.dropRows(row), groupRow, byte)};
  if (auto found = widened.find({block, k}); found != widened.end())
    return found->second;

  const MatrixInstruction &instruction = *plan.method.instruction;
  const FragmentLayout &layout =
      instruction.getOperand(true, a.side.element).layout;
  int64_t width = tile.getPanelWidth();
  Expr stored =
      readMatrices(e, {tile.dropPanels(byte / width).dropRows(row), layout,
                       infoOf(a.side.element).bits, lane, warpRow,
                       e.i32(byte % width), 1, kWgmmaWarpRows})[0];
  Exprs fragments = widenWeights(
      e, a.side, layout, stored, [&](const Plane &plane, Position at) {
        const StageLayout::Operand &staged = a.staged;
        return loadCode(a,
                        &plane == staged.scales.plane ? staged.scales
                                                      : staged.zeroPoints,
                        row + at.row, k + at.column);
      });
  int64_t next = k;
  for (Expr fragment : fragments) {
    for (int64_t word = 0; word < fragment.getLanes(); ++word)
      widened[{block, next}].push_back(fragment.lane(word));
    next += instruction.k;
  }
  return widened[{block, k}];
}

/// The factor of each of the group's sums; none if they have no partial scales.
Exprs WarpgroupProduct::loadScales(const Group &group) const {
  std::map<int64_t, Expr> ofA;
  std::map<int64_t, Expr> ofB;
  auto load = [&](const Operand &operand, std::map<int64_t, Expr> &known,
                  int64_t row, int64_t rows) -> Expr {
    if (operand.side.scaleUse != ScaleUse::Partial)
      return {};
    if (operand.hasUniformScale(rows))
      row -= row % rows;
    Expr &scale = known[row];
    if (!scale) {
      const StagedPlane &plane = operand.staged.scales;
      scale =
          emitDecode(plane.plane->type, loadCode(operand, plane, row, group.k));
    }
    return scale;
  };

  Exprs factors;
  FragmentLayout layout = getWgmmaSums(n);
  for (int64_t value = 0; value < n / 2; ++value) {
    Position at = layout.ofValue(value);
    Expr x = load(a, ofA, group.block * kWgmmaRows + at.row, kWgmmaWarpRows);
    Expr y = load(b, ofB, group.column + at.column, n);
    factors.push_back(x && y ? x * y : x ? x : y);
  }
  return factors;
}

//===----------------------------------------------------------------------===//
// Multiplying
//===----------------------------------------------------------------------===//

void WarpgroupProduct::start(const Group &group, MutableArrayRef<Expr> sums) {
  SharedTile tile = ring.getLayout().getValues(b.staged, stage);
  SmallVector<Wgmma> wgmmas;
  for (int64_t k = group.k; k < group.k + depth;
       k += plan.method.instruction->k) {
    Exprs left = getA(group.block, k);
    if (a.side.widening)
      pinRegisters(e, left);
    wgmmas.push_back({a.side.element, b.side.element, n, left,
                      describeMatrix(e, tile, e.i32(group.column),
                                     k * infoOf(b.side.element).bits / 8),
                      sets == 0 || k % span != 0});
  }
  openWgmmas(e);
  for (const Wgmma &wgmma : wgmmas)
    wgmma.start(e, sums);
  commitWgmmas(e);
}

/// One group is always under way, so a stage is released during the next.
void WarpgroupProduct::accumulate(Expr step, Expr previous) {
  for (auto [index, group] : llvm::enumerate(listGroups())) {
    start(group, getTotals(group));
    awaitWgmmas(e, 1);
    if (index == 0)
      ring.release(previous, step > work.firstStep.zext(32));
  }
}

/// Where registers hold two sets of partial sums, one is added to the totals
/// while the other is computed. Otherwise the other warpgroup keeps the tensor
/// cores busy meanwhile.
void WarpgroupProduct::promote(Expr cursor) {
  int64_t set = 0;
  // The last group of a run that is still to be added, and its set.
  std::optional<std::pair<Group, int64_t>> ended;
  auto retire = [&](int64_t pending, bool isLast) {
    auto [group, itsSet] = *std::exchange(ended, std::nullopt);
    Exprs factors = loadScales(group);
    awaitWgmmas(e, pending);
    MutableArrayRef<Expr> sums = getPartials(itsSet);
    pinRegisters(e, sums);
    if (isLast)
      ring.release(cursor);
    MutableArrayRef<Expr> totals = getTotals(group);
    for (auto [total, sum, factor] : llvm::zip_equal(totals, sums, factors))
      total =
          factor ? mulAdd(sum.toFloat(), factor, total) : total + sum.toFloat();
    pinRegisters(e, totals);
  };

  for (const Group &group : listGroups()) {
    if (ended && sets == 1)
      retire(0, false);
    start(group, getPartials(set));
    bool endsRun = (group.k + depth) % span == 0;
    if (ended)
      retire(1, false);
    else if (!endsRun)
      awaitWgmmas(e, 1);
    if (endsRun) {
      ended = {group, set};
      set = (set + 1) % sets;
    }
  }
  retire(0, true);
}

Expr WarpgroupProduct::run(Expr cursor) {
  Expr zero = infoOf(a.side.element).isInteger() ? e.i32(0) : e.f32(0);
  // Partial sums are carried too, or ptxas gives each run registers of its own.
  Exprs carried(countTotals(), sets == 0 ? zero : e.f32(0));
  pinRegisters(e, carried);
  if (sets != 0) {
    carried.append(sets * n / 2, zero);
    pinRegisters(e, MutableArrayRef(carried).drop_front(countTotals()));
  }
  // The cursor of the step before, and then that of the step.
  carried.append(2, cursor);
  registers = ring.forEachStep(
      work, carried, [&](Expr step, Expr current, ArrayRef<Expr> values) {
        registers.assign(values.drop_back());
        stage = ring.getStage(current);
        widened.clear();
        ring.awaitFull(current);
        if (sets == 0)
          accumulate(step, values.back());
        else
          promote(current);
        registers.push_back(current);
        return registers;
      });
  cursor = registers.pop_back_val();
  Expr last = registers.pop_back_val();
  if (sets == 0) {
    awaitWgmmas(e, 0);
    pinRegisters(e, registers);
    ring.release(last);
  }
  return cursor;
}

SmallVector<Sums, 0> WarpgroupProduct::getSums(int64_t width) const {
  width = std::min(width, b.staged.rows);
  bool isSwapped = plan.tiling.isSwapped;
  FragmentLayout layout = getWgmmaSums(width);
  SmallVector<Sums, 0> parts;
  // Parts that share rows of `b` share addresses, which would spill if they had
  // to outlive the others.
  for (int64_t first = 0; first < b.staged.rows; first += width)
    for (int64_t block = 0; block < blocks; ++block) {
      const Expr *total = &registers[(block * b.staged.rows + first) / 2];
      Sums &sums = parts.emplace_back();
      sums.row = isSwapped ? b.row : a.row;
      sums.column = isSwapped ? a.row : b.row;
      for (int64_t value = 0; value < width / 2; ++value) {
        Position at = layout.ofValue(value);
        at = {at.row + block * kWgmmaRows, at.column + first};
        sums.positions.push_back(isSwapped ? Position{at.column, at.row} : at);
        sums.values.push_back(total++->toFloat());
      }
    }
  return parts;
}

} // namespace quantir::device::nvidia
