//===- Traversal.h - Which thread has which chunk -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_TARGETS_GPU_TRAVERSAL_H
#define QUANTIR_LIB_TARGETS_GPU_TRAVERSAL_H

#include "quantir/Codegen/Tensors.h"
#include "quantir/Targets/GPU/Launch.h"

namespace quantir::device {

/// The most threads that share a patch.
constexpr int64_t kLargeTeam = 512;

/// Of integers that are not negative.
Expr floorDiv(Expr lhs, int64_t rhs);

/// An i64 that device code divides by with a multiplication. It is made on the
/// host. Its product with a dividend must be less than 2^64.
class Divisor {
public:
  Divisor(Emitter &e, Expr divisor);

  /// The quotient and the remainder.
  std::pair<Expr, Expr> divide(Expr dividend) const;

private:
  Expr divisor;
  Expr reciprocal;
};

/// Where a chunk starts, in i64. If it does not exist, this is the place of
/// another chunk of its patch, so that loads need no branch.
struct Spot {
  Expr matrix;
  /// Within the matrix, and counted through all.
  Expr local;
  Expr row;
  Expr column;
  Expr exists;
};

/// The index of the scale at `spot`.
Expr getBlockAt(const Scales &scales, const Spot &spot);

/// The part of a tensor that a team of threads shares.
struct Patch {
  /// Either may be `Format::kAll`.
  int64_t rows;
  int64_t columns;
  /// The elements of a chunk.
  int64_t width;
  /// A power of two. Neighbouring threads have neighbouring chunks.
  int64_t team = 1;
  /// The chunks that a thread loads at once.
  int64_t held = 1;
  /// So many of those are neighbours, and all exist or none does.
  int64_t run = 1;

  /// Part of a row, for work that needs no more than `lanes` to meet.
  static Patch getStrip(int64_t width, int64_t held, int64_t lanes = 1);
  /// This one with the team for so many `chunks`, of no fewer threads than it
  /// has. Each holds about `held`, and in a large patch up to twice as many.
  /// `multiple` divides the length of a row.
  Patch share(int64_t chunks, int64_t multiple) const;
  /// In one patch of `shape`, as if it were not at an edge.
  Expr countChunks(const RowShape &shape) const;
};

/// Covers a tensor with patches. It is made on the host.
class Traversal {
public:
  /// A thread's part in it.
  struct Share {
    /// The chunks that it holds.
    llvm::SmallVector<Spot> spots;
    /// Its place in the team, as an i32.
    Expr member;
    /// Whether the team has a patch, if only an empty one.
    Expr exists;
    Expr matrix, down, across;
  };

  /// `multiple` divides the length of a row.
  Traversal(Emitter &e, const RowShape &shape, const Patch &patch,
            int64_t multiple);

  int64_t getThreads() const { return std::max(patch.team, kThreads); }
  Expr getWorkgroups() const { return workgroups; }
  /// In a patch, and in a row.
  Expr countChunks() const { return chunks; }
  Expr countColumns() const { return shape.columns; }

  Share getShare(Workgroup &group) const;
  /// Loops over the thread's chunks that it does not hold.
  Exprs forEachOther(
      const Share &share, llvm::ArrayRef<Expr> values,
      llvm::function_ref<Exprs(const Spot &, llvm::ArrayRef<Expr>)> body) const;

  const Patch patch;
  const int64_t multiple;

private:
  Spot locate(const Share &share, Expr first) const;

  Emitter &e;
  RowShape shape;
  /// The patches of a matrix, and those of a workgroup.
  Expr down, across;
  int64_t teamsDown, teamsAcross;
  Expr chunks, workgroups;
  Divisor groupsDown, groupsAcross, chunksPerRow;
};

/// `shape` as one matrix, unless the blocks of `format` tell matrices apart.
RowShape arrangeRows(RowShape shape, const Format &format);

/// Calls `emit` with what divides `columns`. For a dynamic length it does so
/// twice, and the host picks: for whole chunks, and for any row.
void forEachAlignment(
    Emitter &e, Expr columns, int64_t width,
    llvm::function_ref<void(llvm::StringRef suffix, int64_t multiple)> emit);

} // namespace quantir::device

#endif // QUANTIR_LIB_TARGETS_GPU_TRAVERSAL_H
