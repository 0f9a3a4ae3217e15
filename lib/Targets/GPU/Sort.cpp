//===- Sort.cpp - quant.sort_by_expert ------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A pair's key is its expert and then its place, so that its row is the number
// of smaller keys. An id that is no expert sorts as expert E, into the spare
// rows. Nothing uses atomics.
//
//===----------------------------------------------------------------------===//

#include "Kernels.h"
#include "Scan.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::device;

/// Up to this many pairs, comparing all with all beats two more launches.
constexpr int64_t kFewPairs = 1024;
/// The keys that a thread compares at a time.
constexpr int64_t kKeysAtOnce = 8;

namespace {
class Sorter {
public:
  Sorter(Launcher &launcher, SortByExpertOp op, const StepArguments &arguments)
      : launcher(launcher), e(launcher.getEmitter()),
        k(op.getIds().getType().getDimSize(1)),
        experts(op.getCounts().getType().getDimSize(0)),
        pairs(e.dim(arguments.lookup(op.getIds()), 0) * k),
        chunks(ceilDiv(pairs, kThreads)),
        ids(e.address(arguments.lookup(op.getIds()))),
        counts(e.address(arguments.output(0))),
        rowTokens(e.address(arguments.output(1))),
        rowExperts(e.address(arguments.output(2))),
        rows(e.address(arguments.output(3))),
        histograms(e.address(arguments.output(4))) {}

  void run() const {
    e.when(
        pairs <= kFewPairs, [&] { sortFew(); },
        [&] {
          rankChunks();
          addHistograms();
          placeChunks();
        });
  }

private:
  Expr load(Expr base, Expr index) const {
    return e.load(e.getI32Type(), base + index * 4, 4);
  }
  void store(Expr value, Expr base, Expr index) const {
    e.store(value, base + index * 4, 4);
  }
  Expr getHistogram(Expr chunk) const {
    return histograms + chunk * ((experts + 1) * 4);
  }
  /// E for what is no expert, and past the last pair.
  Expr loadExpert(Expr pair) const;
  /// For each of `bounds`, how many of the first `size` keys are smaller.
  Exprs countBelow(Expr keys, Expr size, ArrayRef<Expr> bounds) const;
  void place(Expr pair, Expr expert, Expr row) const;

  void sortFew() const;
  void rankChunks() const;
  void addHistograms() const;
  void placeChunks() const;

  Launcher &launcher;
  Emitter &e;
  int64_t k;
  int64_t experts;
  Expr pairs;
  /// Of `kThreads` pairs.
  Expr chunks;
  Expr ids, counts, rowTokens, rowExperts, rows;
  /// [chunks, E + 1].
  Expr histograms;
};
} // namespace

static Expr makeKey(Expr expert, Expr place) {
  return expert * kFewPairs + place;
}

Expr Sorter::loadExpert(Expr pair) const {
  Expr id = e.choose(
      pair < pairs, [&]() -> Exprs { return {load(ids, pair)}; },
      [&]() -> Exprs { return {e.i32(-1)}; })[0];
  return select((id >= 0) & (id < experts), id, e.i32(experts));
}

Exprs Sorter::countBelow(Expr keys, Expr size, ArrayRef<Expr> bounds) const {
  auto compare = [&](Expr first, ArrayRef<Expr> before) {
    Expr some = e.load(e.intType(32, kKeysAtOnce), keys + first * 4, 16);
    Exprs after;
    for (auto [bound, count] : llvm::zip_equal(bounds, before))
      after.push_back(count + reduceAdd((some < bound).zext(32)));
    return after;
  };
  return e.loop(e.i32(0), size, kKeysAtOnce, Exprs(bounds.size(), e.i32(0)),
                compare);
}

void Sorter::place(Expr pair, Expr expert, Expr row) const {
  Expr isReal = expert < experts, none = e.i32(-1);
  store(select(isReal, row, none), rows, pair);
  store(select(isReal, (pair / k).zext(32), none), rowTokens, row.zext(64));
  store(select(isReal, expert, none), rowExperts, row.zext(64));
}

/// Each workgroup holds all keys. A thread places a pair, and counts an expert.
void Sorter::sortFew() const {
  auto body = [&](Workgroup &group) {
    Expr keys = group.allocate(kFewPairs * 4);
    Expr size = ceilDiv(pairs, kKeysAtOnce).zext(32) * kKeysAtOnce;
    e.loop(group.thread, size, kThreads, [&](Expr pair) {
      store(makeKey(loadExpert(pair.zext(64)), pair), keys, pair);
    });
    Expr pair = group.getGlobalThread(), own = pair.zext(32);
    Expr expert = loadExpert(pair);
    group.barrier();
    Exprs below = countBelow(keys, size,
                             {makeKey(expert, own), makeKey(own, e.i32(0)),
                              makeKey(own + 1, e.i32(0))});
    e.when(pair < pairs, [&] { place(pair, expert, below[0]); });
    e.when(own < experts, [&] { store(below[2] - below[1], counts, own); });
  };
  launcher.launch("few", ceilDiv(max(pairs, experts), kThreads), kThreads,
                  body);
}

/// Counts each chunk's experts, and leaves in `rows` how many of the chunk's
/// pairs with the same expert come before each.
void Sorter::rankChunks() const {
  launcher.launch("rank", chunks, kThreads, [&](Workgroup &group) {
    Expr keys = group.allocate(kThreads * 4);
    Expr bins = group.allocate((experts + 1) * 4);
    auto forEachBin = [&](function_ref<void(Expr)> body) {
      e.loop(group.thread, e.i32(experts + 1), kThreads, body);
    };
    Expr pair = group.getGlobalThread(), expert = loadExpert(pair);
    Expr key = makeKey(expert, group.thread);
    store(key, keys, group.thread);
    forEachBin([&](Expr bin) { store(e.i32(0), bins, bin); });
    group.barrier();
    Exprs below = countBelow(
        keys, e.i32(kThreads),
        {makeKey(expert, e.i32(0)), key, makeKey(expert + 1, e.i32(0))});
    Expr rank = below[1] - below[0];
    e.when(pair < pairs, [&] { store(rank, rows, pair); });
    e.when(eq(rank, 0), [&] { store(below[2] - below[0], bins, expert); });
    group.barrier();
    forEachBin([&](Expr bin) {
      store(load(bins, bin), getHistogram(group.index), bin);
    });
  });
}

/// Replaces each chunk's histogram by the sum of those before it.
void Sorter::addHistograms() const {
  // Loads that start together wait for memory only once.
  constexpr int64_t kAtOnce = 16;
  launcher.forEach("count", e.i64(experts + 1), [&](Expr bin) {
    auto add = [&](Expr first, ArrayRef<Expr> before) -> Exprs {
      Exprs parts;
      for (int64_t i = 0; i < kAtOnce; ++i)
        parts.push_back(load(getHistogram(min(first + i, chunks - 1)), bin));
      Expr sum = before[0];
      for (int64_t i = 0; i < kAtOnce; ++i) {
        Expr exists = first + i < chunks;
        e.when(exists, [&] { store(sum, getHistogram(first + i), bin); });
        sum = select(exists, sum + parts[i], sum);
      }
      return {sum};
    };
    Expr total = e.loop(e.i64(0), chunks, kAtOnce, {e.i32(0)}, add)[0];
    e.when(bin < experts, [&] { store(total, counts, bin); });
  });
}

void Sorter::placeChunks() const {
  launcher.launch("place", chunks, kThreads, [&](Workgroup &group) {
    Scan sums = scan(group, loadCounts(group, counts, experts));
    int64_t share = std::ssize(sums.before);
    Expr starts = group.allocate(kThreads * share * 4);
    for (int64_t i = 0; i < share; ++i)
      store(sums.before[i], starts, group.thread * share + i);
    group.barrier();
    Expr pair = group.getGlobalThread();
    e.when(pair < pairs, [&] {
      Expr expert = loadExpert(pair);
      Expr start = select(expert < experts,
                          load(starts, min(expert, experts - 1)), sums.total);
      place(pair, expert,
            start + load(getHistogram(group.index), expert) + load(rows, pair));
    });
  });
}

Values device::generateSort(KernelBuilder &builder, Operation *base) {
  auto op = cast<SortByExpertOp>(base);
  Emitter host(builder.getLoc(), builder);
  Expr pairs = host.dim(op.getIds(), 0) * host.dim(op.getIds(), 1);
  Expr chunks =
      select(pairs <= kFewPairs, host.i64(0), ceilDiv(pairs, kThreads));
  int64_t bins = op.getCounts().getType().getDimSize(0) + 1;
  Values outputs = builder.emptyResults();
  outputs.push_back(builder.emptyBytes(chunks * (bins * 4)));
  Values results =
      launchStep(builder, "sort", Value(op.getIds()), outputs,
                 [&](Launcher &launcher, const StepArguments &arguments) {
                   Sorter(launcher, op, arguments).run();
                 });
  results.pop_back();
  return results;
}
