//===- Element.cpp - Element encodings ------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantir/Numerics/Element.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/bit.h"
#include "llvm/Support/MathExtras.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <vector>

using namespace quantir;

namespace {

constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kMaxF32 = std::numeric_limits<float>::max();
constexpr float kMaxBF16 = 0x1.FEp127F;
constexpr Rounding kEven = Rounding::NearestEven;
constexpr Rounding kAway = Rounding::NearestAway;

using enum Element;
using enum Encoding;

// In the order of `Element`.
// clang-format off
constexpr std::array<ElementInfo, 13> kElements = {{
  //                                             bits mant bias lowest     largest   limit     round  NaN
  {E1M2,     "e1m2",     "E1M2",     Finite,       4,  2,   1, -1.75,     1.75,     1.75,     kEven, 0},
  {E2M1,     "e2m1",     "E2M1",     Finite,       4,  1,   1, -6,        6,        6,        kEven, 0},
  {E4M3,     "e4m3",     "E4M3",     NanOnly,      8,  3,   7, -448,      448,      448,      kEven, 0x7F},
  {E5M2,     "e5m2",     "E5M2",     IEEE,         8,  2,  15, -57344,    57344,    57344,    kEven, 0x7E},
  {E4M3FNUZ, "e4m3fnuz", "E4M3FNUZ", UnsignedZero, 8,  3,   8, -240,      240,      240,      kEven, 0x80},
  {E5M2FNUZ, "e5m2fnuz", "E5M2FNUZ", UnsignedZero, 8,  2,  16, -57344,    57344,    57344,    kEven, 0x80},
  {HiF8,     "hif8",     "HiF8",     Tapered,      8,  3,   0, -32768,    32768,    15,       kAway, 0x80},
  {BF16,     "bf16",     "BF16",     IEEE,        16,  7, 127, -kMaxBF16, kMaxBF16, kMaxBF16, kEven, 0x7FC0},
  {FP16,     "fp16",     "FP16",     IEEE,        16, 10,  15, -65504,    65504,    65504,    kEven, 0x7E00},
  {INT8,     "int8",     "INT8",     Integer,      8,  0,   0, -128,      127,      127,      kEven, 0},
  {INT4,     "int4",     "INT4",     Integer,      4,  0,   0, -8,        7,        7,        kEven, 0},
  {E8M0,     "e8m0",     "E8M0",     PowerOfTwo,   8,  0, 127, 0x1p-127,  0x1p127,  0x1p127,  kEven, 0xFF},
  {F32,      "f32",      "F32",      IEEE,        32, 23, 127, -kMaxF32,  kMaxF32,  kMaxF32,  kEven, 0x7FC00000},
}};
// clang-format on

/// Codes from `first` on have these field widths in HiFloat8.
struct Taper {
  uint32_t first;
  int exponentBits;
  int mantissaBits;
};
constexpr std::array<Taper, 5> kTapers = {
    {{0x60, 4, 1}, {0x40, 3, 2}, {0x20, 2, 3}, {0x10, 1, 3}, {0x08, 0, 3}}};

/// An element's finite values from zero upwards, and their codes.
struct Ladder {
  std::vector<double> values;
  std::vector<uint32_t> codes;
};

} // namespace

int ElementInfo::maxExponent() const { return std::ilogb(largest); }

int ElementInfo::limitExponent() const { return std::ilogb(defaultLimit); }

int ElementInfo::topMantissaBits() const {
  return isInteger() ? maxExponent() : static_cast<int>(mantissaBits);
}

llvm::ArrayRef<ElementInfo> quantir::allElements() { return kElements; }

const ElementInfo &quantir::infoOf(Element element) {
  return kElements[static_cast<size_t>(element)];
}

std::optional<Element> quantir::parseElement(llvm::StringRef name) {
  for (const ElementInfo &info : kElements)
    if (name.equals_insensitive(info.name))
      return info.element;
  return std::nullopt;
}

int64_t quantir::rowBytes(Element element, int64_t count) {
  unsigned bits = infoOf(element).bits;
  return bits == 4 ? count / 2 + count % 2 : count * (bits / 8);
}

static uint32_t lowBits(uint32_t code, unsigned count) {
  return code & llvm::maskTrailingOnes<uint32_t>(count);
}

static float decodeTaperedMagnitude(uint32_t code) {
  if (code == 0x6F)
    return kInfinity;
  for (auto [first, exponentBits, mantissaBits] : kTapers) {
    if (code < first)
      continue;
    // The exponent is a sign and a magnitude whose leading one is implied.
    int exponent = 0;
    if (exponentBits > 0) {
      uint32_t field = lowBits(code >> mantissaBits, exponentBits);
      uint32_t top = 1U << (exponentBits - 1);
      exponent = static_cast<int>(field | top) * (field & top ? -1 : 1);
    }
    uint32_t significand = (1U << mantissaBits) + lowBits(code, mantissaBits);
    return std::ldexp(static_cast<float>(significand), exponent - mantissaBits);
  }
  return code == 0 ? 0 : std::ldexp(1.0F, static_cast<int>(code) - 23);
}

static float decodeMagnitude(const ElementInfo &info, uint32_t code) {
  if (info.encoding == Tapered)
    return decodeTaperedMagnitude(code);
  auto exponent = static_cast<int>(code >> info.mantissaBits);
  uint32_t mantissa = lowBits(code, info.mantissaBits);
  uint32_t significand = mantissa + (exponent ? 1U << info.mantissaBits : 0);
  double magnitude =
      std::ldexp(significand, std::max(exponent, 1) - info.bias -
                                  static_cast<int>(info.mantissaBits));
  if (magnitude <= info.largest)
    return static_cast<float>(magnitude);
  return info.encoding == IEEE && mantissa == 0 ? kInfinity : kNan;
}

float quantir::decode(Element element, uint32_t code) {
  const ElementInfo &info = infoOf(element);
  code = lowBits(code, info.bits);
  if (element == F32)
    return llvm::bit_cast<float>(code);
  if (info.isInteger())
    return static_cast<float>(llvm::SignExtend32(code, info.bits));
  if (info.nanCode && code == info.nanCode)
    return kNan;
  if (info.encoding == PowerOfTwo)
    return std::ldexp(1.0F, static_cast<int>(code) - info.bias);
  float magnitude = decodeMagnitude(info, lowBits(code, info.bits - 1));
  return code >> (info.bits - 1) ? -magnitude : magnitude;
}

static Ladder buildLadder(Element element) {
  std::vector<std::pair<float, uint32_t>> rungs;
  for (uint32_t code = 0; code < 1U << infoOf(element).bits; ++code) {
    float value = decode(element, code);
    if (std::isfinite(value) && !std::signbit(value))
      rungs.emplace_back(value, code);
  }
  llvm::sort(rungs);
  Ladder ladder;
  llvm::append_range(ladder.values, llvm::make_first_range(rungs));
  llvm::append_range(ladder.codes, llvm::make_second_range(rungs));
  return ladder;
}

static const Ladder &ladderOf(Element element) {
  static const auto ladders = [] {
    std::array<Ladder, kElements.size()> built;
    for (auto [ladder, info] : llvm::zip_equal(built, kElements))
      if (info.element != F32)
        ladder = buildLadder(info.element);
    return built;
  }();
  return ladders[static_cast<size_t>(element)];
}

/// Whether `value`, which lies between two neighbours, goes to the upper one.
static bool roundsUp(double value, double below, double above,
                     Rounding rounding) {
  double middle = (below + above) / 2;
  if (value != middle)
    return value > middle;
  return rounding == kAway || std::fmod(above / (above - below), 2) == 0;
}

static uint32_t encodeInteger(const ElementInfo &info, float value,
                              Rounding rounding) {
  float magnitude = std::abs(std::clamp(value, info.lowest, info.largest));
  auto whole = static_cast<int>(magnitude);
  whole += roundsUp(magnitude, whole, whole + 1, rounding);
  return lowBits(value < 0 ? -whole : whole, info.bits);
}

static uint32_t encodeMagnitude(Element element, float magnitude,
                                Rounding rounding) {
  const auto &[values, codes] = ladderOf(element);
  // A binary search without branches, which real data would mispredict.
  size_t below = 0;
  for (size_t span = values.size() - 1; span > 1; span -= span / 2)
    below += span / 2 * (values[below + span / 2] <= magnitude);
  return codes[below +
               roundsUp(magnitude, values[below], values[below + 1], rounding)];
}

uint32_t quantir::encode(Element element, float value, Rounding rounding) {
  const ElementInfo &info = infoOf(element);
  if (std::isnan(value))
    return info.nanCode;
  if (element == F32)
    return llvm::bit_cast<uint32_t>(value);
  if (info.isInteger())
    return encodeInteger(info, value, rounding);
  if (info.encoding == PowerOfTwo)
    return encodeMagnitude(element, value, rounding);

  uint32_t code = encodeMagnitude(element, std::abs(value), rounding);
  if (info.bits == 16 && std::isinf(value))
    ++code; // Infinity follows the largest number.
  uint32_t sign = std::signbit(value) ? 1U << (info.bits - 1) : 0;
  bool lacksNegativeZero =
      info.encoding == UnsignedZero || info.encoding == Tapered;
  return code == 0 && lacksNegativeZero ? 0 : code | sign;
}
