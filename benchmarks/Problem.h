//===- Problem.h - The data that both sides multiply ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_BENCHMARKS_PROBLEM_H
#define QUANTIR_BENCHMARKS_PROBLEM_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

#include <bit>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <vector>

namespace quantir::benchmark {

/// The weight is [numOutputs, numInputs], or N x K.
inline constexpr int64_t numOutputs = 4096, numInputs = 4096;
inline constexpr int64_t maxRows = 512;

/// Zeroed, page-aligned memory. Everything that either side touches while it is
/// timed lives in one of these.
class Buffer {
public:
  explicit Buffer(size_t bytes = 0);

  template <typename T = char>
  T *data() const {
    return static_cast<T *>(memory.get());
  }
  size_t size() const { return bytes; }

private:
  size_t bytes;
  std::unique_ptr<void, void (*)(void *)> memory;
};

template <typename Function>
Buffer convert(llvm::ArrayRef<float> values, Function function) {
  using T = decltype(function(0.0F));
  Buffer buffer(values.size() * sizeof(T));
  std::ranges::transform(values, buffer.data<T>(), function);
  return buffer;
}

inline uint16_t toBF16(float value) {
  auto bits = std::bit_cast<uint32_t>(value);
  return (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

inline float fromBF16(uint16_t bits) {
  return std::bit_cast<float>(uint32_t{bits} << 16);
}

/// Seeded standard normal values, all exact in bf16.
struct Problem {
  Problem();

  /// Compares the first rows of inputs x weightᵀ with `result`. Errors are
  /// relative to the product's root mean square, and `tolerance` bounds theirs.
  llvm::Error check(llvm::ArrayRef<float> result, double tolerance) const;

  std::vector<float> inputs, weight;

private:
  /// A fixed subset of the product, in f64, as (position, value) in order.
  std::vector<std::pair<size_t, double>> samples;
};

} // namespace quantir::benchmark

#endif // QUANTIR_BENCHMARKS_PROBLEM_H
