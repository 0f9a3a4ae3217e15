//===- ChunkWriter.cpp - Quantizes and stores a chunk ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "CastOutput.h"
#include "Chunks.h"

#include "quantir/Codegen/Numerics.h"

#include <numeric>

using namespace mlir;
using namespace quantir;
using namespace quantir::device;

ChunkWriter::ChunkWriter(const CastOutput &output, Workgroup &group,
                         int64_t multiple)
    : output(output), e(group.e), chip(group.chip),
      input(getElementOf(output.cast.input)), multiple(multiple),
      narrower(group, output.cast.target.vendor.narrowings, output.format) {
  Element stored = output.getStoredElement();
  if (stored != output.format.element && infoOf(stored).bits < 16)
    recoder.emplace(group, output.cast.target.vendor.narrowings,
                    Format{.element = stored});
}

static Expr isFinite(Expr magnitude) {
  return magnitude < std::bit_cast<int32_t>(INFINITY);
}

Expr device::narrowAny(Emitter &e, const Narrower &narrower, Element element,
                       Expr numbers, Expr isRegular, int64_t nanCode) {
  int64_t bits = infoOf(element).bits;
  Expr none = e.zero(e.intType(32, numbers.getLanes()));
  Exprs parts = e.choose(
      isRegular, [&]() -> Exprs { return {numbers, packCodes(none, bits)}; },
      [&]() -> Exprs {
        Expr isNan = ne(numbers, numbers);
        return {select(isNan, numbers.like(0), numbers),
                packCodes(select(isNan, none.like(nanCode), none), bits)};
      });
  return narrower.narrow(parts[0], /*isInRange=*/false) | parts[1];
}

Expr device::narrowAny(Emitter &e, const Narrower &narrower, Element element,
                       Expr numbers) {
  return narrowAny(e, narrower, element, numbers,
                   isFinite(reduceMax(emitMagnitude(numbers))),
                   infoOf(element).nanCode);
}

Expr ChunkWriter::encodeInF32(Expr chunk, const ChunkScale &scale) const {
  const Cast &cast = output.cast;
  const Format &format = output.format;
  Expr numbers = unpackNumbers(e, input, chunk);
  Expr isRegular = e.i32(1).zext(1);
  if (scale.multiplier) {
    numbers = numbers * scale.multiplier;
    isRegular = isFinite(emitMagnitude(scale.multiplier));
  }
  if (scale.zeroPoint)
    numbers = numbers + scale.zeroPoint;

  if (!cast.computesScale())
    return narrowAny(e, narrower, format.element, numbers,
                     isRegular & isFinite(findAmax(e, input, chunk)),
                     format.info().nanCode);
  // Only a stored outer scale can make the multiplier infinite.
  if (cast.stored.outerScale)
    return narrowAny(e, narrower, format.element, numbers, isRegular, 0);
  bool isInRange = format.scale == Element::F32 &&
                   format.outer == OuterScale::None && !cast.clipRatio;
  Expr codes = narrower.narrow(numbers, isInRange);
  return select(isRegular, codes, codes.like(0));
}

Expr ChunkWriter::encode(Expr chunk, const ChunkScale &scale) const {
  const Format &format = output.format;
  if (!narrower.dividesByScale() || input != Element::BF16 ||
      !output.cast.computesScale() || format.scale != Element::E8M0 ||
      chunk.getLanes() * 2 * format.info().bits < 32)
    return encodeInF32(chunk, scale);
  return e.choose(
      (scale.code >= Narrowing::kLeastScaleCode) &
          ne(scale.code, infoOf(Element::E8M0).nanCode),
      [&]() -> Exprs { return {narrower.narrowScaled(chunk, scale.code)}; },
      [&]() -> Exprs { return {encodeInF32(chunk, scale)}; })[0];
}

Expr ChunkWriter::restage(Expr codes, int64_t width,
                          const ChunkScale &scale) const {
  const Staging &staging = *output.staging;
  const Format &format = output.format;
  Expr numbers = decodeChunk(e, output.cast.target.vendor, chip, format.element,
                             codes, width);
  if (staging.subtractsZeroPoint)
    numbers = numbers - scale.zeroPoint;
  if (staging.foldsScale)
    numbers = numbers * emitDecode(*format.scale, scale.code);
  numbers = numbers * (1 / staging.factor);
  if (!recoder)
    return packCodes(roundResult(staging.stored, numbers), 16);
  if (output.cast.computesScale() || format.info().nanCode == 0)
    return recoder->narrow(numbers, /*isInRange=*/true);
  return narrowAny(e, *recoder, staging.stored, numbers);
}

void ChunkWriter::storeEntry(const Item &item, int64_t width) const {
  const Spot &spot = item.spot;
  const Plane &plane = *output.staging->scales;
  e.when(eq(floorDiv(spot.column, width) & (plane.block / width - 1), 0), [&] {
    auto [batch, row] = output.cast.target.isBatched
                            ? output.batchDivisor.divide(spot.row)
                            : std::pair(e.i64(0), spot.row);
    Expr code = item.scale.code;
    output.storeEntry(batch, row, spot.column,
                      plane.type == Element::F32
                          ? emitDecode(*output.format.scale, code).asInt()
                          : code);
  });
}

void ChunkWriter::write(ArrayRef<Item> run) const {
  const Staging *staging = output.staging;
  const Spot &spot = run.front().spot;
  Element stored = output.getStoredElement();
  int64_t bits = infoOf(stored).bits;
  int64_t width = run.front().chunk.getLanes() * 32 / infoOf(input).bits;
  bool isWhole = multiple % width == 0;
  int64_t rowMultiple = getByteMultiple(stored, multiple);
  if (staging)
    rowMultiple =
        std::lcm(staging->rowAlignment, isWhole ? width * bits / 8 : 1);

  e.when(spot.exists, [&] {
    Exprs words;
    for (const Item &item : run) {
      Expr codes = encode(item.chunk, item.scale);
      if (stored != output.format.element)
        codes = restage(codes, width, item.scale);
      for (int64_t word = 0; word < codes.getLanes(); ++word)
        words.push_back(codes.lane(word));
      if (output.plane)
        storeEntry(item, width);
    }
    Expr codes = makeVector(e, words);
    if (!isWhole && (staging || (multiple * bits) % 8 != 0))
      codes = keepBits(e, codes,
                       min(output.shape.columns - spot.column, width).zext(32) *
                           bits);
    ByteRows(e, output.values, output.rowBytes, rowMultiple)
        .store(spot.row, countBytes(spot.column, bits),
               std::ssize(run) * width * bits / 8, codes);
  });
}
