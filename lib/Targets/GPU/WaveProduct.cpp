//===- WaveProduct.cpp - A wave's share of a stage ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantir/Codegen/Numerics.h"
#include "quantir/Targets/GPU/Stage.h"
#include "quantir/Targets/GPU/Vendor.h"

#include <map>

using namespace mlir;
using namespace quantir;
using namespace quantir::device;

/// Reads one operand of the instruction from a stage.
struct WaveProduct::Reader {
  /// The fragments of the instruction that starts at element `k` of the stage.
  /// Calls must follow K.
  SmallVector<Fragment> read(int64_t k);
  /// The f32 scale for the sums in row `row` from `laneRow` on; null if none.
  Expr loadPartialScale(Expr laneRow, int64_t row, int64_t k);

  Exprs readStored(int64_t k) const;
  /// The word with a plane's entry for the element `at` from `origin`, and the
  /// entry's byte in it.
  std::pair<Expr, int64_t> loadWord(const StagedPlane &plane,
                                    std::pair<Expr, Expr> origin,
                                    Position at) const;
  Expr loadEntry(const StagedPlane &plane, std::pair<Expr, Expr> origin,
                 Position at) const;

  const WaveProduct &wave;
  Emitter &e;
  const Side &side;
  const MatrixInstruction::Operand &operand;
  const StageLayout::Operand &place;
  Expr stage;
  /// The tile's first row in the planes, and the wave's in the tile.
  Expr tileRow;
  Expr firstRow;
  int64_t fragments;
  int64_t fragmentRows;
  bool isUniform;

  decltype(Hooks::getWeights) getWeights = nullptr;
  /// For each fragment, what its last stored one gave.
  SmallVector<Exprs> widened = {};
  std::map<Position, Expr> partialScales = {};
};

std::pair<Expr, int64_t>
WaveProduct::Reader::loadWord(const StagedPlane &plane,
                              std::pair<Expr, Expr> origin, Position at) const {
  // The two share no bits, so their offsets add, and one is a constant.
  Expr own = plane.locate(tileRow, origin.first, origin.second);
  Expr fixed = plane.locate(e.i64(0), e.i32(at.row), e.i32(at.column));
  int64_t distance = fixed.getConstant().value_or(0) - plane.offset;
  if (plane.plane->getEntryBytes() == 4)
    return {e.load(e.intType(32), stage + own + distance, 4), 0};
  Expr word = e.load(e.intType(32), stage + (own & -4) + (distance & -4), 4);
  return {word >> (own & 3) * 8, distance & 3};
}

Expr WaveProduct::Reader::loadEntry(const StagedPlane &plane,
                                    std::pair<Expr, Expr> origin,
                                    Position at) const {
  auto [word, byte] = loadWord(plane, origin, at);
  return plane.plane->getEntryBytes() == 4 ? word : word >> byte * 8 & 0xFF;
}

Exprs WaveProduct::Reader::readStored(int64_t k) const {
  int64_t byte = k * side.sharedBits / 8;
  int64_t words = operand.layout.countValues() * operand.getRegisterBits() / 32;
  if (getWeights)
    return llvm::map_to_vector(llvm::seq(fragments), [&](int64_t index) {
      return getWeights(index, byte, words);
    });
  SharedTile tile = wave.layout.getValues(place, stage);
  return wave.plan.method.vendor->readFragments(
      e, {.tile = tile.dropPanels(byte / tile.getPanelWidth()),
          .layout = operand.layout,
          .bits = operand.getRegisterBits(),
          .lane = wave.lane,
          .row = firstRow,
          .byte = e.i32(byte % tile.getPanelWidth()),
          .count = fragments,
          .rows = fragmentRows});
}

SmallVector<Fragment> WaveProduct::Reader::read(int64_t k) {
  const MatrixInstruction &instruction = wave.instruction;
  int64_t step = k / instruction.k % side.getExpansion();
  if (step == 0) {
    Exprs stored = readStored(k);
    auto [row, column] = operand.layout.ofLane(wave.lane);
    widened.clear();
    for (int64_t index = 0; index < fragments; ++index) {
      auto loadNumber = [&, row, column](const Plane &plane, Position at) {
        return loadEntry(
            &plane == place.scales.plane ? place.scales : place.zeroPoints,
            {firstRow + row, plane.block < instruction.k ? column : e.i32(0)},
            {index * fragmentRows + at.row, k + at.column});
      };
      widened.push_back(
          widenWeights(e, side, operand.layout, stored[index], loadNumber));
    }
  }

  SmallVector<Fragment> result;
  for (int64_t index = 0; index < fragments; ++index) {
    Fragment &fragment =
        result.emplace_back(Fragment{side.element, widened[index][step]});
    if (side.scaleUse != ScaleUse::Instruction)
      continue;
    auto [row, block] = operand.scaleLayout.ofLane(wave.lane);
    std::tie(fragment.scales, fragment.firstScale) =
        loadWord(place.scales, {firstRow + row, block * instruction.scaleBlock},
                 {index * fragmentRows, k});
  }
  return result;
}

Expr WaveProduct::Reader::loadPartialScale(Expr laneRow, int64_t row,
                                           int64_t k) {
  if (side.scaleUse != ScaleUse::Partial)
    return {};
  const Plane &plane = *place.scales.plane;
  Position at = {isUniform ? 0 : row, k / plane.block * plane.block};
  Expr &scale = partialScales[at];
  if (!scale) {
    Expr origin = isUniform ? firstRow : firstRow + laneRow;
    scale =
        emitDecode(plane.type, loadEntry(place.scales, {origin, e.i32(0)}, at));
  }
  return scale;
}

WaveProduct::WaveProduct(Emitter &e, const Plan &plan, const Work &work,
                         Expr thread, const StageLayout &layout)
    : e(e), plan(plan), instruction(*plan.method.instruction), work(work),
      layout(layout) {
  const Tiling &tiling = plan.tiling;
  int64_t lanes = instruction.result.countLanes();
  Expr wave = thread / lanes;
  lane = thread % lanes;
  waveRow = wave / tiling.waveColumns % tiling.waveRows *
            (tiling.rows / tiling.waveRows);
  waveColumn =
      wave % tiling.waveColumns * (tiling.columns / tiling.waveColumns);
}

WaveProduct::Reader WaveProduct::getReader(bool isA, Expr stage) const {
  const Tiling &tiling = plan.tiling;
  bool isWeight = isA == tiling.isSwapped;
  const Side &side = isWeight ? plan.method.rhs : plan.method.lhs;
  int64_t rows = isWeight ? tiling.columns / tiling.waveColumns
                          : tiling.rows / tiling.waveRows;
  int64_t fragmentRows = isA ? instruction.m : instruction.n;
  return {.wave = *this,
          .e = e,
          .side = side,
          .operand = instruction.getOperand(isA, side.element),
          .place = isWeight ? layout.rhs : layout.lhs,
          .stage = stage,
          .tileRow = isWeight ? work.column : work.planeRow,
          .firstRow = isWeight ? waveColumn : waveRow,
          .fragments = rows / fragmentRows,
          .fragmentRows = fragmentRows,
          .isUniform = isWeight && side.hasUniformScale(rows)};
}

static bool sumsIntegers(const MatrixInstruction &instruction) {
  return instruction.accumulator == MatrixInstruction::Accumulator::I32;
}

Exprs WaveProduct::start() const {
  int64_t lanes = instruction.result.countValues();
  bool isInteger = sumsIntegers(instruction) && plan.method.run == 0;
  return Exprs(getReader(true, {}).fragments * getReader(false, {}).fragments,
               e.zero(isInteger ? e.intType(32, lanes) : e.floatType(lanes)));
}

Exprs WaveProduct::multiply(Expr stage, ArrayRef<Expr> before,
                            const Hooks &hooks) const {
  Reader a = getReader(true, stage), b = getReader(false, stage);
  (plan.tiling.isSwapped ? a : b).getWeights = hooks.getWeights;
  const FragmentLayout &result = instruction.result;
  std::pair<Expr, Expr> own = result.ofLane(lane);
  int64_t run = std::min(plan.method.run, plan.tiling.stageK);
  // Small integers added to the bits of 1.5 * 2^23 add to its value, and a
  // subtraction is several times faster than a conversion.
  bool isInteger = sumsIntegers(instruction);
  Expr origin = e.f32(isInteger ? 0x1.8p23 : 0).splat(result.countValues());

  auto promote = [&](Expr total, Expr sum, int64_t i, int64_t j, int64_t k) {
    if (isInteger)
      sum = sum.asFloat() - origin;
    Exprs scales;
    for (int64_t value = 0; value < result.countValues(); ++value) {
      Position at = result.ofValue(value);
      Expr x = a.loadPartialScale(own.first, i * instruction.m + at.row, k);
      Expr y = b.loadPartialScale(own.second, j * instruction.n + at.column, k);
      if (x || y)
        scales.push_back(x && y ? x * y : (x ? x : y));
    }
    return scales.empty() ? total + sum
                          : mulAdd(sum, makeVector(e, scales), total);
  };

  Exprs totals(before);
  Exprs sums(before);
  for (int64_t k = 0; k < plan.tiling.stageK; k += instruction.k) {
    if (auto separate = plan.method.vendor->separateRuns;
        separate && run != 0 && k != 0 && k % run == 0)
      separate(e);
    SmallVector<Fragment> rows = a.read(k), columns = b.read(k);
    if (run != 0 && k % run == 0)
      llvm::fill(sums, isInteger ? origin.asInt() : origin);
    for (auto [index, sum] : llvm::enumerate(sums))
      sum = instruction.emit(e, rows[index / b.fragments],
                             columns[index % b.fragments], sum);
    if (hooks.afterInstructions && k + instruction.k == plan.tiling.stageK)
      hooks.afterInstructions();
    if (run != 0 && (k + instruction.k) % run == 0)
      for (int64_t index = 0; index < std::ssize(sums); ++index)
        totals[index] = promote(totals[index], sums[index], index / b.fragments,
                                index % b.fragments, k);
  }
  return run != 0 ? totals : sums;
}

Sums WaveProduct::finish(ArrayRef<Expr> totals) const {
  bool isSwapped = plan.tiling.isSwapped;
  const FragmentLayout &result = instruction.result;
  int64_t across = getReader(false, {}).fragments;
  // Ordered by position, neighbours in a row follow each other.
  std::map<Position, Expr> ordered;
  for (auto [index, total] : llvm::enumerate(totals))
    for (int64_t value = 0; value < result.countValues(); ++value) {
      Position at = result.ofValue(value);
      at.row += static_cast<int64_t>(index) / across * instruction.m;
      at.column += static_cast<int64_t>(index) % across * instruction.n;
      ordered[isSwapped ? Position{at.column, at.row} : at] =
          total.lane(value).toFloat();
    }
  auto [row, column] = result.ofLane(lane);
  if (isSwapped)
    std::swap(row, column);
  return {waveRow + row, waveColumn + column,
          llvm::to_vector(llvm::make_first_range(ordered)),
          Exprs(llvm::make_second_range(ordered))};
}
