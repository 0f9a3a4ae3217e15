//===- Rows.cpp - Tensors as a kernel reads them --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantir/Targets/GPU/Rows.h"

#include "quantir/Codegen/Numerics.h"
#include "quantir/Targets/GPU/Vendor.h"

#include <numeric>

using namespace mlir;
using namespace quantir;
using namespace quantir::device;

Expr device::roundResult(Element element, Expr value) {
  return element == Element::F32 ? value.asInt() : emitRound(element, value);
}

namespace {
/// A chunk of a row in the units that memory is addressed by: elements, or
/// bytes of two.
struct Span {
  Span(const Rows &rows, Expr row, Expr column, int64_t width) {
    int64_t perUnit = infoOf(rows.element).bits == 4 ? 2 : 1;
    Expr rowUnits = ceilDiv(rows.columns, perUnit);
    bytes = infoOf(rows.element).bits * perUnit / 8;
    units = width / perUnit;
    address = rows.base + (row * rowUnits + column / perUnit) * bytes;
    present = min(rowUnits - column / perUnit, units).zext(32);
    isWhole = eq(rowUnits % units, 0);
  }

  unsigned getAlignment() const { return std::min<int64_t>(units * bytes, 16); }

  int64_t bytes;
  int64_t units;
  Expr address;
  /// The units before the end of the row.
  Expr present;
  /// Whether rows are a whole number of chunks, and so every chunk is aligned.
  Expr isWhole;
};
} // namespace

/// Zeroes the codes past the end of the row.
static Expr maskCodes(const Rows &rows, Expr column, Expr codes) {
  int64_t width = codes.getLanes();
  if (auto columns = rows.columns.getConstant();
      columns && *columns % width == 0)
    return codes;
  Expr present = min(rows.columns - column, width).zext(32);
  return select(rows.e.iota(width) < present, codes, codes.like(0));
}

Expr Rows::load(Expr row, Expr column, int64_t width) const {
  Span span(*this, row, column, width);
  auto whole = [&]() -> Exprs {
    return {e.load(e.intType(span.bytes * 8, span.units), span.address,
                   span.getAlignment())};
  };
  auto oneByOne = [&]() -> Exprs {
    Exprs units;
    for (int64_t unit = 0; unit < span.units; ++unit)
      units.push_back(e.load(
          e.intType(span.bytes * 8),
          span.address + min(span.present - 1, unit) * span.bytes, span.bytes));
    return {makeVector(e, units)};
  };
  Expr codes = e.choose(span.isWhole, whole, oneByOne)[0].zext(32);
  if (span.units != width) {
    SmallVector<int64_t> interleaved;
    for (int64_t unit = 0; unit < span.units; ++unit)
      interleaved.append({unit, span.units + unit});
    codes = (codes & 15).shuffle(codes >> 4, interleaved);
  }
  return maskCodes(*this, column, codes);
}

Expr Rows::loadNumbers(Expr row, Expr column, int64_t width) const {
  return emitDecode(element, load(row, column, width));
}

void Rows::store(Expr row, Expr column, Expr codes) const {
  Span span(*this, row, column, codes.getLanes());
  if (span.units != codes.getLanes()) {
    codes = maskCodes(*this, column, codes);
    codes = codes.slice(0, span.units, 2) | codes.slice(1, span.units, 2) << 4;
  }
  Expr units = codes.zext(span.bytes * 8);
  e.when(
      span.isWhole, [&] { e.store(units, span.address, span.getAlignment()); },
      [&] {
        for (int64_t unit = 0; unit < span.units; ++unit)
          e.when(span.present > unit, [&] {
            e.store(units.lane(unit), span.address + unit * span.bytes,
                    span.bytes);
          });
      });
}

int64_t QuantizedRows::getChunkWidth() const {
  static_assert(Format::kAll == 0, "every width divides a whole row");
  return std::gcd(format.blockColumns, kChunk);
}
