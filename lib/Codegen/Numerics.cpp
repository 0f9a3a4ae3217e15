//===- Numerics.cpp - Scales and quantization, as IR ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantir/Codegen/Numerics.h"

#include "FloatBits.h"

using namespace quantir;
using f32::kBinade;
using f32::kMantissaBits;

Expr quantir::emitMagnitude(Expr value) {
  return value.asInt() & f32::kMagnitude;
}

Expr quantir::emitFiniteMagnitude(Expr value) {
  Expr magnitude = emitMagnitude(value);
  return select(magnitude < f32::kInfinity, magnitude, magnitude.like(0));
}

/// The largest block scale beneath an outer scale.
static float topScale(const Format &format) {
  return format.scale == Element::E4M3 ? infoOf(Element::E4M3).largest : 1;
}

Expr quantir::emitOuterScale(const Format &format, Expr amax) {
  return max(amax.asFloat() / (format.getLimit() * topScale(format)), 0x1p-120);
}

/// What to add to the bits of an f32 so that its exponent rises where the
/// format's rule says so.
static int64_t carryOf(const Format &format) {
  if (format.rule == ScaleRule::Floor)
    return 0;
  if (format.rule == ScaleRule::Even)
    return kBinade >> (format.info().topMantissaBits() + 1);
  return kBinade - 1;
}

/// `amax` is finite, or the result is not used.
static BlockScale powerOfTwoScale(const Format &format, Expr amax) {
  const ElementInfo &info = format.info();
  int headroom = info.limitExponent();
  if (format.rule == ScaleRule::RCeil) {
    amax = (amax.asFloat() / format.getLimit()).asInt();
    headroom = 0;
  }
  int64_t carry = carryOf(format);
  Expr code = (amax + carry) >> kMantissaBits;
  if (headroom > 0) {
    code = max(code - headroom, 0);
  } else {
    // Only here can the code be too large, or a subnormal reach code 1.
    int64_t leastForOne = kBinade - carry / 2;
    code = select(amax < leastForOne, code.like(0), min(max(code, 1), 254));
  }
  Expr inverse = (254 - code) << kMantissaBits;
  if (headroom <= 1)
    inverse = max(inverse, f32::powerOfTwo(-f32::kBias));
  return {code, inverse.asFloat()};
}

/// `amax` is finite, or the result is not used.
static BlockScale floatScale(const Format &format, Element type, Expr amax,
                             Expr outerScale) {
  Expr scale = amax.asFloat() / format.getLimit();
  scale = outerScale ? min(max(scale / outerScale, 0x1p-6), topScale(format))
                     : max(scale, 0x1p-126);
  Expr code = emitEncode(type, Rounding::NearestEven, scale, /*finite=*/true);
  return {code, emitMultiplier(format, code, outerScale)};
}

BlockScale quantir::emitBlockScale(const Format &format, Expr amax,
                                   Expr outerScale, Expr clipRatio) {
  Element type = format.scale.value_or(Element::F32);
  amax = clipRatio ? emitMagnitude(amax.asFloat() * clipRatio) : amax.asInt();
  auto [code, multiplier] = type == Element::E8M0
                                ? powerOfTwoScale(format, amax)
                                : floatScale(format, type, amax, outerScale);
  Expr finite = amax.splat(code.getLanes()) < f32::kInfinity;
  Expr nan = code.like(f32::kNan).asFloat();
  return {select(finite, code, code.like(infoOf(type).nanCode)),
          select(finite, multiplier, nan)};
}

Expr quantir::emitMultiplier(const Format &format, Expr scaleCode,
                             Expr outerScale) {
  Expr scale = emitDecode(format.scale.value_or(Element::F32), scaleCode);
  return outerScale ? (1.0 / outerScale) / scale : 1.0 / scale;
}

Expr quantir::emitQuantize(const Format &format, Expr value, Expr multiplier) {
  Expr scaled = value * multiplier;
  scaled = select(eq(scaled, scaled), scaled, scaled.like(0));
  return emitEncode(format.element, format.getRounding(), scaled,
                    /*finite=*/true);
}

Expr quantir::emitQuantizeStored(const Format &format, Expr value,
                                 Expr multiplier, Expr zeroPoint) {
  if (multiplier)
    value = value * multiplier;
  if (zeroPoint)
    value = value + zeroPoint;
  return emitEncode(format.element, format.getRounding(), value);
}

Expr quantir::emitDequantize(const Format &format, Expr code, Expr zeroPoint,
                             Expr scale, Expr outerScale) {
  Expr value = emitDecode(format.element, code);
  if (zeroPoint)
    value = value - zeroPoint;
  if (scale)
    value = value * scale;
  return outerScale ? value * outerScale : value;
}
