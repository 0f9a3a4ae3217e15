//===- TensorMemory.h - Blackwell's tensor memory -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_SIMULATOR_NVIDIA_TENSORMEMORY_H
#define QUANTIR_LIB_SIMULATOR_NVIDIA_TENSORMEMORY_H

#include "TensorCore.h"

namespace quantir::sim::nvidia {

/// A block's 128 lanes of 512 words. An address is lane << 16 | column.
class TensorMemory {
public:
  static constexpr unsigned kRows = 128, kColumns = 512;
  /// Every access covers whole groups of lanes.
  static constexpr unsigned kGroup = 16;

  /// `rows` lanes. With `isHalf`, only a group in each quarter.
  struct Region {
    uint32_t address;
    unsigned rows, columns;
    bool isHalf = false;

    unsigned getColumn() const { return address & 0xFFFF; }
    unsigned getLane(unsigned row) const {
      return (address >> 16) + (isHalf ? row / kGroup * kGroup + row : row);
    }
    bool overlaps(const Region &other) const;
    bool operator==(const Region &) const = default;
  };

  static TensorMemory &get(const Thread &thread) {
    return thread.block.getState<TensorMemory>();
  }

  uint32_t allocate(Thread &thread, uint32_t columns);
  /// `clock` is what the freeing warp knows.
  void free(Thread &thread, const Clock &clock, uint32_t address,
            uint32_t columns);
  void relinquish() { mayAllocate = false; }

  /// Checks bounds and races. `what` names the region in a fault.
  void access(Operation &operation, Access::Kind kind, const Region &region,
              const char *what);
  uint32_t *getRow(const Region &region, unsigned row) {
    return &cells[region.getLane(row) * kColumns + region.getColumn()];
  }

private:
  void record(Thread &thread, Access access, const Clock &clock,
              const Region &region, const char *what);

  /// The history of a group's column takes this much of the detector.
  static constexpr uint64_t kUnit = 16;
  RaceDetector races{kUnit * kColumns * kRows / kGroup};
  std::vector<uint32_t> cells = std::vector(size_t(kRows) * kColumns, ~0U);
  /// The sizes, by first column.
  std::map<uint32_t, uint32_t> allocations;
  std::optional<uint32_t> latestSize;
  bool mayAllocate = true;
};

/// A thread's MMAs and copies, which run in the order of issue.
struct Pipeline {
  static Pipeline &get(Thread &thread);

  Queue *queue = nullptr;
  /// Each with the time of the latest MMA into it.
  llvm::SmallVector<std::pair<TensorMemory::Region, uint32_t>> accumulators;
};

/// The value that every lane must give for an operand.
uint32_t getUniform(Warp &warp, unsigned operand);

//===----------------------------------------------------------------------===//
// Descriptors. Decoding faults on a field that is illegal or has no model.
//===----------------------------------------------------------------------===//

SharedMatrix decodeSharedDescriptor(const Thread &thread, uint64_t bits);

/// The first four are numbered as in the intrinsic.
enum class MMAKind : uint8_t {
  F16,
  TF32,
  F8F6F4,
  I8,
  MXF8F6F4,
  MXF4,
  MXF4NVF4
};

struct MMADescriptor {
  struct Operand {
    Element element;
    bool isNegated, isTransposed;
    /// The first byte of its scales in their word.
    unsigned scaleByte;
  };

  /// `blocks` is the number of scales in a row, or 1 without scales.
  static MMADescriptor decode(const Thread &thread, MMAKind kind,
                              unsigned blocks, uint32_t bits);

  unsigned m, n, k;
  Operand a, b;
  std::optional<Element> scale;
  bool saturates;
};

} // namespace quantir::sim::nvidia

#endif // QUANTIR_LIB_SIMULATOR_NVIDIA_TENSORMEMORY_H
