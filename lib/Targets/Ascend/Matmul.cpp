//===- Matmul.cpp - Products on the cube unit -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Kernels.h"
#include "TileProduct.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/IR/TypeUtilities.h"
#include "quantir/Codegen/Tensors.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::ascend;

/// The least tile of the weight: 8-bit fractals are this long.
constexpr int64_t kLeastSide = 32;
/// The length of a tile's rows at which copies reach their full rate.
constexpr int64_t kRowBytes = 512;

/// ascend910b's planner leaves gaps among an epilogue's tiles of mixed widths,
/// up to this many tiles of f32.
constexpr int64_t kEpilogueGaps = 2;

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

/// `first`, and then smaller tiles that cut K alike and so give the same sums.
static SmallVector<Tiling> listSmallerTilings(Tiling first) {
  SmallVector<Tiling> tilings = {first};
  while (first.n > kLeastSide || first.m > kFractal) {
    (first.n > kLeastSide ? first.n : first.m) /= 2;
    tilings.push_back(first);
  }
  return tilings;
}

static void shareDenseTiles(Core &core, const Product &product, Tiling tiling,
                            bool isOneDown) {
  Expr down = isOneDown ? min(product.m, 1) : ceilDiv(product.m, tiling.m);
  Expr across = ceilDiv(product.n, tiling.n);
  // Cores that run side by side read the same weights.
  core.forEach(product.batches * across * down, [&](Expr index) {
    Expr batch = product.batches.getConstant() == 1 ? index.like(0)
                                                    : index / down / across;
    multiplyTile(core, product, tiling,
                 {batch, index % down * tiling.m,
                  index / down % across * tiling.n, product.m});
  });
}

/// Zeroes the result from row `first` on.
static void clearRows(Core &core, const Product &product, Expr first) {
  constexpr TileShape kTile = {1, 2048};
  Type type = getElementTypeOrSelf(product.result);
  Expr zero = core.e.i64(0), start = first * product.n;
  Window all = getWindow(product.result, type, zero + 1, product.m * product.n);
  core.forEach(ceilDiv(all.columns - start, kTile.columns), [&](Expr index) {
    core.store(broadcast(core, core.e.zero(type), kTile),
               all.from(zero, start + index * kTile.columns));
  });
}

/// Every core walks the counts, and takes its turn at the tiles of each run.
static void shareGroupedTiles(Core &core, const Product &product,
                              Tiling tiling) {
  Emitter &e = core.e;
  Expr zero = e.i64(0), across = ceilDiv(product.n, tiling.n);
  auto multiplyRun = [&](Expr expert, ArrayRef<Expr> soFar) -> Exprs {
    Expr first = soFar[0], taken = soFar[1];
    Expr count = core.loadScalar(product.counts, e.getI32Type(), expert);
    Expr end = min(first + max(count, 0).sext(64), product.m);
    Expr down = ceilDiv(end - first, tiling.m);
    core.forEach(
        down * across,
        [&](Expr index) {
          multiplyTile(core, product, tiling,
                       {expert, first + index % down * tiling.m,
                        index / down * tiling.n, end});
        },
        taken);
    return {end, taken + down * across};
  };
  clearRows(core, product,
            e.loop(zero, product.batches, 1, {zero, zero}, multiplyRun)[0]);
}

/// `rows` is what a tile should cover, if that is known.
static void launchTiles(Launcher &launcher, StringRef name,
                        const Product &product, std::optional<int64_t> rows) {
  auto share = [&](Core &core, const Product &shared, Tiling tiling) {
    if (shared.counts)
      shareGroupedTiles(core, shared, tiling);
    else
      shareDenseTiles(core, shared, tiling, rows == kFractal);
  };
  SmallVector<Tiling> tilings = listTilings(product, rows);
  auto findFitting = [&](const Product &tried, int64_t spareTiles) {
    return *std::find_if(
        tilings.begin(), tilings.end() - 1, [&](Tiling tiling) {
          return launcher.fits(Unit::Cube, spareTiles * tiling.m * tiling.n * 4,
                               [&](Core &core) { share(core, tried, tiling); });
        });
  };
  // An epilogue takes room, but must not change the order of the additions.
  if (product.epilogue) {
    Product plain = product;
    plain.epilogue = nullptr;
    tilings = listSmallerTilings(findFitting(plain, 0));
    tilings = {findFitting(product, launcher.spec.isA5 ? 0 : kEpilogueGaps)};
  }
  launcher.launch(name, Unit::Cube, std::ssize(tilings),
                  [&](Core &core, int64_t variant) {
                    share(core, product, tilings[variant]);
                  });
}

static void launchProduct(Launcher &launcher, const Product &product) {
  if (product.m.getConstant() == 0 || product.n.getConstant() == 0)
    return;
  // If experts get half a low tile on average, few need a second one.
  int64_t few = kFractal;
  if (product.counts)
    few = std::max(few, *product.batches.getConstant() * kFractal / 2);
  if (std::optional<int64_t> rows = product.m.getConstant())
    return launchTiles(launcher, "tiles", product,
                       *rows <= few ? std::min(*rows, kFractal) : *rows);
  launcher.e.when(
      product.m <= few,
      [&] { launchTiles(launcher, "few", product, kFractal); },
      [&] { launchTiles(launcher, "many", product, std::nullopt); });
}

Values ascend::generateMatmul(KernelBuilder &builder, ProductOp op,
                              const Method &method) {
  Value k = getValueOrCreateConstantIndexOp(builder, builder.getLoc(),
                                            op.reifyK(builder));
  Staged lhs = stage(builder, op, method, /*isLhs=*/true, k);
  Staged rhs = stage(builder, op, method, /*isLhs=*/false, k);
  int64_t staticK = op.getStaticK();
  const FusedEpilogue &epilogue = builder.getEpilogue();
  SmallVector<Value> inputs = {op.getAlpha(), op.getBias(), op.getCounts(),
                               ShapedType::isDynamic(staticK) ? k : Value()};
  llvm::append_range(inputs, lhs.getTensors());
  llvm::append_range(inputs, rhs.getTensors());
  llvm::append_range(inputs, epilogue.getTensors());

  auto body = [&](Launcher &launcher, const StepArguments &arguments) {
    Emitter &e = launcher.e;
    auto lookup = [&](Value tensor) { return arguments.lookup(tensor); };
    RowShape shape(e, arguments.output(0));
    if (op.getCounts())
      shape.matrices = e.dim(lookup(op.getCounts()), 0);
    else if (!isBatched(op))
      shape = {e.i64(1), shape.getCount(), shape.columns};
    launchProduct(
        launcher,
        {method, lhs.lookup(arguments), rhs.lookup(arguments),
         lookup(op.getAlpha()), lookup(op.getBias()), lookup(op.getCounts()),
         arguments.output(0), shape.matrices, shape.height, shape.columns,
         ShapedType::isDynamic(staticK) ? e.size(lookup(k)) : e.i64(staticK),
         epilogue.empty() ? nullptr : &epilogue,
         llvm::map_to_vector(epilogue.getTensors(), lookup)});
  };
  return launchStep(builder, "multiply", inputs, builder.emptyResults(), body);
}
