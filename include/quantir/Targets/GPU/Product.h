//===- Product.h - Tiles, main loops and the epilogue ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_TARGETS_GPU_PRODUCT_H
#define QUANTIR_TARGETS_GPU_PRODUCT_H

#include "quantir/Targets/GPU/Launch.h"
#include "quantir/Targets/GPU/Method.h"

// A product is a schedule of tiles, a main loop and an epilogue, and a chip
// supplies only the main loop. Rows are the result's, one for each token, and
// columns are its channels, whichever operand of the instruction they are.

namespace quantir {
class FusedEpilogue;
} // namespace quantir

namespace quantir::device {

/// A staged operand in device memory. Absent parts are null.
struct StagedRows {
  /// [batches, rows, rowBytes]. Past `rowBytes` a main loop must supply zeros,
  /// and so past a band of a plane. Past `rows` anything will do.
  Expr values;
  Expr batches;
  Expr rows;
  Expr rowBytes;
  /// The shape of the planes. It is that of the values, except in the input of
  /// a grouped product, where each tile of rows is a batch.
  Expr planeBatches;
  Expr planeRows;
  Expr scales;
  Expr zeroPoints;
  Expr rowSums;
  /// What the epilogue applies.
  Scales rest;
};

/// Where a tile starts in a staged operand's values, and in its planes.
struct Corner {
  Expr batch;
  Expr row;
  Expr planeBatch;
  Expr planeRow;
};

/// One tile, or one split of its K. All are i64.
struct Work {
  /// For rows of a dense product of `m`. It lacks its column and its K.
  static Work dense(Expr batch, Expr row, Expr m) {
    return {batch, row, {}, m, batch, batch, row, {}, {}, {}};
  }

  Corner getLhs() const { return {batch, row, planeBatch, planeRow}; }
  Corner getRhs() const { return {weightBatch, column, weightBatch, column}; }

  Expr batch;
  Expr row;
  Expr column;
  /// Rows from this one on must not be stored.
  Expr endRow;
  /// The same as `batch`, or the expert.
  Expr weightBatch;
  /// Of the input's planes.
  Expr planeBatch;
  Expr planeRow;
  Expr split;
  /// A range of stages along K, which is never empty.
  Expr firstStep;
  Expr endStep;
};

/// The tiles that cover the rows of a grouped product. Each expert's start at
/// its first row. Only the device knows them, from a table.
struct RowTiles {
  /// The most tiles that any counts can give.
  static Expr countMost(Expr m, int64_t experts, int64_t height);

  Expr loadCount(Emitter &e) const;
  /// All of a `Work` but its column and its K.
  Work load(Emitter &e, Expr tile) const;

  Expr table;
  int64_t height;
  Expr most;
};

/// A `quant.scaled_mm` as `batches` products [m, k] x [n, k], all in i64, or a
/// `quant.grouped_scaled_mm` as one whose weight has a batch for each expert. A
/// main loop sees no size of 0.
struct Product {
  StagedRows lhs;
  StagedRows rhs;
  Rows result;
  Expr batches;
  Expr m;
  Expr n;
  Expr k;
  /// A power of two that undoes the conversions of both operands.
  float factor;
  Expr alpha;
  std::optional<Rows> bias;
  /// The f32 sums [splits, batches * m, n], where K is split.
  Expr partials;
  /// The elementwise ops that follow, and the address of each of their inputs.
  const FusedEpilogue &fused;
  Exprs fusedInputs;
  /// Only a grouped product has them.
  std::optional<RowTiles> groups;

  Rows getPartials() const {
    Rows rows = result;
    rows.element = Element::F32;
    rows.base = partials;
    return rows;
  }
};

/// The share of a product that a workgroup computes at one time.
struct Tiling {
  /// It serves products of up to this many rows, and splits their K to fill the
  /// chip. With 0 it serves any.
  int64_t maxRows = 0;
  int64_t rows;
  int64_t columns;
  /// Whether the weight is the instruction's `a`.
  bool isSwapped = false;
  /// The grid of waves, or of groups of them, that multiply.
  int64_t waveRows = 1;
  int64_t waveColumns = 1;
  /// The elements of K in one stage, and the stages in shared memory.
  int64_t stageK = 0;
  int64_t stages = 0;
  /// The workgroups that fit one processor.
  int64_t residents = 1;
  /// The L2 caches that workgroups are dealt to in turn.
  int64_t chiplets = 1;
  /// A shorter split of K costs more in partial sums than it saves.
  int64_t leastSplitK = 512;

  /// Whether the rows that it is meant for fit one tile.
  bool isOneTileHigh() const { return maxRows != 0 && maxRows <= rows; }
};

/// Numbers the work of a product. It is made on the host.
class Schedule {
public:
  Schedule(const Product &product, const Tiling &tiling, Expr splits);

  /// Of a grouped product, the most that there can be.
  Expr getCount() const { return count; }
  /// Whether sums go to `Product::partials`. Often a constant.
  Expr isSplit() const { return splits > 1; }
  /// For a launch of `getCount` workgroups: runs `body` on the group's own
  /// work, if it has any.
  void forOwn(Workgroup &group,
              llvm::function_ref<void(const Work &)> body) const;
  /// For persistent workgroups: runs `body` on every `workgroups`th work from
  /// the group's own on, carrying `values` through.
  Exprs forEach(
      Workgroup &group, Expr workgroups, llvm::ArrayRef<Expr> values,
      llvm::function_ref<Exprs(const Work &, llvm::ArrayRef<Expr>)> body) const;

private:
  /// In a device function: the schedule of the tiles that there really are.
  Schedule resolve(Emitter &e) const;
  Work get(Emitter &e, Expr index) const;

  Tiling tiling;
  std::optional<RowTiles> groups;
  Expr batches, m, down, across, steps, splits, count;
};

/// What one device function is built from.
struct Plan {
  const Method &method;
  const Product &product;
  Tiling tiling;
  Schedule schedule;
};

struct MainLoop {
  /// Why it cannot run `method`; empty if it can. Null if it runs all.
  std::string (*judge)(const Method &method) = nullptr;
  /// By rising `maxRows`, and last the one for any.
  llvm::SmallVector<Tiling> (*chooseTilings)(const Method &, const Chip &);
  /// Launches a function that gives all of the schedule to the epilogue.
  void (*launch)(Launcher &, llvm::StringRef name, const Plan &);
  /// The weight's `Staging::bandRows`.
  int64_t weightBandRows = 1;
  /// The longest K that its offsets can span; 0 for any.
  int64_t maxK = 0;
};

/// Some of one thread's sums of a tile.
struct Sums {
  /// Where in the tile `positions` count from, as i32.
  Expr row;
  Expr column;
  /// Neighbours in a row should follow each other, from an aligned column on.
  llvm::SmallVector<Position> positions;
  /// An f32 for each position, with the main loop's scales applied.
  Exprs values;
};

/// The f32 results for `sums`: with the zero point, the remaining scales,
/// alpha, the bias and the fused ops. For a main loop that stores unsplit tiles
/// by itself.
Exprs finishSums(Emitter &e, const Plan &plan, const Work &work,
                 const Sums &sums);

/// Finishes and stores `sums`, or stores them as partial ones.
void emitEpilogue(Emitter &e, const Plan &plan, const Work &work,
                  const Sums &sums);

} // namespace quantir::device

#endif // QUANTIR_TARGETS_GPU_PRODUCT_H
