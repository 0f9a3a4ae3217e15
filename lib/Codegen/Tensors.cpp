//===- Tensors.cpp - The public layout, as addresses ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantir/Codegen/Tensors.h"
#include "quantir/Codegen/Numerics.h"

using namespace mlir;
using namespace quantir;

Expr quantir::loadCode(Emitter &e, Element element, Expr base, Expr index) {
  unsigned bits = infoOf(element).bits;
  return e.load(e.intType(bits), base + index * (bits / 8), bits / 8).zext(32);
}

Expr quantir::loadNumber(Emitter &e, Element element, Expr base, Expr index) {
  return base ? emitDecode(element, loadCode(e, element, base, index)) : Expr();
}

void quantir::storeCode(Emitter &e, Element element, Expr base, Expr index,
                        Expr code) {
  unsigned bits = infoOf(element).bits;
  e.store(code.zext(bits), base + index * (bits / 8), bits / 8);
}

Element quantir::getElementOf(Value shaped) {
  return *getFloatElement(cast<ShapedType>(shaped.getType()).getElementType());
}

RowShape::RowShape(Emitter &e, Value shaped, Expr columns)
    : matrices(e.i64(1)), height(matrices),
      columns(columns ? columns : e.dim(shaped, -1)) {
  int64_t rank = cast<ShapedType>(shaped.getType()).getRank();
  if (rank > 1)
    height = e.dim(shaped, -2);
  for (int64_t dimension = 0; dimension < rank - 2; ++dimension)
    matrices = matrices * e.dim(shaped, dimension);
}

Expr DenseRows::getRowBytes() const {
  return ceilDiv(columns * infoOf(element).bits, 8);
}

Scales::Scales(Emitter &e, const Quantized &memrefs, const RowShape &shape)
    : format(memrefs.format), scale(e.address(memrefs.scale)),
      zeroPoint(e.address(memrefs.zeroPoint)),
      outerScale(e.address(memrefs.outerScale)), emitter(e), shape(shape) {}

static Expr countBlocks(Expr extent, int64_t block) {
  return block == Format::kAll ? extent.like(1) : ceilDiv(extent, block);
}

static Expr findBlock(Expr position, int64_t block) {
  return block == Format::kAll ? position.like(0) : position / block;
}

Expr Scales::countBlocksPerRow() const {
  return countBlocks(shape.columns, format.blockColumns);
}

Expr Scales::countBands() const {
  return countBlocks(shape.height, format.blockRows);
}

Expr Scales::getBlock(Expr row, Expr column) const {
  if (format.isPerTensor())
    return row.like(0);
  Expr band = format.blockRows == 1
                  ? row
                  : row / shape.height * countBands() +
                        findBlock(row % shape.height, format.blockRows);
  return band * countBlocksPerRow() + findBlock(column, format.blockColumns);
}

Expr Scales::loadScaleCode(Expr block) const {
  return scale ? loadCode(emitter, *format.scale, scale, block) : Expr();
}

Expr Scales::loadScale(Expr block) const {
  return scale ? loadNumber(emitter, *format.scale, scale, block) : Expr();
}

Expr Scales::loadZeroPoint(Expr block) const {
  return loadNumber(emitter, Element::INT8, zeroPoint, block);
}

Expr Scales::loadOuterScale(Expr row) const {
  return loadNumber(emitter, Element::F32, outerScale,
                    format.outer == OuterScale::Row ? row : row.like(0));
}
