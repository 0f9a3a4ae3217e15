//===- AttentionLoop.cpp - A team's walk through the pages ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Attention.h"
#include "Chunks.h"
#include "DeviceMath.h"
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
  /// Takes what `flatten` gave for a state of this shape.
  State with(ArrayRef<Expr> flat) const;

  /// Of the lane's head 0.
  Expr top;
  Expr total;
  /// For each head.
  Exprs sums;
  /// The last turn's tokens, which the sums still lack.
  Expr live;
  Exprs logits;
  Exprs values;
  /// Those of the next turn.
  Exprs pages;
};

class Team {
public:
  Team(Workgroup &group, const Vendor &vendor, const AttentionPlan &plan,
       const AttentionInputs &inputs, const AttentionTask &task);

  SmallVector<Softmax> run() const;

private:
  /// The team's first token in the turn that starts at `base`.
  Expr getFirst(Expr base) const;
  Exprs loadPages(Expr base) const;
  Places locate(Expr base, ArrayRef<Expr> pages) const;
  Exprs load(Expr cache, const Places &places) const;
  Expr decode(Expr chunk) const;
  /// Gives the product of `channels` with the lane's head 0, over all lanes.
  Expr multiplyQuery(Expr channels) const;
  Exprs findLogits(ArrayRef<Expr> keys, Expr live) const;
  State addValues(const State &state) const;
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
  Exprs flat = {top, total, live};
  for (const Exprs *part : {&sums, &logits, &values, &pages})
    flat.append(*part);
  return flat;
}

State State::with(ArrayRef<Expr> flat) const {
  State state = *this;
  for (Expr *part : {&state.top, &state.total, &state.live})
    *part = flat.consume_front();
  for (Exprs *part : {&state.sums, &state.logits, &state.values, &state.pages})
    for (Expr &value : *part)
      value = flat.consume_front();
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

Expr Team::getFirst(Expr base) const {
  return base + (group.thread / plan.getCrew() * plan.tokens).zext(64);
}

Exprs Team::loadPages(Expr base) const {
  Expr row = inputs.pages + task.sequence * inputs.pagesPerSequence * 4;
  Exprs pages;
  for (int64_t first = 0; first < plan.tokens; first += together) {
    Expr token = min(getFirst(base) + first, task.end - 1);
    pages.push_back(
        e.load(e.intType(32), row + floorDiv(token, plan.pageSize) * 4, 4));
  }
  return pages;
}

Places Team::locate(Expr base, ArrayRef<Expr> pages) const {
  Places places = {e.i32(0), {}};
  for (int64_t first = 0; first < plan.tokens; first += together) {
    Expr token = getFirst(base) + first;
    Expr entry = floorDiv(min(token, task.end - 1), plan.pageSize);
    Expr page = pages[first / together].sext(64);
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

static Expr isLive(Expr live, int64_t token) {
  return ne(live & (1 << token), 0);
}

Exprs Team::findLogits(ArrayRef<Expr> keys, Expr live) const {
  return llvm::map_to_vector(llvm::seq(plan.tokens), [&](int64_t token) {
    Expr logit = multiplyQuery(decode(keys[token]));
    return select(isLive(live, token), shift ? logit - shift : logit,
                  e.f32(-INFINITY));
  });
}

State Team::addValues(const State &state) const {
  State next = state;
  Expr highest = state.logits.front();
  for (Expr logit : llvm::drop_begin(state.logits))
    highest = max(logit, highest);
  next.top =
      select(ne(state.live, 0), Softmax::raise(state.top, highest), state.top);
  auto weigh = [&](Expr logit) {
    return relaxRounding(e, [&] { return emitExp(logit - next.top); });
  };
  Expr decay = weigh(state.top);
  next.total = state.total * decay;
  for (int64_t place : llvm::seq(plan.heads))
    next.sums[place] = state.sums[place] * exchange(group, decay, place);
  for (int64_t token : llvm::seq(plan.tokens)) {
    Expr weight = weigh(state.logits[token]);
    next.total = next.total + weight;
    Expr chunk = state.values[token];
    // A weight of zero does not cancel a NaN.
    if (!infoOf(plan.element).isInteger())
      chunk = select(isLive(state.live, token), chunk, chunk.like(0));
    Expr channels = decode(chunk);
    for (int64_t place : llvm::seq(plan.heads))
      next.sums[place] =
          mulAdd(exchange(group, weight, place), channels, next.sums[place]);
  }
  return next;
}

// The keys load while the last turn's values are added, and the values while
// the keys are multiplied, so neither needs a second set of registers.
// Compilers would move each load down to its use: the fences hold back LLVM,
// and the branches ptxas.
State Team::takeTurn(Expr base, const State &state) const {
  Places places = locate(base, state.pages);
  Exprs keys = load(inputs.keys, places);
  vendor.separateRuns(e);
  State next = state.with(e.choose(
      base > task.begin, [&] { return addValues(state).flatten(); },
      [&] { return state.flatten(); }));
  next.live = places.live;
  next.pages = loadPages(base + plan.getStep());
  next.values = load(inputs.values, places);
  vendor.separateRuns(e);
  next.logits = e.choose(
      base < task.end, [&] { return findLogits(keys, places.live); },
      [&] { return state.logits; });
  return next;
}

SmallVector<Softmax> Team::run() const {
  Softmax empty = Softmax::getEmpty(e, plan.width);
  State state = {.top = empty.top,
                 .total = empty.total,
                 .sums = Exprs(plan.heads, empty.sums),
                 .live = e.i32(0),
                 .logits = Exprs(plan.tokens, e.f32(0)),
                 .values =
                     Exprs(plan.tokens, e.zero(e.intType(32, plan.width / 4))),
                 .pages = loadPages(task.begin)};
  state = state.with(
      e.loop(task.begin, task.end + plan.getStep(), plan.getStep(),
             state.flatten(), [&](Expr base, ArrayRef<Expr> carried) {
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
