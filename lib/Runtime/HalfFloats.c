//===- HalfFloats.c - Casts that LLVM turns into calls --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantir/Runtime/HalfFloats.h"

#include <stdint.h>

typedef union {
  float value;
  uint32_t bits;
} Float;

typedef union {
  double value;
  uint64_t bits;
} Double;

/// The nearest 16-bit IEEE float with `mantissaBits`, ties to even.
static float roundToHalf(double value, int mantissaBits) {
  const uint64_t bits = (Double){.value = value}.bits;
  const uint32_t sign = (bits >> 48) & 0x8000;
  const uint32_t infinity = 0x7fff >> mantissaBits << mantissaBits;
  if (value != value)
    return (Float){.bits = sign | infinity | 1 << (mantissaBits - 1)}.value;

  const int bias = (int)(infinity >> (mantissaBits + 1));
  int exponent = (int)((bits >> 52) & 0x7ff) - 1023 + bias;
  int dropped = 52 - mantissaBits;
  if (exponent < 1) {
    dropped += 1 - exponent;
    exponent = 1;
  }
  if (dropped > 53)
    return (Float){.bits = sign}.value;

  const uint64_t one = 1;
  uint64_t significand = (bits & ((one << 52) - 1)) | one << 52;
  significand += (one << (dropped - 1)) - 1 + ((significand >> dropped) & 1);
  // The leading one, or a carry out of it, completes the exponent.
  uint64_t code =
      ((uint64_t)(exponent - 1) << mantissaBits) + (significand >> dropped);
  return (Float){.bits = sign | (code < infinity ? code : infinity)}.value;
}

float quantirExtendF16(float half) {
  const uint32_t bits = (Float){.value = half}.bits;
  const uint32_t magnitude = bits & 0x7fff;
  Float result;
  if (magnitude < 0x400)
    result.value = (float)magnitude * 0x1p-24F;
  else if (magnitude < 0x7c00)
    result.bits = (magnitude << 13) + ((127 - 15) << 23);
  else
    result.bits = magnitude << 13 | 0x7f800000;
  result.bits |= (bits & 0x8000) << 16;
  return result.value;
}

float quantirRoundFloatToF16(float value) { return roundToHalf(value, 10); }
float quantirRoundDoubleToF16(double value) { return roundToHalf(value, 10); }
float quantirRoundFloatToBF16(float value) { return roundToHalf(value, 7); }
float quantirRoundDoubleToBF16(double value) { return roundToHalf(value, 7); }
