//===- Block.cpp - Runs a block to its end --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Machine.h"

#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

using namespace llvm;
using namespace quantir::sim;

/// Sleepers that have been woken this often to no effect are in a deadlock.
constexpr unsigned kMaxStalls = 64;

Block::Block(Target target, const Kernel &kernel, const Launch &launch,
             GlobalMemory &global, uint64_t seed)
    : target(target), kernel(kernel), launch(launch), global(global),
      isEarly(seed % 2), order(getVolume(launch.block), target.chip.lanes,
                               target.vendor.isLockstep),
      sharedVariables(kernel.sharedVariables),
      shared(kernel.dynamicSharedOffset + launch.dynamicSharedBytes),
      races(shared.size()), random(seed) {
  sharedVariables.push_back(
      {kernel.dynamicSharedOffset, launch.dynamicSharedBytes});
  for (unsigned index = 0; index < getVolume(launch.block); ++index) {
    unsigned lane = index % target.chip.lanes;
    if (lane == 0)
      warps.emplace_back(*this, warps.size());
    Warp &warp = warps.back();
    warp.threads.push_back(&threads.emplace_back(*this, warp, index, lane));
  }
}

void Block::reset(MutableArrayRef<Stack> stacks) {
  fill(shared, kPoison);
  spare = &stacks[threads.size()];
  order = Order(threads.size(), target.chip.lanes, target.vendor.isLockstep);
  races.clear();
  states.clear();
  finalChecks.clear();
  queues.clear();
  barriers.clear();
  ticks = stalls = 0;
  const std::vector<Extent> &variables = kernel.privateVariables;
  for (Thread &thread : threads) {
    thread.context = stacks[thread.index].start(Thread::main, thread.index);
    thread.privateMemory.assign(variables.empty() ? 0 : variables.back().end(),
                                kPoison);
    thread.warp.live |= 1ULL << thread.lane;
    ready.push_back(&thread);
  }
}

void Block::openBarrierIfFull() {
  std::optional<unsigned> barrier;
  for (const Warp &warp : warps) {
    if (!warp.live)
      continue;
    if (!warp.barrier || (barrier && barrier != warp.barrier))
      return;
    barrier = warp.barrier;
  }
  if (!barrier)
    return;
  order.synchronize(to_vector(seq<unsigned>(threads.size())));
  for (Warp &warp : warps) {
    warp.barrier.reset();
    warp.proceed();
  }
}

Queue &Block::addQueue(std::string name, bool isOrdered) {
  size_t agent = threads.size() + queues.size();
  if (agent > UINT16_MAX)
    Thread::getCurrent().fault("too many queues of asynchronous operations");
  return queues.emplace_back(std::move(name), agent, isOrdered);
}

/// No thread is ready. Returns whether one may be now.
bool Block::overcomeStall() {
  SmallVector<Queue *> busy;
  for (Queue &queue : queues)
    if (!queue.pending.empty())
      busy.push_back(&queue);
  if (busy.empty()) {
    // A thread that polls may have something else to do.
    if (++stalls < kMaxStalls)
      for (Thread &thread : threads)
        thread.wake();
    return !ready.empty();
  }
  // The work runs on a fiber, so that it can fault.
  static thread_local Queue *chosen;
  chosen = busy[random() % busy.size()];
  Thread::current = &threads.front();
  Context own = std::exchange(Thread::current->context, spare->start([] {
    chosen->complete(chosen->pending.front().time);
    Thread &thread = Thread::getCurrent();
    thread.context.switchTo(thread.block.scheduler);
  }));
  scheduler.switchTo(Thread::current->context);
  Thread::current->context = own;
  return true;
}

/// Empty if every thread has exited.
std::string Block::describeDeadlock() const {
  SmallVector<std::string> waits;
  StringSet<> places;
  for (const Thread &thread : threads) {
    std::string place;
    if (thread.awaited)
      place = thread.awaited();
    else if (thread.warp.isActive(thread.lane))
      place = thread.warp.heldAt;
    if (!place.empty() && places.insert(place).second)
      waits.push_back("thread " + toString(thread.getId()) + " waits at " +
                      place);
  }
  return waits.empty() ? "" : "deadlock: " + join(waits, ", ");
}

/// Empty unless an operation may outlive the block and its shared memory.
std::string Block::describeUnawaited() const {
  for (const Queue &queue : queues)
    if (queue.latest && none_of(threads, [&](const Thread &thread) {
          return order.getClock(thread.index)[queue.agent].seen >
                 int32_t(queue.latest);
        }))
      return "missing wait: the block ends during the " + queue.name;
  return "";
}

Error Block::run(Dim3 newId, MutableArrayRef<Stack> stacks) {
  id = newId;
  reset(stacks);
  while (failure.empty()) {
    if (ready.empty()) {
      if (!overcomeStall())
        break;
      continue;
    }
    Thread::current = takeReady();
    scheduler.switchTo(Thread::current->context);
  }
  if (failure.empty())
    failure = describeDeadlock();
  if (failure.empty())
    failure = describeUnawaited();
  for (auto &check : finalChecks)
    if (failure.empty())
      failure = check();
  if (failure.empty())
    return Error::success();
  return createStringError("kernel '" + kernel.name + "', block " +
                           toString(id) + ", " + failure);
}
