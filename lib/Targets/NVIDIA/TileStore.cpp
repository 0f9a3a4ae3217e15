//===- TileStore.cpp - Results that leave by TMA --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "TileStore.h"

using namespace mlir;

namespace quantir::device::nvidia {

constexpr int64_t kRowBytes = TileStore::kSide * 2;

ResultMap::ResultMap(Launcher &launcher, const Plan &plan, int64_t side) {
  Emitter &e = launcher.getEmitter();
  const Product &product = plan.product;
  isPossible = e.zero(e.getI1Type());
  if (side == 0 || infoOf(product.result.element).bits != 16)
    return;
  // Few of these tiles would be whole.
  if (product.groups && plan.tiling.isOneTileHigh())
    return;
  // Integer sums over a long K are split.
  isPossible = eq(product.n % 8, 0) & eq(plan.schedule.isSplit(), 0);
  if (isPossible.getConstant() == 0)
    return;
  // Rounded up, so that a descriptor that goes unused is still a valid one.
  Expr stride = ceilDiv(product.n, 8) * 16;
  map = launcher.encode({.unit = TileMap::Unit::Halves,
                         .base = product.result.base,
                         .sizes = {product.n, product.m, product.batches},
                         .strides = {stride, stride * product.m},
                         .box = {side, side, 1},
                         .swizzleBytes = side * 2});
}

Expr ResultMap::canStore(const Plan &plan, const Work &work) const {
  if (!map || !plan.product.groups)
    return isPossible;
  // TMA clips at M, but not where the next expert's rows start.
  return isPossible & (work.row + plan.tiling.rows <= work.endRow);
}

Exprs packResults(Emitter &e, const Plan &plan, const Work &work,
                  const Sums &sums) {
  Exprs results = finishSums(e, plan, work, sums);
  Exprs words;
  for (size_t first = 0; first < results.size(); first += 2)
    words.push_back(
        roundResult(plan.product.result.element,
                    makeVector(e, ArrayRef(results).slice(first, 2)))
            .zext(16)
            .asInt()
            .lane(0));
  return words;
}

TileStore::TileStore(Launcher &launcher, const Plan &plan)
    : e(launcher.getEmitter()), plan(plan),
      result(launcher, plan, plan.tiling.rows % kSide == 0 ? kSide : 0) {}

void TileStore::allocate(Workgroup &group, int64_t warpgroups) {
  if (!result.map)
    return;
  int64_t room =
      group.chip.sharedBytes - llvm::alignTo(group.sharedBytes, kSwizzlePeriod);
  // A number that divides the squares of a tile, so that each tile can start
  // with the first buffer.
  buffers = llvm::bit_floor<uint64_t>(
      std::min(room / kBufferBytes,
               plan.tiling.rows * plan.tiling.columns / (kSide * kSide)) /
      warpgroups);
  assert(buffers != 0 && "the ring left no room");
  memory = group.allocate(warpgroups * buffers * kBufferBytes, kSwizzlePeriod);
}

void TileStore::inIssuer(Expr warp, function_ref<void()> body) const {
  e.when(eq(warp & 3, 0), [&] { inOneLane(e, body); });
}

void TileStore::store(const Work &work, const Sums &sums, Expr warp,
                      Expr lane) {
  bool isSwapped = plan.tiling.isSwapped;
  Exprs words = packResults(e, plan, work, sums);

  Expr warpgroup = warp >> 2;
  auto meet = [&] { syncThreads(e, warpgroup + 1, kWarpgroup); };
  SharedTile buffer = {memory + (warpgroup * buffers + squares++ % buffers) *
                                    kBufferBytes,
                       kSide, kRowBytes, kRowBytes};
  inIssuer(warp, [&] { awaitStoreReads(e, buffers - 1); });
  meet();

  // Four words are four matrices of 8 x 8: two along a, by two along b. Each
  // lane names one row of one of them, as it lies after any transposition.
  Expr alongA = (warp & 3) * 16 + (lane & 8);
  for (int64_t first = 0; first < std::ssize(words); first += 4) {
    Expr alongB = (lane >> 4) * 8 + first * 4;
    auto [row, column] =
        isSwapped ? std::pair(alongB, alongA) : std::pair(alongA, alongB);
    Exprs operands = {buffer.getAddress(row + (lane & 7), column * 2)};
    llvm::append_range(operands, ArrayRef(words).slice(first, 4));
    e.intrinsic(isSwapped ? "llvm.nvvm.stmatrix.sync.aligned.m8n8.x4.trans.b16"
                          : "llvm.nvvm.stmatrix.sync.aligned.m8n8.x4.b16",
                Type(), operands);
  }
  fenceAsyncProxy(e);
  meet();

  auto findCorner = [](Expr tile, Expr within) {
    return tile.zext(32) + (within & -kSide);
  };
  Position first = sums.positions.front();
  inIssuer(warp, [&] {
    storeBox(e, buffer.base, result.map,
             {findCorner(work.column, sums.column + first.column),
              findCorner(work.row, sums.row + first.row), work.batch});
    commitStores(e);
  });
}

void TileStore::drain(Expr warp) const {
  if (result.map)
    inIssuer(warp, [&] { awaitStoreReads(e, 0); });
}

} // namespace quantir::device::nvidia
