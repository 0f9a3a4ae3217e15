//===- Widenings.cpp - Widening by tables and conversions -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "AMD.h"

#include "llvm/Support/Endian.h"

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

/// The entry of `table` for each byte of `indices`. One v_perm_b32 looks among
/// eight entries, and another picks between two halves of a longer table.
static Expr findBytes(Emitter &e, ArrayRef<uint8_t> table, Expr indices) {
  if (llvm::all_equal(table))
    return e.i32(table[0] * int64_t{0x01010101});
  if (table.size() == 8)
    return permute(e, e.i32(llvm::support::endian::read32le(&table[0])),
                   e.i32(llvm::support::endian::read32le(&table[4])),
                   indices & 0x07070707);
  size_t half = table.size() / 2;
  Expr low = findBytes(e, table.take_front(half), indices);
  if (table.take_front(half) == table.drop_front(half))
    return low;
  Expr isHigh = indices >> (llvm::Log2_64(half) - 2) & 0x04040404;
  return permute(e, low, findBytes(e, table.drop_front(half), indices),
                 isHigh | 0x03020100);
}

/// For the magnitude in each byte, the byte at bit `shift` of its code in `to`.
static Expr widenBytes(Emitter &e, Element from, Element to, unsigned shift,
                       Expr magnitudes) {
  SmallVector<uint8_t> table;
  for (uint32_t code = 0; code < 1U << (infoOf(from).bits - 1); ++code)
    table.push_back(static_cast<uint8_t>(
        encode(to, decode(from, code), Rounding::NearestEven) >> shift));
  return findBytes(e, table, magnitudes);
}

/// Four 16-bit codes from their bytes.
static Exprs interleave(Emitter &e, Expr bottom, Expr top) {
  return {permute(e, bottom, top, e.i32(0x05010400)),
          permute(e, bottom, top, e.i32(0x07030602))};
}

/// For a 4-bit float.
static Widening lookUp(Element from, Element to) {
  const ElementInfo &target = infoOf(to);
  auto emit = [=, &target](Emitter &e, Expr packed) {
    Exprs words;
    for (Expr nibbles : {packed, packed >> 4}) {
      Expr magnitudes = nibbles & 0x07070707;
      // There a zero must lose its sign, or it would be NaN.
      if (target.encoding == Encoding::UnsignedZero)
        nibbles = nibbles & (magnitudes + 0x07070707);
      Expr top = widenBytes(e, from, to, target.bits - 8, magnitudes) |
                 (nibbles << 4 & 0x80808080);
      if (target.bits == 8)
        words.push_back(top);
      else
        words.append(
            interleave(e, widenBytes(e, from, to, 0, magnitudes), top));
    }
    return words;
  };
  return {
      .from = from, .to = to, .order = {0, 2, 4, 6, 1, 3, 5, 7}, .emit = emit};
}

/// The portable way compares so much that its masks spill.
static Widening lookUpHiF8(Element to) {
  constexpr Element kFrom = Element::HiF8;
  auto emit = [=](Emitter &e, Expr packed) {
    // The lookups of several words at once would spill.
    amd::pin(e);
    Expr magnitudes = packed & 0x7F7F7F7F;
    Expr signs = packed & 0x80808080;
    // A negative zero is NaN, and gets all bits set.
    Expr nans = signs ^ (signs & (magnitudes + 0x7F7F7F7F));
    nans = nans | (nans - (nans >> 7));
    Expr bottom = widenBytes(e, kFrom, to, 0, packed) | nans;
    return interleave(e, bottom,
                      widenBytes(e, kFrom, to, 8, packed) | signs | nans);
  };
  return {.from = kFrom, .to = to, .emit = emit};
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
                 convertPairs(E5M2, "bf8", to), lookUpHiF8(to)});
  for (Element from : {E2M1, E1M2})
    for (Element to : {FP16, BF16, E4M3FNUZ})
      rows.push_back(lookUp(from, to));
  return rows;
}
