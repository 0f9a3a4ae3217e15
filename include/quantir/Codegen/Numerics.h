//===- Numerics.h - The numerics contract, as IR --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_CODEGEN_NUMERICS_H
#define QUANTIR_CODEGEN_NUMERICS_H

#include "quantir/Codegen/Emitter.h"
#include "quantir/Numerics/Format.h"

// Every target quantizes through these, so all give the same bytes. They take
// scalars or vectors, emit only `arith` ops, and have no branches. Codes are
// i32 with the element's bits lowest and the rest zero.

namespace quantir {

/// The exact f32 value of `code`, for every element, scales included.
Expr emitDecode(Element element, Expr code);

/// The code of the f32 `value` as `encode` gives it. With `finite` the caller
/// promises that it is not NaN.
Expr emitEncode(Element element, Rounding rounding, Expr value,
                bool finite = false);

/// The bits of an f32 rounded to BF16 or FP16 as IEEE does: it may overflow
/// to infinity. This is how results reach their output type.
Expr emitRound(Element element, Expr value);

/// The bits of |value| as an i32. These order as the magnitudes do, with
/// infinity and NaN on top, so an amax is an integer maximum.
Expr emitMagnitude(Expr value);
/// The same, but 0 for infinity and NaN, which an outer amax ignores.
Expr emitFiniteMagnitude(Expr value);

/// The f32 outer scale for the largest finite magnitude.
Expr emitOuterScale(const Format &format, Expr amax);

struct BlockScale {
  /// The scale as it is stored; the bits of an f32 scale.
  Expr code;
  /// What `emitQuantize` takes. NaN if the block holds a NaN or an infinity.
  Expr multiplier;
};

/// The scale of a block whose largest magnitude is `amax`. `outerScale` and
/// `clipRatio` are f32 or null.
BlockScale emitBlockScale(const Format &format, Expr amax, Expr outerScale,
                          Expr clipRatio);

/// The multiplier for a stored scale.
Expr emitMultiplier(const Format &format, Expr scaleCode, Expr outerScale);

/// The code of the f32 `value` under a computed scale: zero where the
/// multiplier is NaN.
Expr emitQuantize(const Format &format, Expr value, Expr multiplier);
/// The code under a stored scale, or under none if `multiplier` is null.
/// `zeroPoint` is f32 or null.
Expr emitQuantizeStored(const Format &format, Expr value, Expr multiplier,
                        Expr zeroPoint);

/// ((q - zeroPoint) * scale) * outerScale in f32. Any of the three may be null.
Expr emitDequantize(const Format &format, Expr code, Expr zeroPoint, Expr scale,
                    Expr outerScale);

} // namespace quantir

#endif // QUANTIR_CODEGEN_NUMERICS_H
