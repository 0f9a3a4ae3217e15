//===- Narrowing.h - From f32 to packed elements --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_TARGETS_GPU_NARROWING_H
#define QUANTIR_TARGETS_GPU_NARROWING_H

#include "quantir/Numerics/Format.h"
#include "quantir/Targets/GPU/Launch.h"

namespace quantir::device {

/// Turns f32s into a word of packed elements. It rounds to nearest, ties to
/// even, and saturates. A NaN gives any code, and may spoil the whole word.
struct Narrowing {
  Element to;
  llvm::SmallVector<llvm::StringRef> chips;
  /// As the vendor spells it.
  llvm::StringRef mnemonic;
  /// From a vector of as many f32 as the word holds to an i32.
  Expr (*emit)(Emitter &, Expr numbers);
  /// The same from finite bf16s, in pairs, which it first divides by a scale
  /// with an e8m0 code of at least `kLeastScaleCode`. May be null.
  Expr (*emitScaled)(Emitter &, Expr pairs, Expr scaleCode) = nullptr;

  /// From here on a subnormal input gives zero, whether or not it is flushed.
  static constexpr int64_t kLeastScaleCode = 32;
};

llvm::ArrayRef<Narrowing> getNVIDIANarrowings();
llvm::ArrayRef<Narrowing> getAMDNarrowings();

/// The row of `table` that gives the elements of `format` on `chip`, or null.
const Narrowing *findNarrowing(llvm::ArrayRef<Narrowing> table,
                               const Chip &chip, const Format &format);

/// The f32 `numbers`, limited to the range of `element`.
Expr saturate(Emitter &e, Element element, Expr numbers);

/// A word of `element`s that have the signs of `numbers` and no other bit.
Expr gatherSigns(Emitter &e, Element element, Expr numbers);

/// Narrows by a row of the vendor's table, or else by portable arithmetic.
class Narrower {
public:
  /// Every thread of the workgroup must get here.
  Narrower(Workgroup &group, llvm::ArrayRef<Narrowing> table,
           const Format &format);

  /// A vector of i32 for a vector of f32. With `isInRange` the caller promises
  /// that none needs to saturate.
  Expr narrow(Expr numbers, bool isInRange) const;

  bool dividesByScale() const { return hardware && hardware->emitScaled; }
  /// A vector of i32 for a chunk of whole words, by `Narrowing::emitScaled`.
  Expr narrowScaled(Expr chunk, Expr scaleCode) const;

private:
  Expr narrowWord(Expr numbers, bool isInRange) const;

  Emitter &e;
  Format format;
  const Narrowing *hardware;
  /// The table of HiFloat8's codes in shared memory, if it is used.
  Expr codes;
};

} // namespace quantir::device

#endif // QUANTIR_TARGETS_GPU_NARROWING_H
