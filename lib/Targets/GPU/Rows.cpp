//===- Rows.cpp - Tensors as a kernel reads them --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantir/Targets/GPU/Rows.h"
#include "Chunks.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "quantir/Codegen/Numerics.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::device;

Expr device::roundResult(Element element, Expr value) {
  if (element == Element::F32)
    return value.asInt();
  // The back ends convert pairs where the chip can.
  ImplicitLocOpBuilder &builder = value.getBuilder();
  Type half = element == Element::FP16 ? Type(builder.getF16Type())
                                       : Type(builder.getBF16Type());
  Value rounded = arith::TruncFOp::create(
      builder, Emitter::vectorOf(value.getLanes(), half), Value(value));
  return Expr(builder, rounded).asInt(16).zext(32);
}

/// Calls `access` on the rows as bytes. With a dynamic length, rows that are a
/// whole number of chunks have a branch of their own.
static Exprs accessRows(const Rows &rows, int64_t width,
                        function_ref<Exprs(const ByteRows &)> access) {
  if (std::optional<int64_t> columns = rows.columns.getConstant())
    return access(ByteRows(rows, *columns));
  return rows.e.choose(
      eq(rows.columns & (width - 1), 0),
      [&] { return access(ByteRows(rows, width)); },
      [&] { return access(ByteRows(rows, 1)); });
}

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
  int64_t bits = infoOf(element).bits;
  Expr chunk = accessRows(*this, width, [&](const ByteRows &bytes) -> Exprs {
    return {bytes.load(row, countBytes(column, bits), width * bits / 8)};
  })[0];
  return maskCodes(*this, column, unpackCodes(e, chunk, bits, width));
}

Expr Rows::loadNumbers(Expr row, Expr column, int64_t width) const {
  Expr codes = load(row, column, width);
  return element == Element::FP16
             ? codes.zext(16).bitcast(e.getF16Type()).toFloat()
             : emitDecode(element, codes);
}

void Rows::store(Expr row, Expr column, Expr codes) const {
  int64_t bits = infoOf(element).bits;
  int64_t width = codes.getLanes();
  Expr chunk =
      packCodes(bits == 4 ? maskCodes(*this, column, codes) : codes, bits);
  accessRows(*this, width, [&](const ByteRows &bytes) {
    bytes.store(row, countBytes(column, bits), width * bits / 8, chunk);
    return Exprs();
  });
}
