//===- Memory.h - Global memory, and shared memory's races ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_SIMULATOR_MEMORY_H
#define QUANTIR_LIB_SIMULATOR_MEMORY_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

#include <cstdlib>
#include <map>
#include <memory>
#include <optional>
#include <vector>

namespace quantir::sim {

/// Fills memory that nothing has written: a NaN in most float types.
constexpr uint8_t kPoison = 0xFF;

/// NVPTX and AMDGPU agree on these numbers.
enum class Space : uint8_t {
  Generic = 0,
  Global = 1,
  Shared = 3,
  Constant = 4,
  Private = 5,
};

/// Shared and private addresses are offsets, as on the hardware. Their generic
/// form lies in a window that holds no host address.
constexpr uint64_t getWindow(Space space) {
  bool isOffset = space == Space::Shared || space == Space::Private;
  return isOffset ? uint64_t(space) << 60 : 0;
}

/// A variable in shared or private memory.
struct Extent {
  uint64_t offset, size;

  uint64_t end() const { return offset + size; }
};

class GlobalMemory {
public:
  llvm::Expected<void *> allocate(size_t bytes);
  void free(void *pointer);

  /// Null unless the range lies within one allocation.
  uint8_t *find(uint64_t address, uint64_t size) const;
  /// Places an address that `find` refused.
  std::string describe(uint64_t address) const;

private:
  struct Allocation {
    std::unique_ptr<uint8_t, decltype(&std::free)> data;
    size_t size;
  };
  /// Descending, so that `lower_bound` is the last that starts at or before.
  std::map<uint64_t, Allocation, std::greater<>> allocations;
};

/// Finds accesses to one byte of shared memory that nothing orders. The verdict
/// depends on the synchronization alone, not on which thread ran first.
class RaceDetector {
public:
  enum class Kind : uint8_t {
    Read,
    Write,
    Atomic,
    /// An asynchronous copy that has been issued but not waited for.
    PendingCopy,
    Copy,
  };
  struct Access {
    uint32_t time = 0;
    uint16_t thread = 0;
    Kind kind = Kind::Read;
  };
  struct Conflict {
    uint64_t offset;
    Access earlier;
  };

  RaceDetector(size_t bytes, unsigned threads, unsigned lanes);

  /// Notes an access. `isRedundant` is for a write of what is already there,
  /// which may race with other writes but not with reads.
  std::optional<Conflict> record(unsigned thread, Kind kind, Extent extent,
                                 bool isRedundant = false);
  void completeCopy(unsigned thread, Extent extent);

  /// Lets the next barrier publish what `thread` has written so far.
  void release(unsigned thread) { released[thread] = ++now; }
  void synchronizeWarp(unsigned warp) { warpTimes[warp] = ++now; }
  void synchronizeBlock();

private:
  struct History {
    Access write;
    /// The latest read, and one by another thread that it does not follow.
    Access read, otherRead;
  };

  bool precedes(Access access, unsigned thread) const;
  bool inSameWarp(unsigned a, unsigned b) const { return (a ^ b) < lanes; }
  void recordRead(History &history, Access access) const;

  std::vector<History> histories;
  unsigned lanes;
  uint32_t now = 1, barrierTime = 1;
  std::vector<uint32_t> warpTimes, released, published;
};

} // namespace quantir::sim

#endif // QUANTIR_LIB_SIMULATOR_MEMORY_H
