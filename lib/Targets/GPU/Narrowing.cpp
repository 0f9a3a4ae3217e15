//===- Narrowing.cpp - From f32 to packed elements ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantir/Targets/GPU/Narrowing.h"
#include "Chunks.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "quantir/Codegen/Numerics.h"
#include "quantir/Targets/GPU/Layouts.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::device;

/// Around this an f32 steps by one, so adding it rounds to an integer, which
/// then stands in the low bits.
constexpr float kMagic = 0x1.8p23;
constexpr uint32_t kMagicBits = std::bit_cast<uint32_t>(kMagic);

template <typename Op, typename... Operands>
static Expr apply(Emitter &e, Operands... operands) {
  return e.wrap(Op::create(e, Value(operands)...));
}

/// A word of copies of `field`.
static uint32_t repeat(uint32_t field, int64_t bits) {
  return field * (UINT32_MAX / llvm::maskTrailingOnes<uint32_t>(bits));
}

const Narrowing *device::findNarrowing(ArrayRef<Narrowing> table,
                                       const Chip &chip, const Format &format) {
  const Narrowing *row = llvm::find_if(table, [&](const Narrowing &narrowing) {
    return narrowing.to == format.element &&
           llvm::is_contained(narrowing.chips, chip.name);
  });
  return row == table.end() || format.getRounding() != Rounding::NearestEven
             ? nullptr
             : row;
}

static Expr clamp(Emitter &e, Expr numbers, double lowest, double largest) {
  return apply<LLVM::MinNumOp>(
      e, apply<LLVM::MaxNumOp>(e, numbers, numbers.like(lowest)),
      numbers.like(largest));
}

Expr device::saturate(Emitter &e, Element element, Expr numbers) {
  return clamp(e, numbers, infoOf(element).lowest, infoOf(element).largest);
}

Expr device::gatherSigns(Emitter &e, Element element, Expr numbers) {
  int64_t bits = infoOf(element).bits;
  Expr word = e.i32(0);
  for (int64_t lane = numbers.getLanes() - 1; lane >= 0; --lane)
    word =
        apply<LLVM::FshlOp>(e, word, numbers.lane(lane).asInt(), e.i32(bits));
  return word & repeat(1U << (bits - 1), bits);
}

/// Packs `sums`, each the bits of `kMagic` plus a field of `bits`. A shift and
/// an addition are one instruction, and the magic comes off once.
static Expr packSums(Expr sums, int64_t bits) {
  Expr word = sums.lane(sums.getLanes() - 1);
  for (int64_t lane = sums.getLanes() - 2; lane >= 0; --lane)
    word = (word << bits) + sums.lane(lane);
  return word - repeat(kMagicBits, bits);
}

static Expr narrowToIntegers(const ElementInfo &info, Expr numbers) {
  // The offset is even, so ties go the same way.
  uint32_t offset = 1U << (info.bits - 1);
  return packSums((numbers + (double{kMagic} + offset)).asInt(), info.bits) ^
         repeat(offset, info.bits);
}

/// A magnitude's code is linear in each binade, and less steep in each next
/// one. So it is the least of those lines, and a 4-bit float has few.
static Expr narrowToNibbles(Emitter &e, const ElementInfo &info, Expr numbers) {
  Expr sizes = apply<LLVM::FAbsOp>(e, numbers);
  Expr sums = sizes.asInt().like(kMagicBits + 7);
  int steps = 1 << info.mantissaBits;
  for (int binade = 0; (binade + 1) * steps < 8; ++binade) {
    double slope = std::ldexp(steps, info.bias - 1 - binade);
    Expr line = mulAdd(sizes, sizes.like(slope),
                       sizes.like(double{kMagic} + binade * steps));
    sums = min(sums, line.asInt());
  }
  return packSums(sums, 4) | gatherSigns(e, info.element, numbers);
}

// With ties away from zero, HiFloat8's code depends only on the sign, the
// exponent and four bits of the mantissa. Looking it up is several times faster
// than the tapered encoding.
constexpr float kLeastInTable = 0x1p-24;
constexpr int64_t kIgnoredBits = 19;

static int64_t getTableRow(float magnitude) {
  return std::bit_cast<uint32_t>(magnitude) >> kIgnoredBits;
}

/// Each row of the table has the positive code, then the negative one.
static Expr fillHiF8Table(Workgroup &group) {
  Emitter &e = group.e;
  int64_t first = getTableRow(kLeastInTable);
  int64_t rows = getTableRow(infoOf(Element::HiF8).largest) - first + 1;
  Expr table = group.allocate(rows * 2);
  e.loop(group.thread, e.i32(rows), group.threads, [&](Expr row) {
    Expr code = emitEncode(Element::HiF8, Rounding::NearestAway,
                           ((row + first) << kIgnoredBits).asFloat(),
                           /*finite=*/true);
    Expr both = select(eq(code, 0), code, code * 0x101 + 0x8000);
    e.store(both.zext(16), table + row * 2, 2);
  });
  group.barrier();
  return table;
}

static Expr lookUpHiF8(Emitter &e, Expr table, Expr numbers) {
  Expr rows = clamp(e, apply<LLVM::FAbsOp>(e, numbers), kLeastInTable,
                    infoOf(Element::HiF8).largest)
                  .asInt() >>
              kIgnoredBits;
  Expr places = apply<LLVM::FshlOp>(e, rows, numbers.asInt(), rows.like(1)) -
                2 * getTableRow(kLeastInTable);
  Exprs bytes;
  for (int64_t lane = 0; lane < numbers.getLanes(); ++lane)
    bytes.push_back(e.load(e.intType(8), table + places.lane(lane)));
  return makeVector(e, bytes).asInt().lane(0);
}

Narrower::Narrower(Workgroup &group, ArrayRef<Narrowing> table,
                   const Format &format)
    : e(group.e), format(format),
      hardware(findNarrowing(table, group.chip, format)) {
  if (format.element == Element::HiF8 &&
      format.getRounding() == Rounding::NearestAway)
    codes = fillHiF8Table(group);
}

Expr Narrower::narrowWord(Expr numbers, bool isInRange) const {
  const ElementInfo &info = format.info();
  if (hardware)
    return hardware->emit(e, numbers);
  if (codes)
    return lookUpHiF8(e, codes, numbers);
  if (format.getRounding() == Rounding::NearestEven) {
    if (info.isInteger())
      return narrowToIntegers(
          info, isInRange ? numbers : saturate(e, info.element, numbers));
    if (info.bits == 4)
      return narrowToNibbles(e, info, numbers);
  }
  Expr plain =
      emitEncode(info.element, format.getRounding(), numbers, /*finite=*/true);
  return packCodes(plain, info.bits).lane(0);
}

Expr Narrower::narrow(Expr numbers, bool isInRange) const {
  int64_t perWord = 32 / format.info().bits;
  numbers = padLanes(numbers, perWord);
  Exprs words;
  for (int64_t first = 0; first < numbers.getLanes(); first += perWord)
    words.push_back(narrowWord(numbers.slice(first, perWord), isInRange));
  return makeVector(e, words);
}

Expr Narrower::narrowScaled(Expr chunk, Expr scaleCode) const {
  int64_t pairs = 16 / format.info().bits;
  Exprs words;
  for (int64_t first = 0; first < chunk.getLanes(); first += pairs)
    words.push_back(
        hardware->emitScaled(e, chunk.slice(first, pairs), scaleCode));
  return makeVector(e, words);
}
