//===- Groups.cpp - The tiles of a grouped product ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The table starts with the number of tiles, as an i64. From its second entry
// on, each has a tile's first row as an i64, then its expert and its rows as
// i32s.
//
//===----------------------------------------------------------------------===//

#include "Groups.h"
#include "Scan.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::device;

constexpr int64_t kEntryBytes = 16;
/// Of the plane, which follows the table.
constexpr int64_t kPlaneAlignment = 128;

Expr RowTiles::countMost(Expr m, int64_t experts, int64_t height) {
  // One row gives an expert a tile, and each further one takes `height` more.
  Expr active = min(m, experts);
  return active + (m - active) / height;
}

static Expr countTableBytes(Expr tiles) {
  return ceilDiv((tiles + 1) * kEntryBytes, kPlaneAlignment) * kPlaneAlignment;
}

Expr RowTiles::loadCount(Emitter &e) const {
  return e.load(e.getI64Type(), table, 8);
}

static void storeEntry(Emitter &e, Expr entry, Expr row, Expr expert,
                       Expr rows) {
  e.store(row, entry, 8);
  e.store(makeVector(e, {expert, rows.zext(32)}), entry + 8, 8);
}

static Work loadEntry(Emitter &e, Expr entry, Expr tile) {
  Expr words = e.load(e.intType(64, 2), entry, kEntryBytes);
  Work work = {};
  work.batch = work.planeRow = e.i64(0);
  work.row = words.lane(0);
  work.endRow = work.row + (words.lane(1) >> 32);
  work.weightBatch = words.lane(1) & INT32_MAX;
  work.planeBatch = tile;
  return work;
}

Work RowTiles::load(Emitter &e, Expr tile) const {
  return loadEntry(e, table + (tile + 1) * kEntryBytes, tile);
}

Expr Groups::countBytes(Expr m, Expr k, int64_t experts, int64_t height,
                        const std::optional<Plane> &plane) {
  Expr tiles = RowTiles::countMost(m, experts, height);
  Expr bytes = countTableBytes(tiles);
  if (!plane)
    return bytes;
  return bytes + tiles * plane->countBands(m.like(height)) *
                     plane->countTilesAcross(k) * plane->getTileBytes();
}

/// The workgroups share the rows from `first` on.
static void clearRows(Workgroup &group, const Product &product, Expr first) {
  Emitter &e = group.e;
  const Rows &result = product.result;
  int64_t width = 128 / infoOf(result.element).bits;
  Expr share = ceilDiv(product.m - first, product.groups->most);
  first = first + group.index * share;
  e.loop(first, min(first + share, product.m), 1, [&](Expr row) {
    e.loop(group.thread.zext(64) * width, product.n, kThreads * width,
           [&](Expr column) {
             result.store(row, column, e.zero(e.intType(32, width)));
           });
  });
}

/// A main loop cannot start within a tile of the plane, as a run may. Rows past
/// the run stay unwritten, since their sums are never stored.
static void fillPlane(Workgroup &group, const Product &product,
                      const Plane &plane, const Scales &scales,
                      const Work &work) {
  // Loads that start together wait for memory only once.
  constexpr int64_t kAtOnce = 8;
  Emitter &e = group.e;
  Expr perRow = plane.countTilesAcross(product.k) * plane.layout.countColumns();
  Expr count = (work.endRow - work.row) * perRow;
  int64_t bytes = plane.getEntryBytes();
  auto split = [&](Expr index) {
    // Without a sign, the divisions are shifts.
    index = index & INT64_MAX;
    return std::pair(index / perRow, index % perRow);
  };
  auto load = [&](Expr index) {
    auto [row, block] = split(min(index, count - 1));
    Expr column = block * plane.block;
    Expr entry = plane.loadScaleEntry(
        scales, scales.getBlock(work.row + row, min(column, product.k - 1)));
    return select(column < product.k, entry, e.i32(0));
  };
  auto store = [&](Expr index, Expr entry) {
    auto [row, block] = split(index);
    Expr tile = plane.findTile(product.lhs.planeRows, product.k,
                               work.planeBatch, row, block * plane.block);
    e.store(entry.zext(bytes * 8),
            product.lhs.scales + tile + plane.layout.locate(row, block) * bytes,
            bytes);
  };
  e.loop(group.thread.zext(64), count, kThreads * kAtOnce, [&](Expr first) {
    Exprs entries;
    for (int64_t i = 0; i < kAtOnce; ++i)
      entries.push_back(load(first + i * kThreads));
    for (int64_t i = 0; i < kAtOnce; ++i) {
      Expr index = first + i * kThreads;
      e.when(index < count, [&] { store(index, entries[i]); });
    }
  });
}

Product Groups::launch(Launcher &launcher, StringRef name, Product product,
                       int64_t height) const {
  Emitter &e = launcher.getEmitter();
  Expr most = RowTiles::countMost(product.m, experts, height);
  product.groups = {workspace, height, most};
  Scales scales = product.lhs.rest;
  if (plane) {
    product.lhs.planeBatches = most;
    product.lhs.planeRows = e.i64(height);
    product.lhs.scales = workspace + countTableBytes(most);
    product.lhs.rest.scale = {};
  }

  // Each workgroup adds up all the counts, and then finds one tile.
  launcher.launch(name, most, kThreads, [&](Workgroup &group) {
    Exprs lengths = llvm::map_to_vector(loadCounts(group, counts, experts),
                                        [](Expr n) { return n.zext(64); });
    Scan rows = scan(group, lengths);
    Exprs heights;
    for (auto [length, first] : llvm::zip_equal(lengths, rows.before)) {
      length = max(min(length, product.m - first), 0);
      heights.push_back(ceilDiv(length, height));
    }
    Scan tiles = scan(group, heights);

    Expr tile = group.index, found = group.allocate(kEntryBytes);
    int64_t share = std::ssize(lengths);
    for (int64_t i = 0; i < share; ++i) {
      Expr skipped = (tile - tiles.before[i]) * height;
      e.when((skipped >= 0) & (skipped < lengths[i]), [&] {
        for (Expr entry : {found, workspace + (tile + 1) * kEntryBytes})
          storeEntry(e, entry, rows.before[i] + skipped,
                     group.thread * share + i,
                     min(lengths[i] - skipped, height));
      });
    }
    e.when(eq(group.getGlobalThread(), 0),
           [&] { e.store(tiles.total, workspace, 8); });
    if (plane) {
      group.barrier();
      e.when((tile < tiles.total) & (product.k > 0), [&] {
        fillPlane(group, product, *plane, scales, loadEntry(e, found, tile));
      });
    }
    clearRows(group, product, min(rows.total, product.m));
  });
  return product;
}
