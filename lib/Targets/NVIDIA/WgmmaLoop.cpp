//===- WgmmaLoop.cpp - The main loop of sm_90a ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "NVIDIA.h"
#include "TileStore.h"
#include "WarpgroupProduct.h"

using namespace mlir;

namespace quantir::device::nvidia {

/// The warpgroups that multiply.
constexpr int64_t kConsumers = kConsumerWarps * kWarp / kWarpgroup;
constexpr int64_t kMaxStages = 12;

/// Tokens take the narrow side, and the ring is deep enough in weights to cover
/// the latency of memory.
static Tiling chooseSmall(const Method &method, const Chip &chip,
                          int64_t maxRows, int64_t rows) {
  return fitRing(method, chip,
                 {.maxRows = maxRows,
                  .rows = rows,
                  .columns = kConsumers * kWgmmaRows,
                  .isSwapped = true,
                  .waveColumns = kConsumers},
                 128, kMaxStages);
}

static Tiling chooseLarge(const Method &method, const Chip &chip) {
  auto hasScalePerRow = [](const Side &side) {
    return side.scaleUse == ScaleUse::Partial && !side.hasUniformScale(128);
  };
  // Only `a` can be in registers, and a thread has sums for just two of its
  // rows.
  bool isSwapped = method.rhs.widening || hasScalePerRow(method.rhs);
  // Short runs need a second set of partial sums.
  bool isLean = (method.run == 0 || method.run == 128) &&
                !(isSwapped && hasScalePerRow(method.lhs));
  return fitRing(method, chip,
                 {.rows = 128,
                  .columns = isLean ? 256 : 128,
                  .isSwapped = isSwapped,
                  .waveRows = isSwapped ? 1 : kConsumers,
                  .waveColumns = isSwapped ? kConsumers : 1},
                 128, kMaxStages, kConsumers * TileStore::kBufferBytes);
}

static SmallVector<Tiling> chooseTilings(const Method &method,
                                         const Chip &chip) {
  return {chooseSmall(method, chip, 16, 16), chooseSmall(method, chip, 256, 64),
          chooseLarge(method, chip)};
}

static void launch(Launcher &launcher, StringRef name, const Plan &plan) {
  TmaRing::Source source(launcher, plan, {plan.method, plan.tiling});
  TileStore store(launcher, plan);
  Expr workgroups = countPersistentGroups(launcher, plan);
  auto body = [&](Workgroup &group) {
    Emitter &e = group.e;
    TmaRing ring(group, source, kConsumerWarps);
    store.allocate(group, kConsumers);
    Expr warp = getWarp(group);
    Expr lane = group.thread % kWarp;
    ring.run(workgroups, warp, [&](const Work &work, Expr cursor) {
      WarpgroupProduct product(e, plan, ring, work, warp, lane);
      cursor = product.run(cursor);
      e.when(
          store.isPossible(),
          [&] {
            for (const Sums &sums : product.getSums(TileStore::kSide))
              store.store(work, sums, warp, lane);
          },
          [&] {
            for (const Sums &sums : product.getSums(TileStore::kSide))
              emitEpilogue(e, plan, work, sums);
          });
      return cursor;
    });
    store.drain(warp);
  };
  launcher.launch(name, workgroups, kRingThreads, body, plan.tiling.residents);
}

const MainLoop kWgmmaLoop = {.chooseTilings = chooseTilings, .launch = launch};

} // namespace quantir::device::nvidia
