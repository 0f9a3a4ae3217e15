//===- Matmul.cpp - Products on the cube unit -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Kernels.h"
#include "Operands.h"
#include "Tiles.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "quantir/Codegen/Tensors.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::ascend;

/// The least tile of the weight: 8-bit fractals are this long.
constexpr int64_t kLeastSide = 32;
/// The length of a tile's rows at which copies reach their full rate.
constexpr int64_t kRowBytes = 512;
/// mmadmxL1's number for E2M1.
constexpr int32_t kFp4Format = 3;

namespace {
struct Tiling {
  int64_t m;
  int64_t n;
  int64_t k;
};

/// A product's memrefs and sizes.
struct Product {
  const Method &method;
  Staged lhs;
  Staged rhs;
  Value alpha;
  Value bias;
  Value result;
  Expr batches, m, n, k;
};

/// Computes one tile of the result.
class TileProduct {
public:
  TileProduct(Core &core, const Product &product, Tiling tiling, Expr batch,
              Expr row, Expr column)
      : core(core), e(core.e), product(product), method(product.method),
        tiling(tiling), shape{tiling.m, tiling.n},
        lhs{core,  product.lhs, {product.batches, product.m, product.k},
            batch, row,         tiling.m},
        rhs{core,  product.rhs, {product.batches, product.n, product.k},
            batch, column,      tiling.n} {}

  void emit();

private:
  Expr multiplyScaled(Expr first, Expr length);
  Expr multiply(Expr first, Expr length);
  Expr sumRuns();
  Expr loadScales(const Rows &rows, ScaleUse use, Expr column);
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

  Expr columns = getRemainder(product.n, rhs.row, tiling.n);
  if (product.bias)
    total =
        total +
        broadcast(
            core,
            loadNumbers(
                core, getElementOf(product.bias),
                {product.bias, {}, rhs.row, e.i64(1), columns, e.i64(tiling.n)},
                {1, tiling.n}),
            shape);
  Type type = cast<MemRefType>(product.result.getType()).getElementType();
  core.store(convert(total, type),
             {product.result, type,
              (lhs.batch * product.m + lhs.row) * product.n + rhs.row,
              getRemainder(product.m, lhs.row, tiling.m), columns, product.n});
}

/// The least power of two from `least` to `most` that covers `extent`.
static int64_t cover(std::optional<int64_t> extent, int64_t least,
                     int64_t most) {
  return std::clamp<int64_t>(llvm::bit_ceil<uint64_t>(extent.value_or(most)),
                             least, most);
}

/// Best first, for at most `rows` rows.
static SmallVector<Tiling> listTilings(const Product &product,
                                       std::optional<int64_t> rows) {
  const Method &method = product.method;
  int64_t longest = kRowBytes * 8 / infoOf(method.element).bits;
  if (method.run != 0)
    longest = cover(method.run, kLeastSide, longest);
  longest = method.mode->takesScales
                ? method.run
                : cover(product.k.getConstant(), kLeastSide, longest);
  int64_t m = cover(rows, kFractal, kMostTileRows);
  // With few rows, narrow tiles give every core a share of the weight.
  int64_t n = cover(product.n.getConstant(), kLeastSide,
                    m == kFractal ? kMostTileRows / 2 : kMostTileRows);

  SmallVector<Tiling> tilings;
  while (true) {
    // Only a weight that is widened takes room in the unified buffer.
    int64_t shortest = std::min(longest, n > kLeastSide ? 128 : kLeastSide);
    for (int64_t k = longest; k >= (method.rhs.isWidened ? shortest : longest);
         k /= 2)
      tilings.push_back({m, n, k});
    if (n == kLeastSide && m == kFractal)
      return tilings;
    (n > kLeastSide ? n : m) /= 2;
  }
}

static void launchTiles(Launcher &launcher, StringRef name,
                        const Product &product, std::optional<int64_t> rows) {
  SmallVector<Tiling> tilings = listTilings(product, rows);
  auto body = [&](Core &core, int64_t variant) {
    Tiling tiling = tilings[variant];
    Expr down =
        rows == kFractal ? min(product.m, 1) : ceilDiv(product.m, tiling.m);
    Expr across = ceilDiv(product.n, tiling.n);
    // Cores that run side by side read the same weights.
    core.forEach(product.batches * across * down, [&](Expr index) {
      Expr batch = product.batches.getConstant() == 1 ? index.like(0)
                                                      : index / down / across;
      TileProduct(core, product, tiling, batch, index % down * tiling.m,
                  index / down % across * tiling.n)
          .emit();
    });
  };
  launcher.launch(name, Unit::Cube, std::ssize(tilings), body);
}

Values ascend::generateMatmul(KernelBuilder &builder, ScaledMMOp op,
                              const Method &method) {
  Value k = getValueOrCreateConstantIndexOp(builder, builder.getLoc(),
                                            op.reifyK(builder));
  Staged lhs = stage(builder, op, method, /*isLhs=*/true, k);
  Staged rhs = stage(builder, op, method, /*isLhs=*/false, k);
  int64_t staticK = op.getStaticK();
  SmallVector<Value> inputs = {op.getAlpha(), op.getBias(),
                               ShapedType::isDynamic(staticK) ? k : Value()};
  llvm::append_range(inputs, lhs.getTensors());
  llvm::append_range(inputs, rhs.getTensors());

  auto body = [&](Launcher &launcher, const StepArguments &arguments) {
    Emitter &e = launcher.e;
    RowShape shape(e, arguments.output(0));
    bool isBatched = op.getRhs().getType().getRank() == 3;
    Product product = {method,
                       lhs.lookup(arguments),
                       rhs.lookup(arguments),
                       arguments.lookup(op.getAlpha()),
                       arguments.lookup(op.getBias()),
                       arguments.output(0),
                       isBatched ? shape.matrices : e.i64(1),
                       isBatched ? shape.height : shape.getCount(),
                       shape.columns,
                       ShapedType::isDynamic(staticK)
                           ? e.size(arguments.lookup(k))
                           : e.i64(staticK)};
    if (std::optional<int64_t> rows = product.m.getConstant())
      return launchTiles(launcher, "tiles", product, rows);
    e.when(
        product.m <= kFractal,
        [&] { launchTiles(launcher, "few", product, kFractal); },
        [&] { launchTiles(launcher, "many", product, std::nullopt); });
  };
  return launchStep(builder, "multiply", inputs, builder.emptyResults(), body);
}
