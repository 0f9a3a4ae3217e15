//===- Scheduler.cpp - Runs threads, and brings them together -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Machine.h"

#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace quantir::sim;

/// A block whose loops turn this often in all is taken to spin for ever.
constexpr uint64_t kMaxTicks = 1 << 28;
constexpr uint64_t kTicksPerTurn = 1 << 10;
/// Sleepers that have been woken this often to no effect are in a deadlock.
constexpr unsigned kMaxStalls = 64;

static thread_local Thread *currentThread = nullptr;

static uint64_t getBit(const Thread &thread) { return 1ULL << thread.lane; }

std::string quantir::sim::toString(const Dim3 &dims) {
  return formatv("({0}, {1}, {2})", dims[0], dims[1], dims[2]);
}

Dim3 quantir::sim::delinearize(uint64_t index, const Dim3 &size) {
  return {uint32_t(index % size[0]), uint32_t(index / size[0] % size[1]),
          uint32_t(index / size[0] / size[1])};
}

//===----------------------------------------------------------------------===//
// Thread
//===----------------------------------------------------------------------===//

Thread &Thread::getCurrent() { return *currentThread; }

Dim3 Thread::getId() const { return delinearize(index, block.launch.block); }

void Thread::main() {
  Thread &thread = getCurrent();
  thread.block.kernel.entry(thread.block.launch.arguments);
  thread.commitCopies();
  thread.waitForCopies(0);
  thread.release();
  thread.warp.stop(thread, /*exits=*/true);
}

void Thread::suspend() { context.switchTo(block.scheduler); }

void Thread::sleep(function_ref<std::string()> newAwaited) {
  awaited = newAwaited;
  suspend();
}

void Thread::wake() {
  if (std::exchange(awaited, nullptr))
    block.ready.push_back(this);
}

void Thread::fault(const Twine &message) const {
  block.failure = ("thread " + toString(getId()) + ": " + message).str();
  getCurrent().suspend();
  llvm_unreachable("a thread ran on after a fault");
}

void Thread::tick() {
  if (++block.ticks > kMaxTicks)
    fault("endless loop: the block's loops have turned " + Twine(kMaxTicks) +
          " times");
  if (block.ticks % kTicksPerTurn)
    return;
  block.ready.push_back(this);
  suspend();
}

void Thread::execute(const Site &newSite, uint8_t *newFrame) {
  site = &newSite;
  frame = newFrame;
  if (site->model.perThread)
    site->model.perThread(*this);
  else
    warp.stop(*this, /*exits=*/false);
}

ArrayRef<uint8_t> Thread::getBytes(unsigned operand) const {
  if (operand >= site->operands.size())
    fault("'" + site->name + "' has no operand " + Twine(operand));
  return {frame + site->operands[operand].offset, site->operands[operand].size};
}

void Thread::checkSize(const char *what, size_t found, size_t required) const {
  if (found != required)
    fault("the " + Twine(what) + " of '" + site->name + "' take " +
          Twine(found) + " bytes, but must take " + Twine(required));
}

//===----------------------------------------------------------------------===//
// Warp
//===----------------------------------------------------------------------===//

SmallVector<unsigned, 64> Warp::getIndices(uint64_t lanes) const {
  SmallVector<unsigned, 64> indices;
  for (; lanes; lanes &= lanes - 1)
    indices.push_back(threads[countr_zero(lanes)]->index);
  return indices;
}

void Warp::synchronize() {
  if (block.target.vendor.isLockstep)
    block.order.synchronizeLockstep(index);
  else
    block.order.synchronize(getIndices(active));
}

void Warp::acquire(const Clock &clock) {
  block.order.acquire(getIndices(active), clock);
}

void Warp::proceed() {
  heldAt.clear();
  resume(active);
}

void Warp::waitAtBarrier(unsigned id) {
  barrier = id;
  hold("barrier " + std::to_string(id));
}

void Warp::arriveAtBarrier(unsigned id, unsigned warps, bool waits) {
  Block::CountingBarrier &counter = block.barriers[id];
  if (counter.arrived && counter.expected != warps)
    getFirst().fault(formatv("barrier {0} is given {1} warps here, but {2} by "
                             "a warp that has arrived",
                             id, warps, counter.expected));
  counter.expected = warps;
  block.order.publish(getIndices(active), counter.clock);
  if (waits) {
    counter.waiting.push_back(this);
    hold(formatv("barrier {0} for {1} threads", id,
                 warps * block.target.chip.lanes));
  }
  if (++counter.arrived < warps)
    return;
  for (Warp *warp : counter.waiting) {
    warp->acquire(counter.clock);
    warp->proceed();
  }
  counter = {};
}

/// The last lane to stop acts for the warp. It does so on its own fiber, so
/// that a model can fault.
void Warp::stop(Thread &thread, bool exits) {
  if (exits)
    live &= ~getBit(thread);
  else
    waiting |= getBit(thread);
  if (live && waiting == live)
    executeCollective();
  if (!live || barrier)
    block.openBarrierIfFull();
  thread.suspend();
}

/// The lanes with which `thread` can execute its instruction now, or none.
uint64_t Warp::findPartners(const Thread &thread) const {
  const Model &model = thread.site->model;
  unsigned mask = model.lanes == Lanes::MaskedBySecond;
  bool isMasked = mask || model.lanes == Lanes::Masked;
  uint64_t met = 0, inOtherBranch = 0;
  for (const Thread *other : threads) {
    if (!(waiting & getBit(*other)))
      continue;
    // Lanes that name each other may meet from different places in the code.
    if (isMasked ? other->site->model.perWarp == model.perWarp &&
                       other->get(mask) == thread.get(mask)
                 : other->site == thread.site)
      met |= getBit(*other);
    else if (other->site->model.lanes == Lanes::Active)
      inOtherBranch |= getBit(*other);
  }

  switch (model.lanes) {
  case Lanes::All:
    return unsigned(popcount(met)) == block.target.chip.lanes ? met : 0;
  case Lanes::Live:
    return met == live ? met : 0;
  case Lanes::Masked:
  case Lanes::MaskedBySecond:
    return met == (thread.get(mask) & live) ? met : 0;
  case Lanes::Active:
    // Which of two branches runs first, and where they join, is for the back
    // end to decide. A guess could pass a kernel that the hardware fails.
    return inOtherBranch ? 0 : met;
  }
  llvm_unreachable("unknown set of lanes");
}

void Warp::executeCollective() {
  for (Thread *thread : threads) {
    active = waiting & getBit(*thread) ? findPartners(*thread) : 0;
    if (!active)
      continue;
    thread->site->model.perWarp(*this);
    if (block.target.vendor.isLockstep && active == live)
      synchronize();
    if (heldAt.empty())
      resume(active);
    return;
  }
  reportDivergence();
}

void Warp::reportDivergence() const {
  const Thread &first = *threads[countr_zero(waiting)];
  std::string reason = "its lanes do not match the mask or fill the warp";
  for (const Thread *other : reverse(threads)) {
    if (!(live & getBit(*other))) {
      if (first.site->model.lanes == Lanes::All)
        reason = formatv("lane {0} has exited", other->lane);
    } else if (other->site != first.site) {
      reason = formatv("lane {0} is elsewhere, at '{1}'", other->lane,
                       other->site->name);
    }
  }
  first.fault("divergent warp at '" + first.site->name + "': " + reason);
}

void Warp::resume(uint64_t lanes) {
  lanes &= waiting;
  waiting &= ~lanes;
  for (; lanes; lanes &= lanes - 1)
    block.ready.push_back(threads[countr_zero(lanes)]);
}

//===----------------------------------------------------------------------===//
// Block
//===----------------------------------------------------------------------===//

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
    thread.context = stacks[thread.index].start(Thread::main);
    thread.privateMemory.assign(variables.empty() ? 0 : variables.back().end(),
                                kPoison);
    thread.warp.live |= getBit(thread);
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
  currentThread = &threads.front();
  Context own = std::exchange(currentThread->context, spare->start([] {
    chosen->complete(chosen->pending.front().time);
    Thread::getCurrent().suspend();
  }));
  scheduler.switchTo(currentThread->context);
  currentThread->context = own;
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
    std::swap(ready[random() % ready.size()], ready.back());
    currentThread = ready.back();
    ready.pop_back();
    scheduler.switchTo(currentThread->context);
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
