//===- AttentionLoop.cpp - A team's walk through the pages ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Attention.h"
#include "Chunks.h"
#include "Teams.h"
#include "Traversal.h"

#include "quantir/Codegen/RowMath.h"

#include <numeric>

// Lane l keeps head i ^ l in its place i. So two lanes always hold in an odd
// place what the other holds in an even one, and shuffles alone leave each with
// the whole logit of its head 0. Only that lane takes the exponential.

using namespace mlir;
using namespace quantir;
using namespace quantir::device;

namespace {
/// Where a turn's tokens are.
struct Places {
  /// A bit for each token that counts. The others are at slots that exist.
  Expr live;
  /// The first slot of each run of tokens that share a page.
  Exprs slots;
};

/// What one turn hands to the next.
struct State {
  Exprs flatten() const;
  /// Takes the values that `flatten` gave for a state of this shape.
  State with(ArrayRef<Expr> values) const;

  /// Of the lane's head 0.
  Expr top;
  Expr total;
  /// For each head.
  Exprs sums;
  Places places;
  /// A chunk for each token.
  Exprs keys;
};

class Team {
public:
  Team(Workgroup &group, const Vendor &vendor, const AttentionPlan &plan,
       const AttentionInputs &inputs, const AttentionTask &task);

  SmallVector<Softmax> run() const;

private:
  Places locate(Expr base) const;
  Exprs load(Expr cache, const Places &places) const;
  Expr decode(Expr chunk) const;
  /// Gives the product of `channels` with the lane's head 0, over all lanes.
  Expr multiplyQuery(Expr channels) const;
  State takeTurn(Expr base, const State &state) const;

  Workgroup &group;
  Emitter &e;
  const Vendor &vendor;
  const AttentionPlan &plan;
  const AttentionInputs &inputs;
  const AttentionTask &task;
  /// The tokens that always share a page.
  int64_t together;
  /// The lane's first channel. If the head has none for it, it is 0.
  Expr column;
  /// For each head, times the key scales and the factor. Zero past the end.
  Exprs queries;
  /// What the key offsets take from each logit, or null.
  Expr shift;
};
} // namespace

Exprs State::flatten() const {
  Exprs values = {top, total, places.live};
  for (const Exprs *part : {&sums, &places.slots, &keys})
    values.append(*part);
  return values;
}

State State::with(ArrayRef<Expr> values) const {
  State state = *this;
  for (Expr *part : {&state.top, &state.total, &state.places.live})
    *part = values.consume_front();
  for (Exprs *part : {&state.sums, &state.places.slots, &state.keys})
    for (Expr &value : *part)
      value = values.consume_front();
  return state;
}

Team::Team(Workgroup &group, const Vendor &vendor, const AttentionPlan &plan,
           const AttentionInputs &inputs, const AttentionTask &task)
    : group(group), e(group.e), vendor(vendor), plan(plan), inputs(inputs),
      task(task), together(std::gcd(plan.tokens, plan.pageSize)) {
  column = (group.thread % plan.lanes * plan.width).zext(64);
  Expr isBusy = column < plan.depth;
  column = select(isBusy, column, e.i64(0));
  auto loadChannels = [&](const Rows &rows, Expr row) {
    return rows.loadNumbers(row, column, plan.width);
  };
  Expr scale = loadChannels(inputs.keyScale, task.group) * inputs.factor;
  Expr first = group.thread / plan.lanes % plan.tiles * plan.heads;
  for (int64_t place : llvm::seq(plan.heads)) {
    Expr head = task.firstHead +
                (first + ((group.thread % plan.heads) ^ place)).zext(64);
    Expr row = (task.sequence * plan.groups + task.group) * plan.groupSize +
               min(head, plan.groupSize - 1);
    Expr query = loadChannels(inputs.query, row) * scale;
    queries.push_back(select(isBusy, query, query.like(0)));
  }
  if (inputs.keyOffset)
    shift = multiplyQuery(loadChannels(*inputs.keyOffset, task.group));
}

Places Team::locate(Expr base) const {
  base = base + (group.thread / plan.getCrew() * plan.tokens).zext(64);
  Places places = {e.i32(0), {}};
  for (int64_t first = 0; first < plan.tokens; first += together) {
    Expr token = base + first;
    Expr entry = floorDiv(min(token, task.end - 1), plan.pageSize);
    Expr page =
        e.load(e.intType(32),
               inputs.pages +
                   (task.sequence * inputs.pagesPerSequence + entry) * 4,
               4)
            .sext(64);
    Expr exists = (token < task.end) & (page >= 0) & (page < inputs.pageCount);
    Expr count =
        select(exists, min(task.end - token, together).zext(32), e.i32(0));
    places.live = places.live | ((1 << count) - 1) << first;
    places.slots.push_back(
        select(exists, (page - entry) * plan.pageSize + token, e.i64(0)));
  }
  return places;
}

Exprs Team::load(Expr cache, const Places &places) const {
  ByteRows heads(e, cache, e.i64(plan.depth), plan.depth);
  Exprs chunks;
  for (int64_t token : llvm::seq(plan.tokens)) {
    Expr row = places.slots[token / together] * plan.groups + task.group;
    chunks.push_back(
        heads.load(row + token % together * plan.groups, column, plan.width));
  }
  return chunks;
}

Expr Team::decode(Expr chunk) const {
  return decodeChunk(e, vendor, group.chip, plan.element, chunk, plan.width);
}

Expr Team::multiplyQuery(Expr channels) const {
  Exprs sums;
  for (Expr query : queries) {
    Expr sum = query.lane(0) * channels.lane(0);
    for (int64_t lane : llvm::seq<int64_t>(1, plan.width))
      sum = mulAdd(query.lane(lane), channels.lane(lane), sum);
    sums.push_back(sum);
  }
  for (int64_t distance = 1; distance < plan.heads; distance *= 2)
    for (int64_t place = 0; place < plan.heads; place += 2 * distance)
      sums[place] =
          sums[place] + exchange(group, sums[place + distance], distance);
  return reduceLanes(group, sums[0], plan.heads, plan.lanes, operator+);
}

// The values load while the keys are multiplied, and the next keys while the
// values are, so neither needs a second set of registers.
State Team::takeTurn(Expr base, const State &state) const {
  State next = state;
  Exprs values = load(inputs.values, state.places);
  next.places = locate(base + plan.getStep());
  auto isLive = [&](int64_t token) {
    return ne(state.places.live & (1 << token), 0);
  };

  Exprs logits;
  Expr highest = e.f32(-INFINITY);
  for (int64_t token : llvm::seq(plan.tokens)) {
    Expr logit = multiplyQuery(decode(state.keys[token]));
    logits.push_back(
        select(isLive(token), shift ? logit - shift : logit, e.f32(-INFINITY)));
    highest = max(logits.back(), highest);
  }
  next.keys = load(inputs.keys, next.places);

  next.top = select(ne(state.places.live, 0),
                    Softmax::raise(state.top, highest), state.top);
  Expr decay = emitExp(state.top - next.top);
  next.total = state.total * decay;
  for (int64_t place : llvm::seq(plan.heads))
    next.sums[place] = state.sums[place] * exchange(group, decay, place);
  for (int64_t token : llvm::seq(plan.tokens)) {
    Expr weight = emitExp(logits[token] - next.top);
    next.total = next.total + weight;
    Expr chunk = values[token];
    // A weight of zero does not cancel a NaN.
    if (!infoOf(plan.element).isInteger())
      chunk = select(isLive(token), chunk, chunk.like(0));
    Expr channels = decode(chunk);
    for (int64_t place : llvm::seq(plan.heads))
      next.sums[place] =
          mulAdd(exchange(group, weight, place), channels, next.sums[place]);
  }
  return next;
}

SmallVector<Softmax> Team::run() const {
  Softmax empty = Softmax::getEmpty(e, plan.width);
  State state = {empty.top,
                 empty.total,
                 Exprs(plan.heads, empty.sums),
                 locate(task.begin),
                 {}};
  state.keys = load(inputs.keys, state.places);
  state =
      state.with(e.loop(task.begin, task.end, plan.getStep(), state.flatten(),
                        [&](Expr base, ArrayRef<Expr> carried) {
                          return takeTurn(base, state.with(carried)).flatten();
                        }));
  return llvm::map_to_vector(llvm::seq(plan.heads), [&](int64_t place) {
    return Softmax{exchange(group, state.top, place),
                   exchange(group, state.total, place), state.sums[place]};
  });
}

SmallVector<Softmax> device::attend(Workgroup &group, const Vendor &vendor,
                                    const AttentionPlan &plan,
                                    const AttentionInputs &inputs,
                                    const AttentionTask &task) {
  return Team(group, vendor, plan, inputs, task).run();
}
