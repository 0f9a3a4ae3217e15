//===- Ranking.h - Choosing among kernels ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_SELECTION_RANKING_H
#define QUANTIR_SELECTION_RANKING_H

#include "quantir/Numerics/Spelling.h"
#include "quantir/Selection/Kernel.h"

namespace quantir {

template <>
struct Spelling<Objective> {
  static constexpr std::array words = {"latency", "throughput", "determinism"};
};

/// One kernel's standing for one op.
struct Candidate {
  const Kernel *kernel;
  Fit fit;
  /// Why it is not the winner; empty for the winner.
  std::string loss;
  /// Its place in the order of registration, which breaks ties.
  int order;
};

struct Ranking {
  /// Every kernel of the op's kind and the chip's family, best first.
  llvm::SmallVector<Candidate> candidates;

  /// Null if no kernel can run the op.
  const Candidate *getWinner() const;
  /// A line for each kernel that lost, each after a line break.
  std::string describeLosers() const;
};

/// Filters the kernels for the primitive `op`, then ranks them by `objective`
/// and priority. `forced` wins if it passes the filters; if not, none does.
Ranking rankKernels(mlir::Operation *op, const Chip &chip,
                    std::optional<Objective> objective = std::nullopt,
                    const Kernel *forced = nullptr);

} // namespace quantir

#endif // QUANTIR_SELECTION_RANKING_H
