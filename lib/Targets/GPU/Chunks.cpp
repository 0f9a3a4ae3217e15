//===- Chunks.cpp - Neighbouring elements in words ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Chunks.h"

#include "quantir/Codegen/Numerics.h"
#include "quantir/Targets/GPU/Layouts.h"

#include <numeric>

using namespace mlir;
using namespace quantir;
using namespace quantir::device;

Expr device::padLanes(Expr vector, int64_t lanes) {
  int64_t present = vector.getLanes();
  if (present >= lanes)
    return vector;
  auto picks = llvm::to_vector(llvm::seq(present));
  picks.resize(lanes, present);
  return vector.shuffle(vector.like(0), picks);
}

Expr device::packCodes(Expr codes, int64_t bits) {
  codes = padLanes(codes, 32 / bits);
  if (bits != 4)
    return codes.zext(bits).asInt();
  int64_t bytes = codes.getLanes() / 2;
  return packCodes(codes.slice(0, bytes, 2) | codes.slice(1, bytes, 2) << 4, 8);
}

Expr device::unpackCodes(Emitter &e, Expr chunk, int64_t bits, int64_t count) {
  SmallVector<int64_t> words;
  SmallVector<int64_t> shifts;
  for (int64_t index = 0; index < count; ++index) {
    words.push_back(index * bits / 32);
    shifts.push_back(index * bits % 32);
  }
  return (chunk.shuffle(chunk, words) >> e.integers(shifts, 32)) &
         llvm::maskTrailingOnes<uint32_t>(bits);
}

Expr device::keepBits(Emitter &e, Expr chunk, Expr bits) {
  Expr kept = max(bits - e.iota(chunk.getLanes()) * 32, 0);
  return select(kept < 32, chunk & ((1 << (kept & 31)) - 1), chunk);
}

Expr device::unpackNumbers(Emitter &e, Element element, Expr chunk) {
  if (element == Element::FP16)
    return chunk.bitcast(e.getF16Type()).toFloat();
  int64_t bits = infoOf(element).bits;
  return emitDecode(element,
                    unpackCodes(e, chunk, bits, chunk.getLanes() * 32 / bits));
}

Expr device::findAmax(Emitter &e, Element element, ArrayRef<Expr> chunks,
                      bool isFinite) {
  const ElementInfo &info = infoOf(element);
  // Both halves of a word are compared at once. One more binade makes infinity
  // and NaN negative, and so the least.
  int64_t copies = info.bits == 16 ? 0x10001 : 1;
  int64_t magnitude = (int64_t{1} << (info.bits - 1)) - 1;
  int64_t offset = isFinite ? int64_t{1} << info.mantissaBits : 0;
  Expr largest = e.i32(offset * copies).asInt(info.bits);
  for (Expr chunk : chunks)
    for (int64_t word = 0; word < chunk.getLanes(); ++word) {
      Expr sizes = (chunk.lane(word) & (magnitude * copies)) + offset * copies;
      largest = max(largest, sizes.asInt(info.bits));
    }
  if (info.bits == 32)
    return largest - offset;
  Expr code = max(largest.lane(0), largest.lane(1)) - offset;
  return element == Element::FP16
             ? code.bitcast(e.getF16Type()).toFloat().asInt()
             : code.zext(32) << 16;
}

int64_t device::getByteMultiple(Element element, int64_t multiple) {
  int64_t bits = multiple * infoOf(element).bits;
  return bits % 8 == 0 ? bits / 8 : 1;
}

Expr device::countBytes(Expr count, int64_t bits) {
  return bits == 4 ? count >> 1 : count * (bits / 8);
}

Expr device::loadUnits(Emitter &e, int64_t bytes, int64_t unit,
                       function_ref<Expr(int64_t)> address) {
  Exprs words;
  for (int64_t offset = 0; offset < bytes; offset += unit) {
    if (unit >= 4) {
      Expr loaded = e.load(e.intType(32, unit / 4), address(offset), unit);
      for (int64_t word = 0; word < unit / 4; ++word)
        words.push_back(loaded.lane(word));
      continue;
    }
    Expr part = e.load(e.intType(unit * 8), address(offset), unit).zext(32);
    if (offset % 4 == 0)
      words.push_back(part);
    else
      words.back() = words.back() | part << (offset % 4 * 8);
  }
  return makeVector(e, words);
}

Expr device::getUnit(Expr chunk, int64_t offset, int64_t unit) {
  return unit >= 4
             ? chunk.slice(offset / 4, unit / 4)
             : (chunk.lane(offset / 4) >> (offset % 4 * 8)).zext(unit * 8);
}

static int64_t chooseUnit(int64_t multiple, int64_t bytes) {
  return std::gcd(multiple, std::min<int64_t>(bytes, 16));
}

ByteRows::ByteRows(const DenseRows &rows, int64_t elements)
    : ByteRows(rows.e, rows.base, rows.getRowBytes(),
               getByteMultiple(rows.element, elements)) {}

Expr ByteRows::load(Expr row, Expr byte, int64_t bytes) const {
  int64_t unit = chooseUnit(multiple, bytes);
  Expr first = base + (row * rowBytes + byte);
  Expr last = multiple % bytes == 0
                  ? e.i32(bytes - unit)
                  : min(rowBytes - byte, bytes).zext(32) - unit;
  return loadUnits(e, bytes, unit, [&](int64_t offset) {
    return offset == 0 ? first : first + min(last, offset);
  });
}

void ByteRows::store(Expr row, Expr byte, int64_t bytes, Expr chunk) const {
  int64_t unit = chooseUnit(multiple, bytes);
  Expr first = base + (row * rowBytes + byte);
  Expr present = multiple % bytes == 0 ? e.i32(bytes)
                                       : min(rowBytes - byte, bytes).zext(32);
  e.store(getUnit(chunk, 0, unit), first, unit);
  for (int64_t offset = unit; offset < bytes; offset += unit)
    e.when(present > offset, [&] {
      e.store(getUnit(chunk, offset, unit), first + offset, unit);
    });
}
