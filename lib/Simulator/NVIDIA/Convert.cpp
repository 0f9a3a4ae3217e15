//===- Convert.cpp - cvt, and arithmetic on 16-bit floats -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// A conversion works on a pair. Of two f32 operands, the first goes to the high
// half. The modifiers are read from the instruction's name.

#include "NVIDIA.h"

#include "llvm/Support/MathExtras.h"

using namespace llvm;
using namespace quantir::sim;
using namespace quantir::sim::nvidia;

namespace {
struct Modifiers {
  bool towardZero, saturates, relu;

  explicit Modifiers(StringRef name)
      : towardZero(name.contains(".rz")),
        saturates(name.contains(".satfinite")), relu(name.contains(".relu")) {}
};
} // namespace

/// Ignores the sign. Rounds up, unless toward zero.
static uint32_t encodeE8M0(float value, Modifiers modifiers) {
  if (std::isnan(value))
    return 0xFF;
  value = std::abs(value);
  uint32_t bits = bit_cast<uint32_t>(value);
  // Code 0 is 2^-127, a subnormal f32.
  bool roundsUp = !modifiers.towardZero && bits << 9 && value > 0x1p-127F;
  uint32_t code = (bits >> 23) + roundsUp;
  return modifiers.saturates ? std::min(code, 0xFEU) : code;
}

static const fltSemantics &getSemantics(Element element) {
  switch (element) {
  case Element::F16:
    return APFloat::IEEEhalf();
  case Element::BF16:
    return APFloat::BFloat();
  case Element::E4M3:
    return APFloat::Float8E4M3FN();
  case Element::E5M2:
    return APFloat::Float8E5M2();
  default:
    return APFloat::Float4E2M1FN();
  }
}

static uint32_t encode(Element element, float value, Modifiers modifiers) {
  if (element == Element::E8M0)
    return encodeE8M0(value, modifiers);
  const fltSemantics &semantics = getSemantics(element);
  unsigned bits = APFloat::getSizeInBits(semantics);
  // The canonical NaN, or for E2M1 the largest number.
  if (std::isnan(value))
    return maskTrailingOnes<uint32_t>(bits - 1);
  if (modifiers.relu && std::signbit(value))
    return 0;
  APFloat result(value);
  bool losesInfo = false;
  result.convert(semantics,
                 modifiers.towardZero ? APFloat::rmTowardZero
                                      : APFloat::rmNearestTiesToEven,
                 &losesInfo);
  // The narrow types always saturate, though their intrinsics do not say so.
  if ((bits < 16 || modifiers.saturates) &&
      (std::isinf(value) || !result.isFinite()))
    result = APFloat::getLargest(semantics, std::signbit(value));
  return result.bitcastToAPInt().getZExtValue();
}

static void setPair(Thread &thread, Element element, float high, float low) {
  Modifiers modifiers(thread.getSite().name);
  thread.setResult(encode(element, high, modifiers)
                       << Decoder::get(element).getBits() |
                   encode(element, low, modifiers));
}

template <Element To>
static void convertFloats(Thread &thread) {
  setPair(thread, To, thread.get<float>(0), thread.get<float>(1));
}

template <Element From, Element To>
static void convertPair(Thread &thread) {
  const Decoder &decode = Decoder::get(From);
  uint32_t pair = thread.get(0);
  setPair(thread, To, float(decode(&pair, 1)), float(decode(&pair, 0)));
}

template <Element To>
static void convertFloat(Thread &thread) {
  setPair(thread, To, 0, thread.get<float>(0));
}

static void multiplyAddF32(Thread &thread) {
  thread.setResult(std::fma(thread.get<float>(0), thread.get<float>(1),
                            thread.get<float>(2)));
}

using enum Element;

#define MODIFIERS ".r[nz]{,.relu}{,.satfinite}"
#define PTX_NARROW "ptx.cvt.rn.satfinite{,.relu}"

// clang-format off
constexpr Instruction kInstructions[] = {
  {"f2f16" MODIFIERS " ptx.cvt" MODIFIERS ".f16.f32",
   kAllChips, convertFloat<F16>},
  {"f2bf16" MODIFIERS " ptx.cvt" MODIFIERS ".bf16.f32",
   kAllChips, convertFloat<BF16>},
  {"ff2f16x2" MODIFIERS " ptx.cvt" MODIFIERS ".f16x2.f32",
   kAllChips, convertFloats<F16>},
  {"ff2bf16x2" MODIFIERS " ptx.cvt" MODIFIERS ".bf16x2.f32",
   kAllChips, convertFloats<BF16>},

  {"ff.to.e4m3x2.rn{,.relu} " PTX_NARROW ".e4m3x2.f32",
   ~kSm80, convertFloats<E4M3>},
  {"ff.to.e5m2x2.rn{,.relu} " PTX_NARROW ".e5m2x2.f32",
   ~kSm80, convertFloats<E5M2>},
  {"f16x2.to.e4m3x2.rn{,.relu} " PTX_NARROW ".e4m3x2.f16x2",
   ~kSm80, convertPair<F16, E4M3>},
  {"f16x2.to.e5m2x2.rn{,.relu} " PTX_NARROW ".e5m2x2.f16x2",
   ~kSm80, convertPair<F16, E5M2>},
  {"e4m3x2.to.f16x2.rn{,.relu} ptx.cvt.rn{,.relu}.f16x2.e4m3x2",
   ~kSm80, convertPair<E4M3, F16>},
  {"e5m2x2.to.f16x2.rn{,.relu} ptx.cvt.rn{,.relu}.f16x2.e5m2x2",
   ~kSm80, convertPair<E5M2, F16>},

  {"ff.to.e2m1x2.rn{,.relu}.satfinite " PTX_NARROW ".e2m1x2.f32",
   kBlackwell, convertFloats<E2M1>},
  {"e2m1x2.to.f16x2.rn{,.relu} ptx.cvt.rn{,.relu}.f16x2.e2m1x2",
   kBlackwell, convertPair<E2M1, F16>},
  {"ff.to.ue8m0x2.r[pz]{,.satfinite} ptx.cvt.r[pz]{,.satfinite}.ue8m0x2.f32",
   kBlackwell, convertFloats<E8M0>},
  {"bf16x2.to.ue8m0x2.r[pz]{,.satfinite} "
   "ptx.cvt.r[pz]{,.satfinite}.ue8m0x2.bf16x2",
   kBlackwell, convertPair<BF16, E8M0>},
  {"ue8m0x2.to.bf16x2 ptx.cvt.rn.bf16x2.ue8m0x2",
   kBlackwell, convertPair<E8M0, BF16>},

  {"fma.rn.f ptx.fma.rn.f32", kAllChips, multiplyAddF32},
  {"{,ptx.}fma.rn.f16{,x2}", kAllChips, multiplyAddF16},
  {"{,ptx.}fma.rn.bf16{,x2}", kAllChips, multiplyAddBF16},
};
// clang-format on

InstructionTable nvidia::getConversions() { return kInstructions; }
