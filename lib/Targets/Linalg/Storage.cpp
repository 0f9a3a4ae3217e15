//===- Storage.cpp - Reads and writes the public layout -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Storage.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/BuiltinOps.h"
#include "quantir/Codegen/Numerics.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::to_linalg;

BlockShape to_linalg::getBlockShape(const Format &format, unsigned rank) {
  BlockShape block(rank, format.isPerTensor() ? Format::kAll : 1);
  block.back() = format.blockColumns;
  if (rank > 1)
    block[rank - 2] = format.blockRows;
  return block;
}

BlockShape to_linalg::getOuterBlockShape(const Format &format, unsigned rank) {
  BlockShape block(rank, format.outer == OuterScale::Row ? 1 : Format::kAll);
  block.back() = Format::kAll;
  return block;
}

/// The same bits as `type`. `arith` knows nothing of unsigned types.
static Expr reinterpret(Expr value, Type type) {
  if (!type.isUnsignedInteger() && !value.getType().isUnsignedInteger())
    return value.bitcast(type);
  ImplicitLocOpBuilder &b = value.getBuilder();
  return {
      b,
      UnrealizedConversionCastOp::create(b, type, Value(value)).getResult(0)};
}

Expr to_linalg::toCode(TensorBuilder &b, Value element) {
  Type bits = b.getIntegerType(element.getType().getIntOrFloatBitWidth());
  return reinterpret({b, element}, bits).zext(32);
}

Value to_linalg::fromCode(Expr code, Type type) {
  return reinterpret(code.zext(type.getIntOrFloatBitWidth()), type);
}

Expr to_linalg::toF32(TensorBuilder &b, Value element) {
  if (element.getType().isF32())
    return {b, element};
  return emitDecode(*getFloatElement(element.getType()), toCode(b, element));
}

Value to_linalg::fromF32(Expr value, Type type) {
  if (type.isF32())
    return value;
  return fromCode(emitRound(*getFloatElement(type), value), type);
}

Expr to_linalg::toF64(TensorBuilder &b, Value scalar) {
  return {b, b.castFloat(scalar, b.getF64Type())};
}

Expr to_linalg::toI32(TensorBuilder &b, Value index) {
  return {b, b.emit<arith::IndexCastOp>(b.getI32Type(), index)};
}

Value to_linalg::toIndex(Expr integer) {
  ImplicitLocOpBuilder &b = integer.getBuilder();
  return b.createOrFold<arith::IndexCastOp>(b.getIndexType(), Value(integer));
}

Expr to_linalg::readIf(TensorBuilder &b, Expr condition,
                       function_ref<Expr()> read, Expr otherwise) {
  auto branch = scf::IfOp::create(b, otherwise.getType(), condition,
                                  /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToEnd(branch.thenBlock());
  scf::YieldOp::create(b, Value(read()));
  b.setInsertionPointToEnd(branch.elseBlock());
  scf::YieldOp::create(b, Value(otherwise));
  return {b, branch.getResult(0)};
}

Expr to_linalg::readScalar(TensorBuilder &b, Value tensor) {
  if (!tensor)
    return {};
  return {b, b.read(tensor, SmallVector<Value>(rankOf(tensor), b.index(0)))};
}

Expr ElementReader::code() const {
  if (parts.format.info().bits != 4)
    return toCode(b, b.read(parts.values, position));
  Expr column(b, position.back());
  SmallVector<Value> at = position;
  at.back() = column >> 1;
  Expr byte = toCode(b, b.read(parts.values, at));
  return select(eq(column & 1, 0), byte & 0xf, byte >> 4);
}

Expr ElementReader::readEntry(Value table, const BlockShape &block) const {
  auto isAll = [](int64_t extent) { return extent == Format::kAll; };
  if (!table || llvm::all_of(block, isAll))
    return readScalar(b, table);
  SmallVector<Value> at;
  for (auto [index, extent] : llvm::zip_equal(position, block))
    at.push_back(extent == Format::kAll ? b.index(0)
                                        : Value(Expr(b, index) / extent));
  return {b, b.read(table, at)};
}

Expr ElementReader::blockEntry(Value table) const {
  return readEntry(table, getBlockShape(parts.format, position.size()));
}

Expr ElementReader::scaleCode() const {
  return parts.scale ? toCode(b, blockEntry(parts.scale)) : Expr();
}

Expr ElementReader::scale() const {
  return parts.scale ? emitDecode(*parts.format.scale, scaleCode()) : Expr();
}

Expr ElementReader::outerScale() const {
  return readEntry(parts.outerScale,
                   getOuterBlockShape(parts.format, position.size()));
}

Expr ElementReader::zeroPoint() const {
  if (!parts.zeroPoint)
    return {};
  return reinterpret(blockEntry(parts.zeroPoint), b.getI8Type()).sext(32);
}
