//===- BulkCopy.cpp - TMA and plain bulk copies ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "MBarrier.h"
#include "TensorCore.h"
#include "TensorMap.h"

#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace quantir::sim;
using namespace quantir::sim::nvidia;

constexpr uint32_t kChunk = 16;

namespace {

/// A copy in either direction, as rows that are dense in shared memory.
struct Transfer {
  /// The part of a row that is within the tensor.
  struct Row {
    uint8_t *global = nullptr;
    uint32_t begin = 0, end = 0;
  };

  uint32_t address = 0, alignment = kChunk, swizzleBytes = 0;
  /// A row's bytes in global memory, and how many of them go into a chunk.
  uint32_t rowBytes = 0, chunkBytes = kChunk;
  std::vector<Row> rows;

  uint32_t getSharedBytes() const { return getBytes() / chunkBytes * kChunk; }
  uint32_t getBytes() const { return rows.size() * rowBytes; }

  /// Calls `move(chunk in shared memory, bytes in global memory)`.
  template <typename Byte, typename Move>
  void forEachChunk(Byte *shared, Move move) const {
    uint32_t next = address;
    for (const Row &row : rows)
      for (uint32_t byte = 0; byte < rowBytes;
           byte += chunkBytes, next += kChunk) {
        MutableArrayRef<uint8_t> global;
        if (byte >= row.begin && byte < row.end)
          global = {row.global + (byte - row.begin),
                    std::min(chunkBytes, row.end - byte)};
        move(shared - address + swizzle(next, swizzleBytes), global);
      }
  }
};

struct Stores {
  Queue *queue = nullptr;
  Groups groups;
};

} // namespace

static EncodedMap readMap(Thread &thread, unsigned operand) {
  EncodedMap map;
  auto address = thread.get<uint64_t>(operand);
  if (address >= getWindow(Space::Shared))
    thread.fault("a tensor map must be in global memory or be a grid constant");
  std::memcpy(&map, thread.load({Space::Global, address}, sizeof(map), 64),
              sizeof(map));
  if (map.magic != EncodedMap::kMagic)
    thread.fault("the tensor map is not from cuTensorMapEncodeTiled");
  if (map.bits < 8 && thread.block.target.chip.bit == kSm90a)
    thread.fault("sm_90a lacks tensor maps of packed types");
  return map;
}

/// The coordinates follow the map among the operands.
static Transfer describeTile(Thread &thread, unsigned mapOperand,
                             uint32_t address, bool isStore) {
  EncodedMap map = readMap(thread, mapOperand);
  StringRef name = thread.getSite().name;
  if (!name.contains(formatv(".{0}d", unsigned(map.rank)).str()))
    thread.fault(formatv("the tensor map of '{0}' has rank {1}", name,
                         unsigned(map.rank)));
  int64_t origin[EncodedMap::kMaxRank] = {};
  uint64_t rows = 1;
  for (unsigned axis = 0; axis < map.rank; ++axis) {
    origin[axis] = thread.get<int32_t>(mapOperand + 1 + axis);
    rows *= axis ? map.box[axis] : 1;
    if (isStore && origin[axis] < 0)
      thread.fault("a tensor store cannot start at a negative coordinate");
  }
  if (int multiple = map.isPadded ? 128 : 128 / map.bits; origin[0] % multiple)
    thread.fault(formatv("misaligned: the first coordinate of a tensor copy is "
                         "{0}, which must be a multiple of {1}",
                         origin[0], multiple));
  if (isStore && map.isPadded && map.bits == 4)
    thread.fault("padded 4-bit elements can be loaded, but not stored");

  Transfer transfer{.address = address,
                    .alignment = 128,
                    .swizzleBytes = map.swizzleBytes,
                    .rowBytes = map.box[0] * map.bits / 8U,
                    .chunkBytes = map.isPadded ? 2U * map.bits : kChunk,
                    .rows = {}};
  if (!map.isPadded && transfer.rowBytes < map.swizzleBytes)
    thread.fault("no model for a box that is narrower than its swizzle");
  if (rows * transfer.rowBytes > thread.block.target.chip.sharedBytes)
    thread.fault("the box of the tensor map exceeds shared memory");

  int64_t first = origin[0] * map.bits / 8;
  auto clip = [&](int64_t byte) {
    return uint32_t(std::clamp<int64_t>(byte - first, 0, transfer.rowBytes));
  };
  uint32_t begin = clip(0), end = clip(int64_t(map.sizes[0] * map.bits / 8));
  transfer.rows.resize(rows);
  for (auto [index, row] : enumerate(transfer.rows)) {
    uint64_t rest = index, global = map.base + first + begin;
    bool isInside = begin < end;
    for (unsigned axis = 1; axis < map.rank; rest /= map.box[axis++]) {
      uint64_t position = origin[axis] + rest % map.box[axis];
      isInside &= position < map.sizes[axis];
      global += position * map.strides[axis - 1];
    }
    if (isInside)
      row = {thread.findGlobal(global, end - begin, 1, isStore), begin, end};
  }
  return transfer;
}

static Transfer describeBytes(Thread &thread, uint32_t address, uint64_t global,
                              uint32_t size, bool isStore) {
  if (size % kChunk)
    thread.fault("a bulk copy of " + Twine(size) +
                 " bytes, which must be a multiple of 16");
  return {
      .address = address,
      .rowBytes = size,
      .rows = {{thread.findGlobal(global, size, kChunk, isStore), 0, size}}};
}

/// Padding does not count toward the barrier.
static void load(Thread &thread, Transfer transfer, uint32_t barrierAddress) {
  MBarrier &barrier = MBarrier::get(thread, barrierAddress);
  Operation operation(barrier.getQueue(thread.block), thread);
  uint8_t *shared = operation.write(transfer.address, transfer.getSharedBytes(),
                                    transfer.alignment);
  operation.submit([&barrier, shared, transfer = std::move(transfer),
                    done = operation.getCompletion()] {
    transfer.forEachChunk(shared, [&](uint8_t *chunk, ArrayRef<uint8_t> from) {
      std::fill_n(chunk, kChunk, kPoison);
      std::fill_n(chunk, transfer.chunkBytes, 0);
      copy(from, chunk);
    });
    barrier.completeBytes(done, transfer.getBytes());
  });
}

static Stores &getStores(Thread &thread) {
  return thread.block.getState<std::map<unsigned, Stores>>()[thread.index];
}

static void store(Thread &thread, Transfer transfer) {
  Queue *&queue = getStores(thread).queue;
  if (!queue)
    queue = &thread.block.addQueue("bulk store of thread " +
                                   toString(thread.getId()));
  Operation operation(*queue, thread);
  const uint8_t *shared = operation.read(
      transfer.address, transfer.getSharedBytes(), transfer.alignment);
  operation.submit([shared, transfer = std::move(transfer)] {
    transfer.forEachChunk(
        shared, [](const uint8_t *chunk, MutableArrayRef<uint8_t> to) {
          std::copy_n(chunk, to.size(), to.begin());
        });
  });
}

static void commitStores(Thread &thread) {
  if (Stores &stores = getStores(thread); stores.queue)
    stores.groups.commit(*stores.queue);
}

static void waitForStores(Thread &thread) {
  if (Stores &stores = getStores(thread); stores.queue)
    thread.acquire(stores.queue->getCompletion(
        stores.groups.wait(*stores.queue, thread.get(0))));
}

//===----------------------------------------------------------------------===//
// The spellings, which differ in the order of their operands
//===----------------------------------------------------------------------===//

/// Destination, barrier, map, coordinates, and options.
static void loadTile(Thread &thread) {
  load(thread, describeTile(thread, 2, thread.get(0), false), thread.get(1));
}

/// The options end in: whether to multicast, whether to hint, the CTA group.
static void loadTileInCluster(Thread &thread) {
  size_t count = thread.getSite().operands.size();
  if (thread.get(count - 3) || thread.get(count - 1) > 1)
    thread.fault("no model for a copy to other blocks");
  loadTile(thread);
}

/// Destination, map, coordinates, barrier.
static void loadTilePTX(Thread &thread) {
  unsigned rank = readMap(thread, 1).rank;
  Transfer transfer = describeTile(thread, 1, thread.get(0), false);
  load(thread, std::move(transfer), thread.get(2 + rank));
}

/// Source, map, coordinates.
static void storeTile(Thread &thread) {
  store(thread, describeTile(thread, 1, thread.get(0), true));
}

/// Map, coordinates, source.
static void storeTilePTX(Thread &thread) {
  Transfer transfer = describeTile(thread, 0, 0, true);
  transfer.address = thread.get(1 + readMap(thread, 0).rank);
  store(thread, std::move(transfer));
}

/// The destination is operand 0, and the size follows the source.
template <unsigned Source, unsigned Barrier>
static void loadBytes(Thread &thread) {
  load(thread,
       describeBytes(thread, thread.get(0), thread.get<uint64_t>(Source),
                     thread.get(Source + 1), false),
       thread.get(Barrier));
}

static void loadBytesInCluster(Thread &thread) {
  if (thread.get(6))
    thread.fault("no model for a copy to other blocks");
  loadBytes<2, 1>(thread);
}

/// Destination, source, size.
static void storeBytes(Thread &thread) {
  store(thread, describeBytes(thread, thread.get(1), thread.get<uint64_t>(0),
                              thread.get(2), true));
}

static void prefetchMap(Thread &thread) { readMap(thread, 0); }

// clang-format off
#define HINT "{,.L2::cache_hint}"
constexpr Instruction kInstructions[] = {
  {"cp.async.bulk.tensor.g2s.cta.tile.[1-5]d", kSm90Up, loadTile},
  {"cp.async.bulk.tensor.g2s.tile.[1-5]d", kSm90Up, loadTileInCluster},
  {"ptx.cp.async.bulk.tensor.[1-5]d{,.cta_group::1}.shared::{cta,cluster}"
   ".global{,.tile}.mbarrier::complete_tx::bytes" HINT, kSm90Up, loadTilePTX},
  {"cp.async.bulk.tensor.s2g.tile.[1-5]d", kSm90Up, storeTile},
  {"ptx.cp.async.bulk.tensor.[1-5]d.global.shared::cta{,.tile}.bulk_group" HINT,
   kSm90Up, storeTilePTX},

  {"cp.async.bulk.global.to.shared.cta", kSm90Up, loadBytes<2, 1>},
  {"cp.async.bulk.global.to.shared.cluster", kSm90Up, loadBytesInCluster},
  {"ptx.cp.async.bulk.shared::{cta,cluster}.global"
   ".mbarrier::complete_tx::bytes" HINT, kSm90Up, loadBytes<1, 3>},
  {"cp.async.bulk.shared.cta.to.global "
   "ptx.cp.async.bulk.global.shared::cta.bulk_group" HINT, kSm90Up, storeBytes},

  {"cp.async.bulk.commit.group ptx.cp.async.bulk.commit_group",
   kSm90Up, commitStores},
  {"cp.async.bulk.wait.group{,.read} ptx.cp.async.bulk.wait_group{,.read}",
   kSm90Up, waitForStores},

  {"prefetch.tensormap.p* ptx.prefetch{,.param,.const}.tensormap",
   kSm90Up, prefetchMap},
  {"cp.async.bulk.prefetch.L2 cp.async.bulk.tensor.prefetch.tile.[1-5]d",
   kSm90Up, doNothing},
};
// clang-format on

InstructionTable nvidia::getBulkCopyInstructions() { return kInstructions; }
