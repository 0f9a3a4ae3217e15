//===- Models.h - What the vendors' models have in common -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_SIMULATOR_MODELS_H
#define QUANTIR_LIB_SIMULATOR_MODELS_H

#include "Machine.h"
#include "llvm/ADT/APFloat.h"

namespace quantir::sim {

/// For hints to the scheduler or the caches.
inline void doNothing(Thread &) {}

template <unsigned Axis>
void readThreadId(Thread &thread) {
  thread.setResult(thread.getId()[Axis]);
}

template <unsigned Axis>
void readBlockId(Thread &thread) {
  thread.setResult(thread.block.getId()[Axis]);
}

/// a * b + c on each 16-bit float of the operands, rounded once.
void multiplyAdd(Thread &thread, const llvm::fltSemantics &semantics);
inline void multiplyAddF16(Thread &thread) {
  multiplyAdd(thread, llvm::APFloat::IEEEhalf());
}
inline void multiplyAddBF16(Thread &thread) {
  multiplyAdd(thread, llvm::APFloat::BFloat());
}

/// The encodings of matrix operands.
enum class Element : uint8_t {
  S8,
  U8,
  S4,
  U4,
  F16,
  BF16,
  E4M3,
  E5M2,
  E4M3FNUZ,
  E5M2FNUZ,
  E2M1,
  E8M0
};

/// Decodes packed elements, the first in the lowest bits.
class Decoder {
public:
  static const Decoder &get(Element element);

  unsigned getBits() const { return bits; }
  double operator()(const void *data, unsigned index) const {
    const uint8_t *bytes =
        static_cast<const uint8_t *>(data) + index * bits / 8;
    unsigned code = bits > 8 ? bytes[0] | bytes[1] << 8 : bytes[0];
    return values[code >> (index * bits % 8) & (values.size() - 1)];
  }

private:
  explicit Decoder(const llvm::fltSemantics &semantics);
  Decoder(unsigned bits, bool isSigned);

  unsigned bits;
  std::vector<float> values;
};

/// The decoded operands of one matrix instruction. A double holds every product
/// exactly, so results are rounded once, where the hardware may round often.
template <unsigned M, unsigned N, unsigned K>
struct Product {
  double a[M][K], b[N][K];

  double at(unsigned row, unsigned column) const {
    double sums[4] = {};
    for (unsigned k = 0; k < K; k += 4)
      for (unsigned i = 0; i < 4; ++i)
        sums[i] += a[row][k + i] * b[column][k + i];
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
  }
};

inline float accumulate(float total, double sum) { return float(total + sum); }
/// Wraps around.
inline int32_t accumulate(int32_t total, double sum) {
  return int32_t(total + int64_t(sum));
}

} // namespace quantir::sim

#endif // QUANTIR_LIB_SIMULATOR_MODELS_H
