//===- Scale.cpp - From an amax to a scale, and back ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantir/Numerics/Scale.h"

#include <algorithm>
#include <cmath>

using namespace quantir;

/// The largest block scale beneath an outer scale.
static float topScale(const Format &format) {
  return format.scale == Element::E4M3 ? infoOf(Element::E4M3).largest : 1;
}

float quantir::chooseOuterScale(const Format &format, float amax) {
  return std::max(amax / (format.getLimit() * topScale(format)), 0x1p-120F);
}

/// The exponent of an e8m0 scale, before it is clamped.
static int chooseExponent(const Format &format, float amax) {
  const ElementInfo &info = format.info();
  bool divides = format.rule == ScaleRule::RCeil;
  float size = divides ? amax / format.getLimit() : amax;
  if (size == 0)
    return -127;
  int power = std::ilogb(size);
  float significand = std::scalbn(size, -power);
  if (divides)
    return power + (significand > 1);

  int exponent = power - info.limitExponent();
  if (format.rule == ScaleRule::Ceil)
    return exponent + (significand > 1);
  // From here on, amax would round up to the next power of two.
  float threshold = 2 - std::ldexp(0.5F, -info.topMantissaBits());
  return exponent +
         (format.rule == ScaleRule::Even && significand >= threshold);
}

uint32_t quantir::chooseScale(const Format &format, float amax,
                              float outerScale, float clipRatio) {
  Element type = format.scale.value_or(Element::F32);
  amax = std::abs(amax * clipRatio);
  if (!std::isfinite(amax))
    return infoOf(type).nanCode;
  if (type == Element::E8M0)
    return std::clamp(chooseExponent(format, amax), -127, 127) + 127;

  float scale = amax / format.getLimit();
  // fmax drops the NaN that a stored outer scale of zero gives a zero block.
  scale =
      format.outer == OuterScale::None
          ? std::max(scale, 0x1p-126F)
          : std::min(std::fmax(scale / outerScale, 0x1p-6F), topScale(format));
  return encode(type, scale, Rounding::NearestEven);
}

float quantir::multiplierOf(const Format &format, uint32_t scaleCode,
                            float outerScale) {
  if (!format.scale)
    return 1;
  float numerator = format.outer == OuterScale::None ? 1 : 1 / outerScale;
  return numerator / decode(*format.scale, scaleCode);
}

uint32_t quantir::quantize(const Format &format, float value,
                           float multiplier) {
  float scaled = value * multiplier;
  return std::isnan(scaled)
             ? 0
             : encode(format.element, scaled, format.getRounding());
}

uint32_t quantir::quantizeStored(const Format &format, float value,
                                 float multiplier, float zeroPoint) {
  float scaled = value * multiplier;
  if (format.zeroPoint)
    scaled += zeroPoint;
  return encode(format.element, scaled, format.getRounding());
}
