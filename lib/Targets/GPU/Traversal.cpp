//===- Traversal.cpp - Which thread has which chunk -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Traversal.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::device;

/// This many neighbouring threads stay in one row, to read whole cache lines.
constexpr int64_t kLanesPerRow = 16;

static Expr divideUnsigned(Expr lhs, Expr rhs) {
  ImplicitLocOpBuilder &builder = lhs.getBuilder();
  return {builder,
          builder.createOrFold<arith::DivUIOp>(Value(lhs), Value(rhs))};
}

Expr device::floorDiv(Expr lhs, int64_t rhs) {
  return divideUnsigned(lhs, lhs.like(rhs));
}

Divisor::Divisor(Emitter &e, Expr divisor) : divisor(max(divisor, 1)) {
  if (!divisor.getConstant())
    reciprocal = divideUnsigned(e.i64(-1), this->divisor);
}

std::pair<Expr, Expr> Divisor::divide(Expr dividend) const {
  ImplicitLocOpBuilder &builder = dividend.getBuilder();
  // The reciprocal is rounded down, which adding one makes up for.
  Expr quotient =
      reciprocal
          ? Expr(builder, arith::MulUIExtendedOp::create(
                              builder, Value(dividend + 1), Value(reciprocal))
                              .getHigh())
          : divideUnsigned(dividend, divisor);
  return {quotient, dividend - quotient * divisor};
}

static Expr findBlock(Expr position, int64_t block) {
  return block == Format::kAll ? position.like(0) : floorDiv(position, block);
}

static Expr countBlocks(Expr extent, int64_t block) {
  return block == Format::kAll ? extent.like(1) : ceilDiv(extent, block);
}

/// The extent of the blocks along a dimension; constant where that can be.
static Expr getBlockExtent(Expr extent, int64_t block) {
  if (block == Format::kAll)
    return extent;
  return extent.getConstant() ? min(extent, block) : extent.like(block);
}

Expr device::getBlockAt(const Scales &scales, const Spot &spot) {
  const Format &format = scales.format;
  if (format.isPerTensor())
    return spot.row.like(0);
  Expr band = format.blockRows == 1
                  ? spot.row
                  : spot.matrix * scales.countBands() +
                        findBlock(spot.local, format.blockRows);
  return band * scales.countBlocksPerRow() +
         findBlock(spot.column, format.blockColumns);
}

Patch Patch::getStrip(int64_t width, int64_t held, int64_t lanes) {
  int64_t team = std::max(lanes, kLanesPerRow);
  return {1, team * held * width, width, team, held};
}

Patch Patch::share(int64_t chunks, int64_t multiple) const {
  int64_t threads =
      chunks > 2 * held * kThreads
          ? kLargeTeam
          // A lone thread would write half of each sector at a time.
          : std::clamp<int64_t>(llvm::divideCeilSigned(chunks, held),
                                std::clamp<int64_t>(chunks, 1, 2), kThreads);
  threads = std::max<int64_t>(llvm::PowerOf2Ceil(threads), team);
  // Small units would take a register each.
  int64_t most = multiple % 4 == 0 ? 2 * held : 1;
  return {
      rows, columns, width, threads,
      std::clamp<int64_t>(llvm::divideCeilSigned(chunks, threads), 1, most)};
}

Expr Patch::countChunks(const RowShape &shape) const {
  return getBlockExtent(shape.height, rows) *
         ceilDiv(getBlockExtent(shape.columns, columns), width);
}

/// The least power of two that covers `count`, up to `most`.
static int64_t cover(Expr count, int64_t most) {
  auto wanted =
      std::clamp<int64_t>(count.getConstant().value_or(most), 1, most);
  return static_cast<int64_t>(llvm::PowerOf2Ceil(wanted));
}

Traversal::Traversal(Emitter &e, const RowShape &shape, const Patch &patch,
                     int64_t multiple)
    : patch(patch), multiple(multiple), e(e), shape(shape),
      down(countBlocks(shape.height, patch.rows)),
      across(countBlocks(shape.columns, patch.columns)),
      teamsDown(cover(
          down,
          getThreads() / patch.team /
              cover(across, std::max<int64_t>(kLanesPerRow / patch.team, 1)))),
      teamsAcross(getThreads() / patch.team / teamsDown),
      chunks(patch.countChunks(shape)),
      workgroups(shape.matrices * ceilDiv(down, teamsDown) *
                 ceilDiv(across, teamsAcross)),
      groupsDown(e, ceilDiv(down, teamsDown)),
      groupsAcross(e, ceilDiv(across, teamsAcross)),
      chunksPerRow(e, ceilDiv(getBlockExtent(shape.columns, patch.columns),
                              patch.width)) {}

/// Brings a `position` at or past `end` back to `last`, and notes that.
static Expr limit(Expr position, Expr end, Expr last, Expr &exists) {
  Expr isInside = position < end;
  exists = exists & isInside;
  return select(isInside, position, last);
}

static bool isMultiple(Expr count, int64_t of) {
  std::optional<int64_t> known = count.getConstant();
  return of == 1 || (known && *known % of == 0);
}

Traversal::Share Traversal::getShare(Workgroup &group) const {
  Share share;
  auto [band, column] = groupsAcross.divide(group.index);
  std::tie(share.matrix, band) = shape.matrices.getConstant() == 1
                                     ? std::pair(e.i64(0), band)
                                     : groupsDown.divide(band);
  share.member = group.thread % patch.team;
  share.exists = e.i32(1).zext(1);
  Expr team = group.thread / patch.team;
  share.down = band * teamsDown + (team / teamsAcross).zext(64);
  share.across = column * teamsAcross + (team % teamsAcross).zext(64);
  if (!isMultiple(down, teamsDown))
    share.down = limit(share.down, down, down - 1, share.exists);
  if (!isMultiple(across, teamsAcross))
    share.across = limit(share.across, across, across - 1, share.exists);
  for (int64_t index = 0; index < patch.held; ++index)
    share.spots.push_back(locate(
        share,
        e.i64(index / patch.run * patch.run * patch.team + index % patch.run)));
  return share;
}

Spot Traversal::locate(const Share &share, Expr first) const {
  static_assert(Format::kAll == 0, "such a patch starts at 0");
  Spot spot{share.matrix, share.down * patch.rows, {}, {}, share.exists};
  Expr chunk = limit(first + (share.member * patch.run).zext(64), chunks,
                     max(chunks - 1, 0), spot.exists);
  if (patch.rows != 1) {
    auto [row, rest] = chunksPerRow.divide(chunk);
    spot.local = limit(spot.local + row, shape.height, max(shape.height - 1, 0),
                       spot.exists);
    chunk = rest;
  }
  spot.row = spot.matrix * shape.height + spot.local;
  spot.column = share.across * patch.columns + chunk * patch.width;
  if (patch.columns != Format::kAll && multiple % patch.columns != 0)
    spot.column = limit(spot.column, shape.columns,
                        (shape.columns - 1) & -patch.width, spot.exists);
  return spot;
}

Exprs Traversal::forEachOther(
    const Share &share, ArrayRef<Expr> values,
    function_ref<Exprs(const Spot &, ArrayRef<Expr>)> body) const {
  return e.loop(e.i64(patch.team * patch.held), chunks, patch.team, values,
                [&](Expr first, ArrayRef<Expr> carried) {
                  return body(locate(share, first), carried);
                });
}

RowShape device::arrangeRows(RowShape shape, const Format &format) {
  if (format.blockRows != 1 && !format.isPerTensor())
    return shape;
  shape.height = shape.getCount();
  shape.matrices = shape.matrices.like(1);
  return shape;
}

void device::forEachAlignment(Emitter &e, Expr columns, int64_t width,
                              function_ref<void(StringRef, int64_t)> emit) {
  if (std::optional<int64_t> known = columns.getConstant())
    return emit("", *known);
  e.when(
      eq(columns % width, 0), [&] { emit("", width); },
      [&] { emit("_ragged", 1); });
}
