//===- Scale.h - From an amax to a scale, and back ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_NUMERICS_SCALE_H
#define QUANTIR_NUMERICS_SCALE_H

#include "quantir/Numerics/Format.h"

// The numerics contract, one value at a time. Every f32 operation here is
// rounded once; quantir/Codegen/Numerics.h emits code with the same results.

namespace quantir {

/// The outer scale for `amax`, the largest finite magnitude under it.
float chooseOuterScale(const Format &format, float amax);

/// The stored code of a block's scale. `amax` is infinity or NaN if the block
/// holds one, and the scale is then NaN. `outerScale` is ignored if the format
/// has none.
uint32_t chooseScale(const Format &format, float amax, float outerScale = 1,
                     float clipRatio = 1);

/// What a block's values are multiplied by before they are cast.
float multiplierOf(const Format &format, uint32_t scaleCode,
                   float outerScale = 1);

/// The code of `value` under a computed scale: zero in a NaN block.
uint32_t quantize(const Format &format, float value, float multiplier);

/// The code of `value` under a stored scale, where NaN is the element's own.
/// `zeroPoint` is ignored if the format has none.
uint32_t quantizeStored(const Format &format, float value, float multiplier,
                        float zeroPoint = 0);

/// ((q - zeroPoint) * scale) * outerScale, for the decoded element `q`.
inline float dequantize(float q, float zeroPoint, float scale,
                        float outerScale) {
  return (q - zeroPoint) * scale * outerScale;
}

} // namespace quantir

#endif // QUANTIR_NUMERICS_SCALE_H
