//===- Elements.cpp - Element casts, as IR --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "FloatBits.h"
#include "quantir/Codegen/Numerics.h"

using namespace quantir;
using f32::bitsOf;
using f32::kBias;
using f32::kBinade;
using f32::kMantissaBits;
using f32::powerOfTwo;

static int64_t signBit(const ElementInfo &info) {
  return int64_t{1} << (info.bits - 1);
}

/// How many of an f32's mantissa bits the element lacks.
static int droppedBits(const ElementInfo &info) {
  return kMantissaBits - static_cast<int>(info.mantissaBits);
}

/// The first code with the largest exponent field.
static int64_t infinityCode(const ElementInfo &info) {
  return signBit(info) - (int64_t{1} << info.mantissaBits);
}

static Expr selectConstant(Expr condition, int64_t number, Expr otherwise) {
  return select(condition, otherwise.like(number), otherwise);
}

//===----------------------------------------------------------------------===//
// Decoding. The helpers turn a code without its sign into the bits of an f32.
//===----------------------------------------------------------------------===//

static Expr decodeSmallFloat(const ElementInfo &info, Expr magnitude) {
  Expr bits = (magnitude << droppedBits(info)) + powerOfTwo(-info.bias);
  // This gave a subnormal code a leading one. Taking that off again gives the
  // smaller number for exactly those codes, and meets no f32 subnormal.
  Expr normal = bits.asFloat();
  Expr leastNormal = bits.like(powerOfTwo(1 - info.bias)).asFloat();
  Expr value = min(normal + normal - leastNormal, normal).asInt();
  if (info.encoding == Encoding::IEEE)
    return select(magnitude >= infinityCode(info), bits | f32::kExponent,
                  value);
  if (info.encoding == Encoding::NanOnly)
    return selectConstant(eq(magnitude, info.nanCode), f32::kNan, value);
  return value;
}

static Expr decodeHiF8(Expr magnitude) {
  // The bit that holds the exponent's sign also stands for its leading one.
  Expr lead = selectConstant(magnitude >= 0x20, 0x10, (magnitude >> 1) & 8);
  Expr fields = lead | (magnitude & max(lead - 1, 7));
  Expr offset = fields << max((magnitude >> 5) + 19, 20);
  Expr negated = offset - ((offset & f32::kExponent) << 1);
  Expr bits = select(ne(magnitude & lead, 0), negated, offset) + bitsOf(1);
  Expr tiny = (magnitude << kMantissaBits) + powerOfTwo(-23);
  bits = select(magnitude < 8, tiny, bits);
  bits = selectConstant(eq(magnitude, 0), 0, bits);
  return selectConstant(eq(magnitude, 0x6F), f32::kInfinity, bits);
}

Expr quantir::emitDecode(Element element, Expr code) {
  const ElementInfo &info = infoOf(element);
  unsigned spare = 32 - info.bits;
  if (element == Element::F32 || element == Element::BF16)
    return (code << spare).asFloat();
  if (info.isInteger())
    return ashr(code << spare, spare).toFloat();

  Expr bits;
  if (element == Element::E8M0) {
    bits = max(code << kMantissaBits, powerOfTwo(-kBias));
  } else {
    Expr magnitude = code & (signBit(info) - 1);
    bits = element == Element::HiF8 ? decodeHiF8(magnitude)
                                    : decodeSmallFloat(info, magnitude);
    bits = bits | ((code << spare) & f32::kSign);
  }
  if (element == Element::E8M0 || info.nanCode == signBit(info))
    bits = selectConstant(eq(code, info.nanCode), f32::kNan, bits);
  return bits.asFloat();
}

//===----------------------------------------------------------------------===//
// Encoding. The helpers take the bits of an f32 that is already in range.
//===----------------------------------------------------------------------===//

/// No tie has its lowest bit set, so setting it makes an f32 addition round
/// ties away from zero and changes nothing else.
static Expr breakTies(Expr bits, Rounding rounding) {
  return rounding == Rounding::NearestAway ? bits | 1 : bits;
}

static Expr encodeInteger(const ElementInfo &info, Rounding rounding,
                          Expr value) {
  Expr clamped = min(max(value, info.lowest), info.largest);
  // Around 1.5 * 2^23 an f32 steps by one, so its low bits are the integer.
  Expr sum = breakTies(clamped.asInt(), rounding).asFloat() + 0x1.8p23;
  return sum.asInt() & (2 * signBit(info) - 1);
}

static Expr encodeSmallFloat(const ElementInfo &info, Rounding rounding,
                             Expr magnitude) {
  // Adds a number so large that it steps as the element does in this binade.
  // Its low bits already hold the binade's part of the code.
  int dropped = droppedBits(info);
  int64_t leastNormal = powerOfTwo(1 - info.bias);
  Expr binade = max(magnitude & f32::kExponent, leastNormal);
  Expr magic = binade + (binade >> dropped);
  magic = magic + (dropped * kBinade - (leastNormal >> dropped));
  Expr sum = breakTies(magnitude, rounding).asFloat() + magic.asFloat();
  return sum.asInt() & (signBit(info) - 1);
}

/// Also takes a signed value, and carries into infinity.
static Expr encodeBF16(Rounding rounding, Expr bits) {
  if (rounding == Rounding::NearestAway)
    return (bits + 0x8000) >> 16;
  return (bits + ((bits >> 16) & 1) + 0x7FFF) >> 16;
}

/// |exponent|, of the bits of a positive f32.
static Expr exponentSize(Expr bits) {
  Expr exponent = (bits >> kMantissaBits) - kBias;
  return max(exponent, 0 - exponent);
}

/// How many of its three mantissa bits HiFloat8 gives up: none below a `size`
/// of 4, and one more at each power of two. A conversion finds the logarithm.
static Expr taper(Expr size) {
  return (max(size, 2).toFloat().asInt() >> kMantissaBits) - (kBias + 1);
}

static Expr encodeHiF8(Rounding rounding, Expr magnitude) {
  bool toEven = rounding == Rounding::NearestEven;
  Expr bits = max(magnitude, powerOfTwo(-22));
  Expr dropped = taper(exponentSize(bits)) + 20;
  Expr step = 1 << dropped;
  Expr half = step >> 1;
  if (toEven)
    half = half + (((bits | kBinade) >> dropped) & 1) - 1;
  bits = (bits + half) & (0 - step);

  // Rounding may have carried into another binade, with other field widths.
  Expr size = exponentSize(bits);
  Expr lost = taper(size);
  Expr fields = (size << 3) | ((bits >> 20) & 7);
  Expr lead = selectConstant(size >= 2, 0x10, size.like(8));
  Expr code = (fields >> lost) + (lost << 5);
  code = code + select(bits < bitsOf(1), lead + lead, lead);
  Expr tiny = (bits - powerOfTwo(-23)) >> kMantissaBits;
  code = select(size > 15, tiny, code);
  return selectConstant(magnitude < powerOfTwo(-23) + toEven, 0, code);
}

static Expr encodeE8M0(Expr bits) {
  Expr code = (min(bits, powerOfTwo(kBias)) + kBinade / 2) >> kMantissaBits;
  return selectConstant(bits < bitsOf(0x1.8p-127F), 0, code);
}

static Expr withSign(const ElementInfo &info, Expr code, Expr value) {
  Expr sign = (value.asInt() >> (32 - info.bits)) & signBit(info);
  if (info.nanCode == signBit(info))
    sign = selectConstant(eq(code, 0), 0, sign);
  return code | sign;
}

static Expr encodeNumber(const ElementInfo &info, Rounding rounding,
                         Expr value) {
  if (info.element == Element::F32)
    return value.asInt();
  if (info.element == Element::E8M0)
    return encodeE8M0(value.asInt());
  if (info.isInteger())
    return encodeInteger(info, rounding, value);

  Expr magnitude = emitMagnitude(value);
  Expr clamped = min(magnitude, bitsOf(info.largest));
  Expr code;
  if (info.element == Element::HiF8)
    code = encodeHiF8(rounding, clamped);
  else if (info.element == Element::BF16)
    code = encodeBF16(rounding, clamped);
  else
    code = encodeSmallFloat(info, rounding, clamped);
  if (info.bits == 16)
    code =
        selectConstant(eq(magnitude, f32::kInfinity), infinityCode(info), code);
  return withSign(info, code, value);
}

Expr quantir::emitEncode(Element element, Rounding rounding, Expr value,
                         bool finite) {
  const ElementInfo &info = infoOf(element);
  Expr code = encodeNumber(info, rounding, value);
  return finite ? code : selectConstant(ne(value, value), info.nanCode, code);
}

Expr quantir::emitRound(Element element, Expr value) {
  constexpr Rounding kEven = Rounding::NearestEven;
  const ElementInfo &info = infoOf(element);
  Expr code = value.asInt();
  if (element == Element::BF16) {
    code = encodeBF16(kEven, code);
  } else if (element == Element::FP16) {
    // The first power of two out of range has infinity's code.
    Expr clamped =
        min(emitMagnitude(value), powerOfTwo(info.maxExponent() + 1));
    code = withSign(info, encodeSmallFloat(info, kEven, clamped), value);
  }
  return selectConstant(ne(value, value), info.nanCode, code);
}
