//===- ScaleTest.cpp - Scale rules, worked by hand ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantir/Numerics/Scale.h"

#include <gtest/gtest.h>

#include <array>
#include <cmath>

using namespace quantir;
using enum Element;
using enum ScaleRule;

namespace {

TEST(Scale, FollowsEachPowerOfTwoRule) {
  struct Case {
    Element element;
    float amax;
    std::array<uint32_t, 4> bytes; // floor, even, rceil, ceil
  };
  for (auto [element, amax, bytes] : {Case{E2M1, 4, {127, 127, 127, 127}},
                                      {E2M1, 6, {127, 127, 127, 128}},
                                      {E2M1, 6.5, {127, 127, 128, 128}},
                                      {E2M1, 7, {127, 128, 128, 128}},
                                      {E4M3, 480, {127, 127, 128, 128}},
                                      {E4M3, 496, {127, 128, 128, 128}},
                                      {INT8, 127.25, {127, 127, 128, 128}},
                                      {INT8, 127.5, {127, 128, 128, 128}},
                                      {INT4, 7.5, {127, 128, 128, 128}},
                                      {E1M2, 1.875, {127, 128, 128, 128}},
                                      {HiF8, 15.5, {127, 128, 128, 128}},
                                      {E2M1, 0, {0, 0, 0, 0}},
                                      {E1M2, 0x1.8p-127, {0, 0, 0, 1}},
                                      {E1M2, 0x1.Fp127, {254, 254, 254, 254}},
                                      {E4M3, INFINITY, {255, 255, 255, 255}},
                                      {E2M1, NAN, {255, 255, 255, 255}}})
    for (ScaleRule rule : {Floor, Even, RCeil, Ceil})
      EXPECT_EQ(chooseScale({element, E8M0, 1, 32, rule}, amax),
                bytes[static_cast<size_t>(rule)])
          << infoOf(element).name.data() << " " << amax;
}

TEST(Scale, DividesByTheLimit) {
  auto scaleOf = [](const Format &format, float amax, float clipRatio = 1) {
    return decode(F32, chooseScale(format, amax, 1, clipRatio));
  };
  EXPECT_EQ(scaleOf({INT8, F32}, 254), 2);
  EXPECT_EQ(scaleOf({HiF8, F32}, 30), 2);
  EXPECT_EQ(scaleOf({.element = E4M3, .scale = F32, .limit = 224}, 448), 2);
  EXPECT_EQ(scaleOf({INT4, F32}, 14, 0.75), 1.5);
  EXPECT_EQ(scaleOf({INT8, F32}, 0), 0x1p-126);
  EXPECT_EQ(chooseScale({INT8, F32}, INFINITY), 0x7FC00000U);
}

TEST(Scale, ClampsBeneathAnOuterScale) {
  Format nvfp4{.element = E2M1, .scale = E4M3, .outer = OuterScale::Tensor};
  EXPECT_EQ(chooseOuterScale(nvfp4, 10.5), 0x1p-8);
  EXPECT_EQ(chooseOuterScale(nvfp4, 0), 0x1p-120);
  EXPECT_EQ(decode(E4M3, chooseScale(nvfp4, 3, 0x1p-8)), 128);
  EXPECT_EQ(decode(E4M3, chooseScale(nvfp4, 0, 0x1p-8)), 0x1p-6);
  EXPECT_EQ(decode(E4M3, chooseScale(nvfp4, 100, 0x1p-8)), 448);

  Format int4{.element = INT4, .scale = F32, .outer = OuterScale::Tensor};
  EXPECT_EQ(chooseOuterScale(int4, 14), 2);
  EXPECT_EQ(decode(F32, chooseScale(int4, 3.5, 2)), 0.25);
  EXPECT_EQ(decode(F32, chooseScale(int4, 70, 2)), 1);
}

TEST(Scale, TreatsNanByWhereTheScaleCameFrom) {
  Format e4m3{E4M3, F32};
  EXPECT_EQ(quantize(e4m3, 3, NAN), 0U);
  EXPECT_EQ(quantizeStored(e4m3, NAN, 1), 0x7FU);
  EXPECT_EQ(quantizeStored(e4m3, INFINITY, 1), 0x7EU);
  Format int8{.element = INT8, .scale = F32, .zeroPoint = true};
  EXPECT_EQ(quantizeStored(int8, NAN, 1, 5), 0U);
  // The zero point is added before the cast: 2.5 + 1 goes to 4, not 2 + 1.
  EXPECT_EQ(quantizeStored(int8, 5, 0.5, 1), 4U);
}

} // namespace
