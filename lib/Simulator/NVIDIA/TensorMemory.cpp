//===- TensorMemory.cpp - Allocation and checked access -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "TensorMemory.h"

#include "MBarrier.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace quantir::sim;
using namespace quantir::sim::nvidia;

bool TensorMemory::Region::overlaps(const Region &other) const {
  if (isHalf && other.isHalf && getLane(0) != other.getLane(0))
    return false;
  return getColumn() < other.getColumn() + other.columns &&
         other.getColumn() < getColumn() + columns;
}

uint32_t TensorMemory::allocate(Thread &thread, uint32_t columns) {
  auto refuse = [&](const Twine &reason) {
    thread.fault("cannot allocate " + Twine(columns) +
                 " columns of tensor memory: " + reason);
  };
  if (!isPowerOf2_32(columns) || columns < 32 || columns > kColumns)
    refuse("the count must be a power of two from 32 to 512");
  if (!mayAllocate)
    refuse("the block has relinquished its permit");
  if (latestSize && columns > *latestSize)
    refuse("the allocation before took only " + Twine(*latestSize));
  if (!latestSize)
    thread.block.addFinalCheck([this]() -> std::string {
      if (allocations.empty())
        return "";
      return formatv("leak: the block ends with {0} columns of tensor memory "
                     "allocated",
                     allocations.begin()->second);
    });
  latestSize = columns;

  // Another block may hold the first columns, so the seed picks an end.
  for (uint32_t step = 0; step < kColumns; step += columns) {
    uint32_t first = thread.block.isEarly ? kColumns - columns - step : step;
    Region region{first, kRows, columns};
    if (any_of(allocations, [&](auto taken) {
          return region.overlaps({taken.first, kRows, taken.second});
        }))
      continue;
    allocations.emplace(first, columns);
    return first;
  }
  refuse("too few are free");
  llvm_unreachable("a thread ran on after a fault");
}

void TensorMemory::free(Thread &thread, const Clock &clock, uint32_t address,
                        uint32_t columns) {
  auto found = allocations.find(address);
  if (found == allocations.end() || found->second != columns)
    thread.fault(formatv("tcgen05.dealloc: no allocation of {0} columns is at "
                         "address {1:x} of tensor memory",
                         columns, address));
  allocations.erase(found);
  Region region{address, kRows, columns};
  Access access{thread.block.order.getTime(), uint16_t(thread.index),
                Access::Write};
  record(thread, access, clock, region, "tcgen05.dealloc");
  for (unsigned row = 0; row < kRows; ++row)
    std::fill_n(getRow(region, row), columns, ~0U);
  for (unsigned group = 0; group < kRows / kGroup; ++group)
    races.rewrite({}, {(group * kColumns + address) * kUnit, columns * kUnit});
}

static std::string describe(const char *what,
                            const TensorMemory::Region &region) {
  return formatv("{0} at lanes {1} to {2}, columns {3} to {4} of tensor memory",
                 what, region.getLane(0), region.getLane(region.rows - 1),
                 region.getColumn(), region.getColumn() + region.columns - 1);
}

void TensorMemory::record(Thread &thread, Access access, const Clock &clock,
                          const Region &region, const char *what) {
  for (unsigned row = 0; row < region.rows; row += kGroup) {
    unsigned first =
        region.getLane(row) / kGroup * kColumns + region.getColumn();
    if (auto conflict = races.record(thread.block.order, access, clock,
                                     {first * kUnit, region.columns * kUnit}))
      thread.faultOnConflict(describe(what, region), *conflict);
  }
}

void TensorMemory::access(Operation &operation, Access::Kind kind,
                          const Region &region, const char *what) {
  Thread &thread = operation.thread;
  unsigned column = region.getColumn();
  if (region.getLane(region.rows - 1) >= kRows ||
      none_of(allocations, [&](auto taken) {
        return taken.first <= column &&
               column + region.columns <= taken.first + taken.second;
      }))
    thread.fault("out of bounds: " + describe(what, region) +
                 ", which are not within an allocation");
  if (region.getLane(0) % kGroup)
    thread.fault("misaligned: " + describe(what, region) +
                 ", of which the first lane must be a multiple of 16");
  record(thread, operation.getAccess(kind), operation.clock, region, what);
}

Pipeline &Pipeline::get(Thread &thread) {
  Pipeline &pipeline =
      thread.block.getState<std::map<unsigned, Pipeline>>()[thread.index];
  if (!pipeline.queue)
    pipeline.queue = &thread.block.addQueue(
        "tcgen05.mma, cp or commit of thread " + toString(thread.getId()),
        /*isOrdered=*/true);
  return pipeline;
}

uint32_t nvidia::getUniform(Warp &warp, unsigned operand) {
  uint32_t value = warp.getFirst().get(operand);
  for (const Thread &thread : warp.getActive())
    if (thread.get(operand) != value)
      thread.fault(formatv("the lanes of '{0}' must agree on operand {1}, but "
                           "give {2:x} and {3:x}",
                           thread.getSite().name, operand, value,
                           thread.get(operand)));
  return value;
}

//===----------------------------------------------------------------------===//
// Instructions
//===----------------------------------------------------------------------===//

static void allocate(Warp &warp) {
  Thread &thread = warp.getFirst();
  uint32_t address =
      TensorMemory::get(thread).allocate(thread, getUniform(warp, 1));
  thread.store({Space::Shared, getUniform(warp, 0)},
               bit_cast<std::array<uint8_t, 4>>(address), 4);
  warp.synchronize();
}

static void deallocate(Warp &warp) {
  Clock clock;
  for (const Thread &thread : warp.getActive())
    thread.publish(clock);
  Thread &thread = warp.getFirst();
  TensorMemory::get(thread).free(thread, clock, getUniform(warp, 0),
                                 getUniform(warp, 1));
}

static void relinquish(Warp &warp) {
  TensorMemory::get(warp.getFirst()).relinquish();
}

/// MMAs and copies take effect at their issue, since any access before their
/// completion is a fault. So the seed need only delay this arrival.
static void commit(Thread &thread) {
  MBarrier &barrier = MBarrier::get(thread, thread.get(0));
  Operation operation(*Pipeline::get(thread).queue, thread);
  operation.submit(
      [&barrier, clock = operation.clock] { barrier.arrive(clock); });
}

// clang-format off
constexpr Instruction kInstructions[] = {
  {"tcgen05.alloc{,.shared}.cg1 "
   "ptx.tcgen05.alloc.cta_group::1.sync.aligned{,.shared::cta}.b32",
   kSm100a, {Lanes::All, allocate}},
  {"tcgen05.dealloc.cg1 ptx.tcgen05.dealloc.cta_group::1.sync.aligned.b32",
   kSm100a, {Lanes::All, deallocate}},
  {"tcgen05.relinq.alloc.permit.cg1 "
   "ptx.tcgen05.relinquish_alloc_permit.cta_group::1.sync.aligned",
   kSm100a, {Lanes::All, relinquish}},
  {"tcgen05.commit{,.shared}.cg1 "
   "ptx.tcgen05.commit.cta_group::1.mbarrier::arrive::one"
       "{,.shared::cluster}.b64",
   kSm100a, commit},
  {"tcgen05.fence.{before,after}.thread.sync "
   "ptx.tcgen05.fence::{before,after}_thread_sync",
   kSm100a, doNothing},
};
// clang-format on

InstructionTable nvidia::getTensorMemoryInstructions() { return kInstructions; }
