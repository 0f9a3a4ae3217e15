//===- Split.h - How tensor parallelism divides a layer -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_NUMERICS_SPLIT_H
#define QUANTIR_NUMERICS_SPLIT_H

#include "quantir/Numerics/Spelling.h"

namespace quantir {

/// A weight is cut along N, along K, not at all, or between its experts.
enum class Split : uint8_t { Column, Row, None, Expert };

template <>
struct Spelling<Split> {
  static constexpr std::array words = {"column", "row", "none", "expert"};
};

} // namespace quantir

#endif // QUANTIR_NUMERICS_SPLIT_H
