//===- Matmul.h - The parts of the tiling driver --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_TARGETS_GPU_MATMUL_H
#define QUANTIR_LIB_TARGETS_GPU_MATMUL_H

#include "quantir/Targets/GPU/Launch.h"
#include "quantir/Targets/GPU/Rows.h"
#include "quantir/Targets/GPU/Vendor.h"

namespace quantir::device {

/// A `quant.scaled_mm` as `batches` products [m, k] x [n, k]. Rows of every
/// operand are numbered through the batches.
struct Product {
  QuantizedRows lhs;
  QuantizedRows rhs;
  Rows result;
  Expr batches;
  Expr m;
  Expr n;
  Expr k;
  Expr alpha;
  std::optional<Rows> bias;
};

/// The longest K over which sums of (int8 - int8) * int8 stay within an i32.
constexpr int64_t kMaxIntegerK = 65536;

/// What one device function is built from, and what it may assume.
struct Plan {
  const Vendor &vendor;
  const MatrixInstruction &instruction;
  Tiling tiling;
  /// K is a multiple of this.
  int64_t kMultiple;
  /// Whether K may pass `kMaxIntegerK`.
  bool mayOverflow;

  /// The elements of K in one stage.
  int64_t getStageK() const {
    return tiling.stageBytes * 8 / infoOf(instruction.lhs.element).bits;
  }
  /// The grid of instructions that one wave runs for each step along K.
  int64_t countFragmentRows() const {
    return tiling.rows / tiling.waveRows / instruction.m;
  }
  int64_t countFragmentColumns() const {
    return tiling.columns / tiling.waveColumns / instruction.n;
  }
};

/// The part of the result that a thread works on.
struct Tile {
  /// The workgroup's corner, in i64.
  Expr batch;
  Expr row;
  Expr column;
  /// The wave's corner within that, and the thread's lane, in i32.
  Expr waveRow;
  Expr waveColumn;
  Expr lane;
};

/// One operand's rows, or those of its scales, passing through shared memory
/// in a ring of stages.
class Stream {
public:
  struct Source {
    Expr base;
    Expr rowBytes;
    /// The bytes that one copy moves, and whether rows are a multiple of that.
    int64_t chunkBytes;
    bool isAligned;
    /// The bits that count in the last byte of a row, as an i32.
    Expr lastByteMask;
  };

  /// `findRow` gives the offset in the source of an i32 row of the tile.
  Stream(Workgroup &group, const Plan &plan, int64_t rows, int64_t stageBytes,
         const Source &source, std::function<Expr(Expr)> findRow);

  /// Starts to copy stage `step`, which is all zeros past the end of the rows.
  void start(Expr step);
  /// Ends the part of the last copy that waits in registers.
  void finish();
  SharedTile getStage(Expr step) const;

private:
  /// One thread's share of a stage.
  struct Chunk {
    Expr row;
    Expr source;
    /// Null if every thread has this chunk.
    Expr isActive;
    /// What `start` left for `finish`.
    Expr target = {};
    Expr loaded = {};
    Expr inBounds = {};
  };

  void guard(const Chunk &chunk, llvm::function_ref<void()> body) const;
  void copyBytes(Expr step) const;

  const Workgroup &group;
  Emitter &e;
  const Plan &plan;
  int64_t rows;
  int64_t stageBytes;
  Source source;
  std::function<Expr(Expr)> findRow;
  Expr ring;
  /// Where this thread's chunks lie in their rows.
  Expr byte;
  llvm::SmallVector<Chunk> chunks;
};

/// Returns the f32 sums of the wave's fragments, row by row. They have met the
/// zero point and the scales that the instruction applies, and no others.
Exprs emitMainLoop(Workgroup &group, const Plan &plan, const Product &product,
                   const Tile &tile);

/// Applies the remaining scales and the bias to `sums`, and stores them.
void emitEpilogue(Emitter &e, const Plan &plan, const Product &product,
                  const Tile &tile, llvm::ArrayRef<Expr> sums);

/// The row of an operand that has `extent` rows in each batch. Past the edge it
/// is the last one, so that loads need no mask; stores skip those results.
inline Expr clampRow(const Tile &tile, Expr row, Expr extent) {
  return tile.batch * extent + min(row, extent - 1);
}

} // namespace quantir::device

#endif // QUANTIR_LIB_TARGETS_GPU_MATMUL_H
