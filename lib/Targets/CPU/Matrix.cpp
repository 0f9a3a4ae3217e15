//===- Matrix.cpp - Tensors in the public layout --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Matrix.h"
#include "Widen.h"
#include "mlir/IR/TypeUtilities.h"
#include "quantir/Codegen/Numerics.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::cpu;

static int64_t rankOf(Value shaped) {
  return cast<ShapedType>(shaped.getType()).getRank();
}

/// The product of all dimensions but the last `trailing`.
static Expr countLeading(Emitter &e, Value shaped, int64_t trailing) {
  Expr count = e.i64(1);
  for (int64_t dimension = 0; dimension < rankOf(shaped) - trailing;
       ++dimension)
    count = count * e.dim(shaped, dimension);
  return count;
}

Expr cpu::countRows(Emitter &e, Value shaped) {
  return countLeading(e, shaped, 1);
}

Element cpu::getElementOf(Value floats) {
  return getFloatElement(getElementTypeOrSelf(floats)).value_or(Element::F32);
}

Exprs cpu::forEachVector(Emitter &e, Expr begin, Expr end, int64_t lanes,
                         int64_t multiple, ArrayRef<Expr> values,
                         function_ref<Exprs(Expr, Expr, ArrayRef<Expr>)> body) {
  return e.loop(
      begin, end, lanes, values, [&](Expr at, ArrayRef<Expr> carried) {
        return body(at, multiple % lanes == 0 ? e.i64(lanes) : end - at,
                    carried);
      });
}

Expr cpu::keepFirst(Emitter &e, Expr vector, Expr count) {
  int64_t lanes = vector.getLanes();
  if (count.getConstant() >= lanes)
    return vector;
  return select(e.iota(lanes) < max(min(count, lanes), 0).sext(32), vector,
                vector.like(0));
}

Matrix::Matrix(Emitter &e, const VectorUnit &unit, Element element,
               Value memref, Expr columns)
    : e(e), unit(unit), element(element), data(e.address(memref)),
      rows(countRows(e, memref)), columns(columns) {}

Matrix::Matrix(Emitter &e, const VectorUnit &unit, Value memref)
    : Matrix(e, unit, getElementOf(memref), memref, e.dim(memref, -1)) {}

Expr Matrix::addressOf(Expr row, Expr column) const {
  unsigned bits = infoOf(element).bits;
  if (bits == 4)
    return data + (row * ceilDiv(columns, 2) + (column >> 1));
  return data + (row * columns + column) * (bits / 8);
}

Expr Matrix::loadCodes(Expr row, Expr column, int64_t lanes, Expr count) const {
  unsigned bits = infoOf(element).bits;
  Expr address = addressOf(row, column);
  if (bits != 4)
    return e.loadFirst(e.intType(bits, lanes), address, count);
  Expr pairs = e.loadFirst(e.intType(8, lanes / 2), address, ashr(count + 1, 1))
                   .zext(16);
  return keepFirst(e, ((pairs | pairs << 4) & 0x0F0F).asInt(8), count);
}

void Matrix::storeCodes(Expr codes, Expr row, Expr column, Expr count) const {
  unsigned bits = infoOf(element).bits;
  Expr address = addressOf(row, column);
  if (bits != 4) {
    e.storeFirst(codes.zext(bits), address, count);
    return;
  }
  Expr pairs = keepFirst(e, codes, count).zext(8).asInt(16);
  e.storeFirst((pairs | pairs >> 4).zext(8), address, ashr(count + 1, 1));
}

Expr Matrix::loadFloats(Expr row, Expr column, int64_t lanes,
                        Expr count) const {
  return widenToFloat(e, unit, element, loadCodes(row, column, lanes, count));
}

void Matrix::storeFloats(Expr values, Expr row, Expr column, Expr count) const {
  storeCodes(narrowFloat(unit, element, values), row, column, count);
}

QuantizedMatrix::QuantizedMatrix(Emitter &e, const VectorUnit &unit,
                                 const Quantized &memrefs, Expr columns)
    : Matrix(e, unit, memrefs.format.element, memrefs.values, columns),
      format(memrefs.format), planes(countLeading(e, memrefs.values, 2)),
      planeRows(rankOf(memrefs.values) > 1 ? e.dim(memrefs.values, -2)
                                           : e.i64(1)),
      scales(e.address(memrefs.scale)),
      zeroPoints(e.address(memrefs.zeroPoint)),
      outerScales(e.address(memrefs.outerScale)) {}

Expr QuantizedMatrix::countBlockRows() const {
  return format.blockRows == Format::kAll
             ? e.i64(1)
             : ceilDiv(planeRows, format.blockRows);
}

Expr QuantizedMatrix::countBlockColumns() const {
  return format.blockColumns == Format::kAll
             ? e.i64(1)
             : ceilDiv(columns, format.blockColumns);
}

Expr QuantizedMatrix::blockOf(Expr row, Expr column) const {
  if (format.isPerTensor())
    return e.i64(0);
  Expr down = row;
  if (format.blockRows != 1) {
    Expr height = max(planeRows, 1);
    down = row / height * countBlockRows();
    if (format.blockRows != Format::kAll)
      down = down + row % height / format.blockRows;
  }
  if (format.blockColumns == Format::kAll)
    return down;
  return down * countBlockColumns() + column / format.blockColumns;
}

static unsigned scaleBits(const Format &format) {
  return format.scale ? infoOf(*format.scale).bits : 0;
}

Expr QuantizedMatrix::addressOfScale(Expr block) const {
  return scales + block * (scaleBits(format) / 8);
}

Expr QuantizedMatrix::addressOfOuterScale(Expr row) const {
  return format.outer == OuterScale::Row ? outerScales + row * 4 : outerScales;
}

Expr QuantizedMatrix::loadScaleCode(Expr block) const {
  return scales ? e.load(e.intType(scaleBits(format)), addressOfScale(block))
                : Expr();
}

Expr QuantizedMatrix::loadScale(Expr block) const {
  return format.scale ? emitDecode(*format.scale, loadScaleCode(block).zext(32))
                      : Expr();
}

Expr QuantizedMatrix::loadZeroPoint(Expr block) const {
  return zeroPoints ? e.load(e.intType(8), zeroPoints + block).sext(32)
                    : Expr();
}

Expr QuantizedMatrix::loadOuterScale(Expr row) const {
  return outerScales ? e.load(e.floatType(), addressOfOuterScale(row)) : Expr();
}

Quantized cpu::lookup(const StepArguments &arguments,
                      const Quantized &quantized) {
  return {quantized.format, arguments.lookup(quantized.values),
          arguments.lookup(quantized.scale),
          arguments.lookup(quantized.zeroPoint),
          arguments.lookup(quantized.outerScale)};
}

Expr cpu::loadNumber(Emitter &e, const StepArguments &arguments, Value tensor) {
  return tensor ? e.load(e.floatType(), e.address(arguments.lookup(tensor)))
                : Expr();
}
