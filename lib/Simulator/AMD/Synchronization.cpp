//===- Synchronization.cpp - Barriers, waits and fences -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "AMD.h"

#include <bitset>

using namespace llvm;
using namespace quantir::sim;
using namespace quantir::sim::amd;

namespace {
/// The waves that have signalled the split barrier and not yet waited for it.
struct Signals : std::bitset<32> {};
} // namespace

/// It publishes no store by itself: that takes a fence or a wait.
static void barrier(Warp &warp) {
  forgetDestinations(warp);
  warp.waitAtBarrier(0);
}

/// An access between the two halves is ordered with neither side. So the waves
/// meet at the signal for an odd seed, and at the wait for an even one.
template <bool IsSignal>
static void splitBarrier(Warp &warp) {
  const Thread &first = warp.getFirst();
  if (first.get<int16_t>(0) != -1)
    first.fault("no model for a barrier other than the workgroup's, -1");
  auto &signals = warp.block.getState<Signals>();
  if (signals[warp.index] == IsSignal)
    first.fault(IsSignal ? "the wave signals the barrier twice without a wait"
                         : "deadlock: the wave waits at a barrier that it has "
                           "not signalled");
  signals[warp.index] = IsSignal;
  if (warp.block.isEarly == IsSignal)
    barrier(warp);
}

static void synchronizeWave(Warp &warp) { warp.synchronize(); }

/// vmcnt also counts stores and other loads. Leaving out those that the back
/// end may move gives the latest completion that a kernel can count on.
static void waitForCounters(Thread &thread) {
  uint32_t counters = thread.get(0);
  unsigned vmcnt = (counters & 15) | (counters >> 14 & 3) << 4;
  unsigned lgkmcnt = counters >> 8 & 15;
  thread.waitForCopies(vmcnt);
  if (lgkmcnt == 0)
    thread.release();
}

static void waitForLDS(Thread &thread) {
  if (thread.get(0) == 0)
    thread.release();
}

/// The back end makes a release wait for both counters.
static void releaseFence(Thread &thread) {
  thread.waitForCopies(0);
  thread.release();
}

// clang-format off
constexpr Instruction kInstructions[] = {
  {"s.barrier", kAllChips, {Lanes::Live, barrier}},
  {"s.barrier.signal", kGfx1201, {Lanes::Live, splitBarrier<true>}},
  {"s.barrier.wait", kGfx1201, {Lanes::Live, splitBarrier<false>}},
  {"wave.barrier", kAllChips, {Lanes::Active, synchronizeWave}},
  {"s.waitcnt", kCDNA, waitForCounters},
  {"s.wait.dscnt", kGfx1201, waitForLDS},
  {"s.wait.{load,store,km,exp,sample,bvh}cnt", kGfx1201, doNothing},
  {"fence.{release,acq_rel,seq_cst}.{workgroup,agent,system}",
   kAllChips, releaseFence},
  {"fence.acquire.* fence.*.{wavefront,singlethread}", kAllChips, doNothing},
};
// clang-format on

InstructionTable amd::getSynchronizationInstructions() { return kInstructions; }
