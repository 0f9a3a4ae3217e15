//===- WarpgroupProduct.h - A tile's sums by wgmma ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_TARGETS_NVIDIA_WARPGROUPPRODUCT_H
#define QUANTIR_LIB_TARGETS_NVIDIA_WARPGROUPPRODUCT_H

#include "TmaRing.h"
#include "Wgmma.h"

#include <map>

namespace quantir::device::nvidia {

/// Multiplies the stages of one work. Warpgroups share out the rows of `a` in
/// blocks of 64, and each takes all of `b`.
class WarpgroupProduct {
public:
  /// `warp` counts from the first one that multiplies.
  WarpgroupProduct(Emitter &e, const Plan &plan, const TmaRing &ring,
                   const Work &work, Expr warp, Expr lane);

  /// Consumes the stages from `cursor` on, and returns the cursor after them.
  Expr run(Expr cursor);
  /// After that, the sums in parts of one block by up to `width` rows of `b`.
  llvm::SmallVector<Sums, 0> getSums(int64_t width) const;

private:
  struct Operand {
    const Side &side;
    const StageLayout::Operand &staged;
    /// Where the tile starts in the operand's planes.
    Expr first;
    bool isWeight;
    /// The row of the tile that the thread's first sum belongs to.
    Expr row = {};

    /// An input's blocks start anew with each of its matrices, at any row.
    bool hasUniformScale(int64_t rows) const {
      return isWeight && side.hasUniformScale(rows);
    }
  };
  /// Wgmmas that are committed together: a block of `a` by `n` rows of `b` from
  /// `column` on, over `depth` of the stage's K from `k` on.
  struct Group {
    int64_t block;
    int64_t column;
    int64_t k;
  };

  Operand getOperand(bool isWeight) const;
  llvm::SmallVector<Group> listGroups() const;
  int64_t countTotals() const { return blocks * b.staged.rows / 2; }
  llvm::MutableArrayRef<Expr> getTotals(const Group &group);
  llvm::MutableArrayRef<Expr> getPartials(int64_t set);

  Expr loadCode(const Operand &operand, const StagedPlane &plane, int64_t row,
                int64_t k) const;
  Exprs getA(int64_t block, int64_t k);
  void start(const Group &group, llvm::MutableArrayRef<Expr> sums);
  Exprs loadScales(const Group &group) const;

  void accumulate(Expr step, Expr previous);
  void promote(Expr cursor);

  Emitter &e;
  const Plan &plan;
  const TmaRing &ring;
  const Work &work;
  Expr lane;
  Operand a;
  Operand b;
  int64_t blocks;
  /// The first rows of `a` that the warpgroup and the warp take.
  Expr groupRow;
  Expr warpRow;
  int64_t n;
  /// The K of a group, and of the groups that add to the same registers.
  int64_t depth;
  int64_t span;
  /// The sets of partial sums.
  int64_t sets = 0;
  /// The totals, block after block as a wgmma over all of `b` would leave them,
  /// and then the partial sums.
  Exprs registers;

  /// The stage at hand, and its widened fragments by block and k.
  Expr stage;
  std::map<Position, Exprs> widened;
};

} // namespace quantir::device::nvidia

#endif // QUANTIR_LIB_TARGETS_NVIDIA_WARPGROUPPRODUCT_H
