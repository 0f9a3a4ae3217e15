//===- Timing.cpp - Timing two contenders side by side --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Timing.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

#include <cmath>
#include <cstring>

using namespace llvm;
using namespace quantir::benchmark;

static constexpr size_t coldBytes = 400'000'000;
static constexpr double turnSeconds = 0.015;

static double median(std::vector<double> values) {
  sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

namespace {

/// A contender and the copies of its weight that it cycles through.
class Side {
public:
  Side(Contender &contender, Cache cache) : contender(contender) {
    const Buffer &original = contender.prepared;
    size_t count =
        cache == Cache::Cold ? divideCeil(coldBytes, original.size()) : 1;
    for (size_t i = 0; i < count; ++i)
      std::memcpy(copies.emplace_back(original.size()).data(), original.data(),
                  original.size());
    // A copy that led back to the original would not be cold. Now it fails.
    std::memset(original.data(), 0, original.size());
  }

  Error check(const Problem &problem) {
    run();
    if (Error error = problem.check(contender.getResult(), contender.tolerance))
      return createStringError(contender.implementation + ": " +
                               toString(std::move(error)));
    return Error::success();
  }

  /// Returns the seconds per product.
  double takeTurn() {
    // The first run takes the caches back from the other side.
    double first = measureSeconds([&] { run(); });
    int count = std::ceil(turnSeconds / first);
    double seconds = measureSeconds([&] {
      for (int i = 0; i < count; ++i)
        run();
    });
    return turns.emplace_back(seconds / count);
  }

  double getBest() const { return *min_element(turns); }
  bool isNoisy() const { return median(turns) > 1.5 * getBest(); }

private:
  void run() { contender.run(copies[runs++ % copies.size()]); }

  Contender &contender;
  std::vector<Buffer> copies;
  size_t runs = 0;
  std::vector<double> turns;
};

} // namespace

Expected<Comparison> quantir::benchmark::compare(const Problem &problem,
                                                 Contender &ours,
                                                 Contender &theirs, Cache cache,
                                                 unsigned rounds) {
  Side us(ours, cache), them(theirs, cache);
  if (Error error = joinErrors(us.check(problem), them.check(problem)))
    return error;
  std::vector<double> ratios;
  for (unsigned round = 0; round < rounds; ++round) {
    double ourSeconds = us.takeTurn();
    ratios.push_back(ourSeconds / them.takeTurn());
  }
  return Comparison{median(ratios), us.getBest(), them.getBest(),
                    us.isNoisy() || them.isNoisy()};
}
