//===- TmaRing.h - Stages that TMA fills ----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_TARGETS_NVIDIA_TMARING_H
#define QUANTIR_LIB_TARGETS_NVIDIA_TMARING_H

#include "Async.h"
#include "quantir/Targets/GPU/Stage.h"

namespace quantir::device::nvidia {

/// The threads of a `TmaRing::run` with one or two warpgroups of consumers.
int64_t countRingThreads(int64_t consumerWarps);

/// Like `fitStages`, for a `TmaRing`, whose barriers it leaves room for.
Tiling fitRing(const Method &method, const Chip &chip, Tiling tiling,
               int64_t rowBytes, int64_t maxStages, int64_t reserved = 0);

/// The workgroups of a persistent launch: the fewest that need no more turns
/// than a full chip would.
Expr countPersistentGroups(Launcher &launcher, const Plan &plan);

/// A ring of stages, which one thread fills for all the work of a persistent
/// workgroup. At each step of the same work, consumers do:
///
///     ring.awaitFull(cursor);
///     ... read ring.getStage(cursor) ...
///     ring.release(cursor);
///
/// 4-bit values that have a byte each in the layout come as `PaddedNibbles`.
class TmaRing : public BarrierRing {
public:
  /// The descriptors of an operand. Absent parts are null.
  struct Maps {
    Expr values;
    Expr scales;
    Expr zeroPoints;
  };
  /// What the host prepares, before the launch.
  struct Source {
    Source(Launcher &launcher, const Plan &plan, const StageLayout &layout);

    const Plan &plan;
    StageLayout layout;
    Maps lhs;
    Maps rhs;
  };

  /// A stage is empty after `releases` arrivals. All threads must get here, and
  /// then meet at a barrier. Allocating other memory first may waste 1 KiB.
  TmaRing(Workgroup &group, const Source &source, int64_t releases);

  const StageLayout &getLayout() const { return source.layout; }
  Expr getStage(Expr cursor) const;
  /// Arrives once for a warp, all of whose lanes have read the stage. TMA can
  /// overtake loads that are still under way: `fenceAsyncProxy` ends those.
  void release(Expr cursor, Expr condition = {}) const;

  using Step = llvm::function_ref<Exprs(Expr step, Expr cursor,
                                        llvm::ArrayRef<Expr> values)>;
  /// Runs `body` on each i32 step of `work`, carrying `values` through. The
  /// last of them is the cursor, which `body` gets apart and does not return.
  Exprs forEachStep(const Work &work, llvm::ArrayRef<Expr> values,
                    Step body) const;
  /// The whole job of the producer, which is one thread.
  void produce(Expr workgroups) const;

  /// The first `releases` warps multiply, with most of the registers, and the
  /// next one produces. `consume` is like the body of `Schedule::forEach`, with
  /// the cursor as its value.
  void run(Expr workgroups, Expr warp,
           llvm::function_ref<Expr(const Work &, Expr cursor)> consume) const;

private:
  void fill(const Work &work, Expr step, Expr cursor) const;

  Workgroup &group;
  const Source &source;
  int64_t releases;
  Expr stages;
};

} // namespace quantir::device::nvidia

#endif // QUANTIR_LIB_TARGETS_NVIDIA_TMARING_H
