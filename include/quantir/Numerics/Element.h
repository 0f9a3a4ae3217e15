//===- Element.h - Element encodings --------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_NUMERICS_ELEMENT_H
#define QUANTIR_NUMERICS_ELEMENT_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

#include <cstdint>
#include <optional>

namespace quantir {

/// How one number is encoded. E8M0 and F32 serve as scales only.
enum class Element : uint8_t {
  E1M2,
  E2M1,
  E4M3,
  E5M2,
  E4M3FNUZ,
  E5M2FNUZ,
  HiF8,
  BF16,
  FP16,
  INT8,
  INT4,
  E8M0,
  F32,
};

/// Where a value midway between two elements goes.
enum class Rounding : uint8_t { NearestEven, NearestAway };

/// The families of encodings, which differ in more than field widths.
enum class Encoding : uint8_t {
  Integer,      ///< Two's complement.
  Finite,       ///< Sign and magnitude; every code is a number.
  NanOnly,      ///< The largest magnitude is NaN; no infinity.
  UnsignedZero, ///< Negative zero's code is NaN; no infinity.
  IEEE,         ///< The largest exponent holds infinity and NaN.
  Tapered,      ///< HiFloat8, whose mantissa narrows away from 1.
  PowerOfTwo,   ///< An exponent alone; the largest is NaN.
};

struct ElementInfo {
  Element element;
  llvm::StringLiteral name;       ///< In IR: "e4m3", "fp16".
  llvm::StringLiteral recipeName; ///< In recipe names: "E4M3", "HiF8".
  Encoding encoding;
  unsigned bits;
  unsigned mantissaBits; ///< For HiFloat8 the widest; 0 for integers.
  int bias;
  float lowest;
  float largest;
  float defaultLimit;
  Rounding defaultRounding;
  /// The one code that every NaN is given; 0 if there is no NaN.
  uint32_t nanCode;

  /// floor(log2(largest)).
  int maxExponent() const;
  /// floor(log2(defaultLimit)), to which an e8m0 scale brings amax.
  int limitExponent() const;
  /// The bits of precision after the leading one, at that exponent.
  int topMantissaBits() const;
  bool isInteger() const { return encoding == Encoding::Integer; }
  /// Whether values, and not only scales, may have this type.
  bool isValueType() const {
    return element != Element::E8M0 && element != Element::F32;
  }
};

llvm::ArrayRef<ElementInfo> allElements();
const ElementInfo &infoOf(Element element);
/// Looks a name up in any letter case.
std::optional<Element> parseElement(llvm::StringRef name);

/// The exact value of `code`, which sits in the low bits.
float decode(Element element, uint32_t code);

/// The code nearest to `value`, saturating. Infinity saturates too, except in
/// BF16, FP16 and F32. NaN gives `nanCode`.
uint32_t encode(Element element, float value, Rounding rounding);

/// Bytes in a row of `count` elements; 4-bit rows are padded to a byte.
int64_t rowBytes(Element element, int64_t count);

} // namespace quantir

#endif // QUANTIR_NUMERICS_ELEMENT_H
