//===- Kronecker.cpp - Sizes of Kronecker factors -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantir/Numerics/Kronecker.h"

using namespace quantir;

llvm::Expected<KroneckerFactors> quantir::chooseKroneckerFactors(int64_t size) {
  auto refuse = [&](const llvm::Twine &reason) {
    return llvm::createStringError(
        "no Kronecker factors for K = " + llvm::Twine(size) + ": " + reason);
  };
  if (size < 1)
    return refuse("K must be positive");
  if (size % 4 == 2)
    return refuse("the factors must be both even or both odd, which is "
                  "impossible when K = 2 mod 4");
  for (int64_t right = 1; right <= kMaxKroneckerFactor; ++right) {
    int64_t left = size / right;
    if (left * right == size && left <= right && (right - left) % 2 == 0)
      return KroneckerFactors{left, right};
  }
  return refuse("every pair of equal parity has a factor over " +
                llvm::Twine(kMaxKroneckerFactor));
}

bool quantir::isKroneckerFormat(const Format &format) {
  if (format.blockRows != 1 || format.zeroPoint ||
      format.outer != OuterScale::None)
    return false;
  if (format.element == Element::E2M1)
    return format.scale == Element::E8M0 && format.blockColumns == 32;
  return format.element == Element::INT4 && format.scale == Element::F32 &&
         format.blockColumns == Format::kAll;
}
