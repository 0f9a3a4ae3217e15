//===- Sort.cpp - A counting sort by expert -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// Each core takes a run of the pairs, and keeps a tally with a lane for each
// expert. Ids of no expert share one more lane, which gives them the spare
// rows.

#include "Kernels.h"
#include "Tiles.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::ascend;

/// Fewer pairs are not worth another core's tally.
constexpr int64_t kLeastShare = 16;

static int64_t countLanes(SortByExpertOp op) {
  return llvm::alignTo(op.getCounts().getType().getDimSize(0) + 1, 64);
}

namespace {
class Sorter {
public:
  Sorter(Launcher &launcher, const StepArguments &arguments, SortByExpertOp op);

  void count(Core &core, Expr share) const;
  void place(Core &core, Expr share) const;

  Expr countShares() const { return shares; }

private:
  enum Output : uint8_t { Counts, Tokens, Experts, Rows, Tallies };

  Window getTally(Expr share) const;
  /// Runs `visit` on each pair of a share with its lane and the tally of the
  /// pairs before it. Gives the tally after the last.
  Expr walk(Core &core, Expr share, Expr tally,
            function_ref<void(Expr pair, Expr lane, Expr tally)> visit) const;
  void storeOne(Core &core, Output output, Expr index, Expr number) const;

  Emitter &e;
  const StepArguments &arguments;
  Value ids;
  int64_t experts;
  TileShape tile;
  Expr pairs;
  Expr shares;
};
} // namespace

Sorter::Sorter(Launcher &launcher, const StepArguments &arguments,
               SortByExpertOp op)
    : e(launcher.e), arguments(arguments), ids(arguments.lookup(op.getIds())),
      experts(op.getCounts().getType().getDimSize(0)), tile{1, countLanes(op)},
      pairs(e.dim(arguments.output(Tokens), 0)),
      shares(min(max(pairs / kLeastShare, 1), launcher.spec.vectorCores)) {}

Window Sorter::getTally(Expr share) const {
  return getWindow(arguments.output(Tallies), e.getI32Type(), shares,
                   e.i64(tile.columns))
      .from(share, e.i64(0));
}

Expr Sorter::walk(Core &core, Expr share, Expr tally,
                  function_ref<void(Expr, Expr, Expr)> visit) const {
  Expr lanes = numberLanes(core, tile, 1);
  return e.loop(share * pairs / shares, (share + 1) * pairs / shares, 1, tally,
                [&](Expr pair, ArrayRef<Expr> soFar) -> Exprs {
                  Expr id = core.loadScalar(ids, e.getI32Type(), pair);
                  Expr lane =
                      select(id < 0, id.like(experts), min(id, experts));
                  visit(pair, lane, soFar[0]);
                  return {soFar[0] + eq(lanes, lane).zext(32)};
                })[0];
}

void Sorter::count(Core &core, Expr share) const {
  core.store(walk(core, share, broadcast(core, e.i32(0), tile),
                  [](Expr, Expr, Expr) {}),
             getTally(share));
}

// The scalar unit's own stores would share lines of its cache among cores.
void Sorter::storeOne(Core &core, Output output, Expr index,
                      Expr number) const {
  Expr one = e.i64(1);
  core.store(broadcast(core, number, {1, 1}),
             {arguments.output(output), e.getI32Type(), index, one, one, one});
}

void Sorter::place(Core &core, Expr share) const {
  Expr zero = e.i64(0), none = broadcast(core, e.i32(0), tile);
  auto addTallies = [&](Expr end) {
    return e.loop(zero, end, 1, none,
                  [&](Expr other, ArrayRef<Expr> soFar) -> Exprs {
                    return {soFar[0] + core.load(getTally(other), tile)};
                  })[0];
  };
  Expr totals = addTallies(shares);
  e.when(eq(share, 0), [&] {
    core.store(totals, getWindow(arguments.output(Counts), e.getI32Type(),
                                 e.i64(1), e.i64(experts)));
  });

  Expr lanes = numberLanes(core, tile, 1);
  walk(core, share, addTallies(share), [&](Expr pair, Expr lane, Expr tally) {
    Expr ahead =
        select(lanes < lane, totals, select(eq(lanes, lane), tally, none));
    Value corner = e.index(zero);
    Expr row = e.wrap(tensor::ExtractOp::create(
        e, reduce(core, ahead, hivm::Reduction::Sum, 1), {corner, corner}));
    auto ifUsed = [&](Expr number) {
      return select(lane < experts, number, e.i32(-1));
    };
    storeOne(core, Rows, pair, ifUsed(row));
    storeOne(core, Experts, row.sext(64), ifUsed(lane));
    storeOne(core, Tokens, row.sext(64),
             ifUsed((pair / e.dim(ids, 1)).sext(32)));
  });
}

Values ascend::generateSort(KernelBuilder &builder, Operation *op) {
  auto sort = cast<SortByExpertOp>(op);
  Values buffers = builder.emptyResults();
  Emitter sizes(builder.getLoc(), builder);
  buffers.push_back(builder.emptyBytes(sizes.i64(
      getSpec(builder.getChip()).vectorCores * countLanes(sort) * 4)));
  auto body = [&](Launcher &launcher, const StepArguments &arguments) {
    Sorter sorter(launcher, arguments, sort);
    for (auto phase : {&Sorter::count, &Sorter::place})
      launcher.launch(phase == &Sorter::count ? "count" : "place", Unit::Vector,
                      [&](Core &core) {
                        core.forEach(sorter.countShares(), [&](Expr share) {
                          (sorter.*phase)(core, share);
                        });
                      });
  };
  Values results = launchStep(builder, "sort", sort.getIds(), buffers, body);
  results.pop_back();
  return results;
}
