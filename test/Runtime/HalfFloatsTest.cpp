//===- HalfFloatsTest.cpp - The casts against APFloat ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantir/Runtime/HalfFloats.h"
#include "llvm/ADT/APFloat.h"
#include "gtest/gtest.h"

#include <bit>
#include <cmath>

using llvm::APFloat;

static double widen(const llvm::fltSemantics &type, uint32_t code) {
  return APFloat(type, llvm::APInt(16, code)).convertToDouble();
}

static uint32_t narrow(const llvm::fltSemantics &type, double value) {
  APFloat number(value);
  bool losesInfo = false;
  number.convert(type, APFloat::rmNearestTiesToEven, &losesInfo);
  return number.bitcastToAPInt().getZExtValue();
}

/// Tries every code, every tie, and the numbers on both sides of each.
template <typename T>
static void checkRounding(const llvm::fltSemantics &type, float (*round)(T)) {
  auto code = [&](T value) { return std::bit_cast<uint32_t>(round(value)); };
  for (uint32_t low = 0; low < 0xffff; ++low) {
    double value = widen(type, low);
    double next = widen(type, low + 1);
    if (std::isinf(next))
      next = (2 * value) - widen(type, low - 1);
    for (auto point :
         {static_cast<T>(value), static_cast<T>(value / 2 + next / 2)})
      for (T probe : {point, std::nextafter(point, T(0)),
                      std::nextafter(point, 2 * point)})
        if (!std::isnan(probe))
          ASSERT_EQ(code(probe), narrow(type, probe)) << probe;
  }
  for (T extreme :
       {std::numeric_limits<T>::max(), std::numeric_limits<T>::min(),
        std::numeric_limits<T>::denorm_min()})
    EXPECT_EQ(code(extreme), narrow(type, extreme));
  EXPECT_TRUE(std::isnan(widen(type, code(NAN))));
}

TEST(HalfFloats, RoundToF16) {
  checkRounding(APFloat::IEEEhalf(), quantirRoundFloatToF16);
  checkRounding(APFloat::IEEEhalf(), quantirRoundDoubleToF16);
}

TEST(HalfFloats, RoundToBF16) {
  checkRounding(APFloat::BFloat(), quantirRoundFloatToBF16);
  checkRounding(APFloat::BFloat(), quantirRoundDoubleToBF16);
}

TEST(HalfFloats, ExtendF16IgnoresTheRestOfTheRegister) {
  for (uint32_t code = 0; code <= 0xffff; ++code) {
    double expected = widen(APFloat::IEEEhalf(), code);
    double found = quantirExtendF16(std::bit_cast<float>(code | 0x12340000));
    if (std::isnan(expected))
      ASSERT_TRUE(std::isnan(found));
    else
      ASSERT_EQ(std::bit_cast<uint64_t>(found),
                std::bit_cast<uint64_t>(expected));
  }
}
