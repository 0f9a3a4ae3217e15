//===- Tcgen05Loop.cpp - The warps of a tcgen05 product -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tcgen05Loop.h"

using namespace mlir;

namespace quantir::device::nvidia::tcgen05 {

constexpr int64_t kWarps = kWarpgroup / kWarp;

void Loop::launch(Launcher &launcher, StringRef name, const Plan &plan) {
  Shares shares(plan.method, plan.tiling);
  TmaRing::Source source(launcher, plan, {plan.method, plan.tiling});
  ResultMap result(launcher, plan, shares.isSwapped ? 0 : kChunkColumns);
  Expr workgroups = countPersistentGroups(launcher, plan);
  // Only whole warpgroups can give up registers.
  int64_t threads = (shares.finishers + shares.wideners) * kWarpgroup +
                    (shares.finisherRegisters != 0 ? kWarpgroup : 2 * kWarp);
  auto body = [&](Workgroup &group) {
    Loop loop(group, source, result, shares, workgroups);
    loop.prepare();
    group.awaitInputs();
    loop.dispatch();
  };
  launcher.launch(name, workgroups, threads, body, plan.tiling.residents);
}

/// The issuer's commit, and an arrival from each warp that reads a stage.
static int64_t countReleases(const Method &method, const Shares &shares) {
  int64_t readers = shares.wideners + (method.run != 0 ? shares.finishers : 0);
  return 1 + readers * kWarps;
}

Loop::Loop(Workgroup &group, const TmaRing::Source &source,
           const ResultMap &result, const Shares &shares, Expr workgroups)
    : group(group), e(group.e), plan(source.plan), layout(source.layout),
      result(result), shares(shares), workgroups(workgroups),
      a(shares.isSwapped
            ? Input{plan.method.rhs, layout.rhs, &Work::column, shares.aScales}
            : Input{plan.method.lhs, layout.lhs, &Work::planeRow,
                    shares.aScales}),
      b(shares.isSwapped ? Input{plan.method.lhs, layout.lhs, &Work::planeRow,
                                 shares.bScales}
                         : Input{plan.method.rhs, layout.rhs, &Work::column,
                                 shares.bScales}),
      stages(group, source, countReleases(plan.method, shares)),
      sums(group, shares.sumSlots, 1, shares.finishers * kWarps),
      warp(getWarp(group)) {
  if (shares.wideners != 0)
    weights = {group, shares.weightSlots, shares.wideners * kWarps, 1};
}

static int64_t getIssuer(const Shares &shares) {
  return (shares.finishers + shares.wideners) * kWarps;
}

void Loop::prepare() {
  auto meet = [&] {
    fenceBeforeSync(e);
    group.barrier();
    fenceAfterSync(e);
  };
  Expr address = group.allocate(4);
  int64_t bytes = Shares::countBufferBytes(plan.tiling);
  buffer = group.allocate(shares.finishers * kWarps * bytes, kSwizzlePeriod) +
           warp * bytes;
  e.when(eq(warp, getIssuer(shares)),
         [&] { allocate(e, address, shares.columns); });
  meet();
  memory = e.load(e.getI32Type(), address, 4);

  std::optional<Element> scale = plan.method.instruction->scale;
  for (const Input &input : {a, b}) {
    if (!scale || input.side.scaleUse == ScaleUse::Instruction)
      continue;
    Expr ones = e.i32(encode(*scale, 1, Rounding::NearestEven) * 0x01010101);
    e.when(warp < kWarps, [&] {
      store(e, getQuarter(memory + input.scales, warp),
            ones.splat(kUnitColumns));
      awaitStores(e);
    });
    meet();
  }
}

void Loop::dispatch() {
  bool moves = shares.finisherRegisters != 0;
  int64_t issuer = getIssuer(shares);
  // The finishers are the last to use tensor memory.
  auto meet = [&] {
    syncThreads(e, e.i32(1), shares.finishers * kWarpgroup + kWarp);
  };
  auto runFinisher = [&] {
    if (moves)
      growRegisters(e, shares.finisherRegisters);
    plan.method.run == 0 ? drain() : promote();
    fenceBeforeSync(e);
    meet();
    if (result.map)
      inOneLane(e, [&] { awaitStoreReads(e, 0); });
  };
  auto runIssuer = [&] {
    inOneLane(e, [&] { issue(); });
    syncWarp(e);
    meet();
    fenceAfterSync(e);
    deallocate(e, memory, shares.columns);
  };
  auto runLoader = [&] { inOneLane(e, [&] { stages.produce(workgroups); }); };

  e.when(warp < shares.finishers * kWarps, runFinisher, [&] {
    if (moves)
      shrinkRegisters(e, shares.otherRegisters);
    if (shares.wideners != 0)
      e.when(warp < issuer, [&] { widen(); });
    e.when(eq(warp, issuer), runIssuer);
    e.when(eq(warp, issuer + 1), runLoader);
  });
}

Expr Loop::getSums(Expr cursor) const {
  Expr index = shares.sumSlots == 1 ? cursor : BarrierRing::getSlot(cursor);
  return memory + index * shares.stride;
}

Expr Loop::getWeights(Expr cursor) const {
  return memory + shares.weights +
         BarrierRing::getSlot(cursor) * shares.weightColumns;
}

Expr Loop::countLiveRows(const Work &work) const {
  Expr rows = shares.isSwapped ? work.endRow : plan.product.n;
  std::optional<int64_t> known = rows.getConstant();
  // A branch at each run pays only where most tiles are ragged.
  bool pays = plan.method.run == 0 || (shares.isSwapped && plan.tiling.maxRows);
  if (!pays || shares.n == kChunkColumns || (known && *known % shares.n == 0))
    return e.i32(shares.n);
  Expr first = shares.isSwapped ? work.row : work.column;
  Expr live = min(rows - first, shares.n).zext(32);
  return (live + (kChunkColumns - 1)) & -kChunkColumns;
}

Expr Loop::isLive(Expr column, Expr live) const {
  return live.getConstant() == shares.n ? eq(live, shares.n) : column < live;
}

void Loop::releaseStage(Expr cursor) const {
  fenceAsyncProxy(e);
  stages.release(cursor);
}

void Loop::handOver(Barrier barrier) const {
  fenceBeforeSync(e);
  syncWarp(e);
  inOneLane(e, [&] { barrier.arrive(); });
}

Expr Loop::loadEntry(const StagedPlane &plane, Expr stage, Expr first, Expr row,
                     Expr k) const {
  int64_t bytes = plane.plane->getEntryBytes();
  return e
      .load(e.intType(8 * bytes), stage + plane.locate(first, row, k), bytes)
      .zext(32);
}

} // namespace quantir::device::nvidia::tcgen05
