//===- Inverse.cpp - Inverts a small matrix -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// Gauss-Jordan elimination with partial pivoting: row operations turn [A | I]
// into [I | inverse(A)]. Only linalg bodies read elements, so the steps
// can run on a device, and they work in buffers made before the loop.

#include "Inverse.h"

#include "mlir/IR/TypeUtilities.h"
#include "quantir/Numerics/Kronecker.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace quantir;
using arith::CmpIPredicate;

/// A pivot candidate is the bits of its magnitude with its row in the lowest
/// ones, so that one integer maximum finds the row.
static constexpr int64_t kRowMask = kMaxKroneckerFactor - 1;
/// A pivot of this many ulps of its column's first maximum is rounding noise.
static constexpr int kNoiseBits = 9;

/// The integer that holds the bits of the elements of `value`.
static IntegerType getBitsType(Value value) {
  return IntegerType::get(value.getContext(),
                          getElementTypeOrSelf(value).getIntOrFloatBitWidth());
}

static Value constant(TensorBuilder &b, Type type, double number) {
  return arith::ConstantOp::create(b, b.getFloatAttr(type, number));
}

static Value bits(TensorBuilder &b, Type type, int64_t number) {
  return arith::ConstantOp::create(b, b.getIntegerAttr(type, number));
}

static Value equal(TensorBuilder &b, Value lhs, Value rhs) {
  return b.emit<arith::CmpIOp>(CmpIPredicate::eq, lhs, rhs);
}

/// The bits of |value|, which order as magnitudes do, with NaN on top.
static Value magnitude(TensorBuilder &b, Value value) {
  IntegerType type = getBitsType(value);
  Value all = b.emit<arith::BitcastOp>(type, value);
  return b.emit<arith::AndIOp>(all,
                               bits(b, type, llvm::maxIntN(type.getWidth())));
}

/// [transpose(matrix) | I].
static Value augment(TensorBuilder &b, Value matrix, OpFoldResult size,
                     FloatType type) {
  Value n = b.index(size);
  OpFoldResult width = getAsOpFoldResult(b.emit<arith::AddIOp>(n, n));
  Value rows = b.empty({size, width}, type);
  return b.map({}, rows, [&](ValueRange at, ValueRange) {
    Value column = b.emit<arith::RemUIOp>(at[1], n);
    Value entry = b.castFloat(b.read(matrix, {column, at[0]}), type);
    Value identity = b.emit<arith::UIToFPOp>(type, equal(b, column, at[0]));
    Value isLeft = b.emit<arith::CmpIOp>(CmpIPredicate::ult, at[1], n);
    return b.emit<arith::SelectOp>(isLeft, entry, identity);
  });
}

/// The largest magnitude in each column.
static Value findColumnMaxima(TensorBuilder &b, Value rows) {
  Value zeros = b.clear(b.empty(b.size(rows, 1), getBitsType(rows)));
  return b.generic({{rows, {0, 1}}}, {zeros, {1}},
                   [&](ValueRange, ValueRange in) {
                     return b.emit<arith::MaxSIOp>(magnitude(b, in[0]), in[1]);
                   });
}

/// The best candidate in column `step`, among the rows from `step` on.
static Value findPivot(TensorBuilder &b, Value rows, Value step,
                       Value candidates, Value best) {
  Type type = getBitsType(rows);
  candidates = b.map({}, candidates, [&](ValueRange at, ValueRange) {
    Value size = magnitude(b, b.read(rows, {at[0], step}));
    size = b.emit<arith::AndIOp>(size, bits(b, type, ~kRowMask));
    Value row = b.emit<arith::IndexCastOp>(type, at[0]);
    Value candidate = b.emit<arith::OrIOp>(size, row);
    Value isDone = b.emit<arith::CmpIOp>(CmpIPredicate::ult, at[0], step);
    return b.emit<arith::SelectOp>(isDone, bits(b, type, 0), candidate);
  });
  return b.generic({{candidates, {0}}}, {b.clear(best), {}},
                   [&](ValueRange, ValueRange in) {
                     return b.emit<arith::MaxSIOp>(in[0], in[1]);
                   });
}

/// `pivot`, or NaN if it is noise beside its column's largest magnitude.
static Value checkPivot(TensorBuilder &b, Value pivot, Value columnMaximum) {
  auto type = cast<FloatType>(pivot.getType());
  int precision = static_cast<int>(type.getFPMantissaWidth());
  Value size = b.emit<arith::BitcastOp>(type, magnitude(b, pivot));
  Value noise = b.emit<arith::BitcastOp>(type, columnMaximum);
  noise = b.emit<arith::MulFOp>(
      noise, constant(b, type, std::ldexp(1.0, kNoiseBits - precision)));
  Value isSound = b.emit<arith::CmpFOp>(arith::CmpFPredicate::OGT, size, noise);
  return b.emit<arith::SelectOp>(
      isSound, pivot,
      constant(b, type, std::numeric_limits<double>::quiet_NaN()));
}

/// Swaps the pivot's row with row `step`, scales it so that the pivot is 1, and
/// clears the pivot's column in the other rows.
static Value eliminate(TensorBuilder &b, Value rows, Value step, Value best,
                       Value maxima, Value output) {
  auto body = [&](ValueRange at, ValueRange in) {
    Value pivotRow = b.emit<arith::IndexCastOp>(
        b.getIndexType(),
        b.emit<arith::AndIOp>(in[0], bits(b, in[0].getType(), kRowMask)));
    Value pivot = b.read(rows, {pivotRow, step});
    pivot = checkPivot(b, pivot, b.read(maxima, step));
    Value scaled =
        b.emit<arith::DivFOp>(b.read(rows, {pivotRow, at[1]}), pivot);

    Value row = b.emit<arith::SelectOp>(equal(b, at[0], pivotRow), step, at[0]);
    Value excess = b.emit<arith::MulFOp>(b.read(rows, {row, step}), scaled);
    Value cleared = b.emit<arith::SubFOp>(b.read(rows, {row, at[1]}), excess);
    return b.emit<arith::SelectOp>(equal(b, at[0], step), scaled, cleared);
  };
  return b.generic({{best, {}}}, {output, {0, 1}}, body);
}

Value quantir::emitInverseTranspose(TensorBuilder &b, Value matrix,
                                    FloatType type) {
  OpFoldResult size = b.size(matrix, 0);
  Value rows = augment(b, matrix, size, type);
  Value maxima = findColumnMaxima(b, rows);
  Value candidates = b.empty(size, getBitsType(rows));
  Value best = b.empty({}, getBitsType(rows));
  Value spare = b.empty(b.sizes(rows), type);

  Value zero = b.index(0);
  Value n = b.index(size);
  auto loop = scf::ForOp::create(b, zero, n, b.index(1), rows);
  b.setInsertionPointToStart(loop.getBody());
  Value step = loop.getInductionVar();
  rows = loop.getRegionIterArg(0);
  best = findPivot(b, rows, step, candidates, best);
  spare = eliminate(b, rows, step, best, maxima, spare);
  scf::YieldOp::create(b, linalg::CopyOp::create(b, spare, rows).getResults());
  b.setInsertionPointAfter(loop);

  Value inverse = b.empty({size, size}, b.getF32Type());
  return b.map({}, inverse, [&](ValueRange at, ValueRange) {
    Value column = b.emit<arith::AddIOp>(at[1], n);
    return b.castFloat(b.read(loop.getResult(0), {at[0], column}),
                       b.getF32Type());
  });
}
