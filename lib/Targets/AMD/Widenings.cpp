//===- Widenings.cpp - Widening by tables and conversions -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "AMD.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::device;

/// Each byte of `selector` picks one of the eight in `low` and `high`.
static Expr permute(Emitter &e, Expr low, Expr high, Expr selector) {
  return e.intrinsic("llvm.amdgcn.perm", e.getI32Type(), {high, low, selector});
}

/// The bf16 pair for two f32s that bf16 holds exactly.
static Expr truncatePair(Emitter &e, Expr first, Expr second) {
  return permute(e, first.asInt(), second.asInt(), e.i32(0x07060302));
}

/// The eight magnitudes of a 4-bit float are a table in two registers, in which
/// one v_perm_b32 looks up a byte for each of four elements.
static Widening lookUp(Element from, Element to) {
  const ElementInfo &target = infoOf(to);
  auto findBytes = [=](Emitter &e, unsigned shift, Expr magnitudes) {
    int64_t table[2] = {};
    for (uint32_t code = 0; code < 8; ++code) {
      uint32_t wide = encode(to, decode(from, code), Rounding::NearestEven);
      table[code / 4] |= int64_t{wide >> shift & 0xFF} << code % 4 * 8;
    }
    if ((table[0] | table[1]) == 0)
      return e.i32(0);
    return permute(e, e.i32(table[0]), e.i32(table[1]), magnitudes);
  };
  auto emit = [=, &target](Emitter &e, Expr packed) {
    Exprs words;
    for (Expr nibbles : {packed, packed >> 4}) {
      Expr magnitudes = nibbles & 0x07070707;
      // There a zero must lose its sign, or it would be NaN.
      if (target.encoding == Encoding::UnsignedZero)
        nibbles = nibbles & (magnitudes + 0x07070707);
      Expr top = findBytes(e, target.bits - 8, magnitudes) |
                 (nibbles << 4 & 0x80808080);
      if (target.bits == 8) {
        words.push_back(top);
        continue;
      }
      Expr bottom = findBytes(e, 0, magnitudes);
      for (int64_t selector : {0x05010400, 0x07030602})
        words.push_back(permute(e, bottom, top, e.i32(selector)));
    }
    return words;
  };
  return {
      .from = from, .to = to, .order = {0, 2, 4, 6, 1, 3, 5, 7}, .emit = emit};
}

/// One instruction for each pair, with a scale of 1.
static Widening convertPairs(Element from, StringRef fromName, Element to) {
  auto emit = [=](Emitter &e, Expr packed) {
    std::string name = (Twine("llvm.amdgcn.cvt.scalef32.pk.") +
                        (to == Element::FP16 ? "f16." : "bf16.") + fromName)
                           .str();
    Type type = asPair(e, to, packed).getType();
    int64_t pairs = 16 / infoOf(from).bits;
    return llvm::map_to_vector(llvm::seq(pairs), [&](int64_t pair) {
      Expr selector = e.i32(pair).zext(pairs == 2 ? 1 : 32);
      return asWord(e.intrinsic(name, type, {packed, e.f32(1), selector}));
    });
  };
  return {.from = from, .to = to, .chips = {"gfx950"}, .emit = emit};
}

/// For chips that convert FP8 only to f32.
static Widening convertToBF16(Element from, StringRef fromName,
                              StringRef chip) {
  auto emit = [=](Emitter &e, Expr packed) {
    return llvm::map_to_vector(llvm::seq(2), [&](int half) {
      Expr pair = e.intrinsic(("llvm.amdgcn.cvt.pk.f32." + fromName).str(),
                              e.floatType(2), {packed, e.i32(half).zext(1)});
      return truncatePair(e, pair.lane(0), pair.lane(1));
    });
  };
  return {.from = from, .to = Element::BF16, .chips = {chip}, .emit = emit};
}

/// The portable way subtracts in bf16, which these chips would emulate.
static Exprs widenInt4ToBF16(Emitter &e, Expr packed) {
  auto get = [&](int i) { return ashr(packed << (28 - 4 * i), 28).toFloat(); };
  return llvm::map_to_vector(llvm::seq(4), [&](int pair) {
    Expr first = get(2 * pair);
    return truncatePair(e, first, get(2 * pair + 1));
  });
}

SmallVector<Widening, 0> amd::makeWidenings() {
  using enum Element;
  SmallVector<Widening, 0> rows = {
      convertToBF16(E4M3FNUZ, "fp8", "gfx942"),
      convertToBF16(E4M3, "fp8", "gfx1201"),
      convertToBF16(E5M2, "bf8", "gfx1201"),
      {.from = INT4, .to = BF16, .emit = widenInt4ToBF16}};
  for (Element to : {FP16, BF16})
    rows.append({convertPairs(E2M1, "fp4", to), convertPairs(E4M3, "fp8", to),
                 convertPairs(E5M2, "bf8", to)});
  for (Element from : {E2M1, E1M2})
    for (Element to : {FP16, BF16, E4M3FNUZ})
      rows.push_back(lookUp(from, to));
  return rows;
}
