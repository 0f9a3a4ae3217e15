//===- Epilogue.cpp - From a wave's sums to the result --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Matmul.h"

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

/// What all sums of one row of an operand are still to be multiplied by.
static Expr loadFactor(const Plan &plan, const QuantizedRows &tensor,
                       Expr row) {
  Expr scale = plan.instruction.scale
                   ? Expr()
                   : tensor.loadScale(tensor.getBlock(row, row.like(0)));
  return times(scale, tensor.loadOuterScale(row));
}

namespace {
/// A row or a column of the result.
struct Line {
  Expr index;
  Expr factor;
  Expr bias;
};

/// Finds each line once, by its distance from the thread's first element.
class Lines {
public:
  Lines(Emitter &e, const Plan &plan, const Product &product, const Tile &tile)
      : e(e), plan(plan), product(product), tile(tile),
        alpha(loadNumber(e, Element::F32, product.alpha, e.i64(0))) {
    auto [row, column] = plan.instruction.result.ofLane(tile.lane);
    firstRow = tile.row + (tile.waveRow + row).zext(64);
    firstColumn = tile.column + (tile.waveColumn + column).zext(64);
  }

  const Line &getRow(int64_t distance) {
    Line &line = rows[distance];
    if (!line.index) {
      line.index = firstRow + distance;
      Expr row = clampRow(tile, line.index, product.m);
      line.factor = times(loadFactor(plan, product.lhs, row), alpha);
    }
    return line;
  }

  const Line &getColumn(int64_t distance) {
    Line &line = columns[distance];
    if (!line.index) {
      line.index = firstColumn + distance;
      line.factor =
          loadFactor(plan, product.rhs, clampRow(tile, line.index, product.n));
      if (product.bias)
        line.bias = loadNumber(e, product.bias->element, product.bias->base,
                               min(line.index, product.n - 1));
    }
    return line;
  }

private:
  Emitter &e;
  const Plan &plan;
  const Product &product;
  const Tile &tile;
  Expr alpha;
  Expr firstRow;
  Expr firstColumn;
  std::map<int64_t, Line> rows;
  std::map<int64_t, Line> columns;
};
} // namespace

void device::emitEpilogue(Emitter &e, const Plan &plan, const Product &product,
                          const Tile &tile, ArrayRef<Expr> sums) {
  const MatrixInstruction &instruction = plan.instruction;
  const FragmentLayout &layout = instruction.result;
  int64_t run = layout.countAdjacent();
  int64_t across = plan.countFragmentColumns();
  Lines lines(e, plan, product, tile);

  for (auto [index, fragment] : llvm::enumerate(sums))
    for (int64_t value = 0; value < layout.countValues(); value += run) {
      Position at = layout.ofValue(value);
      const Line &row = lines.getRow(index / across * instruction.m + at.row);
      int64_t first = index % across * instruction.n + at.column;
      Exprs numbers;
      for (int64_t i = 0; i < run; ++i) {
        const Line &column = lines.getColumn(first + i);
        // The factors meet first: a huge one may offset a tiny one.
        Expr number =
            times(fragment.lane(value + i), times(row.factor, column.factor));
        numbers.push_back(column.bias ? number + column.bias : number);
      }
      Expr column = lines.getColumn(first).index;
      e.when((row.index < product.m) & (column < product.n), [&] {
        product.result.store(
            tile.batch * product.m + row.index, column,
            roundResult(product.result.element, makeVector(e, numbers)));
      });
    }
}
