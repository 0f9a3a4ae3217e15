//===- PlainKronecker.cpp - kronecker_quant in f32 arithmetic -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Casts.h"
#include "quantir/Targets/GPU/Rows.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::device;

// A workgroup computes a square of results, each thread a smaller one, and
// passes a slice of both factors through shared memory at a time.
constexpr int64_t kSquare = 64;
constexpr int64_t kPerThread = 4;
constexpr int64_t kSlice = 16;
constexpr int64_t kThreadsPerSide = kSquare / kPerThread;
static_assert(kThreadsPerSide * kThreadsPerSide == kThreads &&
              kSlice == kThreadsPerSide);

namespace {
/// One side of a product: element (batch, i, k) for i below `extent`.
struct Factor {
  Element element;
  Expr base;
  Expr extent;
  Expr batchStride;
  Expr stride;
  Expr depthStride;
};

/// result[b, i, j] = sum over k of lhs(b, i, k) * rhs(b, j, k), rounded.
struct FloatProduct {
  Factor lhs;
  Factor rhs;
  Expr batches;
  Expr depth;
  Element element;
  Expr result;
};
} // namespace

/// Fills `shared` with the f32 slice [k, i] that starts at (firstK, first).
static void stageSlice(Workgroup &group, const Factor &factor, Expr depth,
                       Expr batch, Expr first, Expr firstK, Expr shared) {
  Emitter &e = group.e;
  // Neighbouring threads read neighbouring elements.
  Expr fast = group.thread % kThreadsPerSide;
  Expr slow = group.thread / kThreadsPerSide;
  bool isAlongK = factor.depthStride.getConstant() == 1;
  Expr localK = isAlongK ? fast : slow;
  Expr k = firstK + localK.zext(64);
  for (int64_t part = 0; part < kSquare; part += kThreadsPerSide) {
    Expr local = (isAlongK ? slow : fast) + part;
    Expr index =
        batch * factor.batchStride +
        min(first + local.zext(64), factor.extent - 1) * factor.stride +
        min(k, depth - 1) * factor.depthStride;
    Expr number = loadNumber(e, factor.element, factor.base, index);
    e.store(select(k < depth, number, e.f32(0)),
            shared + (localK * kSquare + local) * 4, 4);
  }
}

/// Returns this thread's rows of the square at (batch, row, column).
static Exprs multiplySquare(Workgroup &group, const FloatProduct &product,
                            Expr batch, Expr row, Expr column) {
  Emitter &e = group.e;
  Expr lhs = group.allocate(kSlice * kSquare * 4);
  Expr rhs = group.allocate(kSlice * kSquare * 4);
  auto read = [&](Expr shared, Expr k, Expr position) {
    return e.load(e.floatType(kPerThread),
                  shared + (k * kSquare + position * kPerThread) * 4, 16);
  };
  auto addTerm = [&](Expr k, ArrayRef<Expr> sums) {
    Expr a = read(lhs, k, group.thread / kThreadsPerSide);
    Expr b = read(rhs, k, group.thread % kThreadsPerSide);
    Exprs next;
    for (int64_t i = 0; i < kPerThread; ++i)
      next.push_back(mulAdd(a.lane(i), b, sums[i]));
    return next;
  };
  auto addSlice = [&](Expr k, ArrayRef<Expr> sums) {
    stageSlice(group, product.lhs, product.depth, batch, row, k, lhs);
    stageSlice(group, product.rhs, product.depth, batch, column, k, rhs);
    group.barrier();
    Exprs next = e.loop(e.i32(0), e.i32(kSlice), 1, sums, addTerm);
    group.barrier();
    return next;
  };
  return e.loop(e.i64(0), product.depth, kSlice,
                Exprs(kPerThread, e.zero(e.floatType(kPerThread))), addSlice);
}

static void launchProduct(Launcher &launcher, StringRef name,
                          const FloatProduct &product) {
  Emitter &e = launcher.getEmitter();
  Expr rows = product.lhs.extent;
  Expr columns = product.rhs.extent;
  Expr down = ceilDiv(rows, kSquare);
  Expr across = ceilDiv(columns, kSquare);
  auto body = [&](Workgroup &group) {
    Expr batch = group.index / (down * across);
    Expr row = group.index / across % down * kSquare;
    Expr column = group.index % across * kSquare;
    Exprs sums = multiplySquare(group, product, batch, row, column);

    row = row + (group.thread / kThreadsPerSide * kPerThread).zext(64);
    column = column + (group.thread % kThreadsPerSide * kPerThread).zext(64);
    for (int64_t i = 0; i < kPerThread; ++i) {
      Expr codes = roundResult(product.element, sums[i]);
      Expr first = (batch * rows + row + i) * columns + column;
      for (int64_t j = 0; j < kPerThread; ++j)
        e.when((row + i < rows) & (column + j < columns), [&] {
          storeCode(e, product.element, product.result, first + j,
                    codes.lane(j));
        });
    }
  };
  launcher.launch(name, product.batches * down * across, kThreads, body);
}

Staged device::generatePlainKronecker(KernelBuilder &builder, Operation *op,
                                      const CastTarget &target) {
  auto kronecker = cast<KroneckerQuantOp>(op);
  Value input = kronecker.getInput();
  auto body = [&](Launcher &launcher, const StepArguments &arguments) {
    Emitter &e = launcher.getEmitter();
    Rows x(e, arguments.lookup(input));
    Rows left(e, arguments.lookup(kronecker.getLeft()));
    Rows right(e, arguments.lookup(kronecker.getRight()));
    Expr half = e.address(arguments.output(1));
    Expr zero = e.i64(0);
    Expr one = e.i64(1);
    Expr l = left.columns;
    Expr r = right.columns;
    // X right is one product for all tokens; the left factor meets each alone.
    launchProduct(launcher, "right",
                  {.lhs = {x.element, x.base, x.getCount() * l, zero, r, one},
                   .rhs = {right.element, right.base, r, zero, one, r},
                   .batches = one,
                   .depth = r,
                   .element = x.element,
                   .result = half});
    launchProduct(launcher, "left",
                  {.lhs = {left.element, left.base, l, zero, one, l},
                   .rhs = {x.element, half, r, x.columns, one, r},
                   .batches = x.getCount(),
                   .depth = l,
                   .element = x.element,
                   .result = e.address(arguments.output(0))});
  };

  auto emptyLikeInput = [&]() -> Value {
    return tensor::EmptyOp::create(
        builder, tensor::getMixedSizes(builder, builder.getLoc(), input),
        kronecker.getInput().getType().getElementType());
  };
  Value transformed = launchStep(
      builder, "transform", {input, kronecker.getLeft(), kronecker.getRight()},
      {emptyLikeInput(), emptyLikeInput()}, body)[0];
  Quantized stored = {kronecker.getQuantized().format, {}, {}, {}, {}};
  return emitQuantizeStep(
      builder, {transformed, stored, kronecker.getClipRatio(), target});
}
