//===- Attention.h - How threads share a step of decoding -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_TARGETS_GPU_ATTENTION_H
#define QUANTIR_LIB_TARGETS_GPU_ATTENTION_H

#include "Casts.h"
#include "Softmax.h"

namespace quantir::device {

/// A team of neighbouring lanes has the channels of a token between them, for a
/// tile of the heads that share it. A workgroup has a team for each of its
/// tiles, and that as often as fits, each time for other tokens.
///
/// All but the op's own sizes are powers of two.
struct AttentionPlan {
  /// Few, since each takes most of the registers that a thread can have.
  static constexpr int64_t kThreads = 128;

  AttentionPlan(AttentionOp op, const Chip &chip);

  /// The threads that work on the same tokens.
  int64_t getCrew() const { return lanes * tiles; }
  /// The tokens that a workgroup takes in one turn.
  int64_t getStep() const { return kThreads / getCrew() * tokens; }
  /// The workgroups that it takes to cover the heads of a group.
  int64_t countPasses() const {
    return llvm::divideCeilSigned(groupSize, heads * tiles);
  }

  Element element;
  int64_t pageSize;
  /// The heads of the caches, and the query's heads for each.
  int64_t groups;
  int64_t groupSize;
  int64_t depth;

  /// The channels of a lane, and the lanes of a team.
  int64_t width;
  int64_t lanes;
  /// The heads of a tile, and the tiles of a workgroup.
  int64_t heads;
  int64_t tiles;
  /// The neighbouring tokens that a team takes in one turn.
  int64_t tokens;
};

/// The operands that `attend` reads. It is made on the host.
struct AttentionInputs {
  AttentionInputs(Emitter &e, AttentionOp op, const StepArguments &arguments);

  Rows query;
  Rows keyScale;
  std::optional<Rows> keyOffset;
  float factor;
  Expr keys;
  Expr values;
  Expr pages;
  /// In the caches, and in a row of `pages`.
  Expr pageCount;
  Expr pagesPerSequence;
};

/// The part of the work that a workgroup has, in i64.
struct AttentionTask {
  Expr sequence;
  Expr group;
  /// Within the group.
  Expr firstHead;
  /// Its tokens, at least one. `begin` is a multiple of the plan's step.
  Expr begin;
  Expr end;
};

/// Runs a team's tokens. For each i it gives this lane's channels of head
/// i ^ (thread % heads) of its tile, as sums of the values' codes.
llvm::SmallVector<Softmax> attend(Workgroup &group, const Vendor &vendor,
                                  const AttentionPlan &plan,
                                  const AttentionInputs &inputs,
                                  const AttentionTask &task);

} // namespace quantir::device

#endif // QUANTIR_LIB_TARGETS_GPU_ATTENTION_H
