//===- Attention.cpp - Decoding over the paged cache ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "AttentionTile.h"
#include "Generators.h"
#include "Threads.h"
#include "quantir/Codegen/RowMath.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::cpu;

// A sequence is cut into *splits*, which threads take a head of the cache at a
// time. The cuts depend on its length alone, so its result depends neither on
// the threads nor on the rest of the batch.
constexpr int64_t kLeastSplitTokens = 256;
constexpr int64_t kMostSplits = 32;

namespace {
/// The sizes of an op's work, from its tensors or from their memrefs.
struct Plan {
  Plan(Emitter &e, const VectorUnit &unit, Value query, Value keys, Value pages)
      : pageTokens(*e.dim(keys, 1).getConstant()),
        groups(*e.dim(keys, 2).getConstant()),
        depth(*e.dim(keys, 3).getConstant()),
        groupHeads(*e.dim(query, 1).getConstant() / groups),
        layout(unit, groupHeads, depth),
        bundles(llvm::divideCeilSigned(groupHeads, layout.heads)),
        sequences(e.dim(query, 0)), pagesEach(e.dim(pages, 1)),
        splits(min(ceilDiv(pagesEach * pageTokens, kLeastSplitTokens),
                   kMostSplits)) {}

  Expr getQueriesBytes() const {
    return sequences * (groups * bundles * layout.queryBytes);
  }
  Expr getStatesBytes() const {
    return sequences * splits * (groups * bundles * layout.stateBytes);
  }

  int64_t pageTokens, groups, depth, groupHeads;
  BundleLayout layout;
  /// In one group.
  int64_t bundles;
  Expr sequences, pagesEach;
  /// The most that a sequence can have.
  Expr splits;
};

class Attention {
public:
  Attention(Emitter &e, const VectorUnit &unit, AttentionOp op,
            const StepArguments &arguments);

  void emit(Threads &threads) const;

private:
  Matrix getFloats(Value tensor) const {
    return {e, unit, arguments.lookup(tensor)};
  }
  Matrix getCache(Value tensor) const {
    return {e, unit, getCacheFormat(tensor).element, arguments.lookup(tensor),
            Expr()};
  }
  Expr loadLength(Expr sequence) const;
  /// `group` counts through all sequences.
  Expr getState(Expr group, Expr split, Expr bundle) const;
  void scaleQuery(Expr row) const;
  TokenList listTokens(Expr group, Expr begin, Expr end, Expr offsets) const;
  void attendSplit(Expr group, Expr split) const;
  void mergeSplits(Expr row) const;

  Emitter &e;
  const VectorUnit &unit;
  const StepArguments &arguments;
  Plan plan;
  const BundleLayout &layout;
  float factor;
  Matrix query, keys, values, keyScale, valueScale;
  std::optional<Matrix> keyOffset, valueOffset;
  Matrix result;
  Expr pages, lengths, cachePages, queries, states;
};
} // namespace

Attention::Attention(Emitter &e, const VectorUnit &unit, AttentionOp op,
                     const StepArguments &arguments)
    : e(e), unit(unit), arguments(arguments),
      plan(e, unit, arguments.lookup(op.getQuery()),
           arguments.lookup(op.getKeys()), arguments.lookup(op.getPages())),
      layout(plan.layout), factor(op.getLogitFactor()),
      query(getFloats(op.getQuery())), keys(getCache(op.getKeys())),
      values(getCache(op.getValues())), keyScale(getFloats(op.getKeyScale())),
      valueScale(getFloats(op.getValueScale())),
      keyOffset(getMatrix(e, unit, arguments.lookup(op.getKeyOffset()))),
      valueOffset(getMatrix(e, unit, arguments.lookup(op.getValueOffset()))),
      result(e, unit, arguments.output(0)),
      pages(e.address(arguments.lookup(op.getPages()))),
      lengths(e.address(arguments.lookup(op.getLengths()))),
      cachePages(e.dim(arguments.lookup(op.getKeys()), 0)),
      queries(e.address(arguments.output(1))),
      states(queries + plan.getQueriesBytes()) {}

static Expr getSplitTokens(Expr length) {
  return max(ceilDiv(length, kMostSplits * kTileTokens) * kTileTokens,
             kLeastSplitTokens);
}

Expr Attention::loadLength(Expr sequence) const {
  Expr length = e.load(e.intType(32), lengths + sequence * 4, 4).sext(64);
  return min(max(length, 0), plan.pagesEach * plan.pageTokens);
}

Expr Attention::getState(Expr group, Expr split, Expr bundle) const {
  return states + ((group * plan.splits + split) * plan.bundles + bundle) *
                      layout.stateBytes;
}

/// Folds the factor and the keys' scale into a row of the bundles.
void Attention::scaleQuery(Expr row) const {
  int64_t lanes = layout.lanes, padded = plan.bundles * layout.heads;
  Expr group = row / padded, head = group % plan.groups;
  // The last head also stands in for those that its bundle lacks.
  Expr source =
      group * plan.groupHeads + min(row % padded, plan.groupHeads - 1);
  auto scale = [&](Expr at, Expr count, ArrayRef<Expr>) {
    Expr scaled = query.loadFloats(source, at, lanes, count) * factor;
    scaled = scaled * keyScale.loadFloats(head, at, lanes, count);
    // A finite offset moves all logits alike, which a softmax ignores.
    if (keyOffset)
      scaled = scaled + keyOffset->loadFloats(head, at, lanes, count) * 0.0;
    e.store(scaled, queries + (row * layout.rowBytes + at * 4));
    return Exprs();
  };
  forEachVector(e, e.i64(0), query.columns, lanes, plan.depth, {}, scale);
}

/// Lists the tile from `begin` on, without the tokens outside the cache.
TokenList Attention::listTokens(Expr group, Expr begin, Expr end,
                                Expr offsets) const {
  Expr table = pages + group / plan.groups * plan.pagesEach * 4;
  Expr head = group % plan.groups;
  auto add = [&](Expr token, ArrayRef<Expr> count) -> Exprs {
    Expr page =
        e.load(e.intType(32), table + token / plan.pageTokens * 4, 4).sext(64);
    Expr slot = page * plan.pageTokens + token % plan.pageTokens;
    e.store((slot * plan.groups + head) * plan.depth, offsets + count[0] * 8,
            8);
    return {count[0] + ((page >= 0) & (page < cachePages)).zext(64)};
  };
  Expr count =
      e.loop(begin, min(begin + kTileTokens, end), 1, {e.i64(0)}, add)[0];
  e.when(count > 0, [&] {
    Expr first = e.load(e.intType(64), offsets, 8);
    e.loop(count, e.i64(kTileTokens), 1,
           [&](Expr token) { e.store(first, offsets + token * 8, 8); });
  });
  return {offsets, count};
}

void Attention::attendSplit(Expr group, Expr split) const {
  Expr length = loadLength(group / plan.groups);
  Expr splitTokens = getSplitTokens(length);
  Expr begin = split * splitTokens, end = min(begin + splitTokens, length);
  e.when(begin < end, [&] {
    AttentionTile tile(layout, keys, values);
    e.repeat(e.i64(plan.bundles),
             [&](Expr bundle) { tile.clear(getState(group, split, bundle)); });

    // Each tile is listed a turn early, for the prefetches.
    TokenList first = listTokens(group, begin, end, e.stack(8 * kTileTokens));
    tile.prefetchKeys(first);
    auto attend = [&](Expr token, ArrayRef<Expr> carried) -> Exprs {
      TokenList tokens = {carried[0], carried[1]};
      TokenList next = listTokens(group, token + kTileTokens, end, carried[2]);
      e.when(tokens.count > 0, [&] {
        e.repeat(e.i64(plan.bundles), [&](Expr bundle) {
          tile.attend(queries +
                          (group * plan.bundles + bundle) * layout.queryBytes,
                      getState(group, split, bundle), tokens, next);
        });
      });
      return {next.offsets, next.count, tokens.offsets};
    };
    e.loop(begin, end, kTileTokens,
           {first.offsets, first.count, e.stack(8 * kTileTokens)}, attend);
  });
}

/// Writes a row of the result.
void Attention::mergeSplits(Expr row) const {
  int64_t lanes = layout.lanes;
  Type floats = e.floatType(lanes);
  Expr group = row / plan.groupHeads, head = group % plan.groups;
  Expr bundle = row % plan.groupHeads / layout.heads;
  Expr member = row % plan.groupHeads % layout.heads;
  Expr length = loadLength(group / plan.groups);
  Expr splits = ceilDiv(length, getSplitTokens(length));
  auto reduce = [&](Expr start, function_ref<Expr(Expr split, Expr)> body) {
    return e.loop(e.i64(0), splits, 1, {start},
                  [&](Expr split, ArrayRef<Expr> sofar) -> Exprs {
                    return {body(split, sofar[0])};
                  })[0];
  };
  auto loadTop = [&](Expr split) {
    return e.load(e.floatType(),
                  getState(group, split, bundle) + layout.top + member * 4);
  };

  Expr top = reduce(e.f32(-HUGE_VAL), [&](Expr split, Expr largest) {
    return max(loadTop(split), largest);
  });
  Expr decays = e.stack(4 * kMostSplits);
  Expr totals = reduce(e.zero(floats), [&](Expr split, Expr sum) {
    Expr decay = emitExp(loadTop(split) - top);
    e.store(decay, decays + split * 4);
    return mulAdd(e.load(floats, getState(group, split, bundle) + layout.total),
                  decay, sum);
  });
  Expr isOwn = eq(e.iota(lanes) % layout.heads, member.sext(32));
  Expr total = foldLanes(select(isOwn, totals, totals.like(0)), 1, operator+);

  auto store = [&](Expr at, Expr count, ArrayRef<Expr>) {
    Expr mean = reduce(e.zero(floats), [&](Expr split, Expr sum) {
      Expr part = e.load(floats, getState(group, split, bundle) +
                                     (member * layout.rowBytes + at * 4));
      return mulAdd(part, e.load(e.floatType(), decays + split * 4), sum);
    });
    mean = mean / total;
    if (valueOffset)
      mean = mean - valueOffset->loadFloats(head, at, lanes, count);
    mean = mean * valueScale.loadFloats(head, at, lanes, count);
    result.storeFloats(select(top > -HUGE_VAL, mean, mean.like(0)), row, at,
                       count);
    return Exprs();
  };
  forEachVector(e, e.i64(0), result.columns, lanes, plan.depth, {}, store);
}

void Attention::emit(Threads &threads) const {
  int64_t paddedHeads = plan.bundles * layout.heads;
  Expr groups = plan.sequences * plan.groups;
  threads.forEach(groups * paddedHeads, query.columns,
                  [&](Expr row) { scaleQuery(row); });
  // The heads of a split lie side by side in the cache, so they go together.
  threads.forEachUneven(groups * plan.splits,
                        e.i64(kLeastSplitTokens * plan.depth), [&](Expr item) {
                          Expr cut = item / plan.groups;
                          Expr sequence = cut / max(plan.splits, 1);
                          attendSplit(sequence * plan.groups +
                                          item % plan.groups,
                                      cut % max(plan.splits, 1));
                        });
  threads.forEach(result.getCount(), plan.splits * plan.depth,
                  [&](Expr row) { mergeSplits(row); });
}

Results cpu::generateAttention(KernelBuilder &builder, AttentionOp op) {
  const VectorUnit &unit = getWidestUnit(builder.getChip());
  Emitter host(builder.getLoc(), builder);
  Plan plan(host, unit, op.getQuery(), op.getKeys(), op.getPages());
  Results outputs = builder.emptyResults();
  outputs.push_back(
      builder.emptyBytes(plan.getQueriesBytes() + plan.getStatesBytes()));
  return {
      builder.step("attend",
                   {op.getQuery(), op.getKeys(), op.getValues(), op.getPages(),
                    op.getLengths(), op.getKeyScale(), op.getValueScale(),
                    op.getKeyOffset(), op.getValueOffset()},
                   outputs, [&](Emitter &e, const StepArguments &arguments) {
                     Threads threads(e, builder.getSymbols());
                     Attention(e, unit, op, arguments).emit(threads);
                   })[0]};
}
