//===- NVIDIA.cpp - NVIDIA's chips and basic instructions -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "NVIDIA.h"

#include <functional>

using namespace llvm;
using namespace quantir::sim;
using namespace quantir::sim::nvidia;

template <unsigned Axis>
static void readBlockSize(Thread &thread) {
  thread.setResult(thread.block.launch.block[Axis]);
}

template <unsigned Axis>
static void readGridSize(Thread &thread) {
  thread.setResult(thread.block.launch.grid[Axis]);
}

static void readLane(Thread &thread) { thread.setResult(thread.lane); }
static void readWarpSize(Thread &thread) { thread.setResult(kLanes); }

/// Operands: the barrier, and a number of threads unless it is for all.
template <bool Waits>
static void barrier(Warp &warp) {
  Thread &thread = warp.getFirst();
  uint32_t id = thread.get(0);
  if (id >= 16)
    thread.fault("there is no barrier " + Twine(id) + "; a block has 16");
  if (Waits && thread.getSite().operands.size() == 1)
    return warp.waitAtBarrier(id);
  uint32_t threads = thread.get(1);
  if (threads == 0 || threads % kLanes)
    thread.fault("a barrier cannot count " + Twine(threads) +
                 " threads, only whole warps");
  warp.arriveAtBarrier(id, threads / kLanes, Waits);
}

static void fenceProxy(Thread &thread) {
  thread.block.order.fenceProxy(thread.index);
}

/// The result is the leader's lane, and whether it is this one.
static void elect(Warp &warp) {
  uint32_t leader = warp.getFirst().lane;
  for (Thread &thread : warp.getActive())
    thread.setResult(std::array<uint32_t, 2>{leader, thread.lane == leader});
}

static void synchronizeWarp(Warp &warp) { warp.synchronize(); }

namespace {
enum class Shuffle : uint8_t { Up, Down, Butterfly, Index };
} // namespace

/// Operands: mask, value, lane or distance, and segment mask << 8 | clamp.
template <Shuffle Mode>
static void shuffle(Warp &warp) {
  for (Thread &thread : warp.getActive()) {
    int lane = int(thread.lane), b = thread.get<int>(2) & 31;
    int clamp = thread.get<int>(3) & 31, segment = thread.get<int>(3) >> 8 & 31;
    int bound = (lane & segment) | (clamp & ~segment);
    const int sources[] = {lane - b, lane + b, lane ^ b,
                           (lane & segment) | (b & ~segment)};
    int source = sources[unsigned(Mode)];
    bool inRange = Mode == Shuffle::Up ? source >= bound : source <= bound;
    if (!inRange)
      source = lane;
    // What a lane outside the mask gives is undefined.
    uint32_t value = warp.isActive(source) ? warp[source].get(1) : ~0U;
    if (thread.getResult().size() == sizeof(value))
      thread.setResult(value);
    else
      thread.setResult(std::array<uint32_t, 2>{value, inRange});
  }
}

static void ballot(Warp &warp) {
  uint32_t votes = 0;
  for (Thread &thread : warp.getActive())
    votes |= thread.get(1) << thread.lane;
  for (Thread &thread : warp.getActive())
    thread.setResult(votes);
}

template <typename T, typename Operation>
static void reduce(Warp &warp) {
  T result = warp.getFirst().get<T>(0);
  for (Thread &thread : drop_begin(warp.getActive()))
    result = Operation()(result, thread.get<T>(0));
  for (Thread &thread : warp.getActive())
    thread.setResult(result);
}

template <typename T, typename Operation>
constexpr Model kReduce = {Lanes::MaskedBySecond, reduce<T, Operation>};
using Least = decltype([](auto a, auto b) { return std::min(a, b); });
using Greatest = decltype([](auto a, auto b) { return std::max(a, b); });

/// Each nibble of operand 2 picks a byte, or with its top bit that byte's sign.
static void permuteBytes(Thread &thread) {
  uint64_t bytes = uint64_t(thread.get(1)) << 32 | thread.get(0);
  std::array<uint8_t, 4> result;
  for (auto [index, byte] : enumerate(result)) {
    unsigned selector = thread.get(2) >> (4 * index);
    byte = bytes >> (8 * (selector & 7));
    if (selector & 8)
      byte = byte & 0x80 ? 0xFF : 0;
  }
  thread.setResult(result);
}

template <typename Operation>
static void roundToNearest(Thread &thread) {
  thread.setResult(Operation()(thread.get<float>(0), thread.get<float>(1)));
}

/// The source size, if there is one, is operand `sizeOperand`.
static void copyAsync(Thread &thread, uint32_t size, unsigned sizeOperand) {
  uint32_t sourceSize = size;
  if (sizeOperand < thread.getSite().operands.size()) {
    sourceSize = thread.get(sizeOperand);
    // PTX allows a predicate here, which says to ignore the source.
    if (thread.getBytes(sizeOperand).size() == 1)
      sourceSize = sourceSize ? 0 : size;
  }
  if (!is_contained({4U, 8U, 16U}, size) || sourceSize > size)
    thread.fault("cp.async cannot copy " + Twine(sourceSize) + " bytes into " +
                 Twine(size));
  const uint8_t *source = nullptr;
  if (sourceSize)
    source =
        thread.load({Space::Global, thread.get<uint64_t>(1)}, sourceSize, size);
  thread.startCopy(thread.get(0), size, size, {source, sourceSize});
}

template <uint32_t Size>
static void copyAsyncIntrinsic(Thread &thread) {
  copyAsync(thread, Size, 2);
}

static void copyAsyncPTX(Thread &thread) {
  copyAsync(thread, thread.get(2), 3);
}

static void commitGroup(Thread &thread) { thread.commitCopies(); }
static void waitGroup(Thread &thread) { thread.waitForCopies(thread.get(0)); }

static void waitAll(Thread &thread) {
  thread.commitCopies();
  thread.waitForCopies(0);
}

// clang-format off
constexpr Instruction kInstructions[] = {
  {"read.ptx.sreg.tid.x", kAllChips, readThreadId<0>},
  {"read.ptx.sreg.tid.y", kAllChips, readThreadId<1>},
  {"read.ptx.sreg.tid.z", kAllChips, readThreadId<2>},
  {"read.ptx.sreg.ctaid.x", kAllChips, readBlockId<0>},
  {"read.ptx.sreg.ctaid.y", kAllChips, readBlockId<1>},
  {"read.ptx.sreg.ctaid.z", kAllChips, readBlockId<2>},
  {"read.ptx.sreg.ntid.x", kAllChips, readBlockSize<0>},
  {"read.ptx.sreg.ntid.y", kAllChips, readBlockSize<1>},
  {"read.ptx.sreg.ntid.z", kAllChips, readBlockSize<2>},
  {"read.ptx.sreg.nctaid.x", kAllChips, readGridSize<0>},
  {"read.ptx.sreg.nctaid.y", kAllChips, readGridSize<1>},
  {"read.ptx.sreg.nctaid.z", kAllChips, readGridSize<2>},
  {"read.ptx.sreg.laneid", kAllChips, readLane},
  {"read.ptx.sreg.warpsize", kAllChips, readWarpSize},

  {"barrier.cta.sync{,.aligned}.{all,count} ptx.bar{,.cta}.sync "
   "ptx.barrier{,.cta}.sync{,.aligned}",
   kAllChips, {Lanes::Live, barrier<true>}},
  {"barrier.cta.arrive{,.aligned}.count ptx.bar{,.cta}.arrive "
   "ptx.barrier{,.cta}.arrive{,.aligned}",
   kAllChips, {Lanes::Live, barrier<false>}},
  {"elect.sync ptx.elect.sync", kSm90Up, {Lanes::Masked, elect}},
  {"fence.proxy.async{,.shared_cta,.shared_cluster} "
   "ptx.fence.proxy.async{,.shared::cta,.shared::cluster}",
   kSm90Up, fenceProxy},
  // Launches do not overlap, and a cluster is one block.
  {"fence.mbarrier_init.release.cluster fence.proxy.async.global "
   "griddepcontrol.{wait,launch.dependents} "
   "ptx.fence.mbarrier_init.release.cluster "
   "ptx.griddepcontrol.{wait,launch_dependents}", kSm90Up, doNothing},
  {"nanosleep", kAllChips, doNothing},
  {"bar.warp.sync", kAllChips, {Lanes::Masked, synchronizeWarp}},
  {"membar.{cta,gl,sys} fence.{acquire,release,acq_rel,seq_cst}.*", kAllChips, doNothing},

  {"shfl.sync.up.*", kAllChips, {Lanes::Masked, shuffle<Shuffle::Up>}},
  {"shfl.sync.down.*", kAllChips, {Lanes::Masked, shuffle<Shuffle::Down>}},
  {"shfl.sync.bfly.*", kAllChips, {Lanes::Masked, shuffle<Shuffle::Butterfly>}},
  {"shfl.sync.idx.*", kAllChips, {Lanes::Masked, shuffle<Shuffle::Index>}},
  {"vote.ballot.sync", kAllChips, {Lanes::Masked, ballot}},
  {"redux.sync.add", kAllChips, kReduce<uint32_t, std::plus<>>},
  {"redux.sync.and", kAllChips, kReduce<uint32_t, std::bit_and<>>},
  {"redux.sync.or", kAllChips, kReduce<uint32_t, std::bit_or<>>},
  {"redux.sync.xor", kAllChips, kReduce<uint32_t, std::bit_xor<>>},
  {"redux.sync.min", kAllChips, kReduce<int32_t, Least>},
  {"redux.sync.max", kAllChips, kReduce<int32_t, Greatest>},
  {"redux.sync.umin", kAllChips, kReduce<uint32_t, Least>},
  {"redux.sync.umax", kAllChips, kReduce<uint32_t, Greatest>},

  {"prmt ptx.prmt.b32", kAllChips, permuteBytes},
  {"add.rn.f ptx.add.rn.f32", kAllChips, roundToNearest<std::plus<>>},
  {"mul.rn.f ptx.mul.rn.f32", kAllChips, roundToNearest<std::multiplies<>>},
  {"div.rn.f ptx.div.rn.f32", kAllChips, roundToNearest<std::divides<>>},

  {"cp.async.ca.shared.global.4{,.s}", kAllChips, copyAsyncIntrinsic<4>},
  {"cp.async.ca.shared.global.8{,.s}", kAllChips, copyAsyncIntrinsic<8>},
  {"cp.async.c[ag].shared.global.16{,.s}", kAllChips, copyAsyncIntrinsic<16>},
  {"ptx.cp.async.c[ag].shared.global", kAllChips, copyAsyncPTX},
  {"cp.async.commit.group ptx.cp.async.commit_group", kAllChips, commitGroup},
  {"cp.async.wait.group ptx.cp.async.wait_group", kAllChips, waitGroup},
  {"cp.async.wait.all ptx.cp.async.wait_all", kAllChips, waitAll},
};
// clang-format on

constexpr Chip kChips[] = {
    {"sm_80", kSm80, kLanes, 163 << 10},
    {"sm_89", kSm89, kLanes, 99 << 10},
    {"sm_90a", kSm90a, kLanes, 227 << 10},
    {"sm_100a", kSm100a, kLanes, 227 << 10},
    {"sm_120a", kSm120a, kLanes, 99 << 10},
};

const Vendor &quantir::sim::getNVIDIA() {
  static const Vendor kVendor = {
      .architecture = "nvptx64",
      .intrinsicPrefix = "llvm.nvvm.",
      .chips = kChips,
      .tables = {kInstructions, getConversions(), getMatrixInstructions(),
                 getMatrixMoves(), getMBarrierInstructions(),
                 getBulkCopyInstructions(), getTensorMemoryInstructions(),
                 getTensorMemoryMMAs(), getTensorMemoryMoves(),
                 getWarpgroupInstructions(), getWgmmaInstructions()},
      .isLockstep = false,
      .expandAssembly = expandInlinePTX,
      .instrument = guardAccumulators,
  };
  return kVendor;
}
