//===- Kronecker.cpp - The Kronecker transform on the cube unit -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Kernels.h"
#include "Tiles.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "quantir/Codegen/Tensors.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::ascend;

/// The longest side of a tile of results, halved until the buffers hold it.
constexpr int64_t kLongestSide = 128;
constexpr int64_t kVariants = 4;

/// The type in which the cube unit multiplies the input by `factor`. Neither
/// side may be rounded to reach it.
static Type getProductType(KroneckerQuantOp op, Value factor) {
  Type type = getElementTypeOrSelf(op.getInput());
  return type == getElementTypeOrSelf(factor)
             ? type
             : Float32Type::get(op.getContext());
}

static Window getMatrix(Value memref, Expr rows, Expr columns) {
  return getWindow(memref, getElementTypeOrSelf(memref), rows, columns);
}

/// A step of its own, so that it runs once if the factor is a weight.
static Value transposeFactor(KernelBuilder &builder, StringRef name,
                             Value factor, Type element) {
  auto body = [&](Launcher &launcher, const StepArguments &arguments) {
    constexpr TileShape kSquare = {64, 64};
    Expr size = launcher.e.dim(arguments.output(0), 0);
    Expr side = ceilDiv(size, kSquare.rows);
    launcher.launch("transpose", Unit::Vector, [&](Core &core) {
      core.forEach(side * side, [&](Expr index) {
        Expr row = index / side * kSquare.rows;
        Expr column = index % side * kSquare.columns;
        Expr tile = core.load(
            getMatrix(arguments.lookup(factor), size, size).from(row, column),
            kSquare);
        core.store(
            transpose(core, convert(tile, element)),
            getMatrix(arguments.output(0), size, size).from(column, row));
      });
    });
  };
  Value empty = tensor::EmptyOp::create(
      builder, cast<ShapedType>(factor.getType()).getShape(), element);
  return launchStep(builder, name, factor, empty, body)[0];
}

namespace {
/// result = lhs * rhs, for `count` pairs of `rhs` and `result` that follow each
/// other in memory. The depth is static, and fits one tile.
struct Products {
  Window lhs;
  Window rhs;
  Window result;
  Expr count;
  Type element;
  /// Whether `rhs` is [N, K].
  bool isTransposed;
};
} // namespace

static void launchProducts(Launcher &launcher, StringRef name,
                           const Products &products) {
  const Window &result = products.result;
  int64_t depth = llvm::alignTo(*products.lhs.columns.getConstant(), kFractal);
  auto body = [&](Core &core, int64_t variant) {
    auto cover = [&](Expr extent) -> int64_t {
      int64_t most = kLongestSide >> variant;
      return llvm::alignTo(
          std::clamp<int64_t>(extent.getConstant().value_or(most), 1, most),
          kFractal);
    };
    auto load = [&](const Window &window, TileShape shape) {
      return convert(core.load(window, shape,
                               {.pad = core.e.zero(window.element),
                                .isDoubleBuffered = true}),
                     products.element);
    };
    TileShape tile = {cover(result.rows), cover(result.columns)};
    Expr down = ceilDiv(result.rows, tile.rows);
    Expr across = ceilDiv(result.columns, tile.columns);
    core.forEach(products.count * down * across, [&](Expr index) {
      Expr zero = index.like(0);
      Expr column = index % across * tile.columns;
      Expr row = index / across % down * tile.rows;
      Expr start = index / across / down * result.rows * result.columns;
      Window rhs = products.rhs, target = result;
      if (products.count.getConstant() != 1)
        rhs.offset = target.offset = start;

      Expr a = load(products.lhs.from(row, zero), {tile.rows, depth});
      Expr b = products.isTransposed
                   ? load(rhs.from(column, zero), {tile.columns, depth})
                   : load(rhs.from(zero, column), {depth, tile.columns});
      Expr sums = core.multiply(a, b, products.isTransposed);
      core.store(convert(sums, result.element), target.from(row, column));
    });
  };
  launcher.launch(name, Unit::Cube, kVariants, body);
}

Values ascend::generateKronecker(KernelBuilder &builder, Operation *op) {
  auto kronecker = cast<KroneckerQuantOp>(op);
  Value input = kronecker.getInput();
  auto prepare = [&](StringRef name, Value factor) {
    return transposeFactor(builder, name, factor,
                           getProductType(kronecker, factor));
  };
  Value left = prepare("left", kronecker.getLeft());
  Value right = prepare("right", kronecker.getRight());

  auto body = [&](Launcher &launcher, const StepArguments &arguments) {
    Emitter &e = launcher.e;
    Value x = arguments.lookup(input);
    Value half = arguments.output(1);
    Expr tokens = RowShape(e, x).getCount();
    Expr l = e.dim(left, 0);
    Expr r = e.dim(right, 0);
    // X right is one product for all tokens; the left factor meets each alone.
    launchProducts(launcher, "right",
                   {.lhs = getMatrix(x, tokens * l, r),
                    .rhs = getMatrix(arguments.lookup(right), r, r),
                    .result = getMatrix(half, tokens * l, r),
                    .count = e.i64(1),
                    .element = getElementTypeOrSelf(right),
                    .isTransposed = true});
    launchProducts(launcher, "left",
                   {.lhs = getMatrix(arguments.lookup(left), l, l),
                    .rhs = getMatrix(half, l, r),
                    .result = getMatrix(arguments.output(0), l, r),
                    .count = tokens,
                    .element = getElementTypeOrSelf(left),
                    .isTransposed = false});
  };
  auto emptyLikeInput = [&]() -> Value {
    return tensor::EmptyOp::create(
        builder, tensor::getMixedSizes(builder, builder.getLoc(), input),
        getElementTypeOrSelf(input));
  };
  Value transformed = launchStep(builder, "transform", {input, left, right},
                                 {emptyLikeInput(), emptyLikeInput()}, body)[0];
  return emitQuantizeStep(builder, transformed,
                          {kronecker.getQuantized().format, {}, {}, {}, {}},
                          kronecker.getClipRatio(), builder.emptyResults());
}

Fit ascend::describeKronecker(Operation *op, const Chip &chip) {
  auto kronecker = cast<KroneckerQuantOp>(op);
  Fit casts = describeCasts(kronecker.getQuantized().format, chip);
  Type type = getElementTypeOrSelf(kronecker.getInput());
  bool widens = getProductType(kronecker, kronecker.getLeft()) != type ||
                getProductType(kronecker, kronecker.getRight()) != type;
  return {widens ? Fit::Emulated : casts.kind,
          (widens ? "mmadL1 widened to f32, then " : "mmadL1, then ") +
              casts.detail};
}
