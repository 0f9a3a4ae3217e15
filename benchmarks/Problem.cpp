//===- Problem.cpp - The data that both sides multiply --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Problem.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MathExtras.h"

#include <cmath>
#include <cstring>
#include <numeric>
#include <random>

using namespace llvm;
using namespace quantir::benchmark;

static constexpr size_t pageBytes = 4096;

Buffer::Buffer(size_t bytes)
    : bytes(bytes),
      memory(std::aligned_alloc(pageBytes, alignTo(bytes + 1, pageBytes)),
             std::free) {
  if (!memory)
    reportFatalUsageError("out of memory");
  std::memset(memory.get(), 0, bytes);
}

/// Draws from a pool, since 16M calls of the distribution would take seconds.
static std::vector<float> drawNormal(size_t count, unsigned seed) {
  std::mt19937 engine(seed);
  std::normal_distribution<float> normal;
  std::vector<float> pool(1 << 16), values(count);
  for (float &value : pool)
    value = fromBF16(toBF16(normal(engine)));
  for (float &value : values)
    value = pool[engine() % (1 << 16)];
  return values;
}

Problem::Problem()
    : inputs(drawNormal(maxRows * numInputs, 1)),
      weight(drawNormal(numOutputs * numInputs, 2)) {
  // All of the first row, then a stride that reaches every tile of any kernel.
  for (size_t at = 0; at < maxRows * numOutputs; at += at < numOutputs ? 1 : 29)
    samples.emplace_back(at, 0);
#pragma omp parallel for
  for (auto &[at, sum] : samples) {
    const float *row = &inputs[at / numOutputs * numInputs];
    const float *column = &weight[at % numOutputs * numInputs];
    sum = std::transform_reduce(row, row + numInputs, column, 0.0);
  }
}

Error Problem::check(ArrayRef<float> result, double tolerance) const {
  auto wrongAt = [&](size_t at, const Twine &expected) {
    return createStringError(formatv("result [{0}, {1}] is {2}, not {3}",
                                     at / numOutputs, at % numOutputs,
                                     result[at], expected.str()));
  };
  for (size_t at = 0; at < result.size(); ++at)
    if (!std::isfinite(result[at]))
      return wrongAt(at, "finite");

  double size = std::sqrt(numInputs), squares = 0, count = 0;
  for (auto [at, expected] : samples) {
    if (at >= result.size())
      break;
    double error = (result[at] - expected) / size;
    // Rounding errors add up to a normal one, which never strays this far.
    if (std::fabs(error) > 8 * tolerance)
      return wrongAt(at, formatv("near {0}", expected));
    squares += error * error;
    ++count;
  }
  double error = std::sqrt(squares / count);
  if (error > tolerance)
    return createStringError(formatv(
        "the relative error is {0:e}, above the {1:e} that the format allows",
        error, tolerance));
  return Error::success();
}
