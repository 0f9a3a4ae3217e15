//===- Timing.h - Timing two contenders side by side ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_BENCHMARKS_TIMING_H
#define QUANTIR_BENCHMARKS_TIMING_H

#include "Contender.h"

#include <chrono>

namespace quantir::benchmark {

template <typename Function>
double measureSeconds(Function &&function) {
  using Clock = std::chrono::steady_clock;
  Clock::time_point start = Clock::now();
  function();
  return std::chrono::duration<double>(Clock::now() - start).count();
}

/// Hot reuses one weight. Cold cycles through more than any cache holds, as
/// decoding with a whole model does.
enum class Cache : uint8_t { Hot, Cold };

struct Comparison {
  /// The median, over the rounds, of our time divided by theirs.
  double ratio;
  /// Seconds for one product in each side's best round.
  double ours, theirs;
  /// Whether the rounds differ so much that the cores must have been shared.
  bool noisy;
};

/// Checks both results, then times the two in turns, so that a drift in the
/// machine's speed cancels.
llvm::Expected<Comparison> compare(const Problem &problem, Contender &ours,
                                   Contender &theirs, Cache cache,
                                   unsigned rounds);

} // namespace quantir::benchmark

#endif // QUANTIR_BENCHMARKS_TIMING_H
