//===- Ranking.cpp - Choosing among kernels -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantir/Selection/Ranking.h"
#include "mlir/IR/Operation.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace quantir;

static Fit judge(const Kernel &kernel, Operation *op, const Chip &chip) {
  if (kernel.op != op->getName().getStringRef())
    return Fit::rejected("implements " + kernel.op);
  if (!kernel.chips.empty() && !llvm::is_contained(kernel.chips, chip.name))
    return Fit::rejected("needs " + llvm::join(kernel.chips, " or ") +
                         ", not " + chip.name);
  if (kernel.family != chip.family)
    return Fit::rejected("is not for " + chip.name + "'s family of chips");
  return kernel.fit(op, chip);
}

Ranking quantir::rankKernels(Operation *op, const Chip &chip,
                             std::optional<Objective> objective,
                             const Kernel *forced) {
  Ranking ranking;
  for (const Kernel &kernel :
       KernelRegistry::get(op->getContext()).getKernels())
    if (&kernel == forced || (kernel.family == chip.family &&
                              kernel.op == op->getName().getStringRef()))
      ranking.candidates.push_back(
          {&kernel, judge(kernel, op, chip), "",
           static_cast<int>(ranking.candidates.size())});

  auto tagged = [&](const Candidate &candidate) {
    return objective && llvm::is_contained(candidate.kernel->tags, *objective);
  };
  auto score = [&](const Candidate &candidate) {
    return std::tuple(candidate.kernel == forced,
                      candidate.fit.kind != Fit::Rejected, tagged(candidate),
                      candidate.kernel->priority, -candidate.order);
  };
  llvm::sort(ranking.candidates, [&](const Candidate &a, const Candidate &b) {
    return score(a) > score(b);
  });

  for (Candidate &candidate : ranking.candidates) {
    const Candidate &best = ranking.candidates.front();
    if (candidate.fit.kind == Fit::Rejected)
      candidate.loss = candidate.fit.detail;
    else if (&candidate == &best)
      continue;
    else if (forced)
      candidate.loss = "could run it, but " + forced->name + " was asked for";
    else if (objective && tagged(best) && !tagged(candidate))
      candidate.loss = ("lacks the tag '" + spell(*objective) + "'").str();
    else if (candidate.kernel->priority < best.kernel->priority)
      candidate.loss =
          llvm::formatv("priority {0} is below {1}", candidate.kernel->priority,
                        best.kernel->priority);
    else
      candidate.loss = "has the same priority, and was registered later";
  }
  return ranking;
}

const Candidate *Ranking::getWinner() const {
  return candidates.empty() || !candidates.front().loss.empty()
             ? nullptr
             : &candidates.front();
}

std::string Ranking::describeLosers() const {
  std::string text;
  for (const Candidate &candidate : candidates)
    if (!candidate.loss.empty())
      text += "\n  not " + candidate.kernel->name + ": " + candidate.loss;
  return text;
}
