//===- TensorMap.h - The simulator's tensor map ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_SIMULATOR_NVIDIA_TENSORMAP_H
#define QUANTIR_LIB_SIMULATOR_NVIDIA_TENSORMAP_H

#include <cstdint>

namespace quantir::sim::nvidia {

/// What `encodeTensorMap` writes. The hardware's own format is not public.
struct EncodedMap {
  static constexpr uint64_t kMagic = 0x50414D524F534E54;
  static constexpr unsigned kMaxRank = 5;

  uint64_t magic = kMagic, base = 0;
  uint64_t sizes[kMaxRank] = {};
  /// In bytes, from the second dimension on.
  uint64_t strides[kMaxRank - 1] = {};
  uint16_t box[kMaxRank] = {};
  uint8_t rank = 0, swizzleBytes = 0;
  /// Of an element in global memory.
  uint8_t bits = 0;
  /// Whether shared memory gives 16 bytes to every 16 elements.
  bool isPadded = false;
  uint8_t unused[26] = {};
};
static_assert(sizeof(EncodedMap) == 128);

} // namespace quantir::sim::nvidia

#endif // QUANTIR_LIB_SIMULATOR_NVIDIA_TENSORMAP_H
