//===- Races.cpp - Happens-before and the race detector -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Races.h"

#include "llvm/ADT/STLExtras.h"

using namespace llvm;
using namespace quantir::sim;

//===----------------------------------------------------------------------===//
// Clock
//===----------------------------------------------------------------------===//

static void raise(Clock::Entry &entry, Clock::Entry other) {
  entry = {std::max(entry.seen, other.seen),
           std::max(entry.fenced, other.fenced)};
}

void Clock::advance(unsigned agent, Entry entry) {
  if (agent >= entries.size())
    entries.resize(agent + 1);
  raise(entries[agent], entry);
}

void Clock::join(const Clock &other) {
  if (entries.size() < other.entries.size())
    entries.resize(other.entries.size());
  for (size_t agent = 0, end = other.entries.size(); agent < end; ++agent)
    raise(entries[agent], other.entries[agent]);
}

void Clock::meet(const Clock &other) {
  for (auto [agent, entry] : enumerate(entries))
    entry = {std::min(entry.seen, other[agent].seen),
             std::min(entry.fenced, other[agent].fenced)};
}

void Clock::fence() {
  for (Entry &entry : entries)
    entry.fenced = entry.seen;
}

//===----------------------------------------------------------------------===//
// Order
//===----------------------------------------------------------------------===//

Order::Order(unsigned threads, unsigned lanes, bool isLockstep)
    : lanes(lanes), isLockstep(isLockstep),
      clocks(threads, std::make_shared<Clock>()),
      warpTimes(divideCeil(threads, lanes)), released(threads),
      published(threads) {}

inline bool Order::precedes(Access access, unsigned agent,
                            const Clock &clock) const {
  if (access.kind == Access::PendingCopy)
    return false;
  if (access.time == 0 || (access.agent == agent && isThread(agent)))
    return true;
  if (isLockstep) {
    if (inSameWarp(access.agent, agent) &&
        access.time < warpTimes[agent / lanes])
      return true;
    if (access.kind == Access::Write && access.time >= published[access.agent])
      return false;
  }
  return int32_t(access.time) < clock[access.agent].seen;
}

void Order::publish(ArrayRef<unsigned> threads, Clock &clock) {
  ++now;
  const Clock *previous = nullptr;
  for (unsigned thread : threads) {
    if (clocks[thread].get() != previous)
      clock.join(*clocks[thread]);
    previous = clocks[thread].get();
    clock.advance(thread, {.seen = int32_t(now)});
    published[thread] = released[thread];
  }
}

void Order::acquire(ArrayRef<unsigned> threads, const Clock &clock) {
  std::shared_ptr<Clock> before, after;
  for (unsigned thread : threads) {
    std::shared_ptr<Clock> &own = clocks[thread];
    if (own.use_count() == 1) {
      own->join(clock);
      continue;
    }
    if (own != before) {
      before = own;
      after = std::make_shared<Clock>(*own);
      after->join(clock);
    }
    own = after;
  }
}

void Order::synchronize(ArrayRef<unsigned> threads) {
  auto clock = std::make_shared<Clock>();
  publish(threads, *clock);
  for (unsigned thread : threads)
    clocks[thread] = clock;
}

void Order::fenceProxy(unsigned thread) {
  std::shared_ptr<Clock> &own = clocks[thread];
  if (own.use_count() > 1)
    own = std::make_shared<Clock>(*own);
  own->advance(thread, {.seen = int32_t(++now)});
  own->fence();
}

//===----------------------------------------------------------------------===//
// Shadow
//===----------------------------------------------------------------------===//

template <typename Cell>
void Shadow<Cell>::Granule::split(unsigned newLogWidth) {
  cells.resize(kBytes >> newLogWidth);
  for (size_t cell = cells.size() - 1; cell > 0; --cell)
    cells[cell] = cells[cell >> (logWidth - newLogWidth)];
  logWidth = newLogWidth;
}

template <typename Cell>
template <bool Changes, typename Visitor>
void Shadow<Cell>::visit(Extent extent, Visitor visitor) {
  for (uint64_t offset = extent.offset; offset < extent.end();) {
    Granule &granule = granules[offset / kBytes];
    uint64_t first = offset % kBytes;
    uint64_t count = std::min(kBytes - first, extent.end() - offset);
    offset += count;
    if (unsigned needed = countr_zero(first | count);
        Changes && needed < granule.logWidth)
      granule.split(needed);
    Cell *last = &granule.cells[(first + count - 1) >> granule.logWidth];
    for (Cell *cell = &granule.cells[first >> granule.logWidth]; cell <= last;
         ++cell)
      visitor(*cell);
  }
}

//===----------------------------------------------------------------------===//
// RaceDetector
//===----------------------------------------------------------------------===//

/// The cells stay, since the next block will need the same.
void RaceDetector::clear() {
  writes.visit<false>({0, bytes}, [](Access &write) { write = {}; });
  reads.visit<false>({0, bytes}, [](ReadList &list) { list.clear(); });
}

void RaceDetector::noteRead(const Order &order, Access access,
                            const Clock &clock, Extent extent) {
  auto isNeedless = [&](Access read) {
    return read.agent == access.agent ||
           order.precedes(read, access.agent, clock);
  };
  reads.visit<true>(extent, [&](ReadList &list) {
    // Most reads are by a warp that has read before, and leave the rest alone.
    for (auto &[latest, other] : list)
      if (order.inSameWarp(latest.agent, access.agent)) {
        if (isNeedless(other))
          other = isNeedless(latest) ? Access() : latest;
        latest = access;
        return;
      }
    for (auto &[latest, other] : list)
      for (Access *read : {&latest, &other})
        if (isNeedless(*read))
          read->time = 0;
    erase_if(list,
             [](Reads two) { return !two.latest.time && !two.other.time; });
    list.push_back({access, {}});
  });
}

std::optional<RaceDetector::Conflict>
RaceDetector::record(const Order &order, Access access, const Clock &clock,
                     Extent extent, bool isRedundant) {
  auto precedes = [&](Access earlier) {
    return order.precedes(earlier, access.agent, clock);
  };
  bool isAsync = access.kind >= Access::AsyncRead;
  std::optional<Conflict> conflict;
  writes.visit<false>(extent, [&](Access write) {
    bool commutes = write.kind == access.kind &&
                    (access.kind == Access::Atomic || isRedundant);
    if (conflict)
      return;
    if (!commutes && !precedes(write))
      conflict = {write};
    else if (isAsync &&
             (write.kind == Access::Write || write.kind == Access::Atomic) &&
             int32_t(write.time) >= clock[write.agent].fenced)
      conflict = {write, /*lacksFence=*/true};
  });
  if (access.isRead()) {
    noteRead(order, access, clock, extent);
    return conflict;
  }

  reads.visit<false>(extent, [&](const ReadList &list) {
    for (auto [latest, other] : list)
      for (Access read : {other, latest})
        if (!conflict && !precedes(read))
          conflict = {read};
  });
  rewrite(access, extent);
  return conflict;
}

void RaceDetector::rewrite(Access access, Extent extent) {
  writes.visit<true>(extent, [&](Access &write) { write = access; });
}
