//===- Epilogue.cpp - From sums to results --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Kernels.h"

#include <map>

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
} // namespace

/// Past the edge it reads the last line, so that loads need no mask.
static Line loadLine(Emitter &e, const StagedRows &operand, Expr batch,
                     Expr index) {
  const Scales &rest = operand.rest;
  Expr row = batch * operand.rows + min(index, operand.rows - 1);
  Expr block = rest.getBlock(row, e.i64(0));
  Expr scale = rest.loadScale(block);
  Expr factor = times(scale, rest.loadOuterScale(row));
  return {factor,
          operand.rowSums ? loadNumber(e, Element::F32, operand.rowSums, row)
                          : rest.loadZeroPoint(block),
          {}};
}

static Exprs finish(Emitter &e, const Product &product, const Work &work,
                    const Sums &sums) {
  Expr firstRow = work.row + sums.row.zext(64);
  Expr firstColumn = work.column + sums.column.zext(64);
  Expr alpha = loadNumber(e, Element::F32, product.alpha, e.i64(0));
  if (product.factor != 1)
    alpha = times(alpha, e.f32(product.factor));

  std::map<int64_t, Line> rows, columns;
  Exprs results;
  for (auto [at, sum] : llvm::zip_equal(sums.positions, sums.values)) {
    auto [row, isNewRow] = rows.try_emplace(at.row);
    if (isNewRow) {
      Line &line = row->second;
      line = loadLine(e, product.lhs, work.batch, firstRow + at.row);
      line.factor = times(line.factor, alpha);
      if (line.offset)
        line.offset = line.offset * (-1 / product.factor);
    }
    auto [column, isNewColumn] = columns.try_emplace(at.column);
    if (isNewColumn) {
      Expr index = firstColumn + at.column;
      column->second = loadLine(e, product.rhs, work.batch, index);
      if (product.bias)
        column->second.bias =
            loadNumber(e, product.bias->element, product.bias->base,
                       min(index, product.n - 1));
    }
    const Line &lhs = row->second, &rhs = column->second;
    Expr number = lhs.offset ? mulAdd(lhs.offset, rhs.offset, sum) : sum;
    // The factors meet first: a huge one may offset a tiny one.
    number = times(number, times(lhs.factor, rhs.factor));
    results.push_back(rhs.bias ? number + rhs.bias : number);
  }
  return results;
}

/// How many positions from the first on one aligned store can take.
static int64_t countRun(ArrayRef<Position> positions, int64_t limit) {
  auto [row, column] = positions.front();
  int64_t run = 1;
  while (run < std::min<int64_t>(limit, std::ssize(positions)) &&
         positions[run] == Position{row, column + run})
    ++run;
  run = static_cast<int64_t>(llvm::bit_floor<uint64_t>(run));
  return column == 0 ? run : std::min(run, column & -column);
}

/// `firstRow` is the row of `target` where the batch starts.
static void store(const Product &product, const Rows &target, Expr firstRow,
                  const Work &work, const Sums &sums, ArrayRef<Expr> numbers) {
  Emitter &e = target.e;
  Expr ownRow = work.row + sums.row.zext(64);
  Expr ownColumn = work.column + sums.column.zext(64);
  int64_t limit = 128 / infoOf(target.element).bits;
  for (ArrayRef<Position> rest = sums.positions; !rest.empty();) {
    int64_t run = countRun(rest, limit);
    Expr row = ownRow + rest.front().row;
    Expr column = ownColumn + rest.front().column;
    Expr codes =
        roundResult(target.element, makeVector(e, numbers.take_front(run)));
    e.when((row < product.m) & (column < product.n),
           [&] { target.store(firstRow + row, column, codes); });
    rest = rest.drop_front(run);
    numbers = numbers.drop_front(run);
  }
}

static void storeResults(Emitter &e, const Product &product, const Work &work,
                         const Sums &sums) {
  store(product, product.result, work.batch * product.m, work, sums,
        finish(e, product, work, sums));
}

Exprs device::finishSums(Emitter &e, const Plan &plan, const Work &work,
                         const Sums &sums) {
  return finish(e, plan.product, work, sums);
}

void device::emitEpilogue(Emitter &e, const Plan &plan, const Work &work,
                          const Sums &sums) {
  const Product &product = plan.product;
  auto storePartials = [&] {
    Expr matrix = work.split * product.batches + work.batch;
    store(product, product.getPartials(), matrix * product.m, work, sums,
          sums.values);
  };
  e.when(plan.schedule.isSplit(), storePartials,
         [&] { storeResults(e, product, work, sums); });
}

void device::launchResults(Launcher &launcher, StringRef name,
                           const Product &product, int64_t width,
                           function_ref<Exprs(const Work &)> sum) {
  Emitter &e = launcher.getEmitter();
  Expr chunks = ceilDiv(product.n, width);
  launcher.forEach(name, product.batches * product.m * chunks, [&](Expr index) {
    Expr row = index / chunks;
    Work work = {};
    bool isBatched = product.batches.getConstant() != 1;
    work.batch = isBatched ? row / product.m : e.i64(0);
    work.row = isBatched ? row % product.m : row;
    work.column = index % chunks * width;
    Sums sums = {e.i32(0), e.i32(0), {}, sum(work)};
    for (int64_t i = 0; i < width; ++i)
      sums.positions.push_back({0, i});
    storeResults(e, product, work, sums);
  });
}
