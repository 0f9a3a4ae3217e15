//===- TensorTest.cpp - Elements and conversions --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantir/TensorIO/Tensor.h"

#include "llvm/ADT/APFloat.h"
#include "gtest/gtest.h"

#include <bit>
#include <cmath>
#include <random>

using namespace llvm;
using namespace quantir;
using enum DataType;

template <typename T>
static Tensor make(DataType type, std::initializer_list<T> elements) {
  Tensor tensor = cantFail(Tensor::create(type, int64_t(elements.size())));
  std::ranges::copy(elements, reinterpret_cast<T *>(tensor.getData()));
  return tensor;
}

static uint16_t encode(DataType type, double value) {
  uint16_t bits = 0;
  Tensor::view(type, {}, &bits).set(0, value);
  return bits;
}

static double decode(DataType type, uint16_t bits) {
  return Tensor::view(type, {}, &bits).get(0);
}

static std::string errorOf(Expected<Tensor> result) {
  return result ? "no error" : toString(result.takeError());
}

TEST(Tensor, IsZeroedAlignedAndShared) {
  EXPECT_FALSE(Tensor());
  Tensor tensor = cantFail(Tensor::create(F32, {3, 5}));
  EXPECT_EQ(reinterpret_cast<uintptr_t>(tensor.getData()) % 64, 0U);
  EXPECT_EQ(tensor.getNumBytes(), 60U);
  EXPECT_EQ(tensor.get(14), 0);
  Tensor copy = tensor;
  copy.set(14, 2.5);
  EXPECT_EQ(tensor.get(14), 2.5);
}

TEST(Tensor, MayBeScalarOrEmpty) {
  EXPECT_EQ(cantFail(Tensor::create(I8, {})).getNumElements(), 1);
  Tensor empty = cantFail(Tensor::create(F32, {0, 7}));
  EXPECT_TRUE(empty);
  EXPECT_EQ(cantFail(empty.convertTo(BF16)).getNumBytes(), 0U);
}

TEST(Tensor, RefusesImpossibleShapes) {
  EXPECT_EQ(errorOf(Tensor::create(I8, {2, -1})),
            "the shape 2x-1xi8 has a negative size");
  EXPECT_EQ(errorOf(Tensor::create(F32, {1 << 30, 1 << 30, 4})),
            "the shape 1073741824x1073741824x4xf32 is too large");
  EXPECT_EQ(errorOf(Tensor::create(I8, {1 << 30, 1 << 30})),
            "cannot allocate 1152921504606846976 bytes for a "
            "1073741824x1073741824xi8 tensor");
}

static void expectSameAsAPFloat(DataType type, const fltSemantics &semantics) {
  auto expectRounding = [&](double value) {
    APFloat expected(value);
    bool inexact = false;
    expected.convert(semantics, APFloat::rmNearestTiesToEven, &inexact);
    ASSERT_EQ(encode(type, value), expected.bitcastToAPInt().getZExtValue())
        << value;
  };
  for (unsigned code = 0; code < 0xffff; ++code) {
    double value = APFloat(semantics, APInt(16, code)).convertToDouble();
    if (std::isnan(value)) {
      ASSERT_TRUE(std::isnan(decode(type, code)));
      ASSERT_TRUE(std::isnan(decode(type, encode(type, value))));
      continue;
    }
    ASSERT_EQ(std::bit_cast<uint64_t>(decode(type, code)),
              std::bit_cast<uint64_t>(value));
    expectRounding(value);
    if (std::isinf(value))
      continue;
    // Going through f32 would turn the tie's two neighbours into the tie.
    double next = decode(type, code + 1);
    double step =
        std::isinf(next) ? value - decode(type, code - 1) : next - value;
    double tie = value + step / 2;
    for (double towards : {tie, -HUGE_VAL, HUGE_VAL})
      expectRounding(std::nextafter(tie, towards));
  }
  std::mt19937_64 engine(1);
  for (int i = 0; i < 10000; ++i)
    if (auto value = std::bit_cast<double>(engine()); !std::isnan(value))
      expectRounding(value);
}

TEST(Tensor, RoundsToF16Once) { expectSameAsAPFloat(F16, APFloat::IEEEhalf()); }
TEST(Tensor, RoundsToBF16Once) { expectSameAsAPFloat(BF16, APFloat::BFloat()); }

TEST(Tensor, EncodesEightBitFloats) {
  EXPECT_EQ(encode(F8E4M3, 448), 0x7e);
  EXPECT_EQ(encode(F8E4M3, 17), 0x58); // A tie, to 16.
  EXPECT_EQ(decode(F8E4M3, 0x81), -0x1p-9);
  EXPECT_EQ(decode(F8E4M3FNUZ, 0x7f), 240);
  EXPECT_EQ(decode(F8E5M2, 0x7b), 57344);
  EXPECT_TRUE(std::isnan(decode(F8E5M2FNUZ, 0x80)));
}

TEST(Tensor, EncodesExponents) {
  EXPECT_EQ(decode(F8E8M0, 0), 0x1p-127);
  EXPECT_EQ(encode(F8E8M0, 1.4), 127);
  EXPECT_EQ(encode(F8E8M0, 1.5), 128);
  EXPECT_EQ(encode(F8E8M0, 1e-60), 0);
  for (double value : {0.0, -1.0, 1e60, HUGE_VAL, double{NAN}})
    EXPECT_EQ(encode(F8E8M0, value), 0xff) << value;
}

TEST(Tensor, RoundsAndSaturatesIntegers) {
  EXPECT_EQ(encode(I8, 2.5), 2);
  EXPECT_EQ(encode(I8, 3.5), 4);
  EXPECT_EQ(encode(I8, -1e9), 0x80);
  EXPECT_EQ(encode(U16, 1e9), 0xffff);
  EXPECT_EQ(encode(I16, NAN), 0);
}

TEST(Tensor, ConvertsEveryElement) {
  Tensor tensor = cantFail(Tensor::create(I32, {3, 401}));
  for (int i = 0; i < 1203; ++i)
    tensor.set(i, i - 600);
  Tensor result = cantFail(tensor.convertTo(F16));
  EXPECT_EQ(result.getShape(), tensor.getShape());
  for (int i = 0; i < 1203; ++i)
    ASSERT_EQ(result.get(i), i - 600);
}

TEST(Tensor, IntegersMustHoldEveryValue) {
  EXPECT_EQ(cantFail(make<float>(F32, {-128, 127}).convertTo(I8)).get(0), -128);
  EXPECT_EQ(errorOf(make<float>(F32, {1, 0.5}).convertTo(I8)),
            "element 1 of the 2xf32 tensor is 0.5, which i8 cannot hold");
  EXPECT_EQ(errorOf(make<int32_t>(I32, {128}).convertTo(I8)),
            "element 0 of the 1xi32 tensor is 128, which i8 cannot hold");
  EXPECT_EQ(errorOf(make<int8_t>(I8, {2}).convertTo(Bool)),
            "element 0 of the 1xi8 tensor is 2, which bool cannot hold");
  EXPECT_NE(errorOf(make<float>(F32, {NAN}).convertTo(I32)), "no error");
  EXPECT_NE(errorOf(make<double>(F64, {0x1p63}).convertTo(I64)), "no error");
}

TEST(Tensor, KeepsAllSixtyFourBits) {
  Tensor result = cantFail(make<int64_t>(I64, {INT64_MAX}).convertTo(U64));
  EXPECT_EQ(*reinterpret_cast<uint64_t *>(result.getData()), ~0ULL >> 1);
  EXPECT_EQ(errorOf(make<int64_t>(I64, {-1}).convertTo(U64)),
            "element 0 of the 1xi64 tensor is -1, which u64 cannot hold");
}

TEST(Tensor, PassesCodesAsBytes) {
  Tensor codes = make<uint8_t>(U8, {0xb8});
  EXPECT_EQ(cantFail(codes.convertTo(I8)).get(0), -72);
  Tensor floats = cantFail(codes.convertTo(F8E4M3));
  EXPECT_EQ(floats.get(0), -1);
  EXPECT_EQ(cantFail(floats.convertTo(U8)).get(0), 0xb8);
  // Between two float types it is the value that is kept.
  EXPECT_EQ(cantFail(floats.convertTo(F8E5M2)).get(0), -1);
}
