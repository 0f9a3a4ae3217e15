//===- Warpgroup.cpp - Warpgroups and their registers ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Warpgroup.h"

#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace quantir::sim;
using namespace quantir::sim::nvidia;
using namespace quantir::sim::nvidia::warpgroup;

namespace {

struct Group {
  const Site *site = nullptr;
  unsigned arrived = 0;
  /// Of each thread, once `setmaxnreg` has changed it.
  std::optional<uint32_t> registers;
};

struct State {
  std::array<Group, kMaxGroups> groups;
  int64_t freeRegisters = 0;
  std::vector<Thread *> hungry;
};

} // namespace

static Group &getGroup(Warp &warp) {
  return warp.block.getState<State>().groups[warp.index / kWarps];
}

bool warpgroup::meet(Warp &warp) {
  Group &group = getGroup(warp);
  const Site &site = warp[0].getSite();
  if (group.arrived && group.site->name != site.name)
    warp[0].fault("divergent warpgroup at '" + site.name +
                  "': another warp is at '" + group.site->name + "'");
  group.site = &site;
  warp.hold("'" + site.name + "' for the rest of its warpgroup");
  group.arrived = (group.arrived + 1) % kWarps;
  return group.arrived == 0;
}

void warpgroup::proceed(Warp &warp) {
  for (unsigned index = 0; index < kThreads; index += kLanes)
    getThread(warp, index).warp.proceed();
}

uint64_t warpgroup::getUniform(Warp &warp, unsigned operand) {
  auto value = warp[0].get<uint64_t>(operand);
  for (unsigned index = 0; index < kThreads; ++index)
    if (Thread &thread = getThread(warp, index);
        thread.get<uint64_t>(operand) != value)
      thread.fault(formatv("divergent warpgroup: the threads differ in operand "
                           "{0} of '{1}'",
                           operand, thread.getSite().name));
  return value;
}

/// What ptxas gives a thread, unless no `setmaxnreg` asks for that many.
static uint32_t getRegistersAtEntry(Thread &thread) {
  const Kernel &kernel = thread.block.kernel;
  if (kernel.maxRegisters)
    return *kernel.maxRegisters;
  if (!kernel.minBlocks)
    thread.fault("setmaxnreg needs the kernel to state nvvm.maxnreg, or "
                 "nvvm.minctasm and its number of threads");
  uint64_t threads =
      alignTo(kernel.requiredBlock ? getVolume(*kernel.requiredBlock)
                                   : kernel.maxThreads,
              kThreads);
  return std::min<uint64_t>(alignDown(65536 / threads / kernel.minBlocks, 8),
                            256);
}

template <bool Increases>
static void setRegisters(Warp &warp) {
  if (!meet(warp))
    return;
  Thread &thread = Thread::getCurrent();
  auto &state = warp.block.getState<State>();
  Group &group = getGroup(warp);
  uint32_t count = getUniform(warp, 0);
  int64_t before = group.registers.value_or(getRegistersAtEntry(thread));
  if (Increases && !group.registers)
    before = std::min<int64_t>(before, count);
  if (count < 24 || count > 256 || count % 8 ||
      (Increases ? count < before : count > before))
    thread.fault(formatv("'{0}' cannot go from {1} registers to {2}",
                         thread.getSite().name, before, count));
  while (count - before > state.freeRegisters) {
    state.hungry.push_back(&thread);
    thread.sleep([&]() -> std::string {
      return formatv("setmaxnreg for {0} more registers, of which {1} are free",
                     count - before, state.freeRegisters);
    });
    erase(state.hungry, &thread);
  }
  state.freeRegisters -= count - before;
  group.registers = count;
  for (Thread *other : state.hungry)
    other->wake();
  proceed(warp);
}

// clang-format off
constexpr Instruction kInstructions[] = {
  {"{,ptx.}setmaxnreg.inc.sync.aligned.u32",
   kSm90Up, {Lanes::All, setRegisters<true>}},
  {"{,ptx.}setmaxnreg.dec.sync.aligned.u32",
   kSm90Up, {Lanes::All, setRegisters<false>}},
};
// clang-format on

InstructionTable nvidia::getWarpgroupInstructions() { return kInstructions; }
