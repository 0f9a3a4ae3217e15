//===- Memory.cpp - Buffers and loads into LDS ----------------------------===//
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

/// Where each load into LDS first went since the wave's last barrier.
struct Destinations {
  struct Seen {
    uint32_t address;
    uint64_t lanes;
  };
  DenseMap<const Site *, Seen> waves[16];
};

/// A thread's loads since its last `sched.barrier(0)`, which the back end may
/// reorder or merge.
struct Region {
  /// Whether there was such a barrier, and no load into LDS after it.
  bool countsLoads = false;
  SmallVector<Extent, 0> shortLoads;
};

} // namespace

static Region &getRegion(Thread &thread) {
  return thread.block.getState<std::array<Region, 1024>>()[thread.index];
}

static void limitScheduling(Thread &thread) {
  if (thread.get(0) == 0)
    getRegion(thread) = {.countsLoads = true, .shortLoads = {}};
}

/// A load into registers advances vmcnt, but a kernel can count on that only if
/// it stays after the loads into LDS, as an instruction of its own.
static void countLoad(Thread &thread, Extent source) {
  Region &region = getRegion(thread);
  if (!region.countsLoads)
    return;
  bool mayMerge = false;
  if (source.size < 16) {
    mayMerge = any_of(region.shortLoads, [&](Extent other) {
      return std::max(other.end(), source.end()) <=
             std::min(other.offset, source.offset) + 16;
    });
    region.shortLoads.push_back(source);
  }
  if (!mayMerge)
    thread.commitCopies();
}

/// Operands: base, stride, size and flags.
static void makeBuffer(Thread &thread) {
  constexpr uint32_t kAddThreadId = 1 << 23;
  if (thread.get(1) || thread.get(3) & kAddThreadId)
    thread.fault("no model for a buffer with a stride or per-lane addressing");
  // On CDNA, a data format of 0 disables the buffer. On RDNA, only the last
  // kind of range check compares byte offsets with the size.
  uint32_t flags = thread.get(3);
  if (isOn(thread, kCDNA) && !(flags >> 15 & 15))
    thread.fault("the buffer's flags need a data format, in bits 15 to 18");
  if (!isOn(thread, kCDNA) && (flags >> 28 & 3) != 3)
    thread.fault("no model for a buffer whose flags lack OOB_SELECT = 3, in "
                 "bits 28 and 29");
  Buffer buffer{thread.get<uint64_t>(0), thread.get(2)};
  auto &buffers = thread.block.getState<Buffers>();
  uint64_t index = find(buffers, buffer) - buffers.begin();
  if (index == buffers.size())
    buffers.push_back(buffer);
  thread.setResult(index);
}

/// Range checks go by dwords. On CDNA they count the scalar offset, although
/// LLVM's documents say otherwise.
static Clipped clip(Thread &thread, unsigned resourceOperand, uint32_t offset,
                    uint32_t scalarOffset, uint64_t size) {
  const auto &buffers = thread.block.getState<Buffers>();
  auto index = thread.get<uint64_t>(resourceOperand);
  if (index >= buffers.size())
    thread.fault("the buffer resource is not from make.buffer.rsrc");
  const Buffer &buffer = buffers[index];
  uint64_t unit = bit_floor(std::min<uint64_t>(size, 4));
  auto fit = [&](uint64_t start) {
    uint64_t room = start < buffer.size ? buffer.size - start : 0;
    return std::min(size, alignDown(room, unit));
  };
  uint64_t start = uint64_t(offset) + scalarOffset;
  if (!isOn(thread, kCDNA) && fit(start) != fit(offset))
    thread.fault("no model for a range check that the scalar offset decides");
  return {{Space::Global, buffer.base + start}, fit(start), unit};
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
  uint64_t size = Size ? Size : result.size();
  Clipped part = clip(thread, 0, thread.get(1), thread.get(2), size);
  copy(load(thread, part), result.begin());
  countLoad(thread, {part.address.value, size});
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
  if (!is_contained({1U, 2U, 4U}, size) &&
      !(isOn(thread, kGfx950) && is_contained({12U, 16U}, size)))
    thread.fault(getChip(thread).name + " lacks loads of " + Twine(size) +
                 " bytes into LDS");
  return size;
}

void amd::forgetDestinations(Warp &warp) {
  if (isOn(warp.getFirst(), kCDNA))
    warp.block.getState<Destinations>().waves[warp.index].clear();
}

/// The back end takes the destination from one lane. Lanes do not meet at a
/// load, so only their first executions since a barrier can be compared.
static uint32_t getDestination(Thread &thread) {
  uint32_t address = thread.get(1);
  auto &wave = thread.block.getState<Destinations>().waves[thread.warp.index];
  Destinations::Seen &seen = wave[&thread.getSite()];
  if (!seen.lanes)
    seen.address = address;
  if (!(seen.lanes >> thread.lane & 1) && seen.address != address)
    thread.fault("not uniform: the destination of '" + thread.getSite().name +
                 "' differs between lanes");
  seen.lanes |= 1ULL << thread.lane;
  return address;
}

/// The lanes write one after another, from the wave's address. Less than a
/// dword is zero-extended, and three dwords leave a gap of one.
static void copyToLDS(Thread &thread, uint32_t offset,
                      ArrayRef<uint8_t> source) {
  uint32_t size = std::max(getCopySize(thread), 4U);
  thread.startCopy(getDestination(thread) + offset +
                       thread.lane * bit_ceil(size),
                   size, 4, source);
  thread.commitCopies();
  getRegion(thread).countsLoads = false;
}

/// Operands: source, destination, size, and an offset for both.
static void loadGlobalToLDS(Thread &thread) {
  auto offset = thread.get<int32_t>(3);
  Address source{Space::Global, thread.get<uint64_t>(0) + offset};
  uint32_t size = getCopySize(thread);
  copyToLDS(thread, offset, load(thread, {source, size, std::min(size, 4U)}));
}

/// Operands: resource, destination, size, offset, scalar offset, and an offset
/// for both sides.
static void loadBufferToLDS(Thread &thread) {
  uint32_t offset = thread.get(5);
  copyToLDS(thread, offset,
            load(thread, clip(thread, 0, thread.get(3) + offset, thread.get(4),
                              getCopySize(thread))));
}

/// Each 16 lanes read a matrix of 16 columns, 8 bytes a lane in row-major
/// order, and each gets one column.
template <typename T>
static void readTransposed(Warp &warp) {
  constexpr unsigned kRows = 8 / sizeof(T);
  T elements[kMaxLanes * kRows];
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
  {"global.load.lds load.to.lds.p1", kCDNA, loadGlobalToLDS},
  {"raw.ptr.buffer.load.lds", kCDNA, loadBufferToLDS},
  {"sched.barrier", kAllChips, limitScheduling},
  {"ds.read.tr8.b64.*", kGfx950, {Lanes::All, readTransposed<uint8_t>}},
  {"ds.read.tr16.b64.*", kGfx950, {Lanes::All, readTransposed<uint16_t>}},
};
// clang-format on

InstructionTable amd::getMemoryInstructions() { return kInstructions; }
