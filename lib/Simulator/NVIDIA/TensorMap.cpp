//===- TensorMap.cpp - The limits of tensor maps --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "TensorMap.h"

#include "quantir/Simulator/Device.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MathExtras.h"

#include <cstring>

using namespace llvm;
using namespace quantir::sim;
using nvidia::EncodedMap;

/// By `CUtensorMapDataType`.
constexpr uint8_t kBits[] = {8,  16, 32, 32, 64, 64, 16, 32,
                             64, 16, 32, 32, 32, 4,  4,  6};
constexpr uint32_t kFirstRounded = 10, kPackedNibbles = 13, kPaddedNibbles = 14;

static bool isPadded(const TensorMap &map) {
  return map.dataType >= kPaddedNibbles;
}

static std::string findFlawInShape(const TensorMap &map) {
  size_t rank = map.sizes.size();
  if (rank == 0 || rank > EncodedMap::kMaxRank)
    return formatv("its rank is {0}, but must be 1 to 5", rank);
  if (map.strides.size() != rank - 1 || map.box.size() != rank)
    return formatv("its rank is {0}, but it has {1} strides and {2} box sizes",
                   rank, map.strides.size(), map.box.size());
  for (auto [axis, size, box] : enumerate(map.sizes, map.box)) {
    if (size == 0 || size > 1ULL << 32)
      return formatv("size {0} is {1}, but must be 1 to 2^32", axis, size);
    if (box == 0 || box > 256)
      return formatv("box size {0} is {1}, but must be 1 to 256", axis, box);
  }
  unsigned multiple =
      isPadded(map) ? 128 : 1 + (map.dataType == kPackedNibbles);
  if (map.sizes[0] % multiple)
    return formatv("size 0 is {0}, but must be a multiple of {1}", map.sizes[0],
                   multiple);
  return "";
}

static std::string findFlawInMemory(const TensorMap &map) {
  unsigned alignment = isPadded(map) ? 32 : 16;
  if (!map.base || reinterpret_cast<uintptr_t>(map.base) % alignment)
    return formatv("its address is {0}, but must be a multiple of {1}",
                   map.base, alignment);
  uint64_t least = map.sizes[0] * kBits[map.dataType] / 8;
  for (auto [axis, stride] : enumerate(map.strides)) {
    if (stride % alignment || stride >= 1ULL << 40)
      return formatv("stride {0} is {1}, but must be a multiple of {2} below "
                     "2^40",
                     axis, stride, alignment);
    if (stride < least)
      return formatv(
          "stride {0} is {1}, but must cover the {2} bytes within it", axis,
          stride, least);
    least = SaturatingMultiply(stride, map.sizes[axis + 1]);
  }
  return "";
}

static std::string findFlawInBox(const TensorMap &map) {
  if (!is_contained({0U, 32U, 64U, 128U}, map.swizzleBytes))
    return formatv("there is no swizzle of {0} bytes", map.swizzleBytes);
  if (isPadded(map)) {
    if (map.box[0] != 128 || map.swizzleBytes % 128)
      return "a padded type needs 128 as box size 0, and a swizzle of 0 or 128";
    return "";
  }
  uint32_t bits = map.box[0] * kBits[map.dataType];
  if (bits % 128)
    return formatv("a row of its box has {0} bits, but must have a multiple of "
                   "16 bytes",
                   bits);
  if (map.swizzleBytes && bits / 8 > map.swizzleBytes)
    return formatv(
        "a row of its box has {0} bytes, more than the swizzle's {1}", bits / 8,
        map.swizzleBytes);
  return "";
}

static std::string findFlaw(const TensorMap &map, void *descriptor) {
  if (!descriptor || reinterpret_cast<uintptr_t>(descriptor) % 64)
    return "the descriptor's address must be a multiple of 64";
  if (map.dataType >= std::size(kBits))
    return formatv("there is no data type {0}", map.dataType);
  if (map.dataType >= kFirstRounded && map.dataType < kPackedNibbles)
    return formatv("no model for data type {0}, which rounds", map.dataType);
  for (auto find : {findFlawInShape, findFlawInMemory, findFlawInBox})
    if (std::string flaw = find(map); !flaw.empty())
      return flaw;
  return "";
}

Error quantir::sim::encodeTensorMap(const TensorMap &map, void *descriptor) {
  if (std::string flaw = findFlaw(map, descriptor); !flaw.empty())
    return createStringError("invalid tensor map: " + flaw);
  EncodedMap encoded{.base = reinterpret_cast<uintptr_t>(map.base),
                     .rank = uint8_t(map.sizes.size()),
                     .swizzleBytes = uint8_t(map.swizzleBytes),
                     .bits = kBits[map.dataType],
                     .isPadded = isPadded(map)};
  copy(map.sizes, encoded.sizes);
  copy(map.strides, encoded.strides);
  copy(map.box, encoded.box);
  std::memcpy(descriptor, &encoded, sizeof(encoded));
  return Error::success();
}
