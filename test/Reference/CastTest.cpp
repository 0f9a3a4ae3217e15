//===- CastTest.cpp - Checking casts and kronecker_quant ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Harness.h"

using namespace quantir;
using quantir::test::contains;
using enum Element;

namespace {

const Format kMXFP4{E2M1, E8M0, 1, 32};
const Format kInt4Row{INT4, F32, 1};

class CastTest : public quantir::test::Harness {
protected:
  QuantizeOp quantize(const Format &format, quantir::test::Shape shape) {
    mlir::ShapedType values = getValuesType(&context, format, shape);
    mlir::ShapedType scale = getScaleType(&context, format, shape);
    auto created = QuantizeOp::create(
        builder, relaxed(values), relaxed(scale), argument(typeOf(F32, shape)),
        attr(format), nullptr, nullptr, nullptr, nullptr);
    use(created, {values, scale});
    return created;
  }

  void fillInexact(KroneckerQuantOp transform) {
    fill(transform.getInput(), -2, 2);
    fill(transform.getLeft(), -0.2, 0.2);
    fill(transform.getRight(), -0.2, 0.2);
  }

  /// A kernel that adds in f32, last term first.
  void runKernel(KroneckerQuantOp transform, Element type) {
    Tensor x = tensors[transform.getInput()];
    Tensor left = tensors[transform.getLeft()];
    Tensor right = tensors[transform.getRight()];
    int64_t l = left.getShape()[0];
    int64_t r = right.getShape()[0];
    Tensor y = allocate(typeOf(type, x.getShape()));
    Tensor z = allocate(typeOf(type, x.getShape()));
    for (int64_t i = 0; i < x.getNumElements(); ++i) {
      float sum = 0;
      for (int64_t k = r; k-- > 0;)
        sum += x.get(i - i % r + k) * right.get(k * r + i % r);
      y.set(i, sum);
    }
    for (int64_t i = 0; i < x.getNumElements(); ++i) {
      float sum = 0;
      for (int64_t k = l; k-- > 0;)
        sum += left.get(k * l + i / r % l) * y.get(i + (k - i / r % l) * r);
      z.set(i, sum);
    }
    QuantizeOp cast = quantize(transform.getFormat().getValue(), x.getShape());
    tensors[cast.getInput()] = llvm::cantFail(z.convertTo(DataType::F32));
    ASSERT_EQ(run(), "");
    op = transform;
  }

  /// Moves `count` int4 codes, from the first on, `steps` toward zero.
  void shrinkCodes(int count, int steps) {
    for (uint8_t *byte = results[0].getData(); count > 0; ++byte) {
      if ((*byte & 0xF) < steps || (*byte & 0xF) > 7)
        continue;
      *byte -= steps;
      --count;
    }
  }
};

TEST_F(CastTest, EveryByteMustBeEqual) {
  fill(quantize(kMXFP4, {2, 3, 33}).getInput(), -1, 1);
  ASSERT_EQ(run(), "");
  EXPECT_EQ(judge().summary, "all 114 bytes are equal");
  for (const Tensor &result : results) {
    for (size_t i = 0; i < result.getNumBytes(); ++i) {
      result.getData()[i] ^= 0x10;
      EXPECT_FALSE(judge().passed);
      result.getData()[i] ^= 0x10;
    }
  }
  results[0].getData()[17 + 16] |= 0x80;
  EXPECT_TRUE(contains(judge().summary, "at [0, 1, 16]"));
}

TEST_F(CastTest, ANanScaleHasOneCode) {
  fill(quantize(kInt4Row, {1, 4}).getInput(), INFINITY, INFINITY);
  ASSERT_EQ(run(), "");
  results[1].set(0, -NAN);
  EXPECT_EQ(judge().summary,
            "result #1 has 0xffc00000 at [0, 0], but must have 0x7fc00000");
}

TEST_F(CastTest, AnEmptyBlockHasTheLeastScale) {
  for (auto [format, rows, columns] :
       {std::tuple(kInt4Row, 2, 0),
        {Format{INT8, F32}, 0, 4},
        {Format{INT8, F32, Format::kAll, 2}, 0, 4}}) {
    quantize(format, {rows, columns});
    ASSERT_EQ(run(), "");
    EXPECT_EQ(results[1].get(results[1].getNumElements() - 1), 0x1p-126);
  }
}

TEST_F(CastTest, KroneckerAcceptsF32Sums) {
  for (const Format &format : {kMXFP4, kInt4Row}) {
    for (Element type : {BF16, FP16, F32}) {
      for (auto [left, right] : {std::pair(56, 64), {5, 7}}) {
        KroneckerQuantOp transform = kronecker(format, type, 4, left, right);
        fillInexact(transform);
        runKernel(transform, type);
        EXPECT_TRUE(judge().passed) << judge().summary;
      }
    }
  }
}

TEST_F(CastTest, KroneckerExactOperandsAreExact) {
  for (Element type : {BF16, FP16}) {
    KroneckerQuantOp transform = kronecker(kMXFP4, type, 3, 32, 256);
    fillExact();
    runKernel(transform, type);
    EXPECT_EQ(judge(/*exact=*/true).summary, "all 24576 codes are equal");
    llvm::ArrayRef scales(results[1].getData(), results[1].getNumBytes());
    EXPECT_FALSE(llvm::all_equal(scales));
    EXPECT_FALSE(llvm::is_contained(scales, 0xFF));
  }
}

TEST_F(CastTest, KroneckerAllowsFewSingleSteps) {
  fillInexact(kronecker(kInt4Row, BF16, 1, 64, 64));
  for (auto [count, steps, passes] :
       {std::tuple(5, 1, true), {8, 1, false}, {1, 2, false}}) {
    ASSERT_EQ(run(), "");
    shrinkCodes(count, steps);
    EXPECT_EQ(judge().passed, passes) << judge().summary;
    EXPECT_FALSE(judge(/*exact=*/true).passed);
  }
}

TEST_F(CastTest, KroneckerNoticesPlantedFaults) {
  KroneckerQuantOp transform = kronecker(kMXFP4, BF16, 2, 9, 9);
  fillInexact(transform);
  ASSERT_EQ(run(), "");
  ++results[1].getData()[4];
  EXPECT_TRUE(contains(judge().summary, "at [1, 1], but must be"));

  ASSERT_EQ(run(), "");
  results[0].getData()[40] |= 0x10;
  EXPECT_EQ(judge().summary, "the pad of row 0 is not zero");

  ASSERT_EQ(run(), "");
  std::swap(tensors[transform.getLeft()], tensors[transform.getRight()]);
  EXPECT_FALSE(judge().passed);
}

TEST_F(CastTest, KroneckerKeepsNanToItsRow) {
  KroneckerQuantOp transform = kronecker(kInt4Row, FP16, 2, 4, 4);
  fillInexact(transform);
  tensors[transform.getInput()].set(20, NAN);
  ASSERT_EQ(run(), "");
  EXPECT_FALSE(std::isnan(results[1].get(0)));
  EXPECT_TRUE(std::isnan(results[1].get(1)));
  EXPECT_TRUE(judge().passed);
  results[0].getData()[8] = 1;
  EXPECT_FALSE(judge().passed);
}

// The first sum is 2 - 2^-8 - 2^-30. It rounds down in bf16, but in f32 it is
// a tie, which rounds up to 2 and doubles the scale.
TEST_F(CastTest, KroneckerAcceptsAScaleThatFlips) {
  KroneckerQuantOp transform = kronecker(kMXFP4, BF16, 1, 1, 4);
  tensors[transform.getLeft()].set(0, 1);
  for (auto [i, x] : llvm::enumerate(std::array{2.0, -0x1p-8, -0x1p-30})) {
    tensors[transform.getInput()].set(i, x);
    tensors[transform.getRight()].set(4 * i, 1);
  }
  ASSERT_EQ(run(), "");
  EXPECT_EQ(results[1].get(0), 125);
  runKernel(transform, BF16);
  EXPECT_EQ(results[1].get(0), 126);
  EXPECT_TRUE(judge().passed) << judge().summary;
  EXPECT_FALSE(judge(/*exact=*/true).passed);
}

TEST_F(CastTest, KroneckerReportsAWrongK) {
  KroneckerQuantOp transform = kronecker(kMXFP4, BF16, 2, 4, 4);
  tensors[transform.getInput()] = allocate(typeOf(BF16, {2, 15}));
  EXPECT_EQ(run(), "quant.kronecker_quant: input has shape 2x15, but must "
                   "have shape 2x16");
}

} // namespace
