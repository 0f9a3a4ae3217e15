//===- Matmul.cpp - The outer loops of a product --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Generators.h"
#include "Pack.h"
#include "Tile.h"

#include <numeric>

using namespace mlir;
using namespace quantir;
using namespace quantir::cpu;

/// The most rows that share one widening of the weights. Their sums for a panel
/// lie on the stack.
constexpr int64_t kBlockRows = 43 * kTileRows;
/// How far ahead a lone tile, which is bound by memory, prefetches.
constexpr int64_t kStreamDistance = 2048;

namespace {
/// The rows of one block of one batch, against one panel.
struct Task {
  Expr panel;
  /// The first row's record in the first chunk.
  Expr records;
  Expr rows;
  Expr sums;
  /// Room for a chunk's widened weights.
  Expr widened;
};

class Product {
public:
  Product(Emitter &e, const MatmulPlan &plan, Expr m, Expr k)
      : e(e), plan(plan), m(m), k(k) {}

  /// Leaves the task's sums, before row and column scales, in `task.sums`.
  void accumulate(const Task &task) const;

private:
  void forEachChunk(const Task &task,
                    function_ref<void(Chunk, Expr records)> body) const;
  void forRowCounts(Expr rows, ArrayRef<int64_t> counts,
                    function_ref<void(int64_t)> body) const;
  void stream(const Task &task, int64_t rows) const;
  void share(const Task &task) const;

  Emitter &e;
  const MatmulPlan &plan;
  Expr m, k;
};
} // namespace

void Product::forEachChunk(const Task &task,
                           function_ref<void(Chunk, Expr)> body) const {
  Expr segments = plan.countSegments(k);
  e.repeat(ceilDiv(segments, plan.chunkSegments), [&](Expr index) {
    Expr first = index * plan.chunkSegments;
    body({task.panel + kPanelRowBytes + first * plan.weightSegmentBytes,
          min(segments - first, plan.chunkSegments)},
         task.records + index * MatmulPlan::padRows(m) * plan.recordBytes);
  });
}

/// Emits `body` for each of `counts`, and runs the first that covers `rows`.
void Product::forRowCounts(Expr rows, ArrayRef<int64_t> counts,
                           function_ref<void(int64_t)> body) const {
  if (counts.size() == 1) {
    body(counts[0]);
    return;
  }
  e.when(
      rows <= counts[0], [&] { body(counts[0]); },
      [&] { forRowCounts(rows, counts.drop_front(), body); });
}

/// Few rows: each weight is used as it arrives.
void Product::stream(const Task &task, int64_t rows) const {
  // A tile that takes the panel's columns in turns needs all of the next chunk.
  const VectorUnit &unit = plan.dot.unit;
  bool inTurns = rows * kPanelColumns > unit.accumulators * unit.lanes;
  int64_t distance =
      inTurns ? plan.chunkSegments * plan.weightSegmentBytes : kStreamDistance;
  forEachChunk(task, [&](Chunk chunk, Expr records) {
    emitTile(e, plan, chunk,
             {rows, records, task.sums, chunk.weights + distance, e.i64(1)});
  });
}

/// Many rows: tiles share a chunk in the L1 cache, and fetch the next together.
void Product::share(const Task &task) const {
  Expr tiles = ceilDiv(task.rows, kTileRows);
  int64_t chunkBytes = plan.chunkSegments * plan.weightSegmentBytes;
  Expr shareBytes = ceilDiv(chunkBytes, max(tiles, 1));
  forEachChunk(task, [&](Chunk chunk, Expr records) {
    if (!plan.readsPackedWeights()) {
      chunk.widened = task.widened;
      emitWidenChunk(e, plan, chunk);
    }
    Expr next = chunk.weights + chunk.segments * plan.weightSegmentBytes;
    e.repeat(tiles, [&](Expr tile) {
      Expr row = tile * kTileRows;
      forRowCounts(task.rows - row, {2, 4, kTileRows}, [&](int64_t rows) {
        emitTile(e, plan, chunk,
                 {rows, records + row * plan.recordBytes,
                  task.sums + row * kPanelRowBytes, next + tile * shareBytes,
                  max(tiles, 1)});
      });
    });
  });
}

void Product::accumulate(const Task &task) const {
  int64_t lanes = plan.dot.unit.lanes;
  e.loop(e.i64(0), MatmulPlan::padRows(task.rows) * kPanelRowBytes, 4 * lanes,
         [&](Expr at) {
           e.store(e.zero(e.floatType(lanes)), task.sums + at, 4 * lanes);
         });

  // Widening in registers needs a third of those that sums could have.
  SmallVector<int64_t> few = {1, 2};
  if (plan.dot.unit.accumulators >= 24)
    few.push_back(4);
  e.when(
      m <= few.back(),
      [&] { forRowCounts(m, few, [&](int64_t rows) { stream(task, rows); }); },
      [&] { share(task); });
}

/// Scales the task's sums, adds the bias and stores them.
static void emitEpilogue(const Task &task, Expr rowScales,
                         const std::optional<Matrix> &bias,
                         const Matrix &result, Expr firstRow,
                         Expr firstColumn) {
  Emitter &e = result.e;
  int64_t lanes = result.unit.lanes;
  Type floats = e.floatType(lanes);
  Expr columns = min(result.columns - firstColumn, kPanelColumns);
  int64_t multiple =
      std::gcd(result.columns.getConstant().value_or(1), kPanelColumns);
  e.repeat(task.rows, [&](Expr row) {
    Expr rowScale = e.load(e.floatType(), rowScales + row * 4, 4);
    auto store = [&](Expr at, Expr count, ArrayRef<Expr>) {
      Expr scale = e.load(floats, task.panel + at * 4) * rowScale;
      Expr values =
          e.load(floats, task.sums + (row * kPanelRowBytes + at * 4)) * scale;
      if (bias)
        values =
            values + bias->loadFloats(e.i64(0), firstColumn + at, lanes, count);
      result.storeFloats(values, firstRow + row, firstColumn + at, count);
      return Exprs();
    };
    forEachVector(e, e.i64(0), columns, lanes, multiple, {}, store);
  });
}

static void emitProduct(Threads &threads, const MatmulPlan &plan, Expr inputs,
                        Expr weights, const std::optional<Matrix> &bias,
                        const Matrix &result, Expr batches, Expr m, Expr k) {
  Emitter &e = result.e;
  Expr panels = ceilDiv(result.columns, kPanelColumns);
  Expr blocks = ceilDiv(m, kBlockRows);
  Expr blockRows = ceilDiv(m, max(blocks, 1) * kTileRows) * kTileRows;

  threads.forEach(batches * blocks * panels, blockRows * k, [&](Expr item) {
    Expr panel = item % max(panels, 1), block = item / max(panels, 1);
    Expr batch = block / max(blocks, 1);
    Expr row = block % max(blocks, 1) * blockRows;
    Expr rowScales = inputs + batch * plan.getInputBytes(m, k);
    Task task = {weights + (batch * panels + panel) * plan.getPanelBytes(k),
                 rowScales + MatmulPlan::getRowScalesBytes(m) +
                     row * plan.recordBytes,
                 min(m - row, blockRows), e.stack(kBlockRows * kPanelRowBytes),
                 e.stack(plan.dot.unit.bufferBytes)};
    Product(e, plan, m, k).accumulate(task);
    emitEpilogue(task, rowScales + row * 4, bias, result, batch * m + row,
                 panel * kPanelColumns);
  });
}

/// The number of weight matrices.
static Expr countBatches(Emitter &e, Value shaped, bool batched) {
  return batched ? e.dim(shaped, 0) : e.i64(1);
}

/// The rows that meet one weight matrix.
static Expr countBatchRows(Emitter &e, Value shaped, bool batched) {
  return batched ? e.dim(shaped, 1) : RowShape(e, shaped).getCount();
}

/// K as the weight alone gives it, so that packing depends on nothing else. A
/// pad nibble meets the input's padding, which stands for zero.
static Expr getWeightK(Emitter &e, Value values, const Format &format) {
  return e.dim(values, -1) * (format.info().bits == 4 ? 2 : 1);
}

Results cpu::generateMatmul(KernelBuilder &builder, ScaledMMOp op,
                            const Dot &dot) {
  Quantized lhs = op.getQuantizedLhs(), rhs = op.getQuantizedRhs();
  int64_t staticK = op.getStaticK();
  MatmulPlan plan(dot, lhs.format, rhs.format, staticK);
  bool batched = op.getRhs().getType().getRank() == 3;

  Emitter host(builder.getLoc(), builder);
  Expr k = host.size(op.reifyK(host));
  Value kInput = ShapedType::isDynamic(staticK) ? host.index(k) : Value();
  auto readK = [&](Emitter &e, const StepArguments &arguments) {
    return kInput ? e.size(arguments.lookup(kInput)) : e.i64(staticK);
  };

  Expr weightBytes =
      countBatches(host, rhs.values, batched) *
      ceilDiv(host.dim(rhs.values, -2), kPanelColumns) *
      plan.getPanelBytes(getWeightK(host, rhs.values, rhs.format));
  Value weights = builder.step(
      "pack_weight", {rhs.values, rhs.scale, rhs.zeroPoint, rhs.outerScale},
      builder.emptyBytes(weightBytes),
      [&](Emitter &e, const StepArguments &arguments) {
        Threads threads(e, builder.getSymbols());
        Quantized memrefs = arguments.lookup(rhs);
        QuantizedMatrix weight(e, dot.unit, memrefs,
                               getWeightK(e, memrefs.values, rhs.format));
        emitPackWeight(threads, plan, weight,
                       countBatches(e, memrefs.values, batched), weight.height,
                       e.address(arguments.output(0)));
      })[0];

  Expr inputBytes =
      countBatches(host, lhs.values, batched) *
      plan.getInputBytes(countBatchRows(host, lhs.values, batched), k);
  Value inputs = builder.step(
      "pack_input",
      {lhs.values, lhs.scale, lhs.zeroPoint, lhs.outerScale, op.getAlpha(),
       kInput},
      builder.emptyBytes(inputBytes),
      [&](Emitter &e, const StepArguments &arguments) {
        Threads threads(e, builder.getSymbols());
        Quantized memrefs = arguments.lookup(lhs);
        QuantizedMatrix input(e, dot.unit, memrefs, readK(e, arguments));
        Expr alpha = loadScalar(e, arguments, op.getAlpha());
        Expr batches = countBatches(e, memrefs.values, batched);
        Expr m = countBatchRows(e, memrefs.values, batched);
        emitPackInput(threads, plan, input, alpha, batches, m,
                      e.address(arguments.output(0)));
      })[0];

  return builder.step(
      "multiply", {inputs, weights, op.getBias(), kInput},
      builder.emptyResults(), [&](Emitter &e, const StepArguments &arguments) {
        Threads threads(e, builder.getSymbols());
        Value output = arguments.output(0);
        std::optional<Matrix> bias;
        if (op.getBias())
          bias.emplace(e, dot.unit, arguments.lookup(op.getBias()));
        emitProduct(threads, plan, e.address(arguments.lookup(inputs)),
                    e.address(arguments.lookup(weights)), bias,
                    Matrix(e, dot.unit, output),
                    countBatches(e, output, batched),
                    countBatchRows(e, output, batched), readK(e, arguments));
      });
}
