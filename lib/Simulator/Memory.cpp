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
  recent = {};
  allocations.erase(reinterpret_cast<uint64_t>(pointer));
}

uint8_t *GlobalMemory::find(uint64_t address, uint64_t size) const {
  auto holds = [&](MutableArrayRef<uint8_t> bytes) {
    return size <= bytes.size() &&
           address - bit_cast<uint64_t>(bytes.data()) <= bytes.size() - size;
  };
  MutableArrayRef<uint8_t> &bytes = recent[address / kGap % recent.size()];
  if (!bytes.data() || !holds(bytes)) {
    auto found = allocations.lower_bound(address);
    if (found == allocations.end())
      return nullptr;
    bytes = {found->second.data.get(), found->second.size};
  }
  return holds(bytes) ? bit_cast<uint8_t *>(address) : nullptr;
}

std::string GlobalMemory::describe(uint64_t address) const {
  auto found = allocations.lower_bound(address);
  if (found == allocations.end() ||
      address - found->first >= found->second.size + kGap)
    return "in no allocation";
  return formatv("at offset {0} of an allocation of {1} bytes",
                 address - found->first, found->second.size);
}
