//===- TensorCore.h - Shared operands and FP8 sums ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_SIMULATOR_NVIDIA_TENSORCORE_H
#define QUANTIR_LIB_SIMULATOR_NVIDIA_TENSORCORE_H

#include "NVIDIA.h"

namespace quantir::sim::nvidia {

/// Permutes the 16-byte chunks of each 128 bytes by the address bits above.
/// `swizzleBytes` is 0, 32, 64 or 128.
inline uint32_t swizzle(uint32_t address, uint32_t swizzleBytes) {
  return swizzleBytes ? address ^ (address >> 3 & (swizzleBytes - 16))
                      : address;
}

/// What a matrix descriptor says, in bytes.
struct SharedMatrix {
  uint32_t start, leadingBytes, strideBytes, swizzleBytes;

  /// Gathers `rows` rows of M or N, each `rowBytes` along K, into `result`.
  void readKMajor(Operation &operation, unsigned rows, unsigned rowBytes,
                  uint8_t *result) const;
  /// The same result, from memory in which M or N is contiguous.
  void readMNMajor(Operation &operation, unsigned rows, unsigned rowBytes,
                   unsigned elementBytes, uint8_t *result) const;
};

/// Rows of 32 FP8 codes.
struct NarrowOperand {
  Element element;
  llvm::ArrayRef<uint8_t> codes;
};

/// Adds `a` times the transpose of `b` to the row-major `totals`, as the FP8
/// tensor cores of Ada (`group` 16) and Hopper (32) do. A total and `group`
/// products are aligned to their largest exponent and cut to 13 fraction bits,
/// and so is their sum. The rows of `b` are a multiple of 8.
void multiplyNarrow(NarrowOperand a, NarrowOperand b, unsigned group,
                    llvm::MutableArrayRef<float> totals);

} // namespace quantir::sim::nvidia

#endif // QUANTIR_LIB_SIMULATOR_NVIDIA_TENSORCORE_H
