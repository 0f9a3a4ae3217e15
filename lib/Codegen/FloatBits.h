//===- FloatBits.h - The fields of an f32 ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_CODEGEN_FLOATBITS_H
#define QUANTIR_LIB_CODEGEN_FLOATBITS_H

#include <bit>
#include <cstdint>

namespace quantir::f32 {

constexpr int kMantissaBits = 23;
constexpr int kBias = 127;
constexpr int64_t kSign = 0x80000000;
constexpr int64_t kMagnitude = 0x7FFFFFFF;
constexpr int64_t kExponent = 0x7F800000;
constexpr int64_t kInfinity = kExponent;
constexpr int64_t kNan = 0x7FC00000;
/// One step of the exponent, and the bits of the least normal number.
constexpr int64_t kBinade = int64_t{1} << kMantissaBits;

constexpr int64_t bitsOf(float value) { return std::bit_cast<uint32_t>(value); }

/// The bits of 2^exponent, which may be subnormal.
constexpr int64_t powerOfTwo(int exponent) {
  return exponent > -kBias ? (exponent + kBias) * kBinade
                           : kBinade >> (1 - kBias - exponent);
}

} // namespace quantir::f32

#endif // QUANTIR_LIB_CODEGEN_FLOATBITS_H
