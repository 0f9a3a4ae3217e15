//===- TileProduct.cpp - One tile of a product's result -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "TileProduct.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::ascend;

/// mmadmxL1's number for E2M1.
constexpr int32_t kFp4Format = 3;

namespace {
/// Computes one tile of the result.
class TileProduct {
public:
  TileProduct(Core &core, const Product &product, Tiling tiling,
              const TilePlace &place)
      : core(core), e(core.e), product(product), method(product.method),
        tiling(tiling), shape{tiling.m, tiling.n},
        lhs{core,
            product.lhs,
            {product.batches, place.end, product.k},
            product.counts ? e.i64(0) : place.batch,
            place.row,
            tiling.m},
        rhs{core,        product.rhs,  {product.batches, product.n, product.k},
            place.batch, place.column, tiling.n} {}

  void emit();

private:
  Expr multiplyScaled(Expr first, Expr length);
  Expr multiply(Expr first, Expr length);
  Expr sumRuns();
  Expr loadScales(const Rows &rows, ScaleUse use, Expr column);
  /// The tile's part of a matrix like the result, or of one row or column.
  Window locate(Value memref, bool hasRows, bool hasColumns) const;
  Expr loadFloats(const Window &window, bool hasRows, bool hasColumns);
  Expr applyEpilogue(Expr results);
  /// Of scalars and tiles whose shapes broadcast. Either may be null.
  Expr times(Expr a, Expr b);

  Core &core;
  Emitter &e;
  const Product &product;
  const Method &method;
  Tiling tiling;
  TileShape shape;
  Rows lhs;
  Rows rhs;
};
} // namespace

Expr TileProduct::times(Expr a, Expr b) {
  if (!a || !b)
    return a ? a : b;
  if (a.getLanes() == 0 || b.getLanes() == 0)
    return a * b;
  TileShape x = TileShape::of(a), y = TileShape::of(b);
  TileShape both = {std::max(x.rows, y.rows), std::max(x.columns, y.columns)};
  Expr wide = broadcast(core, a, both);
  return wide * broadcast(core, b, both);
}

Expr TileProduct::loadScales(const Rows &rows, ScaleUse use, Expr column) {
  return rows.staged.side.scaleUse == use
             ? rows.loadScales(column, /*isAcross=*/&rows == &rhs)
             : Expr();
}

Expr TileProduct::multiplyScaled(Expr first, Expr length) {
  Expr a = lhs.loadElements(method.element, first, length, tiling.k);
  Expr b = rhs.loadElements(method.element, first, length, tiling.k);
  Expr aScales = lhs.loadMxScales(first, tiling.k);
  Expr bScales = rhs.loadMxScales(first, tiling.k);
  Value sums = core.empty(shape, e.getF32Type());
  SmallVector<Value> operands = {a, b, aScales, bScales, eq(e.i64(0), 0)};
  for (int64_t size : {tiling.m, TileShape::of(a).columns, tiling.n})
    operands.push_back(e.index(e.i64(size)));
  operands.push_back(sums);
  auto op = hivm::MmadMxL1Op::create(e, sums.getType(), operands);
  if (method.element == Element::E2M1) {
    op.setLhsFormat(kFp4Format);
    op.setRhsFormat(kFp4Format);
  }
  return e.wrap(op);
}

/// The cube unit's sums over `length` of K from `first` on.
Expr TileProduct::multiply(Expr first, Expr length) {
  if (method.mode->takesScales)
    return multiplyScaled(first, length);
  auto addTile = [&](Expr offset, Expr count, Expr sums) {
    Expr column = first + offset;
    Expr a = lhs.loadElements(method.element, column, count, tiling.k);
    Expr b = rhs.loadElements(method.element, column, count, tiling.k);
    return core.multiply(a, b, /*isTransposed=*/true, sums, eq(offset, 0));
  };
  if (method.run != 0 && method.run <= tiling.k)
    return addTile(e.i64(0), length, {});
  Type type =
      method.element == Element::INT8 ? e.getI32Type() : Type(e.getF32Type());
  return e.loop(e.i64(0), length, tiling.k, e.wrap(core.empty(shape, type)),
                [&](Expr offset, ArrayRef<Expr> sums) -> Exprs {
                  return {addTile(
                      offset, getRemainder(length, offset, tiling.k), sums[0])};
                })[0];
}

Expr TileProduct::sumRuns() {
  Type f32 = e.getF32Type();
  auto sumRun = [&](Expr first, Expr length) {
    Expr sums = multiply(first, length);
    if (method.sumsRows) {
      Type i32 = e.getI32Type();
      Expr weights =
          core.load(rhs.getLine(product.rhs.rowSums, i32), {1, tiling.n});
      Expr zeros = convert(lhs.loadZeroPoints(), i32);
      sums = sums - broadcast(core, times(zeros, weights), shape);
    }
    sums = convert(sums, f32);
    // The scales meet first: a huge one may offset a tiny one.
    Expr rows = loadScales(lhs, ScaleUse::Partial, first);
    return times(sums, times(rows, loadScales(rhs, ScaleUse::Partial, first)));
  };
  int64_t k = product.k.getConstant().value_or(0);
  if (k > 0 && (method.run == 0 || k <= method.run))
    return sumRun(e.i64(0), product.k);
  return e.loop(e.i64(0), product.k, method.run,
                broadcast(core, e.f32(0), shape),
                [&](Expr first, ArrayRef<Expr> total) -> Exprs {
                  Expr length = getRemainder(product.k, first, method.run);
                  return {total[0] + sumRun(first, min(length, method.run))};
                })[0];
}

Window TileProduct::locate(Value memref, bool hasRows, bool hasColumns) const {
  Expr zero = e.i64(0), one = e.i64(1);
  Expr stride = hasColumns ? product.n : one;
  Expr row = hasRows ? lhs.batch * product.m + lhs.row : zero;
  return {memref,
          getElementTypeOrSelf(memref),
          row * stride + (hasColumns ? rhs.row : zero),
          hasRows ? getRemainder(lhs.extents.rows, lhs.row, tiling.m) : one,
          hasColumns ? getRemainder(product.n, rhs.row, tiling.n) : one,
          hasRows || !hasColumns ? stride : e.i64(tiling.n)};
}

Expr TileProduct::loadFloats(const Window &window, bool hasRows,
                             bool hasColumns) {
  Expr tile =
      core.load(window, {hasRows ? tiling.m : 1, hasColumns ? tiling.n : 1});
  return broadcast(core, convert(tile, e.getF32Type()), shape);
}

Expr TileProduct::applyEpilogue(Expr results) {
  if (!product.epilogue)
    return results;
  Exprs tiles;
  for (auto [input, memref] :
       llvm::zip_equal(product.epilogue->getInputs(), product.epilogueInputs))
    tiles.push_back(loadFloats(locate(memref, input.hasRows, input.hasColumns),
                               input.hasRows, input.hasColumns));
  return product.epilogue->apply(results, tiles);
}

void TileProduct::emit() {
  Expr total = sumRuns();
  Expr zero = e.i64(0);
  auto loadFactors = [&](const Rows &rows) {
    Expr scales = loadScales(rows, ScaleUse::Epilogue, zero);
    return times(scales, rows.loadOuterScales(/*isAcross=*/&rows == &rhs));
  };
  Expr rowFactors = loadFactors(lhs);
  if (product.alpha)
    rowFactors =
        times(rowFactors, core.loadScalar(product.alpha, e.getF32Type(), zero));
  total = times(total, times(rowFactors, loadFactors(rhs)));

  if (product.bias) {
    Window bias = locate(product.bias, /*hasRows=*/false, /*hasColumns=*/true);
    if (product.counts)
      bias.offset = bias.offset + rhs.batch * product.n;
    total = total + loadFloats(bias, /*hasRows=*/false, /*hasColumns=*/true);
  }
  Window result = locate(product.result, /*hasRows=*/true, /*hasColumns=*/true);
  core.store(convert(applyEpilogue(total), result.element), result);
}

void ascend::multiplyTile(Core &core, const Product &product, Tiling tiling,
                          const TilePlace &place) {
  TileProduct(core, product, tiling, place).emit();
}
