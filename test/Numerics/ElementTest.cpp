//===- ElementTest.cpp - Element encodings --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantir/Numerics/Element.h"

#include "llvm/ADT/APFloat.h"

#include <gtest/gtest.h>

#include <cmath>

using namespace quantir;
using llvm::APFloat;
using enum Element;
using enum Rounding;

namespace {

TEST(Element, RowsFollowTheEnumAndTheirOwnCodes) {
  for (const ElementInfo &info : allElements()) {
    EXPECT_EQ(&infoOf(info.element), &info);
    EXPECT_EQ(parseElement(info.recipeName), info.element);
    for (float end : {info.lowest, info.largest})
      EXPECT_EQ(decode(info.element, encode(info.element, end, NearestEven)),
                end);
    EXPECT_EQ(std::isnan(decode(info.element, info.nanCode)),
              info.nanCode != 0);
  }
  EXPECT_EQ(parseElement("e3m4"), std::nullopt);
}

TEST(Element, DecodesAsAPFloatDoes) {
  for (auto [element, semantics] : {std::pair(E2M1, &APFloat::Float4E2M1FN()),
                                    {E4M3, &APFloat::Float8E4M3FN()},
                                    {E5M2, &APFloat::Float8E5M2()},
                                    {E4M3FNUZ, &APFloat::Float8E4M3FNUZ()},
                                    {E5M2FNUZ, &APFloat::Float8E5M2FNUZ()},
                                    {E8M0, &APFloat::Float8E8M0FNU()},
                                    {BF16, &APFloat::BFloat()},
                                    {FP16, &APFloat::IEEEhalf()}}) {
    unsigned bits = infoOf(element).bits;
    for (uint32_t code = 0; code < 1U << bits; ++code) {
      APFloat wanted(*semantics, llvm::APInt(bits, code));
      APFloat found(decode(element, code));
      ASSERT_TRUE(wanted.isNaN()
                      ? found.isNaN()
                      : found.bitwiseIsEqual(APFloat(wanted.convertToFloat())))
          << infoOf(element).name.data() << " code " << code;
    }
  }
}

TEST(Element, BreaksTies) {
  struct Case {
    Element element;
    float value, even, away;
  };
  for (auto [element, value, even, away] : {Case{E2M1, 0.25, 0, 0.5},
                                            {E2M1, 1.75, 2, 2},
                                            {E2M1, -5, -4, -6},
                                            {E1M2, 0.625, 0.5, 0.75},
                                            {E4M3, 17, 16, 18},
                                            {INT8, -2.5, -2, -3},
                                            {INT4, 0.5, 0, 1},
                                            {BF16, 257, 256, 258},
                                            {FP16, 2049, 2048, 2050},
                                            {HiF8, 18, 16, 20},
                                            {HiF8, 0x1p-23, 0, 0x1p-22}}) {
    EXPECT_EQ(decode(element, encode(element, value, NearestEven)), even);
    EXPECT_EQ(decode(element, encode(element, value, NearestAway)), away);
  }
}

TEST(Element, SaturatesAndHasOneNan) {
  struct Case {
    Element element;
    uint32_t large, negativeInfinity, nan;
  };
  for (auto [element, large, negativeInfinity, nan] :
       {Case{E1M2, 7, 0xF, 0},
        {E2M1, 7, 0xF, 0},
        {E4M3, 0x7E, 0xFE, 0x7F},
        {E5M2, 0x7B, 0xFB, 0x7E},
        {E4M3FNUZ, 0x7F, 0xFF, 0x80},
        {E5M2FNUZ, 0x7F, 0xFF, 0x80},
        {HiF8, 0x6E, 0xEE, 0x80},
        {INT8, 0x7F, 0x80, 0},
        {INT4, 7, 8, 0},
        {BF16, 0x7F7F, 0xFF80, 0x7FC0},
        {FP16, 0x7BFF, 0xFC00, 0x7E00}}) {
    EXPECT_EQ(encode(element, 3.4e38F, NearestEven), large);
    EXPECT_EQ(encode(element, -INFINITY, NearestEven), negativeInfinity);
    EXPECT_EQ(encode(element, NAN, NearestEven), nan);
    EXPECT_EQ(encode(element, -NAN, NearestAway), nan);
  }
}

TEST(Element, PadsRowsToAByte) {
  EXPECT_EQ(rowBytes(E2M1, 5), 3);
  EXPECT_EQ(rowBytes(INT4, 0), 0);
  EXPECT_EQ(rowBytes(HiF8, 5), 5);
  EXPECT_EQ(rowBytes(BF16, 5), 10);
}

} // namespace
