//===- Widening.cpp - Exact widening in registers -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantir/Targets/GPU/Widening.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "quantir/Codegen/Numerics.h"

#include <cmath>

using namespace mlir;
using namespace quantir;
using namespace quantir::device;

std::optional<float> device::findExactFactor(Element from, Element to,
                                             bool isFinite) {
  if (from == to)
    return 1;
  unsigned bits = infoOf(from).bits;
  if (bits > 8 || bits > infoOf(to).bits)
    return std::nullopt;
  for (float factor : {1.0F, 0.5F, 0.25F, 2.0F})
    if (llvm::all_of(llvm::seq(1U << bits), [&](uint32_t code) {
          float value = decode(from, code) / factor;
          float held = decode(to, encode(to, value, Rounding::NearestEven));
          return held == value || (std::isnan(held) && std::isnan(value)) ||
                 (isFinite && std::isinf(value));
        }))
      return factor;
  return std::nullopt;
}

Expr device::encodeExactly(Element to, Expr numbers) {
  if (to == Element::BF16)
    return numbers.asInt() >> 16;
  if (infoOf(to).isInteger())
    return numbers.toInt() & ((1 << infoOf(to).bits) - 1);
  if (to != Element::FP16)
    return emitEncode(to, Rounding::NearestEven, numbers);
  ImplicitLocOpBuilder &builder = numbers.getBuilder();
  Type halves = Emitter::vectorOf(numbers.getLanes(), builder.getF16Type());
  return Expr(builder, arith::TruncFOp::create(builder, halves, Value(numbers)))
      .asInt(16)
      .zext(32);
}

Expr device::asPair(Emitter &e, Element element, Expr word) {
  return word.bitcast(element == Element::FP16 ? Type(e.getF16Type())
                                               : Type(e.getBF16Type()));
}

Expr device::asWord(Expr pair) { return pair.asInt().lane(0); }

/// `field` in each `bits` of a word.
static int64_t repeat(int64_t field, unsigned bits) {
  return field * (0xFFFFFFFF / ((int64_t{1} << bits) - 1));
}

/// Makes each word of results from the elements that a shift brings to the
/// bottom of their wider fields, which moves no bits between fields.
static Widening widenInPlace(Element from, Element to, float factor,
                             std::function<Expr(Emitter &, Expr)> convert) {
  int64_t bits = infoOf(from).bits;
  int64_t words = infoOf(to).bits / bits;
  Widening widening = {.from = from, .to = to, .factor = factor, .emit = {}};
  for (int64_t word = 0; word < words; ++word)
    for (int64_t position = word; position < 32 / bits; position += words)
      widening.order.push_back(position);
  widening.emit = [=, convert = std::move(convert)](Emitter &e, Expr packed) {
    Exprs results;
    for (int64_t word = 0; word < words; ++word)
      results.push_back(convert(e, packed >> word * bits));
    return results;
  };
  return widening;
}

/// With the mantissas aligned, the fields of a small float are those of a wider
/// one that is less by the difference of the biases, subnormals included.
static Widening moveFields(Element from, Element to) {
  const ElementInfo &source = infoOf(from);
  const ElementInfo &target = infoOf(to);
  double gap = std::ldexp(1.0, target.bias - source.bias);
  auto convert = [=, &source, &target](Emitter &e, Expr word) {
    auto mask = [&](int64_t field) { return repeat(field, target.bits); };
    int64_t sign = int64_t{1} << (source.bits - 1);
    Expr magnitudes = word & mask(sign - 1);
    Expr result = (word & mask(sign)) << (target.bits - source.bits) |
                  magnitudes << (target.mantissaBits - source.mantissaBits);
    if (gap == 1)
      return result;
    if (source.encoding != Encoding::Finite) {
      // Adding the number of infinity's and NaN's codes carries only for them.
      int64_t specials =
          source.encoding == Encoding::IEEE ? 1 << source.mantissaBits : 1;
      int64_t exponent = 0x8000 - (1 << target.mantissaBits);
      result = result |
               ((magnitudes + mask(specials)) & mask(sign)) * (exponent / sign);
    }
    return target.bits == 16 ? asWord(asPair(e, to, result) * gap) : result;
  };
  return widenInPlace(from, to, target.bits == 16 ? 1 : static_cast<float>(gap),
                      convert);
}

/// A float whose last place is one holds an offset integer in its mantissa.
static Widening fillMantissa(Element from, Element to) {
  return widenInPlace(from, to, 1, [=](Emitter &e, Expr word) {
    int64_t half = int64_t{1} << (infoOf(from).bits - 1);
    auto zero = static_cast<float>((1 << infoOf(to).mantissaBits) + half);
    Expr offset = (word & repeat(2 * half - 1, 16)) ^
                  repeat(encode(to, zero, Rounding::NearestEven), 16);
    return asWord(asPair(e, to, offset) - zero);
  });
}

static Widening passThroughF32(Element from, Element to) {
  float factor = findExactFactor(from, to).value_or(1);
  auto emit = [=](Emitter &e, Expr packed) {
    int64_t bits = infoOf(from).bits;
    int64_t count = 32 / bits;
    Expr codes = packed >> e.iota(count) * bits & ((1 << bits) - 1);
    Expr words = encodeExactly(to, emitDecode(from, codes) * (1 / factor))
                     .zext(infoOf(to).bits)
                     .asInt();
    return llvm::map_to_vector(llvm::seq(words.getLanes()),
                               [&](int64_t i) { return words.lane(i); });
  };
  return {.from = from, .to = to, .factor = factor, .emit = emit};
}

Widening device::chooseWidening(ArrayRef<Widening> table, StringRef chip,
                                Element from, Element to) {
  for (const Widening &row : table)
    if (row.from == from && row.to == to &&
        (row.chips.empty() || llvm::is_contained(row.chips, chip)))
      return row;

  const ElementInfo &source = infoOf(from);
  const ElementInfo &target = infoOf(to);
  if (from == Element::INT4 && to == Element::INT8)
    return widenInPlace(from, to, 1.0F / 16, [](Emitter &, Expr word) {
      return word << 4 & repeat(0xF0, 8);
    });
  if (source.isInteger() && target.bits == 16 &&
      source.bits <= target.mantissaBits)
    return fillMantissa(from, to);
  auto hasPlainFields = [](const ElementInfo &info) {
    return llvm::is_contained(
        {Encoding::Finite, Encoding::NanOnly, Encoding::IEEE}, info.encoding);
  };
  if (hasPlainFields(source) && hasPlainFields(target))
    return moveFields(from, to);
  return passThroughF32(from, to);
}
