//===- Rows.cpp - Tensors as a kernel reads them --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Rows.h"

#include "quantir/Codegen/Numerics.h"
#include "quantir/Targets/GPU/Vendor.h"

#include <numeric>

using namespace mlir;
using namespace quantir;
using namespace quantir::device;

Expr device::loadCode(Emitter &e, Element element, Expr base, Expr index) {
  unsigned bits = infoOf(element).bits;
  return e.load(e.intType(bits), base + index * (bits / 8), bits / 8).zext(32);
}

Expr device::loadNumber(Emitter &e, Element element, Expr base, Expr index) {
  return base ? emitDecode(element, loadCode(e, element, base, index)) : Expr();
}

void device::storeCode(Emitter &e, Element element, Expr base, Expr index,
                       Expr code) {
  unsigned bits = infoOf(element).bits;
  e.store(code.zext(bits), base + index * (bits / 8), bits / 8);
}

Expr device::roundResult(Element element, Expr value) {
  return element == Element::F32 ? value.asInt() : emitRound(element, value);
}

Element device::getElementOf(Value shaped) {
  return *getFloatElement(cast<ShapedType>(shaped.getType()).getElementType());
}

Rows::Rows(Emitter &e, Value memref, Element element, Expr columns)
    : e(e), element(element), base(e.address(memref)), matrices(e.i64(1)),
      height(matrices), columns(columns ? columns : e.dim(memref, -1)) {
  int64_t rank = cast<ShapedType>(memref.getType()).getRank();
  if (rank > 1)
    height = e.dim(memref, -2);
  for (int64_t dimension = 0; dimension < rank - 2; ++dimension)
    matrices = matrices * e.dim(memref, dimension);
}

Expr Rows::getRowBytes() const {
  return ceilDiv(columns * infoOf(element).bits, 8);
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

Quantized device::lookupAll(const StepArguments &arguments,
                            const Quantized &tensors) {
  return {tensors.format, arguments.lookup(tensors.values),
          arguments.lookup(tensors.scale), arguments.lookup(tensors.zeroPoint),
          arguments.lookup(tensors.outerScale)};
}

QuantizedRows::QuantizedRows(Emitter &e, const Quantized &memrefs, Expr columns)
    : format(memrefs.format),
      values(e, memrefs.values, format.element, columns),
      scale(e.address(memrefs.scale)), zeroPoint(e.address(memrefs.zeroPoint)),
      outerScale(e.address(memrefs.outerScale)) {}

int64_t QuantizedRows::getChunkWidth() const {
  static_assert(Format::kAll == 0, "every width divides a whole row");
  return std::gcd(format.blockColumns, kChunk);
}

static Expr countBlocks(Expr extent, int64_t block) {
  return block == Format::kAll ? extent.like(1) : ceilDiv(extent, block);
}

static Expr findBlock(Expr position, int64_t block) {
  return block == Format::kAll ? position.like(0) : position / block;
}

Expr QuantizedRows::countBlocksPerRow() const {
  return countBlocks(values.columns, format.blockColumns);
}

Expr QuantizedRows::countBands() const {
  return countBlocks(values.height, format.blockRows);
}

Expr QuantizedRows::getBlock(Expr row, Expr column) const {
  if (format.isPerTensor())
    return row.like(0);
  Expr band = format.blockRows == 1
                  ? row
                  : row / values.height * countBands() +
                        findBlock(row % values.height, format.blockRows);
  return band * countBlocksPerRow() + findBlock(column, format.blockColumns);
}

Expr QuantizedRows::loadScaleCode(Expr block) const {
  return scale ? loadCode(values.e, *format.scale, scale, block) : Expr();
}

Expr QuantizedRows::loadScale(Expr block) const {
  return scale ? loadNumber(values.e, *format.scale, scale, block) : Expr();
}

Expr QuantizedRows::loadZeroPoint(Expr block) const {
  return loadNumber(values.e, Element::INT8, zeroPoint, block);
}

Expr QuantizedRows::loadOuterScale(Expr row) const {
  return loadNumber(values.e, Element::F32, outerScale,
                    format.outer == OuterScale::Row ? row : row.like(0));
}
