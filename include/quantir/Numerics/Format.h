//===- Format.h - How a tensor is quantized -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_NUMERICS_FORMAT_H
#define QUANTIR_NUMERICS_FORMAT_H

#include "quantir/Numerics/Element.h"
#include "llvm/ADT/Hashing.h"
#include "llvm/Support/Error.h"

#include <string>

namespace quantir {

/// How an e8m0 scale follows from a block's amax.
enum class ScaleRule : uint8_t { Floor, Even, RCeil, Ceil };

/// What shares a second, f32 scale on top of the block scales.
enum class OuterScale : uint8_t { None, Tensor, Row };

/// An element stands for (q - zeroPoint) * scale * outerScale.
struct Format {
  /// A block extent that spans its whole dimension.
  static constexpr int64_t kAll = 0;
  static constexpr int64_t kMaxBlock = 1 << 20;

  Element element = Element::BF16;
  /// F32, E8M0 or E4M3 (which needs an outer scale); none for 16-bit floats.
  std::optional<Element> scale = std::nullopt;
  /// Blocks tile the last two dimensions. kAll x kAll is one scale for the
  /// whole tensor, batch included. `blockColumns` is even, so that no byte
  /// straddles two blocks.
  int64_t blockRows = kAll;
  int64_t blockColumns = kAll;
  ScaleRule rule = ScaleRule::Floor;
  /// What amax is scaled to; the element's default if absent. Of the e8m0
  /// rules only RCeil has one, and it defaults to the largest element.
  std::optional<float> limit = std::nullopt;
  /// Integers only. Zero points are always stored, never computed.
  bool zeroPoint = false;
  OuterScale outer = OuterScale::None;
  /// The element's default if absent.
  std::optional<Rounding> rounding = std::nullopt;

  const ElementInfo &info() const { return infoOf(element); }
  bool isPerTensor() const { return blockRows == kAll && blockColumns == kAll; }
  float getLimit() const { return limit.value_or(info().defaultLimit); }
  Rounding getRounding() const {
    return rounding.value_or(info().defaultRounding);
  }

  llvm::Error verify() const;
  /// A short description for messages: "e2m1, e8m0 scale per 1x32".
  std::string describe() const;

  bool operator==(const Format &) const = default;
};

// NOLINTNEXTLINE(readability-identifier-naming): LLVM's hashing hook.
llvm::hash_code hash_value(const Format &format);

/// The number of blocks of `block` (possibly kAll) that cover `extent`.
inline int64_t blockCount(int64_t extent, int64_t block) {
  return block == Format::kAll ? 1 : (extent + block - 1) / block;
}

} // namespace quantir

#endif // QUANTIR_NUMERICS_FORMAT_H
