//===- Fragments.cpp - Fragment layouts and shared tiles ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "quantir/Targets/GPU/Vendor.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::device;

using Digits = ArrayRef<FragmentLayout::Digit>;

static int64_t countNumbers(Digits digits) {
  int64_t count = 1;
  for (const FragmentLayout::Digit &digit : digits)
    count *= digit.extent;
  return count;
}

template <typename Integer>
static std::pair<Integer, Integer> locate(Digits digits, Integer number) {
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

Expr SharedTile::getAddress(Expr row, Expr byte) const {
  if (rowBytes > 16) {
    int64_t rowsPerLine = std::max<int64_t>(bankBytes / rowBytes, 1);
    int64_t chunks = std::min(rowBytes, bankBytes) / 16;
    byte = byte ^ (row / rowsPerLine % chunks * 16);
  }
  return base + (row * rowBytes + byte);
}

SharedTile SharedTile::dropRows(int64_t rows) const {
  assert((rowBytes <= 16 || rows % (bankBytes / 16) == 0) &&
         "breaks the permutation");
  return {base + rows * rowBytes, rowBytes, bankBytes};
}

Expr device::makeVector(Emitter &e, ArrayRef<Expr> lanes) {
  return e.wrap(vector::FromElementsOp::create(
      e, Emitter::vectorOf(llvm::size(lanes), lanes[0].getType()),
      SmallVector<Value>(lanes)));
}

Exprs device::loadFragments(Emitter &e, const FragmentRead &read) {
  const FragmentLayout &layout = read.operand.layout;
  int64_t bits = infoOf(read.operand.element).bits;
  int64_t run = std::min(layout.countAdjacent(), 128 / bits);
  int64_t words = run * bits / 32;
  auto [row, column] = layout.ofLane(read.lane);

  Exprs fragments;
  for (int64_t index = 0; index < read.count; ++index) {
    SharedTile tile = read.tile.dropRows(index * read.rows);
    Exprs registers;
    for (int64_t value = 0; value < layout.countValues(); value += run) {
      Position at = layout.ofValue(value);
      Expr address = tile.getAddress(
          read.row + row + at.row, (column + at.column) * bits / 8 + read.byte);
      Expr loaded = e.load(e.intType(32, words), address, words * 4);
      for (int64_t word = 0; word < words; ++word)
        registers.push_back(loaded.lane(word));
    }
    fragments.push_back(makeVector(e, registers));
  }
  return fragments;
}
