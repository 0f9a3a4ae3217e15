//===- Spelling.h - The words for enumerators -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_NUMERICS_SPELLING_H
#define QUANTIR_NUMERICS_SPELLING_H

#include "quantir/Numerics/Recipe.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

#include <array>

namespace quantir {

/// `Spelling<E>::words[i]` names E's enumerator i, in IR and in recipe names.
template <typename Enum>
struct Spelling;

template <>
struct Spelling<Rounding> {
  static constexpr std::array words = {"nearest_even", "nearest_away"};
};
template <>
struct Spelling<ScaleRule> {
  static constexpr std::array words = {"floor", "even", "rceil", "ceil"};
};
template <>
struct Spelling<OuterScale> {
  static constexpr std::array words = {"none", "tensor", "row"};
};
template <>
struct Spelling<Strategy> {
  static constexpr std::array words = {"dynamic", "static", "delayed",
                                       "trainable", "qat-w4a16"};
};
template <>
struct Spelling<Transform> {
  static constexpr std::array words = {"none", "kronecker"};
};

template <>
struct Spelling<AmaxRule> {
  static constexpr std::array words = {"max", "most_recent"};
};

template <typename Enum>
llvm::StringRef spell(Enum value) {
  return Spelling<Enum>::words[static_cast<size_t>(value)];
}

template <typename Enum>
std::optional<Enum> parseWord(llvm::StringRef word) {
  for (auto [index, known] : llvm::enumerate(Spelling<Enum>::words))
    if (word.equals_insensitive(known))
      return static_cast<Enum>(index);
  return std::nullopt;
}

/// Every word, separated by commas, for error messages.
template <typename Enum>
std::string allowedWords() {
  return llvm::join(
      llvm::SmallVector<llvm::StringRef>(llvm::ArrayRef(Spelling<Enum>::words)),
      ", ");
}

} // namespace quantir

#endif // QUANTIR_NUMERICS_SPELLING_H
