//===- Memory.cpp - Buffers, loads into LDS, and waits --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "AMD.h"

using namespace llvm;
using namespace quantir::sim;
using namespace quantir::sim::amd;

namespace {

/// A buffer resource. The kernel holds its index in the block's `Buffers`.
struct Buffer {
  uint64_t base, size;

  bool operator==(const Buffer &) const = default;
};
using Buffers = std::vector<Buffer>;

/// The part of an access that is within its buffer. Beyond that, loads give
/// zero and stores are dropped.
struct Clipped {
  Address address;
  uint64_t size, alignment;
};

} // namespace

/// Operands: base, stride, size and flags.
static void makeBuffer(Thread &thread) {
  constexpr uint32_t kAddThreadId = 1 << 23;
  if (thread.get(1) || thread.get(3) & kAddThreadId)
    thread.fault("no model for a buffer with a stride or per-lane addressing");
  Buffer buffer{thread.get<uint64_t>(0), thread.get(2)};
  auto &buffers = thread.block.getState<Buffers>();
  uint64_t index = find(buffers, buffer) - buffers.begin();
  if (index == buffers.size())
    buffers.push_back(buffer);
  thread.setResult(index);
}

/// Range checks go by dwords, and leave out the scalar offset.
static Clipped clip(Thread &thread, unsigned resourceOperand, uint32_t offset,
                    uint32_t scalarOffset, uint64_t size) {
  const auto &buffers = thread.block.getState<Buffers>();
  auto index = thread.get<uint64_t>(resourceOperand);
  if (index >= buffers.size())
    thread.fault("the buffer resource is not from make.buffer.rsrc");
  const Buffer &buffer = buffers[index];
  uint64_t unit = bit_floor(std::min<uint64_t>(size, 4));
  uint64_t room = offset < buffer.size ? buffer.size - offset : 0;
  return {{Space::Global, buffer.base + offset + scalarOffset},
          std::min(size, alignDown(room, unit)),
          unit};
}

static ArrayRef<uint8_t> load(Thread &thread, Clipped part) {
  if (part.size == 0)
    return {};
  return {thread.load(part.address, part.size, part.alignment), part.size};
}

/// Operands: resource, offset and scalar offset. `Size` is for results that do
/// not fill their words.
template <unsigned Size = 0>
static void loadBuffer(Thread &thread) {
  MutableArrayRef<uint8_t> result = thread.getResult();
  fill(result, 0);
  copy(load(thread, clip(thread, 0, thread.get(1), thread.get(2),
                         Size ? Size : result.size())),
       result.begin());
}

/// Operands: data, resource, offset and scalar offset.
static void storeBuffer(Thread &thread) {
  ArrayRef<uint8_t> data = thread.getBytes(0);
  Clipped part = clip(thread, 1, thread.get(2), thread.get(3), data.size());
  if (part.size)
    thread.store(part.address, data.take_front(part.size), part.alignment);
}

/// Operand 2 of every load into LDS.
static uint32_t getCopySize(Thread &thread) {
  uint32_t size = thread.get(2);
  if (size != 4 && size != 16)
    thread.fault("no model for a load of " + Twine(size) + " bytes into LDS");
  if (size == 16 && thread.block.target.chip.bit != kGfx950)
    thread.fault(thread.block.target.chip.name +
                 " lacks loads of 16 bytes into LDS");
  return size;
}

/// The lanes write one after another, from the wave's address in operand 1.
static void copyToLDS(Thread &thread, uint32_t offset,
                      ArrayRef<uint8_t> source) {
  uint32_t size = getCopySize(thread);
  thread.startCopy(thread.get(1) + offset + thread.lane * size, size, 4,
                   source);
  thread.commitCopies();
}

/// Operands: source, destination, size, and an offset for both.
static void loadGlobalToLDS(Thread &thread) {
  auto offset = thread.get<int32_t>(3);
  Address source{Space::Global, thread.get<uint64_t>(0) + offset};
  copyToLDS(thread, offset, load(thread, {source, getCopySize(thread), 4}));
}

/// Operands: resource, destination, size, offset, scalar offset, and an offset
/// for both sides.
static void loadBufferToLDS(Thread &thread) {
  uint32_t offset = thread.get(5);
  copyToLDS(thread, offset,
            load(thread, clip(thread, 0, thread.get(3) + offset, thread.get(4),
                              getCopySize(thread))));
}

/// vmcnt also counts plain loads and stores, but the back end may move those.
/// Leaving them out gives the latest completion that a kernel can count on.
static void waitForCounters(Thread &thread) {
  uint32_t counters = thread.get(0);
  unsigned vmcnt = (counters & 15) | (counters >> 14 & 3) << 4;
  unsigned lgkmcnt = counters >> 8 & 15;
  thread.waitForCopies(vmcnt);
  if (lgkmcnt == 0)
    thread.release();
}

/// The back end makes a release wait for both counters.
static void releaseFence(Thread &thread) {
  thread.waitForCopies(0);
  thread.release();
}

/// Each 16 lanes read a matrix of 16 columns, 8 bytes a lane in row-major
/// order, and each gets one column.
template <typename T>
static void readTransposed(Warp &warp) {
  constexpr unsigned kRows = 8 / sizeof(T);
  T elements[kLanes * kRows];
  for (Thread &thread : warp.getActive())
    std::memcpy(&elements[thread.lane * kRows],
                thread.load({Space::Shared, thread.get(0)}, 8, 8), 8);
  for (Thread &thread : warp.getActive()) {
    T column[kRows];
    for (unsigned row = 0; row < kRows; ++row)
      column[row] =
          elements[(thread.lane / 16 * kRows + row) * 16 + thread.lane % 16];
    thread.setResult(column);
  }
}

// clang-format off
constexpr Instruction kInstructions[] = {
  {"make.buffer.rsrc.p8.p[01]", kAllChips, makeBuffer},
  {"raw.ptr.buffer.load.i8", kAllChips, loadBuffer<1>},
  {"raw.ptr.buffer.load.{i16,f16,bf16,v2i8}", kAllChips, loadBuffer<2>},
  {"raw.ptr.buffer.load.{,v2,v3,v4}[if]32 "
   "raw.ptr.buffer.load.{,v2}[if]64 "
   "raw.ptr.buffer.load.v[248]{i,f,bf}16 "
   "raw.ptr.buffer.load.v{4,8,16}i8", kAllChips, loadBuffer<>},
  {"raw.ptr.buffer.store.[ibv]* raw.ptr.buffer.store.f{16,32,64}",
   kAllChips, storeBuffer},
  {"global.load.lds load.to.lds.p1", kAllChips, loadGlobalToLDS},
  {"raw.ptr.buffer.load.lds", kAllChips, loadBufferToLDS},
  {"s.waitcnt", kAllChips, waitForCounters},
  {"fence.{release,acq_rel,seq_cst}.{workgroup,agent,system}",
   kAllChips, releaseFence},
  {"fence.acquire.* fence.*.{wavefront,singlethread}", kAllChips, doNothing},
  {"ds.read.tr8.b64.*", kGfx950, {Lanes::All, readTransposed<uint8_t>}},
  {"ds.read.tr16.b64.*", kGfx950, {Lanes::All, readTransposed<uint16_t>}},
};
// clang-format on

InstructionTable amd::getMemoryInstructions() { return kInstructions; }
