//===- Schedule.cpp - The order of a product's tiles ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantir/Targets/GPU/Product.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::device;

/// Tiles run in bands of this many tile rows, column by column, so that the
/// workgroups in flight share operands in the L2 cache.
constexpr int64_t kBandHeight = 8;

static Expr countDown(const Product &product, const Tiling &tiling) {
  if (product.groups)
    return product.groups->most;
  return tiling.isOneTileHigh() ? product.m.like(1)
                                : ceilDiv(product.m, tiling.rows);
}

Schedule::Schedule(const Product &product, const Tiling &tiling, Expr splits)
    : tiling(tiling), groups(product.groups), batches(product.batches),
      m(product.m), down(countDown(product, tiling)),
      across(ceilDiv(product.n, tiling.columns)),
      steps(ceilDiv(product.k, tiling.stageK)), splits(splits),
      count(batches * down * across * splits) {}

Schedule Schedule::resolve(Emitter &e) const {
  Schedule live = *this;
  if (groups) {
    live.down = groups->loadCount(e);
    live.count = live.down * across * splits;
  }
  return live;
}

Work Schedule::get(Emitter &e, Expr index) const {
  // Each chiplet gets a range of neighbouring tiles.
  if (int64_t chiplets = tiling.chiplets; chiplets > 1) {
    Expr chiplet = index % chiplets;
    index = chiplet * (count / chiplets) + min(chiplet, count % chiplets) +
            index / chiplets;
  }
  Expr split = index % splits;
  Expr tile = index / splits;
  Expr batch = tile.like(0);
  if (batches.getConstant() != 1) {
    batch = tile / (down * across);
    tile = tile % (down * across);
  }
  Expr row = tile.like(0);
  if (down.getConstant() != 1) {
    Expr bandRow = tile / (across * kBandHeight) * kBandHeight;
    Expr height = min(down - bandRow, kBandHeight);
    Expr inBand = tile % (across * kBandHeight);
    row = bandRow + inBand % height;
    tile = inBand / height;
  }
  Work work =
      groups ? groups->load(e, row) : Work::dense(batch, row * tiling.rows, m);
  work.column = tile * tiling.columns;
  work.split = split;
  work.firstStep = split * steps / splits;
  work.endStep = (split + 1) * steps / splits;
  return work;
}

void Schedule::forOwn(Workgroup &group,
                      function_ref<void(const Work &)> body) const {
  Schedule live = resolve(group.e);
  auto run = [&] { body(live.get(group.e, group.index)); };
  if (groups)
    group.e.when(group.index < live.count, run);
  else
    run();
}

Exprs Schedule::forEach(
    Workgroup &group, Expr workgroups, ArrayRef<Expr> values,
    function_ref<Exprs(const Work &, ArrayRef<Expr>)> body) const {
  Emitter &e = group.e;
  Schedule live = resolve(e);
  // Stepping by `workgroups` keeps no number of turns in registers.
  auto wrap = [&](ValueRange range) {
    return llvm::map_to_vector(range, [&](Value v) { return e.wrap(v); });
  };
  auto loop = scf::ForOp::create(
      e, group.index, live.count, workgroups, llvm::to_vector_of<Value>(values),
      [](OpBuilder &, Location, Value, ValueRange) {});
  OpBuilder::InsertionGuard guard(e);
  e.setInsertionPointToStart(loop.getBody());
  Exprs next = body(live.get(e, e.wrap(loop.getInductionVar())),
                    wrap(loop.getRegionIterArgs()));
  scf::YieldOp::create(e, llvm::to_vector_of<Value>(next));
  return wrap(loop.getResults());
}
