//===- Layouts.cpp - Where a tile's numbers lie ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantir/Targets/GPU/Layouts.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "quantir/Targets/GPU/Vendor.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::device;

static int64_t countNumbers(const auto &digits) {
  int64_t count = 1;
  for (const auto &digit : digits)
    count *= digit.extent;
  return count;
}

template <typename Integer>
static std::pair<Integer, Integer>
locate(ArrayRef<FragmentLayout::Digit> digits, Integer number) {
  Integer row = number * 0;
  Integer column = row;
  for (const auto &[extent, stride] : digits) {
    Integer digit = number % extent;
    row = row + digit * stride.row;
    column = column + digit * stride.column;
    number = number / extent;
  }
  return {row, column};
}

int64_t FragmentLayout::countLanes() const { return countNumbers(lanes); }
int64_t FragmentLayout::countValues() const { return countNumbers(values); }

int64_t FragmentLayout::countAdjacent() const {
  return !values.empty() && values[0].stride == Position{0, 1}
             ? values[0].extent
             : 1;
}

Position FragmentLayout::ofLane(int64_t lane) const {
  auto [row, column] = locate(lanes, lane);
  return {row, column};
}

Position FragmentLayout::ofValue(int64_t value) const {
  auto [row, column] = locate(values, value);
  return {row, column};
}

std::pair<Expr, Expr> FragmentLayout::ofLane(Expr lane) const {
  return locate(lanes, lane);
}

int64_t ScaleLayout::countRows() const { return countNumbers(rows); }
int64_t ScaleLayout::countColumns() const { return countNumbers(columns); }

Expr ScaleLayout::locate(Expr row, Expr column) const {
  Expr place = row.like(0);
  for (auto [digits, number] :
       {std::pair(&rows, row), std::pair(&columns, column)})
    for (auto [extent, stride] : *digits) {
      place = place + number % extent * stride;
      number = number / extent;
    }
  return place;
}

std::pair<Expr, Expr> ScaleLayout::find(Expr place) const {
  auto gather = [&](ArrayRef<Digit> digits) {
    Expr number = place.like(0);
    for (auto [extent, stride] : llvm::reverse(digits))
      number = number * extent + place / stride % extent;
    return number;
  };
  Expr row = gather(rows);
  return {row, gather(columns)};
}

/// What the offsets within `row` of a panel are XORed with.
static Expr getSwizzle(const SharedTile &tile, Expr row) {
  int64_t width = tile.getPanelWidth();
  return row / (tile.bankBytes / width) % (width / 16) * 16;
}

Expr SharedTile::getAddress(Expr row, Expr byte) const {
  int64_t width = getPanelWidth();
  Expr panel = width == rowBytes ? byte.like(0) : byte / width;
  Expr inRow = width == rowBytes ? byte : byte % width;
  return base + (row * width + (inRow ^ getSwizzle(*this, row))) +
         panel * (rows * width);
}

std::pair<Expr, Expr> SharedTile::find(Expr offset) const {
  Expr row = offset / getPanelWidth();
  return {row, (offset % getPanelWidth()) ^ getSwizzle(*this, row)};
}

SharedTile SharedTile::dropRows(int64_t first) const {
  assert(first % (bankBytes / 16) == 0 && "breaks the permutation");
  return {base + first * getPanelWidth(), rows, rowBytes, bankBytes};
}

SharedTile SharedTile::dropPanels(int64_t first) const {
  return {base + first * rows * getPanelWidth(), rows, getPanelWidth(),
          bankBytes};
}

Expr device::makeVector(Emitter &e, ArrayRef<Expr> lanes) {
  return e.wrap(vector::FromElementsOp::create(
      e, Emitter::vectorOf(llvm::size(lanes), lanes[0].getType()),
      SmallVector<Value>(lanes)));
}

Exprs device::loadFragments(Emitter &e, const FragmentRead &read) {
  const FragmentLayout &layout = read.layout;
  int64_t run = std::min(layout.countAdjacent(), 128 / read.bits);
  int64_t words = run * read.bits / 32;
  auto [row, column] = layout.ofLane(read.lane);

  Exprs fragments;
  for (int64_t index = 0; index < read.count; ++index) {
    SharedTile tile = read.tile.dropRows(index * read.rows);
    Exprs registers;
    for (int64_t value = 0; value < layout.countValues(); value += run) {
      Position at = layout.ofValue(value);
      Expr address =
          tile.getAddress(read.row + row + at.row,
                          (column + at.column) * read.bits / 8 + read.byte);
      Expr loaded = e.load(e.intType(32, words), address, words * 4);
      for (int64_t word = 0; word < words; ++word)
        registers.push_back(loaded.lane(word));
    }
    fragments.push_back(makeVector(e, registers));
  }
  return fragments;
}
