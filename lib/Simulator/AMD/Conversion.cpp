//===- Conversion.cpp - Conversions of narrow floats ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// These assume the mode that a kernel starts in: rounding to nearest even, with
// subnormals, and with FP16_OVFL clear, so that FP8 does not saturate.

#include "AMD.h"

using namespace llvm;
using namespace quantir::sim;
using namespace quantir::sim::amd;

namespace {
/// As the names of instructions spell them.
enum Type : uint8_t { FP4, FP8, BF8, F16, BF16, F32 };
} // namespace

static const fltSemantics &getSemantics(const Thread &thread, Type type) {
  bool isFNUZ = isOn(thread, kGfx942);
  switch (type) {
  case FP4:
    return APFloat::Float4E2M1FN();
  case FP8:
    return isFNUZ ? APFloat::Float8E4M3FNUZ() : APFloat::Float8E4M3FN();
  case BF8:
    return isFNUZ ? APFloat::Float8E5M2FNUZ() : APFloat::Float8E5M2();
  case F16:
    return APFloat::IEEEhalf();
  case BF16:
    return APFloat::BFloat();
  case F32:
    return APFloat::IEEEsingle();
  }
  llvm_unreachable("unknown type");
}

/// Element `index` of a vector of at most 32 bits.
static APFloat read(const Thread &thread, unsigned operand, Type type,
                    unsigned index = 0) {
  const fltSemantics &semantics = getSemantics(thread, type);
  unsigned bits = APFloat::getSizeInBits(semantics);
  return {semantics,
          APInt(32, thread.get(operand)).extractBits(bits, index * bits % 32)};
}

/// Rounds once. A double holds any of these types times any scale.
static APInt encode(const Thread &thread, double exact, Type type) {
  const fltSemantics &semantics = getSemantics(thread, type);
  APFloat value(exact);
  // AMD does not say what FP4 makes of a NaN. The largest value shows a kernel
  // that counts on zero.
  if (type == FP4 && !value.isFinite())
    return APFloat::getLargest(semantics, value.isNegative()).bitcastToAPInt();
  if (value.isNaN())
    return APFloat::getNaN(semantics, value.isNegative()).bitcastToAPInt();
  bool isInexact = false;
  value.convert(semantics, APFloat::rmNearestTiesToEven, &isInexact);
  return value.bitcastToAPInt();
}

/// Only the exponent field of a scale counts, as an E8M0.
static double getScale(const Thread &thread, unsigned operand) {
  uint8_t exponent = thread.get(operand) >> 23;
  return Decoder::get(Element::E8M0)(&exponent, 0);
}

/// Operands: a word, the scale if there is one, and which `Count` elements of
/// the word to take.
template <Type To, Type From, bool IsScaled, unsigned Count = 2>
static void widen(Thread &thread) {
  double scale = IsScaled ? getScale(thread, 1) : 1;
  unsigned first = thread.get(IsScaled ? 2 : 1) * Count;
  uint64_t result = 0;
  for (unsigned i = 0; i < Count; ++i) {
    double value = read(thread, 0, From, first + i).convertToDouble();
    APInt code = encode(thread, value * scale, To);
    result |= code.getZExtValue() << (i * code.getBitWidth());
  }
  thread.setResult(std::conditional_t < To == F32 && Count == 2, uint64_t,
                   uint32_t > (result));
}

/// Replaces one pair of elements in the word `old`.
static void insertPair(Thread &thread, Type type, std::array<double, 2> values,
                       uint32_t old, unsigned pair) {
  APInt word(32, old);
  for (auto [i, value] : enumerate(values)) {
    APInt code = encode(thread, value, type);
    word.insertBits(code, (2 * pair + i) * code.getBitWidth() % 32);
  }
  thread.setResult(uint32_t(word.getZExtValue()));
}

/// Operands: two values, the old word, and which half of it to replace.
template <Type To>
static void narrow(Thread &thread) {
  insertPair(thread, To, {thread.get<float>(0), thread.get<float>(1)},
             thread.get(2), thread.get(3));
}

/// Operands: the old word, two f32 or a vector of two, the scale to divide by,
/// and which pair to replace.
template <Type To, Type From>
static void narrowScaled(Thread &thread) {
  constexpr unsigned kLast = From == F32 ? 2 : 1;
  double scale = getScale(thread, kLast + 1);
  insertPair(thread, To,
             {read(thread, 1, From).convertToDouble() / scale,
              read(thread, kLast, From, 1).convertToDouble() / scale},
             thread.get(0), thread.get(kLast + 2));
}

static void narrowTowardZero(Thread &thread) {
  std::array<uint16_t, 2> halves;
  for (auto [operand, half] : enumerate(halves)) {
    APFloat value = read(thread, operand, F32);
    bool isInexact = false;
    value.convert(APFloat::IEEEhalf(), APFloat::rmTowardZero, &isInexact);
    half = value.bitcastToAPInt().getZExtValue();
  }
  thread.setResult(halves);
}

/// With a NaN it is the minimum, in which only CDNA tells a signalling NaN from
/// a quiet one.
template <Type T>
static void median(Thread &thread) {
  APFloat a = read(thread, 0, T), b = read(thread, 1, T),
          c = read(thread, 2, T);
  auto min = isOn(thread, kCDNA) ? minnum : minimumnum;
  APFloat largest = maxnum(maxnum(a, b), c);
  APFloat result = a.isNaN() || b.isNaN() || c.isNaN() ? min(min(a, b), c)
                   : largest == a                      ? maxnum(b, c)
                   : largest == b                      ? maxnum(a, c)
                                                       : maxnum(a, b);
  thread.setResult(uint32_t(result.bitcastToAPInt().getZExtValue()));
}

constexpr ChipSet kWithFP8 = kGfx942 | kGfx950 | kGfx1201;

// clang-format off
constexpr Instruction kInstructions[] = {
  {"fmed3.f32", kAllChips, median<F32>},
  {"fmed3.f16", kAllChips, median<F16>},
  {"cvt.pkrtz", kAllChips, narrowTowardZero},

  {"cvt.pk.fp8.f32", kWithFP8, narrow<FP8>},
  {"cvt.pk.bf8.f32", kWithFP8, narrow<BF8>},
  {"cvt.pk.f32.fp8", kWithFP8, widen<F32, FP8, false>},
  {"cvt.pk.f32.bf8", kWithFP8, widen<F32, BF8, false>},
  {"cvt.f32.fp8",    kWithFP8, widen<F32, FP8, false, 1>},
  {"cvt.f32.bf8",    kWithFP8, widen<F32, BF8, false, 1>},

  {"cvt.scalef32.pk.fp4.f32",  kGfx950, narrowScaled<FP4, F32>},
  {"cvt.scalef32.pk.fp4.f16",  kGfx950, narrowScaled<FP4, F16>},
  {"cvt.scalef32.pk.fp4.bf16", kGfx950, narrowScaled<FP4, BF16>},
  {"cvt.scalef32.pk.fp8.f32",  kGfx950, narrowScaled<FP8, F32>},
  {"cvt.scalef32.pk.fp8.f16",  kGfx950, narrowScaled<FP8, F16>},
  {"cvt.scalef32.pk.fp8.bf16", kGfx950, narrowScaled<FP8, BF16>},
  {"cvt.scalef32.pk.bf8.f32",  kGfx950, narrowScaled<BF8, F32>},
  {"cvt.scalef32.pk.bf8.f16",  kGfx950, narrowScaled<BF8, F16>},
  {"cvt.scalef32.pk.bf8.bf16", kGfx950, narrowScaled<BF8, BF16>},

  {"cvt.scalef32.pk.f32.fp4",  kGfx950, widen<F32, FP4, true>},
  {"cvt.scalef32.pk.f16.fp4",  kGfx950, widen<F16, FP4, true>},
  {"cvt.scalef32.pk.bf16.fp4", kGfx950, widen<BF16, FP4, true>},
  {"cvt.scalef32.pk.f32.fp8",  kGfx950, widen<F32, FP8, true>},
  {"cvt.scalef32.pk.f16.fp8",  kGfx950, widen<F16, FP8, true>},
  {"cvt.scalef32.pk.bf16.fp8", kGfx950, widen<BF16, FP8, true>},
  {"cvt.scalef32.pk.f32.bf8",  kGfx950, widen<F32, BF8, true>},
  {"cvt.scalef32.pk.f16.bf8",  kGfx950, widen<F16, BF8, true>},
  {"cvt.scalef32.pk.bf16.bf8", kGfx950, widen<BF16, BF8, true>},
  {"cvt.scalef32.f32.fp8",     kGfx950, widen<F32, FP8, true, 1>},
  {"cvt.scalef32.f32.bf8",     kGfx950, widen<F32, BF8, true, 1>},
};
// clang-format on

InstructionTable amd::getConversionInstructions() { return kInstructions; }
