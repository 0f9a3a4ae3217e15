//===- Kronecker.h - Sizes of Kronecker factors ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_NUMERICS_KRONECKER_H
#define QUANTIR_NUMERICS_KRONECKER_H

#include "quantir/Numerics/Format.h"
#include "llvm/Support/Error.h"

#include <cstdint>

namespace quantir {

constexpr int64_t kMaxKroneckerFactor = 256;

struct KroneckerFactors {
  int64_t left;
  int64_t right;
};

/// The closest pair of equal parity with left <= right and left * right ==
/// `size`, which is what FlatQuant checkpoints use.
llvm::Expected<KroneckerFactors> chooseKroneckerFactors(int64_t size);

/// Whether a Kronecker transform can quantize to `format`: MXFP4, or int4 with
/// an f32 scale per row.
bool isKroneckerFormat(const Format &format);

} // namespace quantir

#endif // QUANTIR_NUMERICS_KRONECKER_H
