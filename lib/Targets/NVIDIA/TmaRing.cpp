//===- TmaRing.cpp - Stages that TMA fills --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "TmaRing.h"

using namespace mlir;

namespace quantir::device::nvidia {

/// Whether consumers need registers from the producer, which must then be a
/// whole warpgroup.
static bool movesRegisters(int64_t consumerWarps) {
  return consumerWarps * kWarp > kWarpgroup;
}

int64_t countRingThreads(int64_t consumerWarps) {
  return consumerWarps * kWarp +
         (movesRegisters(consumerWarps) ? kWarpgroup : kWarp);
}

Tiling fitRing(const Method &method, const Chip &chip, Tiling tiling,
               int64_t rowBytes, int64_t maxStages, int64_t reserved) {
  return fitStages(method, chip, tiling, rowBytes, maxStages,
                   reserved + BarrierRing::countBytes(maxStages));
}

Expr countPersistentGroups(Launcher &launcher, const Plan &plan) {
  // Half of the processors can draw all of memory's bandwidth, but the few of a
  // ragged last turn cannot.
  Expr count = plan.schedule.getCount();
  Expr room = launcher.countProcessors() * plan.tiling.residents;
  // How many turns a grouped product takes is not known here.
  if (plan.product.groups)
    return min(count, room);
  return ceilDiv(count, ceilDiv(count, room));
}

//===----------------------------------------------------------------------===//
// On the host
//===----------------------------------------------------------------------===//

/// The bytes of a row that a stage takes from global memory.
static int64_t countStoredBytes(const Plan &plan, const Side &side) {
  return plan.tiling.stageK * infoOf(side.staging.stored).bits / 8;
}

/// A plane is a tensor of tiles, so that those past the end of a band are zero.
static Expr encodePlane(Launcher &launcher, const Product &product,
                        const StagedPlane &staged, Expr base,
                        const StagedRows &rows) {
  if (!staged)
    return {};
  Expr tileBytes = launcher.getEmitter().i64(staged.plane->getTileBytes());
  Expr across = staged.plane->countTilesAcross(product.k);
  return launcher.encode(
      {.unit = TileMap::Unit::Words,
       .base = base,
       .sizes = {tileBytes / 4, across,
                 rows.planeBatches * staged.plane->countBands(rows.planeRows)},
       .strides = {tileBytes, tileBytes * across},
       .box = {staged.tileBytes / 4, staged.tilesAcross, staged.bands}});
}

static TmaRing::Maps encodeOperand(Launcher &launcher, const Plan &plan,
                                   const Side &side, const StagedRows &rows,
                                   const StageLayout::Operand &operand) {
  const Product &product = plan.product;
  int64_t spread = operand.rowBytes / countStoredBytes(plan, side);
  int64_t width = std::min<int64_t>(operand.rowBytes, 128);
  Expr values = launcher.encode(
      {.unit = spread > 1 ? TileMap::Unit::PaddedNibbles : TileMap::Unit::Bytes,
       .base = rows.values,
       .sizes = {rows.rowBytes * spread, rows.rows, rows.batches},
       .strides = {rows.rowBytes, rows.rowBytes * rows.rows},
       .box = {width, operand.rows, 1},
       .swizzleBytes = width > 16 ? width : 0});
  return {values,
          encodePlane(launcher, product, operand.scales, rows.scales, rows),
          encodePlane(launcher, product, operand.zeroPoints, rows.zeroPoints,
                      rows)};
}

TmaRing::Source::Source(Launcher &launcher, const Plan &plan,
                        const StageLayout &layout)
    : plan(plan), layout(layout),
      lhs(encodeOperand(launcher, plan, plan.method.lhs, plan.product.lhs,
                        layout.lhs)),
      rhs(encodeOperand(launcher, plan, plan.method.rhs, plan.product.rhs,
                        layout.rhs)) {}

//===----------------------------------------------------------------------===//
// On the device
//===----------------------------------------------------------------------===//

TmaRing::TmaRing(Workgroup &group, const Source &source, int64_t releases)
    : group(group), source(source), releases(releases),
      stages(group.allocate(source.plan.tiling.stages * source.layout.bytes,
                            kSwizzlePeriod)) {
  BarrierRing::operator=({group, source.plan.tiling.stages, 1, releases});
  group.e.when(eq(group.thread, kWarp), [&] {
    for (const Maps &maps : {source.lhs, source.rhs})
      for (Expr map : {maps.values, maps.scales, maps.zeroPoints})
        if (map)
          prefetchMap(group.e, map);
  });
}

Expr TmaRing::getStage(Expr cursor) const {
  return stages + getSlot(cursor) * source.layout.bytes;
}

void TmaRing::release(Expr cursor, Expr condition) const {
  syncWarp(group.e);
  // A single branch becomes a predicate. Nested ones make ptxas lose track of
  // the wgmmas in flight.
  Expr isFirst = eq(group.thread % kWarp, 0);
  group.e.when(condition ? isFirst & condition : isFirst,
               [&] { getEmpty(cursor).arrive(); });
}

void TmaRing::fill(const Work &work, Expr step, Expr cursor) const {
  const Plan &plan = source.plan;
  Barrier full = getFull(cursor);
  Expr stage = getStage(cursor);

  // A copy counts all of its box, in bounds or not, but no padding of nibbles.
  auto countBytes = [&](const Side &side, const StageLayout::Operand &operand) {
    return operand.rows * countStoredBytes(plan, side) +
           operand.scales.getBytes() + operand.zeroPoints.getBytes();
  };
  full.arriveExpecting(countBytes(plan.method.lhs, source.layout.lhs) +
                       countBytes(plan.method.rhs, source.layout.rhs));

  auto load = [&](const StageLayout::Operand &operand, const Maps &maps,
                  const StagedRows &rows, const Corner &corner,
                  bool isReadOnce) {
    int64_t width = source.layout.getValues(operand, stage).getPanelWidth();
    for (int64_t byte = 0; byte < operand.rowBytes; byte += width)
      loadBox(full, stage + (operand.offset + byte * operand.rows), maps.values,
              {step * operand.rowBytes + byte, corner.row, corner.batch},
              isReadOnce);

    for (auto [staged, map] : {std::pair(operand.scales, maps.scales),
                               {operand.zeroPoints, maps.zeroPoints}}) {
      if (!staged)
        continue;
      const Plane &plane = *staged.plane;
      loadBox(full, stage + staged.offset, map,
              {staged.getFirstByte(corner.planeRow) / 4,
               step * plan.tiling.stageK / plane.getTileK(),
               corner.planeBatch * plane.countBands(rows.planeRows) +
                   corner.planeRow / plane.layout.countRows()});
    }
  };
  load(source.layout.rhs, source.rhs, plan.product.rhs, work.getRhs(),
       plan.tiling.isOneTileHigh());
  load(source.layout.lhs, source.lhs, plan.product.lhs, work.getLhs(), false);
}

Exprs TmaRing::forEachStep(const Work &work, ArrayRef<Expr> values,
                           Step body) const {
  return group.e.loop(work.firstStep.zext(32), work.endStep.zext(32), 1, values,
                      [&](Expr step, ArrayRef<Expr> carried) {
                        Expr cursor = carried.back();
                        Exprs next = body(step, cursor, carried.drop_back());
                        next.push_back(advance(cursor));
                        return next;
                      });
}

void TmaRing::produce(Expr workgroups) const {
  source.plan.schedule.forEach(
      group, workgroups, {group.e.i32(0)},
      [&](const Work &work, ArrayRef<Expr> first) {
        return forEachStep(work, first,
                           [&](Expr step, Expr cursor, ArrayRef<Expr>) {
                             awaitEmpty(cursor);
                             fill(work, step, cursor);
                             return Exprs();
                           });
      });
}

void TmaRing::run(Expr workgroups, Expr warp,
                  function_ref<Expr(const Work &, Expr)> consume) const {
  // Two warpgroups and one share the 3 x 168 that the launch gives them.
  constexpr int64_t kConsumerRegisters = 232;
  constexpr int64_t kProducerRegisters = 40;
  Emitter &e = group.e;
  group.barrier();
  group.awaitInputs();
  e.when(
      warp < releases,
      [&] {
        if (movesRegisters(releases))
          growRegisters(e, kConsumerRegisters);
        source.plan.schedule.forEach(
            group, workgroups, {e.i32(0)},
            [&](const Work &work, ArrayRef<Expr> cursor) -> Exprs {
              return {consume(work, cursor[0])};
            });
      },
      [&] {
        if (movesRegisters(releases))
          shrinkRegisters(e, kProducerRegisters);
        e.when(eq(warp, releases),
               [&] { inOneLane(e, [&] { produce(workgroups); }); });
      });
}

} // namespace quantir::device::nvidia
