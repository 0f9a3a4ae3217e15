//===- WgmmaLoop.cpp - The main loop of sm_90a ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "NVIDIA.h"
#include "TileStore.h"
#include "WarpgroupProduct.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;

namespace quantir::device::nvidia {

constexpr int64_t kMaxStages = 12;
/// The rows of `b` that plain stores finish at a time.
constexpr int64_t kStoreWidth = 32;

/// The warpgroups that multiply.
static int64_t countConsumers(const Tiling &tiling) {
  return tiling.waveRows * tiling.waveColumns;
}

static bool hasShortRuns(const Method &method) {
  return method.run != 0 && method.run < 128;
}

/// Tokens take the narrow side, and the ring is deep enough in weights to cover
/// the latency of memory. Where one warpgroup keeps up with memory, its
/// narrower tiles more often fill the chip with no split of K.
static Tiling chooseSmall(const Method &method, const Chip &chip,
                          int64_t rows) {
  int64_t consumers = method.rhs.widening || hasShortRuns(method) ? 2 : 1;
  return fitRing(method, chip,
                 {.maxRows = rows,
                  .rows = rows,
                  .columns = consumers * kWgmmaRows,
                  .isSwapped = true,
                  .waveColumns = consumers},
                 256 / consumers, kMaxStages,
                 consumers * TileStore::kBufferBytes);
}

static Tiling chooseLarge(const Method &method, const Chip &chip,
                          int64_t maxColumns) {
  constexpr int64_t kConsumers = 2;
  bool scalesRows = method.lhs.scaleUse == ScaleUse::Partial;
  bool scalesColumns = method.rhs.scaleUse == ScaleUse::Partial &&
                       !method.rhs.hasUniformScale(128);
  // Only `a` can be in registers, and a thread has sums for just two of its
  // rows.
  bool isSwapped = method.rhs.widening || scalesColumns;
  // Short runs need a second set of partial sums.
  bool isLean = !hasShortRuns(method) && !(isSwapped && scalesRows);
  return fitRing(method, chip,
                 {.rows = 128,
                  .columns = isLean ? maxColumns : 128,
                  .isSwapped = isSwapped,
                  .waveRows = isSwapped ? 1 : kConsumers,
                  .waveColumns = isSwapped ? kConsumers : 1},
                 128, kMaxStages, kConsumers * TileStore::kBufferBytes);
}

static SmallVector<Tiling> chooseTilings(const Method &method,
                                         const Chip &chip) {
  Tiling medium = chooseLarge(method, chip, 128);
  medium.maxRows = 512;
  medium.leastSplitK = 2048;
  return {chooseSmall(method, chip, 16), chooseSmall(method, chip, 64), medium,
          chooseLarge(method, chip, 256)};
}

/// With a short K, storing takes much of a tile's time. The ring then gives up
/// stages, so that all of a tile's results can leave during the next tile.
static Plan makeRoomForResults(Plan plan, const Chip &chip) {
  constexpr int64_t kShortK = 4096;
  constexpr int64_t kLeastStages = 3;
  Tiling &tiling = plan.tiling;
  int64_t room =
      chip.sharedBytes - kSwizzlePeriod - tiling.rows * tiling.columns * 2;
  int64_t stages = room / StageLayout(plan.method, tiling).bytes;
  std::optional<int64_t> k = plan.product.k.getConstant();
  if (infoOf(plan.product.result.element).bits == 16 && k && *k <= kShortK &&
      stages >= kLeastStages)
    tiling.stages = std::min(tiling.stages, stages);
  return plan;
}

static void launch(Launcher &launcher, StringRef name, const Plan &given) {
  Plan plan = makeRoomForResults(given, launcher.getChip());
  int64_t consumers = countConsumers(plan.tiling);
  int64_t warps = consumers * kWarpgroup / kWarp;
  TmaRing::Source source(launcher, plan, {plan.method, plan.tiling});
  TileStore store(launcher, plan);
  Expr workgroups = countPersistentGroups(launcher, plan);
  // A parameter that hides which sums lie past a static M or N. ptxas would
  // drop their additions, and then serialize the wgmmas.
  Emitter &host = launcher.getEmitter();
  Expr zero = host.wrap(LLVM::FreezeOp::create(host, Value(host.i64(0))));
  auto body = [&](Workgroup &group) {
    Emitter &e = group.e;
    TmaRing ring(group, source, warps);
    store.allocate(group, consumers);
    Expr warp = getWarp(group);
    Expr lane = group.thread % kWarp;
    ring.run(workgroups, warp, [&](const Work &work, Expr cursor) {
      WarpgroupProduct product(e, plan, ring, work, warp, lane);
      cursor = product.run(cursor);
      e.when(
          store.canStore(work),
          [&] {
            for (const Sums &sums : product.getSums(TileStore::kSide))
              store.store(work, sums, warp, lane);
          },
          [&] {
            // Part of a sum could be hoisted, into a register of its own.
            Work hidden = work;
            hidden.row = work.row ^ zero;
            hidden.column = work.column ^ zero;
            for (const Sums &sums : product.getSums(kStoreWidth))
              emitEpilogue(e, plan, hidden, sums);
          });
      return cursor;
    });
    store.drain(warp);
  };
  launcher.launch(name, workgroups, countRingThreads(warps), body,
                  plan.tiling.residents);
}

const MainLoop kWgmmaLoop = {.chooseTilings = chooseTilings, .launch = launch};

} // namespace quantir::device::nvidia
