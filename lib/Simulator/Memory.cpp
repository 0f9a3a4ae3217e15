//===- Memory.cpp - Global memory, and shared memory's races --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Memory.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MathExtras.h"

#include <cstring>

using namespace llvm;
using namespace quantir::sim;

/// What CUDA and HIP promise.
constexpr size_t kAlignment = 256;
/// Keeps a modest overrun from landing in the next allocation.
constexpr size_t kGap = 64 << 10;

Expected<void *> GlobalMemory::allocate(size_t bytes) {
  void *data = nullptr;
  if (bytes < SIZE_MAX / 2)
    data = std::aligned_alloc(kAlignment, alignTo(bytes + kGap, kAlignment));
  if (!data)
    return createStringError("cannot allocate " + Twine(bytes) +
                             " bytes of simulated device memory");
  std::memset(data, kPoison, bytes);
  allocations.emplace(
      reinterpret_cast<uint64_t>(data),
      Allocation{{static_cast<uint8_t *>(data), &std::free}, bytes});
  return data;
}

void GlobalMemory::free(void *pointer) {
  allocations.erase(reinterpret_cast<uint64_t>(pointer));
}

uint8_t *GlobalMemory::find(uint64_t address, uint64_t size) const {
  auto found = allocations.lower_bound(address);
  if (found == allocations.end())
    return nullptr;
  const auto &[start, allocation] = *found;
  if (size > allocation.size || address - start > allocation.size - size)
    return nullptr;
  return allocation.data.get() + (address - start);
}

std::string GlobalMemory::describe(uint64_t address) const {
  auto found = allocations.lower_bound(address);
  if (found == allocations.end() ||
      address - found->first >= found->second.size + kGap)
    return "in no allocation";
  return formatv("at offset {0} of an allocation of {1} bytes",
                 address - found->first, found->second.size);
}

RaceDetector::RaceDetector(size_t bytes, unsigned threads, unsigned lanes)
    : histories(bytes), lanes(lanes), warpTimes(divideCeil(threads, lanes)),
      released(threads), published(threads) {}

bool RaceDetector::precedes(Access access, unsigned thread) const {
  if (access.kind == Kind::PendingCopy)
    return false;
  bool needsRelease = access.kind == Kind::Write;
  if (access.time < (needsRelease ? published[access.thread] : barrierTime))
    return true;
  return access.thread == thread || (inSameWarp(access.thread, thread) &&
                                     access.time < warpTimes[thread / lanes]);
}

void RaceDetector::recordRead(History &history, Access access) const {
  // Of the readers since the last barrier, one in another warp says the most.
  bool keepsOther = history.otherRead.time >= barrierTime &&
                    !inSameWarp(history.otherRead.thread, access.thread);
  if (!keepsOther && !precedes(history.read, access.thread))
    history.otherRead = history.read;
  history.read = access;
}

std::optional<RaceDetector::Conflict> RaceDetector::record(unsigned thread,
                                                           Kind kind,
                                                           Extent extent,
                                                           bool isRedundant) {
  Access access{now, uint16_t(thread), kind};
  for (uint64_t offset = extent.offset; offset < extent.end(); ++offset) {
    History &history = histories[offset];
    bool commutes =
        history.write.kind == kind && (kind == Kind::Atomic || isRedundant);
    if (!commutes && !precedes(history.write, thread))
      return Conflict{offset, history.write};
    if (kind == Kind::Read) {
      recordRead(history, access);
      continue;
    }
    for (Access read : {history.read, history.otherRead})
      if (!precedes(read, thread))
        return Conflict{offset, read};
    history.write = access;
  }
  return std::nullopt;
}

void RaceDetector::completeCopy(unsigned thread, Extent extent) {
  for (uint64_t offset = extent.offset; offset < extent.end(); ++offset)
    histories[offset].write = {now, uint16_t(thread), Kind::Copy};
}

void RaceDetector::synchronizeBlock() {
  barrierTime = ++now;
  published = released;
}
