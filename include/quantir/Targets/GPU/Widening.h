//===- Widening.h - Exact widening in registers ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_TARGETS_GPU_WIDENING_H
#define QUANTIR_TARGETS_GPU_WIDENING_H

#include "quantir/Codegen/Emitter.h"
#include "quantir/Numerics/Element.h"

#include <functional>

namespace quantir::device {

/// The power of two f for which every `from` is exactly f times a `to`, if
/// there is one. NaN must stay NaN, and so must infinity unless `isFinite`.
std::optional<float> findExactFactor(Element from, Element to,
                                     bool isFinite = false);

/// The i32 codes in `to` of the f32 `numbers`, which it holds exactly.
Expr encodeExactly(Element to, Expr numbers);

/// Turns a word of packed elements into words of wider ones.
struct Widening {
  Element from;
  Element to;
  /// All of the vendor's if empty.
  llvm::SmallVector<llvm::StringRef> chips = {};
  /// An element is this times what it becomes. It is 1 for a 16-bit `to`.
  float factor = 1;
  /// Where in the word each result comes from; in order if empty. Staging
  /// permutes the weights to match, so any order of the index's bits is free.
  llvm::SmallVector<int64_t> order = {};
  /// From an i32 to i32s.
  std::function<Exprs(Emitter &, Expr)> emit;
};

/// The first row of `table` that applies, else one of the portable bit tricks,
/// else a way through f32. The conversion must be exact.
Widening chooseWidening(llvm::ArrayRef<Widening> table, llvm::StringRef chip,
                        Element from, Element to);

/// A word as a pair of the 16-bit floats `element`, and back.
Expr asPair(Emitter &e, Element element, Expr word);
Expr asWord(Expr pair);

} // namespace quantir::device

#endif // QUANTIR_TARGETS_GPU_WIDENING_H
