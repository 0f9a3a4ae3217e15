//===- Tile.cpp - The innermost loops of a product ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tile.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::cpu;

/// The `sliceSteps` vectors that a slice holds for the columns from `column`
/// on.
static Exprs widenSlice(Emitter &e, const MatmulPlan &plan, Expr segment,
                        Expr slice, Expr column) {
  const Dot &dot = plan.dot;
  int64_t lanes = dot.unit.lanes;
  Expr source = segment + (slice * kPanelColumns + column) * plan.unitBytes;
  if (plan.readsPackedWeights())
    return {e.load(dot.getVectorType(e), source)};

  unsigned bits = std::max(plan.weight.info().bits, 8U);
  Exprs steps = {e.load(e.intType(bits, lanes * dot.depth), source)};
  if (plan.sliceSteps == 2 && dot.isFloat())
    steps = {steps[0].zext(32), steps[0].zext(32) >> 4};
  else if (plan.sliceSteps == 2)
    steps = {steps[0] & 15, steps[0] >> 4};

  for (Expr &step : steps) {
    if (!dot.isFloat()) {
      step = widenToBytes(e, dot.unit, plan.weight.element, step,
                          plan.weightOffset);
      step = step.sext(32 / dot.depth).asInt();
      continue;
    }
    step = plan.weightValues.widen(e, step);
    if (plan.weightZeroPoint)
      step = step - e.load(e.intType(8, lanes),
                           segment + *plan.weightZeroPoint + column)
                        .toFloat();
  }
  return steps;
}

void cpu::emitWidenChunk(Emitter &e, const MatmulPlan &plan,
                         const Chunk &chunk) {
  e.repeat(chunk.segments, [&](Expr index) {
    Expr segment = chunk.weights + index * plan.weightSegmentBytes;
    e.repeat(e.i64(plan.segmentSteps / plan.sliceSteps), [&](Expr slice) {
      Expr first = index * plan.segmentSteps + slice * plan.sliceSteps;
      for (int64_t column = 0; column < kPanelColumns;
           column += plan.dot.unit.lanes)
        for (auto [step, weights] : llvm::enumerate(
                 widenSlice(e, plan, segment, slice, e.i64(column))))
          e.store(weights,
                  chunk.widened +
                      ((first + static_cast<int64_t>(step)) * kPanelRowBytes +
                       column * 4),
                  4 * plan.dot.unit.lanes);
    });
  });
}

namespace {
/// Emits a tile's work on one segment, for as many columns as fit in registers.
class SegmentEmitter {
public:
  SegmentEmitter(Emitter &e, const MatmulPlan &plan, const Chunk &chunk,
                 const Tile &tile, int64_t vectors, Expr column, Expr index)
      : e(e), plan(plan), dot(plan.dot), chunk(chunk), tile(tile),
        vectors(vectors), lanes(dot.unit.lanes), column(column), index(index),
        segment(chunk.weights + index * plan.weightSegmentBytes) {}

  void emit() {
    Exprs sums;
    for (int64_t row : llvm::seq(tile.rows))
      sums.append(vectors, plan.inputStart && !dot.finish
                               ? loadField(row, *plan.inputStart)
                               : e.zero(dot.getVectorType(e)));
    addScaled(e.loop(e.i64(0), e.i64(plan.segmentSteps), plan.passSteps, sums,
                     [&](Expr step, ArrayRef<Expr> carried) {
                       prefetch(step);
                       return multiply(step, Exprs(carried));
                     }));
  }

private:
  Expr columnOf(int64_t vector) const { return column + vector * lanes; }

  Expr loadField(int64_t row, int64_t field) const {
    int64_t offset =
        row * plan.recordBytes + plan.chunkSegments * 4 * plan.segmentSteps;
    return e
        .load(e.intType(32),
              tile.records + index * plan.fieldsBytes + (offset + field), 4)
        .splat(lanes);
  }

  Expr loadWeightField(int64_t vector, int64_t field, unsigned bits) const {
    return e.load(e.intType(bits, lanes),
                  segment + field + columnOf(vector) * (bits / 8));
  }

  void prefetch(Expr step) const;
  Exprs loadWeights(int64_t vector, Expr step) const;
  Exprs multiply(Expr firstStep, Exprs sums) const;
  Expr correct(Expr sum, int64_t row, int64_t vector) const;
  void addScaled(ArrayRef<Expr> sums) const;

  Emitter &e;
  const MatmulPlan &plan;
  const Dot &dot;
  const Chunk &chunk;
  const Tile &tile;
  int64_t vectors, lanes;
  Expr column, index, segment;
};
} // namespace

/// Spreads the tile's prefetches evenly over its passes, so that memory stays
/// busy while the tile computes.
void SegmentEmitter::prefetch(Expr step) const {
  auto fetch = [&](Expr address, int locality) {
    LLVM::Prefetch::create(e, address, 0, locality, 1);
  };
  int64_t groups = kPanelColumns / (vectors * lanes);
  int64_t segmentPasses = plan.segmentSteps / plan.passSteps;
  Expr pass = (column / (vectors * lanes) * plan.chunkSegments + index) *
                  segmentPasses +
              (step >> llvm::Log2_64(plan.passSteps));
  int64_t passBytes =
      llvm::divideCeilSigned(plan.weightSegmentBytes, segmentPasses * groups);

  bool alone = tile.sharers.getConstant() == 1;
  int64_t lines =
      llvm::divideCeilSigned(passBytes, kLineBytes * (alone ? 1 : 3));
  Expr stride = ceilDiv(passBytes, tile.sharers * lines);
  for (int64_t line : llvm::seq(lines))
    fetch(tile.ahead + (pass * lines + line) * stride, alone ? 3 : 2);
  if (alone)
    return;

  // The next tile's records follow this one's.
  int64_t tileBytes = tile.rows * plan.recordBytes;
  int64_t recordsPerPass = llvm::divideCeilSigned(
      tileBytes, groups * plan.chunkSegments * segmentPasses);
  for (int64_t at = 0; at < recordsPerPass; at += kLineBytes)
    fetch(tile.records + pass * recordsPerPass + (tileBytes + at), 3);
}

/// The weights of one or more steps from `step` on.
Exprs SegmentEmitter::loadWeights(int64_t vector, Expr step) const {
  if (!chunk.widened)
    return widenSlice(e, plan, segment, step >> (plan.sliceSteps - 1),
                      columnOf(vector));
  return {e.load(dot.getVectorType(e),
                 chunk.widened +
                     ((index * plan.segmentSteps + step) * kPanelRowBytes +
                      columnOf(vector) * 4),
                 4 * lanes)};
}

Exprs SegmentEmitter::multiply(Expr firstStep, Exprs sums) const {
  Type scalar = getElementTypeOrSelf(dot.getVectorType(e));
  Expr inputs = tile.records + (index * plan.segmentSteps + firstStep) * 4;
  int64_t together = chunk.widened ? 1 : plan.sliceSteps;
  for (int64_t step = 0; step < plan.passSteps; step += together) {
    SmallVector<Exprs> weights;
    for (int64_t vector : llvm::seq(vectors))
      weights.push_back(loadWeights(vector, firstStep + step));
    for (int64_t part : llvm::seq(together))
      for (int64_t row : llvm::seq(tile.rows)) {
        Expr input =
            e.load(scalar,
                   inputs + (row * plan.recordBytes + (step + part) * 4), 4)
                .splat(lanes);
        for (int64_t vector : llvm::seq(vectors)) {
          Expr &sum = sums[row * vectors + vector];
          sum = dot.accumulate(e, sum, weights[vector][part], input);
        }
      }
  }
  return sums;
}

/// An integer sum as the f32 sum of (a - za)(w - zw), which is
/// sum(a w) - zw sum(a) - za sum(w - zw).
Expr SegmentEmitter::correct(Expr sum, int64_t row, int64_t vector) const {
  if (dot.finish)
    sum = dot.finish(e, sum);
  if (dot.finish && plan.inputStart)
    sum = sum + loadField(row, *plan.inputStart);
  if (plan.inputSum && plan.weightZeroPoint)
    sum = sum - loadField(row, *plan.inputSum) *
                    loadWeightField(vector, *plan.weightZeroPoint, 8).sext(32);
  if (plan.inputZeroPoint && plan.weightSum)
    sum = sum - loadField(row, *plan.inputZeroPoint) *
                    loadWeightField(vector, *plan.weightSum, 32);
  return sum.toFloat();
}

void SegmentEmitter::addScaled(ArrayRef<Expr> sums) const {
  Exprs weightScales(vectors);
  if (plan.weightScale)
    for (int64_t vector : llvm::seq(vectors))
      weightScales[vector] = plan.weightScales.widen(
          e, loadWeightField(vector, *plan.weightScale,
                             infoOf(plan.weightScales.element).bits));

  for (int64_t row : llvm::seq(tile.rows)) {
    Expr inputScale =
        plan.inputScale ? loadField(row, *plan.inputScale).asFloat() : Expr();
    for (auto [vector, weightScale] :
         llvm::zip(llvm::seq(vectors), weightScales)) {
      Expr sum = correct(sums[row * vectors + vector], row, vector);
      // The scales meet first: either alone could overflow the sum.
      Expr scale = inputScale && weightScale ? inputScale * weightScale
                   : inputScale              ? inputScale
                                             : weightScale;
      Expr place = tile.sums + columnOf(vector) * 4 + row * kPanelRowBytes;
      // Volatile, or LLVM keeps a copy of each total in a register and spills
      // it.
      Expr total = e.wrap(LLVM::LoadOp::create(e, sum.getType(), place,
                                               4 * lanes, /*isVolatile=*/true));
      e.store(scale ? mulAdd(sum, scale, total) : sum + total, place,
              4 * lanes);
    }
  }
}

void cpu::emitTile(Emitter &e, const MatmulPlan &plan, const Chunk &chunk,
                   const Tile &tile) {
  const VectorUnit &unit = plan.dot.unit;
  auto vectors = static_cast<int64_t>(llvm::bit_floor<uint64_t>(
      std::min(kPanelColumns / unit.lanes, unit.accumulators / tile.rows)));
  e.loop(
      e.i64(0), e.i64(kPanelColumns), vectors * unit.lanes, [&](Expr column) {
        e.repeat(chunk.segments, [&](Expr index) {
          SegmentEmitter(e, plan, chunk, tile, vectors, column, index).emit();
        });
      });
}
