//===- Tcgen05Loop.h - The warps of a tcgen05 product ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_TARGETS_NVIDIA_TCGEN05LOOP_H
#define QUANTIR_LIB_TARGETS_NVIDIA_TCGEN05LOOP_H

#include "Tcgen05Shares.h"
#include "TileStore.h"
#include "TmaRing.h"

// A persistent workgroup is a pipeline of warps, joined by rings of barriers:
//
//     loader -> stages -> [wideners -> weights ->] issuer -> sums -> finishers
//
// `a` is the 128 rows of a tile that lie along the lanes of tensor memory, and
// `b` those along its columns.

namespace quantir::device::nvidia::tcgen05 {

/// Emits the device function.
class Loop {
public:
  static void launch(Launcher &launcher, llvm::StringRef name,
                     const Plan &plan);

private:
  /// An operand of the instruction.
  struct Input {
    const Side &side;
    const StageLayout::Operand &staged;
    /// Where a tile's rows start in the operand's planes.
    Expr Work::*first;
    int64_t scales;
  };

  Loop(Workgroup &group, const TmaRing::Source &source, const ResultMap &result,
       const Shares &shares, Expr workgroups);

  void prepare();
  void dispatch();

  Expr getSums(Expr cursor) const;
  Expr getWeights(Expr cursor) const;
  /// The i32 rows of `b` that `work` needs, in whole chunks.
  Expr countLiveRows(const Work &work) const;
  Expr isLive(Expr column, Expr live) const;
  /// The calling thread's lane of tensor memory.
  Expr getRow() const { return group.thread & (kLanes - 1); }
  /// For a warp that has loaded from the stage.
  void releaseStage(Expr cursor) const;
  /// Arrives once for a warp, which is done with its part of tensor memory.
  void handOver(Barrier barrier) const;
  /// The i32 entry of a plane, for an i32 row of the tile and k of the stage.
  Expr loadEntry(const StagedPlane &plane, Expr stage, Expr first, Expr row,
                 Expr k) const;

  void widen() const;
  Exprs widenStage(const Work &work, Expr stage, Expr share) const;

  void issue() const;
  void copyScales(const Input &input, Expr stage) const;
  Expr getScales(const Input &input, int64_t k) const;
  void multiply(Expr stage, Expr weight, Expr sum, Expr n, int64_t k,
                Expr adds) const;

  void drain() const;
  void promote() const;
  Exprs addRun(const Work &work, Expr live, Expr cursor, Expr k, Expr sum,
               llvm::ArrayRef<Expr> totals) const;
  Expr loadScale(const Input &input, const Work &work, Expr stage, Expr row,
                 Expr k) const;
  Expr loadChunkScales(const Work &work, Expr stage, Expr column, Expr k) const;
  Expr loadChunk(Expr sum, Expr column) const;

  void storeChunk(const Work &work, Expr column, Expr chunk) const;
  void storeSquare(const Work &work, Expr column, Expr chunk) const;
  Sums transpose(Expr column, Expr chunk) const;

  Workgroup &group;
  Emitter &e;
  const Plan &plan;
  const StageLayout &layout;
  const ResultMap &result;
  const Shares &shares;
  Expr workgroups;
  Input a;
  Input b;

  TmaRing stages;
  BarrierRing sums;
  BarrierRing weights;
  Expr warp;
  /// A finisher's shared memory.
  Expr buffer;
  /// The address of column 0.
  Expr memory;
};

} // namespace quantir::device::nvidia::tcgen05

#endif // QUANTIR_LIB_TARGETS_NVIDIA_TCGEN05LOOP_H
