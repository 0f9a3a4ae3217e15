//===- Tiles.cpp - Elements, buffers and views of them --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tiles.h"
#include "../Memory.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <cmath>

using namespace llvm;
using namespace quantir::sim;
using namespace quantir::sim::ascend;

//===----------------------------------------------------------------------===//
// Elements
//===----------------------------------------------------------------------===//

static constexpr Element kElements[] = {
    {"i1", 1},
    {"i8", 8},
    {"i16", 16},
    {"i32", 32},
    {"i64", 64},
    {"index", 64},
    {"f16", 16, 5},
    {"bf16", 16, 8},
    {"f32", 32, 8},
    {"f8E5M2", 8, 5},
    {"f8E4M3FN", 8, 4, /*hasInfinity=*/false},
};

static const Element *findElement(StringRef name) {
  const Element *found =
      find_if(kElements, [&](const Element &one) { return one.name == name; });
  return found == std::end(kElements) ? nullptr : found;
}

const Element *Element::get(mlir::Type type) {
  return findElement(formatv("{0}", type).str());
}

const Element &Element::get(StringRef name) { return *findElement(name); }

/// The description of `HIVM_RoundModeAttr` in HIVMAttrs.td.
double ascend::roundToInteger(double number, Rounding rounding) {
  switch (rounding) {
  case Rounding::Even:
    return std::rint(number);
  case Rounding::Away:
    return std::round(number);
  case Rounding::Floor:
    return std::floor(number);
  case Rounding::Ceil:
    return std::ceil(number);
  case Rounding::Trunc:
    return std::trunc(number);
  case Rounding::Odd:
    break;
  }
  double below = std::floor(number);
  return std::fmod(below, 2) == 0 ? std::ceil(number) : below;
}

static double powerOfTwo(int64_t exponent) {
  return bit_cast<double>((exponent + 1023) << 52);
}

namespace {
/// What follows from the widths of a float's fields.
struct FloatFormat {
  explicit FloatFormat(const Element &element)
      : fractionBits(element.bits - 1 - element.exponentBits),
        minExponent(2 - (1 << (element.exponentBits - 1))),
        nan(maskTrailingOnes<uint32_t>(element.bits - 1)),
        overflow(element.hasInfinity ? nan >> fractionBits << fractionBits
                                     : nan) {}

  int64_t fractionBits, minExponent, nan;
  /// The code after that of the largest number.
  int64_t overflow;
};
} // namespace

double Element::decode(int64_t lane) const {
  if (!isFloat())
    return static_cast<double>(lane);
  FloatFormat format(*this);
  int64_t code = lane & format.nan;
  if (code >= format.overflow)
    return std::copysign(
        code == format.nan || code > format.overflow ? NAN : INFINITY, lane);
  int64_t binade = std::max<int64_t>((code >> format.fractionBits) - 1, 0);
  double steps = code - (binade << format.fractionBits);
  return std::copysign(
      steps * powerOfTwo(binade + format.minExponent - format.fractionBits),
      lane);
}

int64_t Element::encode(double number, Rounding rounding) const {
  FloatFormat format(*this);
  if (std::isnan(number))
    return format.nan;
  int64_t sign = std::signbit(number) ? ~format.nan : 0;
  if (std::isinf(number))
    return sign | format.overflow;
  int64_t exponent = std::max((bit_cast<int64_t>(number) >> 52 & 0x7FF) - 1023,
                              format.minExponent);
  double steps = roundToInteger(
      number * powerOfTwo(format.fractionBits - exponent), rounding);
  int64_t code = ((exponent - format.minExponent) << format.fractionBits) +
                 static_cast<int64_t>(std::abs(steps));
  bool staysFinite = rounding == Rounding::Trunc || rounding == Rounding::Odd ||
                     rounding == (sign ? Rounding::Ceil : Rounding::Floor);
  return sign | std::min(code, format.overflow - staysFinite);
}

template <typename To, typename From, typename Function>
static To convert(const From &from, Function function) {
  To to;
  to.resize_for_overwrite(from.size());
  llvm::transform(from, to.begin(), function);
  return to;
}

Numbers Element::decode(const Lanes &lanes) const {
  if (name == "f32")
    return convert<Numbers>(lanes,
                            [](int32_t x) { return bit_cast<float>(x); });
  return convert<Numbers>(lanes, [&](int64_t x) { return decode(x); });
}

Lanes Element::encode(const Numbers &numbers, Rounding rounding) const {
  if (name == "f32" && rounding == Rounding::Even)
    return convert<Lanes>(numbers,
                          [](float x) { return bit_cast<int32_t>(x); });
  return convert<Lanes>(numbers, [&](double x) { return encode(x, rounding); });
}

//===----------------------------------------------------------------------===//
// Buffers and views
//===----------------------------------------------------------------------===//

Buffer::Buffer(int64_t size)
    : storage(size, kPoison), data(storage.data()), size(size) {}

Buffer::~Buffer() {
  if (total)
    for (auto [sum, bytes] : zip_equal(*total, held))
      sum -= bytes;
}

std::string ascend::toString(ArrayRef<int64_t> shape) {
  return join(map_range(shape, itostr), "x");
}

View View::dense(std::shared_ptr<Buffer> buffer, const Element &element,
                 ArrayRef<int64_t> sizes) {
  View view{std::move(buffer), &element, 0, 0, Shape(sizes), Shape(sizes)};
  uint64_t count = 1;
  for (int64_t &stride : reverse(view.strides))
    count *= std::exchange(stride, count);
  return view;
}

int64_t View::getCount() const {
  uint64_t count = 1;
  for (uint64_t size : sizes)
    count = SaturatingMultiply(count, size);
  return std::min<uint64_t>(count, INT64_MAX / 64);
}

std::string View::findFlaw() const {
  // More than any tile, even of bits.
  constexpr int64_t kMaxCount = 1 << 24;
  if (getCount() > kMaxCount)
    return formatv("has the impossible shape {0}", toString(sizes));
  if (getCount() == 0)
    return "";
  __int128 first = offset, last = offset;
  for (auto [size, stride] : zip_equal(sizes, strides))
    (stride < 0 ? first : last) += __int128(size - 1) * stride;
  first = base + (first * element->bits >> 3);
  last = base + (((last + 1) * element->bits - 1) >> 3);
  if (first >= 0 && last < buffer->size)
    return "";
  return formatv("is out of bounds: it spans bytes {0} to {1} of {2} of {3} "
                 "bytes",
                 int64_t(first), int64_t(last),
                 buffer->isGlobal() ? "an allocation" : "a buffer",
                 buffer->size);
}

/// Calls `visit(offset, stride, count)` for each innermost row, in order.
static void forEachRow(ArrayRef<int64_t> sizes, ArrayRef<int64_t> strides,
                       int64_t offset,
                       function_ref<void(int64_t, int64_t, int64_t)> visit) {
  if (is_contained(sizes, 0))
    return;
  if (sizes.size() <= 1)
    return sizes.empty() ? visit(offset, 1, 1)
                         : visit(offset, strides[0], sizes[0]);
  for (int64_t i = 0; i < sizes[0]; ++i)
    forEachRow(sizes.drop_front(), strides.drop_front(),
               offset + i * strides[0], visit);
}

/// Copies between `lanes` and the memory of `view`.
template <typename Word, typename Lane>
static void moveWords(const View &view, Lane *lanes) {
  uint8_t *start = view.buffer->data + view.base;
  auto move = [&](int64_t offset, int64_t stride, int64_t count) {
    Lane *row = std::exchange(lanes, lanes + count);
    uint8_t *address = start + offset * int64_t(sizeof(Word));
    for (int64_t i = 0; i < count; ++i) {
      Word word;
      uint8_t *place = address + i * stride * int64_t(sizeof(Word));
      if constexpr (std::is_const_v<Lane>) {
        word = row[i];
        std::memcpy(place, &word, sizeof(word));
      } else {
        std::memcpy(&word, place, sizeof(word));
        row[i] = int64_t{word};
      }
    }
  };
  forEachRow(view.sizes, view.strides, view.offset, move);
}

/// A mask has eight lanes to a byte.
template <typename Lane>
static void moveBits(const View &view, Lane *lanes) {
  uint8_t *start = view.buffer->data + view.base;
  auto move = [&](int64_t offset, int64_t stride, int64_t count) {
    for (int64_t i = 0; i < count; ++i, offset += stride) {
      uint8_t &byte = start[offset >> 3];
      int shift = offset & 7;
      if constexpr (std::is_const_v<Lane>)
        byte = (byte & ~(1 << shift)) | (*lanes++ & 1) << shift;
      else
        *lanes++ = -(byte >> shift & 1);
    }
  };
  forEachRow(view.sizes, view.strides, view.offset, move);
}

template <typename Lane>
static void moveLanes(const View &view, Lane *lanes) {
  switch (view.element->bits) {
  case 1:
    return moveBits(view, lanes);
  case 8:
    return moveWords<int8_t>(view, lanes);
  case 16:
    return moveWords<int16_t>(view, lanes);
  case 32:
    return moveWords<int32_t>(view, lanes);
  default:
    return moveWords<int64_t>(view, lanes);
  }
}

Lanes View::read() const {
  Lanes lanes;
  lanes.resize_for_overwrite(getCount());
  moveLanes(*this, lanes.data());
  return lanes;
}

void View::write(const Lanes &lanes) const {
  assert(std::ssize(lanes) == getCount());
  moveLanes(*this, lanes.data());
}

std::string View::record(int64_t block, bool isWrite) const {
  // A byte is untouched, read by several blocks, or one block's own. Blocks
  // that are `kOwners` apart pass for one.
  constexpr uint16_t kUntouched = 0, kShared = 1, kOwners = 32767;
  uint16_t reader = 2 + block % kOwners * 2, writer = reader + 1;
  // Only the pages that a launch touches are ever cleared.
  if (!buffer->history)
    buffer->history.reset(
        static_cast<uint16_t *>(safe_calloc(buffer->size, sizeof(uint16_t))));
  Traffic &traffic = buffer->traffic;
  int64_t width = element->getBytes(1);
  (isWrite ? traffic.written : traffic.read) += getCount() * width;

  std::string race;
  auto touch = [&](int64_t first, int64_t bytes) {
    for (uint16_t &past :
         MutableArrayRef(buffer->history.get() + first, bytes)) {
      if (past == writer)
        continue;
      bool wasWritten = past != kShared && past % 2 == 1;
      bool isOwn = past == kUntouched || past == reader;
      if ((wasWritten || (isWrite && !isOwn)) && race.empty())
        race = formatv(
            "races: it {0} byte {1} of an allocation, which {2} {3}",
            isWrite ? "writes" : "reads", &past - buffer->history.get(),
            past == kShared ? "other blocks" : "block " + itostr(past / 2 - 1),
            wasWritten ? "wrote" : "read");
      traffic.distinct += !isWrite && past == kUntouched;
      past = isWrite ? writer : isOwn ? reader : kShared;
    }
  };
  forEachRow(sizes, strides, offset,
             [&](int64_t first, int64_t stride, int64_t count) {
               if (stride == 1)
                 return touch(base + first * width, count * width);
               for (int64_t i = 0; i < count; ++i)
                 touch(base + (first + i * stride) * width, width);
             });
  return race;
}
