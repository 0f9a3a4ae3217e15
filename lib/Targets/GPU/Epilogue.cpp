//===- Epilogue.cpp - From sums to results --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Chunks.h"
#include "Kernels.h"

#include "quantir/Transforms/Fusion.h"

#include <map>
#include <numeric>

using namespace mlir;
using namespace quantir;
using namespace quantir::device;

/// The product of two factors, either of which may be absent.
static Expr times(Expr a, Expr b) {
  if (a && b)
    return a * b;
  return a ? a : b;
}

namespace {
/// What all sums of a row or a column of the result share.
struct Line {
  Expr factor;
  /// A row's zero point, or the sum of a column's weights.
  Expr offset;
  Expr bias;
};

/// A thread's rows or columns of a tile, as constant offsets from its first.
/// With an i64 index and an address for each, they would spill.
class Axis {
public:
  Axis(Expr size, int64_t tileSize, Expr tileStart, Expr own)
      : first(tileStart + own.zext(64)), inside(first) {
    if ((size % tileSize).getConstant() == 0)
      return;
    left = min(size - first, INT32_MAX).zext(32);
    inside = min(first, size - 1);
  }

  Expr has(Emitter &e, int64_t offset) const {
    return (left ? left : e.i32(INT32_MAX)) > offset;
  }
  /// Past the edge it gives the last one, so that loads need no mask.
  Expr clamp(int64_t offset) const {
    return left ? inside + min(max(left - 1, 0), offset).zext(64)
                : first + offset;
  }
  /// The same as an address in `line`, for an aligned run of `length` elements
  /// that divides the size. What differs between runs takes only an i32.
  Expr locateRun(Expr line, int64_t offset, int64_t length,
                 int64_t bytes) const {
    if (!left)
      return line + first * bytes + offset * bytes;
    return line + (inside & -length) * bytes +
           (min(max(left - length, 0), offset) * bytes).zext(64);
  }

  Expr first;

private:
  Expr inside;
  /// The i32 distance from `first` to the edge; null if all tiles are whole.
  Expr left;
};

/// Where a thread's sums lie in the result.
struct Place {
  Place(const Product &product, Position tile, const Work &work,
        const Sums &sums)
      : batch(work.batch), weightBatch(work.weightBatch),
        rows(work.endRow, tile.row, work.row, sums.row),
        columns(product.n, tile.column, work.column, sums.column) {}
  Place(const Plan &plan, const Work &work, const Sums &sums)
      : Place(plan.product, {plan.tiling.rows, plan.tiling.columns}, work,
              sums) {}

  Expr batch;
  Expr weightBatch;
  Axis rows;
  Axis columns;
};
} // namespace

static Line loadLine(Emitter &e, const StagedRows &operand, Expr batch,
                     Expr index) {
  const Scales &rest = operand.rest;
  Expr row = batch * operand.rows + index;
  Expr block = rest.getBlock(row, e.i64(0));
  Expr scale = rest.loadScale(block);
  Expr factor = times(scale, rest.loadOuterScale(row));
  return {factor,
          operand.rowSums ? loadNumber(e, Element::F32, operand.rowSums, row)
                          : rest.loadZeroPoint(block),
          {}};
}

/// How many positions from the first on one aligned access can take.
static int64_t countRun(ArrayRef<Position> positions, int64_t limit) {
  auto [row, column] = positions.front();
  int64_t run = 1;
  while (run < std::min<int64_t>(limit, std::ssize(positions)) &&
         positions[run] == Position{row, column + run})
    ++run;
  run = static_cast<int64_t>(llvm::bit_floor<uint64_t>(run));
  return column == 0 ? run : std::min(run, column & -column);
}

/// The f32 elements of a fused op's input at each of `positions`.
static Exprs loadFusedInput(Emitter &e, const Product &product,
                            const Place &place, ArrayRef<Position> positions,
                            const FusedEpilogue::Input &input, Expr base) {
  Type type = getElementTypeOrSelf(input.tensor);
  int64_t bytes = type.getIntOrFloatBitWidth() / 8;
  int64_t limit =
      input.hasColumns
          ? std::gcd(product.n.getConstant().value_or(1), 16 / bytes)
          : 1;
  std::map<Position, Expr> loaded;
  Exprs elements;
  while (!positions.empty()) {
    int64_t run = countRun(positions, limit);
    Position at = {input.hasRows ? positions.front().row : 0,
                   input.hasColumns ? positions.front().column : 0};
    Expr &numbers = loaded[at];
    if (!numbers || numbers.getLanes() != run) {
      Expr address = base;
      if (input.hasRows) {
        Expr row = place.batch * product.m + place.rows.clamp(at.row);
        address = address + (input.hasColumns ? row * product.n : row) * bytes;
      }
      if (input.hasColumns)
        address = place.columns.locateRun(address, at.column, run, bytes);
      numbers =
          e.load(Emitter::vectorOf(run, type), address, run * bytes).toFloat();
    }
    for (int64_t i = 0; i < run; ++i)
      elements.push_back(numbers.lane(i));
    positions = positions.drop_front(run);
  }
  return elements;
}

static void applyFusedOps(Emitter &e, const Product &product,
                          const Place &place, ArrayRef<Position> positions,
                          MutableArrayRef<Expr> results) {
  SmallVector<Exprs> inputs;
  for (auto [input, base] :
       llvm::zip_equal(product.fused.getInputs(), product.fusedInputs))
    inputs.push_back(loadFusedInput(e, product, place, positions, input, base));
  for (size_t i = 0; i < results.size(); ++i)
    results[i] = product.fused.apply(
        results[i],
        llvm::map_to_vector(inputs, [&](const Exprs &all) { return all[i]; }));
}

static Exprs finish(Emitter &e, const Product &product, const Place &place,
                    const Sums &sums) {
  Expr alpha = loadNumber(e, Element::F32, product.alpha, e.i64(0));
  if (product.factor != 1)
    alpha = times(alpha, e.f32(product.factor));

  std::map<int64_t, Line> rows, columns;
  Exprs results;
  for (auto [at, sum] : llvm::zip_equal(sums.positions, sums.values)) {
    auto [row, isNewRow] = rows.try_emplace(at.row);
    if (isNewRow) {
      Line &line = row->second;
      line = loadLine(e, product.lhs, place.batch, place.rows.clamp(at.row));
      line.factor = times(line.factor, alpha);
      if (line.offset)
        line.offset = line.offset * (-1 / product.factor);
    }
    auto [column, isNewColumn] = columns.try_emplace(at.column);
    if (isNewColumn) {
      Expr index = place.columns.clamp(at.column);
      column->second = loadLine(e, product.rhs, place.weightBatch, index);
      if (product.groups)
        index = index + place.weightBatch * product.n;
      if (product.bias)
        column->second.bias =
            loadNumber(e, product.bias->element, product.bias->base, index);
    }
    const Line &lhs = row->second, &rhs = column->second;
    Expr number = lhs.offset ? mulAdd(lhs.offset, rhs.offset, sum) : sum;
    // The factors meet first: a huge one may offset a tiny one.
    number = times(number, times(lhs.factor, rhs.factor));
    results.push_back(rhs.bias ? number + rhs.bias : number);
  }
  return results;
}

/// Stores runs of up to `limit` results, which divides the length of a row.
static void storeRuns(const Rows &target, Expr corner, const Place &place,
                      ArrayRef<Position> positions, ArrayRef<Expr> numbers,
                      int64_t limit) {
  Emitter &e = target.e;
  int64_t bits = infoOf(target.element).bits;
  // Each row's address follows from the last, or a persistent workgroup would
  // keep all multiples of a dynamic stride in registers.
  Expr start = corner;
  int64_t startRow = 0;
  std::map<int64_t, Expr> starts;
  while (!positions.empty()) {
    Position at = positions.front();
    if (!starts.contains(at.row)) {
      start = start + target.getRowBytes() * (at.row - startRow);
      startRow = at.row;
      starts[at.row] = start;
    }
    int64_t run = countRun(positions, limit), bytes = run * bits / 8;
    Expr chunk = packCodes(
        roundResult(target.element, makeVector(e, numbers.take_front(run))),
        bits);
    e.when(place.rows.has(e, at.row) & place.columns.has(e, at.column), [&] {
      e.store(getUnit(chunk, 0, bytes), starts[at.row] + at.column * bits / 8,
              bytes);
    });
    positions = positions.drop_front(run);
    numbers = numbers.drop_front(run);
  }
}

/// `firstRow` is the row of `target` where the batch starts.
static void store(const Rows &target, Expr firstRow, const Place &place,
                  ArrayRef<Position> positions, ArrayRef<Expr> numbers) {
  int64_t bytes = infoOf(target.element).bits / 8;
  Expr corner =
      target.base + ((firstRow + place.rows.first) * target.getRowBytes() +
                     place.columns.first * bytes);
  auto storeUpTo = [&](int64_t limit) {
    storeRuns(target, corner, place, positions, numbers, limit);
  };
  int64_t widest = countRun(positions, 16 / bytes);
  if (std::optional<int64_t> columns = target.columns.getConstant())
    return storeUpTo(std::gcd(*columns, widest));
  target.e.when(
      eq(target.columns % widest, 0), [&] { storeUpTo(widest); },
      [&] { storeUpTo(1); });
}

static void storeResults(Emitter &e, const Product &product, const Place &place,
                         const Sums &sums) {
  // The inputs of fused ops take registers, and loads do not pass stores.
  constexpr size_t kFusedAtOnce = 32;
  Exprs results = finish(e, product, place, sums);
  size_t atOnce = product.fusedInputs.empty() ? results.size() : kFusedAtOnce;
  for (size_t first = 0; first < results.size(); first += atOnce) {
    auto positions =
        ArrayRef(sums.positions).drop_front(first).take_front(atOnce);
    auto part = MutableArrayRef(results).slice(first, positions.size());
    applyFusedOps(e, product, place, positions, part);
    store(product.result, place.batch * product.m, place, positions, part);
  }
}

Exprs device::finishSums(Emitter &e, const Plan &plan, const Work &work,
                         const Sums &sums) {
  Place place(plan, work, sums);
  Exprs results = finish(e, plan.product, place, sums);
  applyFusedOps(e, plan.product, place, sums.positions, results);
  return results;
}

void device::emitEpilogue(Emitter &e, const Plan &plan, const Work &work,
                          const Sums &sums) {
  const Product &product = plan.product;
  Place place(plan, work, sums);
  auto storePartials = [&] {
    Expr matrix = work.split * product.batches + work.batch;
    store(product.getPartials(), matrix * product.m, place, sums.positions,
          sums.values);
  };
  e.when(plan.schedule.isSplit(), storePartials,
         [&] { storeResults(e, product, place, sums); });
}

void device::launchResults(Launcher &launcher, StringRef name,
                           const Product &product, int64_t width,
                           function_ref<Exprs(const Work &)> sum) {
  Emitter &e = launcher.getEmitter();
  Expr chunks = ceilDiv(product.n, width);
  const std::optional<RowTiles> &groups = product.groups;
  Expr count =
      (groups ? groups->most * groups->height : product.batches * product.m) *
      chunks;
  auto storeChunk = [&](Work work, Expr index) {
    work.column = index % chunks * width;
    Sums sums = {e.i32(0), e.i32(0), {}, sum(work)};
    for (int64_t i = 0; i < width; ++i)
      sums.positions.push_back({0, i});
    storeResults(e, product, {product, {1, width}, work, sums}, sums);
  };
  auto body = [&](Workgroup &group) {
    Expr index = group.getGlobalThread();
    if (groups)
      return e.when(
          index < groups->loadCount(e) * groups->height * chunks, [&] {
            Expr row = index / chunks;
            Work work = groups->load(e, row / groups->height);
            work.row = work.row + row % groups->height;
            e.when(work.row < work.endRow, [&] { storeChunk(work, index); });
          });
    e.when(index < count, [&] {
      Expr row = index / chunks;
      bool isBatched = product.batches.getConstant() != 1;
      Expr batch = isBatched ? row / product.m : e.i64(0);
      storeChunk(
          Work::dense(batch, isBatched ? row % product.m : row, product.m),
          index);
    });
  };
  // Left to choose, ptxas takes too few registers for the loads under way.
  launcher.launch(name, ceilDiv(count, kThreads), kThreads, body,
                  /*residents=*/2);
}
