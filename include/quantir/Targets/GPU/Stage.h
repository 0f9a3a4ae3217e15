//===- Stage.h - One step of K in shared memory ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_TARGETS_GPU_STAGE_H
#define QUANTIR_TARGETS_GPU_STAGE_H

#include "quantir/Targets/GPU/Product.h"

namespace quantir::device {

/// The tiles of a plane that a stage needs, band after band.
struct StagedPlane {
  const Plane *plane = nullptr;
  int64_t offset = 0;
  int64_t bands = 0;
  int64_t tilesAcross = 0;
  /// Less than a tile where only `rows` of a single column are needed. Those
  /// start `getFirstByte` into their tile.
  int64_t tileBytes = 0;
  int64_t rows = 0;

  explicit operator bool() const { return plane; }
  int64_t getBytes() const { return bands * tilesAcross * tileBytes; }
  /// For a tile of the product that starts at the i64 `firstRow`.
  Expr getFirstByte(Expr firstRow) const;
  /// The offset in the stage of the entry for the i32 `row` of that tile and
  /// element `k` of the stage.
  Expr locate(Expr firstRow, Expr row, Expr k) const;
};

/// Where the parts of a stage lie. Values come first, each aligned for TMA.
struct StageLayout {
  struct Operand {
    int64_t offset;
    int64_t rows;
    int64_t rowBytes;
    StagedPlane scales = {};
    StagedPlane zeroPoints = {};
  };

  /// Where a tiling's rows pass those of a tile of scales, or fall short of a
  /// tile of several columns, the larger must be a multiple of the smaller.
  StageLayout(const Method &method, const Tiling &tiling);

  SharedTile getValues(const Operand &operand, Expr stage) const {
    return {stage + operand.offset, operand.rows, operand.rowBytes, bankBytes};
  }

  Operand lhs;
  Operand rhs;
  int64_t bankBytes;
  /// A multiple of the alignment of both tiles.
  int64_t bytes = 0;
};

/// Multiplies stages with an instruction that one wave runs on registers.
class WaveProduct {
public:
  /// `thread` counts from the first wave that multiplies.
  WaveProduct(Emitter &e, const Plan &plan, const Work &work, Expr thread)
      : WaveProduct(e, plan, work, thread, {plan.method, plan.tiling}) {}
  WaveProduct(Emitter &e, const Plan &plan, const Work &work, Expr thread,
              const StageLayout &layout);

  /// Either may be null.
  struct Hooks {
    /// For weights that are not rows of the stage: the `words` of the wave's
    /// stored `fragment` that starts at `byte` of a row.
    llvm::function_ref<Expr(int64_t fragment, int64_t byte, int64_t words)>
        getWeights;
    /// Runs after the stage's last matrix instruction.
    llvm::function_ref<void()> afterInstructions;
  };

  /// The totals before the first stage.
  Exprs start() const;
  Exprs multiply(Expr stage, llvm::ArrayRef<Expr> before,
                 const Hooks &hooks = {}) const;
  Sums finish(llvm::ArrayRef<Expr> totals) const;

private:
  struct Reader;
  Reader getReader(bool isA, Expr stage) const;

  Emitter &e;
  const Plan &plan;
  const MatrixInstruction &instruction;
  const Work &work;
  StageLayout layout;
  /// The wave's corner in the tile, and the thread's lane, in i32.
  Expr waveRow;
  Expr waveColumn;
  Expr lane;
};

/// Copies from global to shared memory that pass by the registers.
struct AsyncCopy {
  /// Copies 16 aligned bytes, or writes zeros unless `inBounds`. The lanes of a
  /// wave write side by side.
  void (*start)(Emitter &, Expr shared, Expr global, Expr inBounds);
  /// Closes a group of copies.
  void (*commit)(Emitter &);
  /// Waits until at most the last `pending` groups are under way.
  void (*wait)(Emitter &, int64_t pending);
};

/// The main loop in which all waves copy into a ring of stages, and all
/// multiply. Without `copy`, a stage waits in registers meanwhile.
void launchCopyRing(Launcher &launcher, llvm::StringRef name, const Plan &plan,
                    const AsyncCopy *copy);

/// Completes `tiling` with as many stages as fit beside `reserved` bytes, up to
/// `maxStages`. Their rows are `rowBytes` long where three such stages fit: the
/// weight's in a tiling for few rows, and else the wider operand's.
Tiling fitStages(const Method &method, const Chip &chip, Tiling tiling,
                 int64_t rowBytes, int64_t maxStages, int64_t reserved = 0);

} // namespace quantir::device

#endif // QUANTIR_TARGETS_GPU_STAGE_H
