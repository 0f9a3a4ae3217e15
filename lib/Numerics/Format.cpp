//===- Format.cpp - How a tensor is quantized -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantir/Numerics/Format.h"

#include "quantir/Numerics/Spelling.h"
#include "llvm/ADT/bit.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/ScopedPrinter.h"

using namespace quantir;
using llvm::createStringError;
using llvm::Error;

static std::string shortest(float number) {
  return llvm::to_string(llvm::format("%g", number));
}

static Error verifyUnscaled(const Format &format) {
  Format plain{.element = format.element, .rounding = format.rounding};
  if (format == plain)
    return Error::success();
  return createStringError(format.info().name +
                           " is a 16-bit float and takes no scale, block, "
                           "rule, limit, zero point or outer scale");
}

static Error verifyBlock(const Format &format) {
  for (int64_t extent : {format.blockRows, format.blockColumns})
    if (extent < 0 || extent > Format::kMaxBlock)
      return createStringError("a block extent must be between 1 and " +
                               llvm::Twine(Format::kMaxBlock) + ", but is " +
                               llvm::Twine(extent));
  if (format.blockColumns % 2 != 0)
    return createStringError("a block must be an even number of columns wide, "
                             "but has " +
                             llvm::Twine(format.blockColumns));
  if (format.outer == OuterScale::Row && format.blockRows != 1)
    return createStringError("an outer scale per row needs blocks of one row");
  return Error::success();
}

static Error verifyScale(const Format &format, Element scale) {
  if (!llvm::is_contained({Element::F32, Element::E8M0, Element::E4M3}, scale))
    return createStringError("a scale must be f32, e8m0 or e4m3, but is " +
                             infoOf(scale).name);
  bool hasOuter = format.outer != OuterScale::None;
  if (scale == Element::E4M3 && !hasOuter)
    return createStringError("an e4m3 scale needs an outer scale");
  if (scale == Element::E8M0 && hasOuter)
    return createStringError("an e8m0 scale takes no outer scale");
  if (scale != Element::E8M0 && format.rule != ScaleRule::Floor)
    return createStringError("the rule '" + spell(format.rule) +
                             "' needs an e8m0 scale, but the scale is " +
                             infoOf(scale).name);
  if (scale == Element::E8M0 && format.limit && format.rule != ScaleRule::RCeil)
    return createStringError("an e8m0 scale takes a limit only under the rule "
                             "'rceil', but the rule is '" +
                             spell(format.rule) + "'");
  return Error::success();
}

Error Format::verify() const {
  if (!info().isValueType())
    return createStringError(info().name +
                             " is a type for scales, not for elements");
  if (info().bits == 16)
    return verifyUnscaled(*this);
  if (!scale)
    return createStringError(info().name + " elements need a scale");
  if (Error error = verifyScale(*this, *scale))
    return error;
  if (zeroPoint && !info().isInteger())
    return createStringError(
        "a zero point needs int8 or int4 elements, but they are " +
        info().name);
  // Some exporters scale integers to half their range, such as 127.5.
  float most = (info().largest - info().lowest) / 2;
  if (limit && !(*limit >= 1 && *limit <= most))
    return createStringError("the limit for " + info().name +
                             " must be between 1 and " + shortest(most) +
                             ", but is " + shortest(*limit));
  return verifyBlock(*this);
}

static std::string describeBlock(const Format &format) {
  if (format.isPerTensor())
    return "tensor";
  if (format.blockRows == 1 && format.blockColumns == Format::kAll)
    return "row";
  auto extent = [](int64_t size, const char *all) {
    return size == Format::kAll ? all : std::to_string(size);
  };
  return extent(format.blockRows, "(all rows)") + "x" +
         extent(format.blockColumns, "(all columns)");
}

std::string Format::describe() const {
  std::string text = info().name.str();
  llvm::raw_string_ostream stream(text);
  if (scale)
    stream << ", " << infoOf(*scale).name << " scale per "
           << describeBlock(*this);
  if (rule != ScaleRule::Floor)
    stream << ", rule " << spell(rule);
  if (limit)
    stream << ", limit " << shortest(*limit);
  if (zeroPoint)
    stream << ", zero point";
  if (outer != OuterScale::None)
    stream << ", outer scale per " << spell(outer);
  if (rounding)
    stream << ", " << spell(*rounding);
  return text;
}

llvm::hash_code quantir::hash_value(const Format &format) {
  return llvm::hash_combine(format.element, format.scale, format.blockRows,
                            format.blockColumns, format.rule,
                            llvm::bit_cast<uint32_t>(format.getLimit()),
                            format.zeroPoint, format.outer, format.rounding);
}
