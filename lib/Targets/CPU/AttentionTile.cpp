//===- AttentionTile.cpp - The innermost loops of attention ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "AttentionTile.h"
#include "quantir/Codegen/RowMath.h"

#include <cfloat>

using namespace mlir;
using namespace quantir;
using namespace quantir::cpu;

Expr AttentionTile::loadOffset(const TokenList &tokens, Expr token) const {
  return e.load(e.intType(64), tokens.offsets + token * 8, 8);
}

/// As floats, without their scale and offset.
Expr AttentionTile::loadCodes(const Matrix &cache, Expr offset,
                              Expr column) const {
  bool isWhole = *cache.columns.getConstant() % lanes == 0;
  return cache.loadFloats(e.i64(0), offset + column, lanes,
                          isWhole ? e.i64(lanes) : cache.columns - column);
}

void AttentionTile::prefetch(const Matrix &cache, Expr offset) const {
  cache.prefetch(e.i64(0), offset, *cache.columns.getConstant());
}

void AttentionTile::prefetchKeys(const TokenList &tokens) const {
  e.repeat(tokens.count,
           [&](Expr token) { prefetch(keys, loadOffset(tokens, token)); });
}

void AttentionTile::clear(Expr state) const {
  Expr zeros = e.zero(e.floatType(lanes));
  e.loop(e.i64(0), e.i64(layout.stateBytes), 4 * lanes,
         [&](Expr at) { e.store(zeros, state + at); });
  e.store(zeros.like(-HUGE_VAL), state + layout.top);
}

/// Lane i of the result is the sum of `vectors[i]`, of which there is one for
/// each lane.
static Expr sumEach(Exprs vectors) {
  int64_t lanes = llvm::size(vectors);
  for (int64_t half = lanes / 2; half > 0; half /= 2) {
    SmallVector<int64_t> own, partner;
    for (int64_t lane : llvm::seq(lanes)) {
      own.push_back(lane + (lane & half ? lanes : 0));
      partner.push_back(own.back() ^ half);
    }
    for (int64_t i : llvm::seq(half)) {
      Expr kept = vectors[i].shuffle(vectors[i + half], own);
      vectors[i] = kept + vectors[i].shuffle(vectors[i + half], partner);
    }
  }
  return vectors[0];
}

/// One vector of logits, from token `first` on.
Expr AttentionTile::multiplyKeys(Expr queries, const TokenList &tokens,
                                 Expr first) const {
  Type floats = e.floatType(lanes);
  Exprs offsets;
  for (int64_t token : llvm::seq(lanes / layout.heads)) {
    offsets.push_back(loadOffset(tokens, first + token));
    prefetch(values, offsets.back());
  }
  auto add = [&](Expr column, ArrayRef<Expr> sums) {
    Exprs heads, next;
    for (int64_t head : llvm::seq(layout.heads))
      heads.push_back(
          e.load(floats, queries + column * 4 + head * layout.rowBytes));
    for (Expr offset : offsets) {
      Expr key = loadCodes(keys, offset, column);
      for (Expr query : heads)
        next.push_back(mulAdd(key, query, sums[next.size()]));
    }
    return next;
  };
  return sumEach(
      e.loop(e.i64(0), keys.columns, lanes, Exprs(lanes, e.zero(floats)), add));
}

void AttentionTile::addValues(Expr state, Expr decay, Expr weights,
                              const TokenList &tokens,
                              const TokenList &next) const {
  // A pass takes as many columns as fit in registers.
  int64_t vectors = values.unit.accumulators / layout.heads;
  while (layout.vectors % vectors != 0)
    --vectors;
  int64_t passes = layout.vectors / vectors;
  int64_t share = llvm::divideCeilSigned(kTileTokens, passes);

  e.repeat(e.i64(passes), [&](Expr pass) {
    prefetchKeys({next.offsets + pass * (8 * share),
                  min(next.count - pass * share, share)});
    Expr first = pass * (vectors * lanes);
    Exprs places, sums;
    for (int64_t vector : llvm::seq(vectors))
      for (int64_t head : llvm::seq(layout.heads)) {
        places.push_back(state + first * 4 +
                         (head * layout.rowBytes + 4 * vector * lanes));
        Expr sum = e.load(e.floatType(lanes), places.back());
        sums.push_back(sum * decay.lane(head));
      }
    auto add = [&](Expr token, ArrayRef<Expr> before) {
      Expr offset = loadOffset(tokens, token);
      Exprs codes, after(before);
      for (int64_t vector : llvm::seq(vectors))
        codes.push_back(loadCodes(values, offset, first + vector * lanes));
      for (int64_t head : llvm::seq(layout.heads)) {
        Expr weight = e.load(e.floatType(),
                             weights + (token * layout.heads + head) * 4, 4);
        for (int64_t vector : llvm::seq(vectors)) {
          Expr &sum = after[vector * layout.heads + head];
          sum = mulAdd(codes[vector], weight, sum);
        }
      }
      return after;
    };
    sums = e.loop(e.i64(0), tokens.count, 1, sums, add);
    for (auto [sum, place] : llvm::zip_equal(sums, places))
      e.store(sum, place);
  });
}

void AttentionTile::attend(Expr queries, Expr state, const TokenList &tokens,
                           const TokenList &next) const {
  Type floats = e.floatType(lanes);
  int64_t step = lanes / layout.heads;
  Expr weights = e.stack(4 * kTileTokens * layout.heads);
  auto placeOf = [&](Expr token) {
    return weights + token * (4 * layout.heads);
  };

  Expr before = e.load(floats, state + layout.top);
  auto findLogits = [&](Expr token, ArrayRef<Expr> top) -> Exprs {
    Expr logits = multiplyKeys(queries, tokens, token);
    Expr live = ((tokens.count - token) * layout.heads).sext(32);
    logits = select(e.iota(lanes) < live, logits, logits.like(-HUGE_VAL));
    e.store(logits, placeOf(token));
    return {max(logits, top[0])};
  };
  Expr top = e.loop(e.i64(0), tokens.count, step, {max(before, -FLT_MAX)},
                    findLogits)[0];
  top = foldLanes(top, layout.heads, max);
  e.store(top, state + layout.top);

  auto findWeights = [&](Expr token, ArrayRef<Expr> total) -> Exprs {
    Expr weight = emitExp(e.load(floats, placeOf(token)) - top);
    e.store(weight, placeOf(token));
    return {total[0] + weight};
  };
  Expr decay = emitExp(before - top);
  Expr total = e.load(floats, state + layout.total) * decay;
  total = e.loop(e.i64(0), tokens.count, step, {total}, findWeights)[0];
  e.store(total, state + layout.total);
  addValues(state, decay, weights, tokens, next);
}
