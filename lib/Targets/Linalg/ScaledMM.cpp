//===- ScaledMM.cpp - Lowers scaled_mm ------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// Both sides are unpacked, multiplied by one contraction, and scaled after it.
// Only a scale that varies along K goes into its operand. That product is exact
// in f64, whose range also holds any product of elements and scales.

#include "Lowerings.h"
#include "Storage.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "quantir/Codegen/Numerics.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::to_linalg;

static bool scalesAlongK(const Format &format) {
  return format.blockColumns != Format::kAll;
}

static bool canSumInI32(const Format &lhs, const Format &rhs, int64_t k) {
  int64_t largestTerm = 1;
  for (const Format *format : {&lhs, &rhs}) {
    if (!format->info().isInteger() || scalesAlongK(*format))
      return false;
    largestTerm *= format->zeroPoint ? 255 : 128;
  }
  return ShapedType::isStatic(k) && k <= INT32_MAX / largestTerm;
}

/// q - zeroPoint in i32.
static Expr readInteger(const ElementReader &reader, const Format &format) {
  unsigned unused = 32 - format.info().bits;
  Expr value = ashr(reader.code() << unused, unused);
  return format.zeroPoint ? value - reader.zeroPoint() : value;
}

/// An element in f64, with the scale if that varies along K.
static Expr readElement(TensorBuilder &b, const Quantized &parts,
                        ValueRange at) {
  const Format &format = parts.format;
  ElementReader reader(b, parts, at);
  Expr value = toF64(b, format.info().isInteger()
                            ? readInteger(reader, format)
                            : emitDecode(format.element, reader.code()));
  return scalesAlongK(format) ? value * toF64(b, reader.scale()) : value;
}

/// One operand of the contraction: [..., K] in i8, i16 or f64.
static Value unpack(TensorBuilder &b, const Quantized &parts, OpFoldResult k,
                    bool asIntegers) {
  const Format &format = parts.format;
  unsigned bits = format.zeroPoint ? 16 : 8;
  Type type = asIntegers ? Type(b.getIntegerType(bits)) : b.getF64Type();
  if (format.info().bits == 8 && typeOf(parts.values).getElementType() == type)
    return parts.values;

  Sizes sizes = b.sizes(parts.values);
  sizes.back() = k;
  auto body = [&](ValueRange at, ValueRange) -> Value {
    return asIntegers ? readInteger({b, parts, at}, format).sext(bits)
                      : readElement(b, parts, at);
  };
  return b.map({}, b.empty(sizes, type), body);
}

/// Multiplies `sum` by the scales that the whole of `row` shares.
static Expr applyRowScales(TensorBuilder &b, Expr sum, const Quantized &parts,
                           SmallVector<Value> row) {
  row.push_back(b.index(0));
  ElementReader reader(b, parts, row);
  if (parts.scale && !scalesAlongK(parts.format))
    sum = sum * toF64(b, reader.scale());
  if (parts.outerScale)
    sum = sum * toF64(b, reader.outerScale());
  return sum;
}

Results to_linalg::lower(TensorBuilder &b, ScaledMMOp op, ValueRange outputs) {
  Quantized lhs = op.getQuantizedLhs();
  Quantized rhs = op.getQuantizedRhs();
  OpFoldResult k = op.reifyK(b);
  bool asIntegers = canSumInI32(lhs.format, rhs.format, op.getStaticK());

  // The loops are those of the result, then K.
  unsigned rank = rankOf(outputs[0]);
  Loops resultLoops = loopRange(0, rank);
  Loops lhsRow = loopRange(0, rank - 1);
  Loops rhsRow = loopRange(0, rankOf(rhs.values) - 2);
  rhsRow.push_back(rank - 1);
  auto operand = [&](const Quantized &parts, Loops loops) {
    loops.push_back(rank);
    return Indexed{unpack(b, parts, k, asIntegers), loops};
  };
  Indexed left = operand(lhs, lhsRow);
  Indexed right = operand(rhs, rhsRow);
  Type sumType = asIntegers ? Type(b.getI32Type()) : b.getF64Type();
  Value zeros = b.clear(b.empty(b.sizes(outputs[0]), sumType));
  Value sums = b.contract(left, right, {zeros, resultLoops});

  return {b.map(sums, outputs[0], [&](ValueRange at, ValueRange in) {
    auto pick = [&](const Loops &loops) {
      return llvm::map_to_vector(loops,
                                 [&](unsigned loop) { return at[loop]; });
    };
    Expr sum = applyRowScales(b, toF64(b, in[0]), lhs, pick(lhsRow));
    sum = applyRowScales(b, sum, rhs, pick(rhsRow));
    if (op.getAlpha())
      sum = sum * toF64(b, readScalar(b, op.getAlpha()));
    if (op.getBias())
      sum = sum + toF64(b, toF32(b, b.read(op.getBias(), at.back())));
    return fromF32({b, b.castFloat(sum, b.getF32Type())}, in[1].getType());
  })};
}

/// Each row's run, or the number of runs for a row after the last.
static Value findRuns(TensorBuilder &b, Value counts, OpFoldResult rows) {
  Value ends = b.generic(
      {{counts, {1}}}, {b.clear(b.empty(b.sizes(counts), b.getI64Type())), {0}},
      [&](ValueRange at, ValueRange in) -> Value {
        Expr end(b, in[1]);
        return select(Expr(b, at[1]) <= Expr(b, at[0]),
                      end + max(Expr(b, in[0]), 0).sext(64), end);
      });
  return b.generic({{ends, {1}}}, {b.clear(b.empty(rows, b.getI32Type())), {0}},
                   [&](ValueRange at, ValueRange in) -> Value {
                     Expr row(
                         b, b.emit<arith::IndexCastOp>(b.getI64Type(), at[0]));
                     return Expr(b, in[1]) + (Expr(b, in[0]) <= row).zext(32);
                   });
}

// Only the experts that have rows are read, so the weight is not unpacked.
Results to_linalg::lower(TensorBuilder &b, GroupedScaledMMOp op,
                         ValueRange outputs) {
  ProductOp product = op;
  Quantized lhs = product.getQuantizedLhs();
  Quantized rhs = product.getQuantizedRhs();
  int64_t experts = typeOf(rhs.values).getDimSize(0);
  Value runs = findRuns(b, op.getCounts(), b.size(outputs[0], 0));
  auto getExpert = [&](Value run) {
    return toIndex(min(Expr(b, run), experts - 1));
  };

  Value left = unpack(b, lhs, product.reifyK(b), /*asIntegers=*/false);
  Value zeros = b.clear(b.empty(b.sizes(outputs[0]), b.getF64Type()));
  Value sums = b.generic({{left, {0, 2}}, {runs, {0}}}, {zeros, {0, 1}},
                         [&](ValueRange at, ValueRange in) -> Value {
                           Expr weight = readElement(
                               b, rhs, {getExpert(in[1]), at[1], at[2]});
                           return Expr(b, in[2]) + Expr(b, in[0]) * weight;
                         });
  auto finish = [&](ValueRange at, ValueRange in) {
    Value expert = getExpert(in[1]);
    Expr sum = applyRowScales(b, {b, in[0]}, lhs, {at[0]});
    sum = applyRowScales(b, sum, rhs, {expert, at[1]});
    if (op.getBias())
      sum = sum + toF64(b, toF32(b, b.read(op.getBias(), {expert, at[1]})));
    sum = select(Expr(b, in[1]) < experts, sum, sum.like(0));
    return fromF32({b, b.castFloat(sum, b.getF32Type())}, in[2].getType());
  };
  return {
      b.generic({{sums, {0, 1}}, {runs, {0}}}, {outputs[0], {0, 1}}, finish)};
}
