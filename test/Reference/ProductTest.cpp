//===- ProductTest.cpp - Checking scaled_mm -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Harness.h"

#include <numeric>

using namespace quantir;
using quantir::test::contains;
using enum Element;

/// Adds as Hopper's FP8 instructions do, and moves the sum to f32 every `run`.
static float sumNarrowly(llvm::ArrayRef<float> terms, size_t run) {
  auto cut = [](double x, double largest) {
    double unit = largest == 0 ? 1 : std::ldexp(1.0, std::ilogb(largest) - 13);
    return std::trunc(x / unit) * unit;
  };
  double total = 0, sum = 0;
  for (size_t first = 0; first < terms.size(); first += 32) {
    double largest = std::abs(sum);
    for (double term : terms.slice(first, 32))
      largest = std::max(largest, std::abs(term));
    sum = cut(sum, largest);
    for (double term : terms.slice(first, 32))
      sum += cut(term, largest);
    sum = cut(sum, std::abs(sum));
    if ((first + 32) % run == 0)
      total += std::exchange(sum, 0);
  }
  return static_cast<float>(total);
}

namespace {

const Format kMXFP4{E2M1, E8M0, 1, 32};
const Format kInt8Row{INT8, F32, 1};
const Format kInt4Group{INT4, F32, 1, 128};
const Format kInt8Offset{.element = INT8, .scale = F32, .zeroPoint = true};

/// Every element and every kind of scale; all blocks are one row high.
const std::array kFormats = {
    kMXFP4,
    kInt8Row,
    Format{E2M1, E4M3, 1, 16, {}, {}, false, OuterScale::Tensor},
    Format{INT4, F32, 1, 128, {}, {}, true, OuterScale::Row},
    Format{INT8, F32, 1, 64, {}, {}, true},
    Format{E1M2, E8M0, 1, 32},
    Format{E4M3, F32, 1, 128},
    Format{E5M2, E8M0, 1, 32},
    Format{E4M3FNUZ, F32, 1},
    Format{E5M2FNUZ, F32, 1},
    Format{HiF8, F32, 1},
    Format{BF16},
    Format{FP16}};

class ProductTest : public quantir::test::Harness {
protected:
  using Row = std::vector<float>;

  Row dequantizeRow(const Quantized &side, int64_t row, int64_t k) {
    const Format &format = side.format;
    auto partAt = [&](mlir::Value part, int64_t column) {
      int64_t across = tensors[part].getShape().back();
      int64_t block = format.blockColumns ? column / format.blockColumns : 0;
      return row * across + block;
    };
    Tensor values = tensors[side.values];
    const uint8_t *bytes = values.getData() + row * rowBytes(format.element, k);
    Row result;
    for (int64_t i = 0; i < k; ++i) {
      if (!format.scale) {
        result.push_back(values.get(row * k + i));
        continue;
      }
      float x = decode(format.element, format.info().bits == 4
                                           ? bytes[i / 2] >> i % 2 * 4
                                           : bytes[i]);
      if (side.zeroPoint)
        x -= tensors[side.zeroPoint].get(partAt(side.zeroPoint, i));
      Tensor scale = tensors[side.scale];
      int64_t at = partAt(side.scale, i);
      x *= format.scale == F32 ? scale.get(at)
                               : decode(*format.scale, scale.getData()[at]);
      if (side.outerScale)
        x *= tensors[side.outerScale].get(format.outer == OuterScale::Row ? row
                                                                          : 0);
      result.push_back(x);
    }
    return result;
  }

  /// A kernel that adds in f32 and in a seeded order. `tamper` may change each
  /// row of the weight.
  void runKernel(ScaledMMOp mm, int64_t k,
                 llvm::function_ref<void(Row &)> tamper = nullptr) {
    std::vector<int64_t> order(k);
    std::iota(order.begin(), order.end(), 0);
    llvm::shuffle(order.begin(), order.end(), random);
    int64_t n = results[0].getShape()[1];
    for (int64_t i = 0; i < results[0].getNumElements(); ++i) {
      Row lhs = dequantizeRow(mm.getQuantizedLhs(), i / n, k);
      Row rhs = dequantizeRow(mm.getQuantizedRhs(), i % n, k);
      if (tamper)
        tamper(rhs);
      float sum = 0;
      for (int64_t at : order)
        sum += lhs[at] * rhs[at];
      sum *= static_cast<float>(tensors[mm.getAlpha()].get(0));
      sum += static_cast<float>(tensors[mm.getBias()].get(i % n));
      results[0].set(i, sum);
    }
  }

  /// Operands with rounding errors: every f32 and 16-bit part is redrawn.
  void fillInexact(ScaledMMOp mm) {
    fillExact();
    for (const Quantized &side : {mm.getQuantizedLhs(), mm.getQuantizedRhs()}) {
      if (!side.format.scale)
        fill(side.values, -1, 1);
      if (side.format.scale == F32)
        fill(side.scale, 0.1, 0.5);
      fill(side.outerScale, 0.5, 2);
    }
    fill(mm.getAlpha(), 0.5, 1);
  }
};

TEST_F(ProductTest, ExactOperandsAreExactForEveryPair) {
  for (const Format &lhs : kFormats) {
    for (const Format &rhs : kFormats) {
      ScaledMMOp mm = product(lhs, rhs, 2, 3, 333);
      fillExact();
      runKernel(mm, 333);
      Comparison comparison = judge(/*exact=*/true);
      ASSERT_TRUE(comparison.passed)
          << lhs.describe() << " x " << rhs.describe() << comparison.summary;
    }
  }
}

TEST_F(ProductTest, ExactOperandsShrinkAsKGrows) {
  for (int64_t k : {7000, 300001}) {
    for (const Format &format : {kFormats[0], kFormats[2], kFormats[3]}) {
      // Equal sides make every product positive: the largest sum there is.
      ScaledMMOp mm = product(format, format, 1, 1, k);
      fillExact();
      tensors[mm.getRhs()] = tensors[mm.getLhs()];
      runKernel(mm, k);
      EXPECT_TRUE(judge(/*exact=*/true).passed) << format.describe();
      EXPECT_GT(std::abs(results[0].get(0)), 2);
    }
  }
  product(kInt8Row, kInt8Row, 0, 0, 1 << 24);
  llvm::SmallVector<Tensor> all = operands();
  EXPECT_TRUE(contains(toString(fillExactOperands(op, all, 0)),
                       "K is 16777216, but exact sums need at most"));
}

TEST_F(ProductTest, ExactOperandsHideNothing) {
  ScaledMMOp mm = product(kFormats[3], kMXFP4, 4, 4, 257);
  fillExact();
  for (mlir::Value part :
       {mm.getLhsScale(), mm.getLhsZeroPoint(), mm.getLhsOuterScale(),
        mm.getRhsScale(), mm.getBias()}) {
    Tensor tensor = tensors[part];
    for (int64_t i = 1; i < tensor.getNumElements(); ++i) {
      EXPECT_NE(tensor.get(i), tensor.get(i - 1));
      EXPECT_NE(tensor.get(i), 0);
    }
  }
  EXPECT_EQ(tensors[mm.getAlpha()].get(0), 0.5);
  EXPECT_EQ(tensors[mm.getK()].get(0), 257);
  for (int64_t row = 0; row < 4; ++row)
    EXPECT_EQ(tensors[mm.getRhs()].getData()[row * 129 + 128] >> 4, 0);
}

TEST_F(ProductTest, AcceptsF32SumsButNoWrongBlock) {
  constexpr int64_t kK = 4096;
  for (Element output : {F32, BF16, FP16}) {
    for (const Format &format : kFormats) {
      SCOPED_TRACE(format.describe());
      ScaledMMOp mm = product(format, kInt4Group, 2, 3, kK, output);
      fillInexact(mm);
      runKernel(mm, kK);
      EXPECT_TRUE(judge().passed) << judge().summary;
      for (float factor : {0, 2}) {
        runKernel(mm, kK, [&](Row &row) {
          for (float &x : llvm::MutableArrayRef(row).take_back(32))
            x *= factor;
        });
        EXPECT_FALSE(judge().passed) << judge().summary;
      }
    }
  }
}

TEST_F(ProductTest, ANarrowAccumulatorMustBeDeclaredAndPromoted) {
  constexpr int64_t kK = 2048;
  Format fp8 = {E4M3, F32, 1};
  ScaledMMOp mm = product(fp8, fp8, 1, 1, kK);
  auto passes = [&](size_t run, Accumulation declared, bool exact) {
    Row terms = dequantizeRow(mm.getQuantizedLhs(), 0, kK);
    for (auto [term, weight] :
         llvm::zip_equal(terms, dequantizeRow(mm.getQuantizedRhs(), 0, kK)))
      term *= weight;
    results[0].set(0, sumNarrowly(terms, run) * tensors[mm.getAlpha()].get(0) +
                          tensors[mm.getBias()].get(0));
    accumulation = declared;
    return judge(exact).passed;
  };
  accumulation = Accumulation::Narrow;
  fillExact();
  EXPECT_TRUE(passes(128, Accumulation::Narrow, /*exact=*/true));

  // Positive terms, whose cuts all lean one way.
  for (mlir::Value values : {mm.getLhs(), mm.getRhs()})
    fill(values, 0x30, 0x48);
  EXPECT_TRUE(passes(128, Accumulation::Narrow, /*exact=*/false));
  EXPECT_FALSE(passes(128, Accumulation::Full, /*exact=*/false));
  EXPECT_FALSE(passes(kK, Accumulation::Narrow, /*exact=*/false));
}

TEST_F(ProductTest, AcceptsASumWhoseErrorsAllLeanOneWay) {
  ScaledMMOp mm = product({BF16}, kInt8Row, 1, 1, 50000);
  fill(mm.getLhs(), 0.1, 0.1);
  fill(mm.getRhs(), 1, 1);
  fill(mm.getRhsScale(), 0.3, 0.3);
  fill(mm.getAlpha(), 1, 1);
  runKernel(mm, 50000);
  EXPECT_TRUE(judge().passed);
  EXPECT_FALSE(judge(/*exact=*/true).passed);
}

TEST_F(ProductTest, OnlyAWeightOnlyKernelMayNarrowTheWeight) {
  auto narrow = [](Row &row) {
    for (float &x : row)
      x = decode(BF16, encode(BF16, x, Rounding::NearestEven));
  };
  for (const Format &lhs : {Format{BF16}, Format{FP16}, kInt8Row}) {
    ScaledMMOp mm = product(lhs, kInt4Group, 4, 4, 64);
    fillInexact(mm);
    runKernel(mm, 64, narrow);
    EXPECT_EQ(judge().passed, lhs.element == BF16) << judge().summary;
  }
}

TEST_F(ProductTest, NoticesOneStepOfTheOutput) {
  product(kMXFP4, kMXFP4, 2, 3, 64, BF16);
  fillExact();
  ASSERT_EQ(run(), "");
  EXPECT_TRUE(judge().passed);
  results[0].getData()[2 * 5] ^= 1;
  EXPECT_FALSE(judge(/*exact=*/true).passed);
  EXPECT_FALSE(judge().passed);
  EXPECT_TRUE(contains(judge().summary, "at [1, 2], but must be"));
}

TEST_F(ProductTest, NanMustBeInItsPlace) {
  ScaledMMOp mm = product(kMXFP4, kMXFP4, 2, 2, 64);
  fillExact();
  tensors[mm.getLhsScale()].getData()[3] = 0xFF;
  ASSERT_EQ(run(), "");
  EXPECT_TRUE(judge().passed);
  for (auto [index, value] : {std::pair(0, NAN), {1, INFINITY}, {3, 0}}) {
    ASSERT_EQ(run(), "");
    EXPECT_EQ(std::isnan(results[0].get(index)), index >= 2);
    results[0].set(index, value);
    EXPECT_FALSE(judge().passed);
  }
}

TEST_F(ProductTest, AResultMayOverflowItsType) {
  ScaledMMOp mm = product(kInt8Row, kInt8Row, 1, 1, 8, FP16);
  for (mlir::Value part : {mm.getLhs(), mm.getRhs()})
    fill(part, 100, 100);
  for (mlir::Value part : {mm.getLhsScale(), mm.getRhsScale(), mm.getAlpha()})
    fill(part, 1, 1);
  ASSERT_EQ(run(), "");
  EXPECT_EQ(results[0].get(0), INFINITY);
  EXPECT_TRUE(judge().passed);
  results[0].set(0, 65504);
  EXPECT_FALSE(judge().passed);
}

TEST_F(ProductTest, HandlesEmptyDimensions) {
  for (const Format &format : {kMXFP4, kInt8Row, kInt8Offset}) {
    for (auto [m, n, k] : {std::array{0, 3, 8}, {2, 0, 8}, {2, 3, 0}}) {
      ScaledMMOp mm = product(format, format, m, n, k);
      fillExact();
      ASSERT_EQ(run(), "");
      for (int64_t i = 0; i < m * n; ++i)
        EXPECT_EQ(results[0].get(i), tensors[mm.getBias()].get(i % n));
      EXPECT_TRUE(judge().passed);
    }
  }
}

TEST_F(ProductTest, ReportsSizesThatDisagree) {
  ScaledMMOp mm = product(kMXFP4, kMXFP4, 2, 3, 64);
  auto runWith = [&](mlir::Value operand, const Tensor &tensor) {
    Tensor kept = std::exchange(tensors[operand], tensor);
    std::string message = run();
    EXPECT_EQ(toString(compare(op, operands(), results, false).takeError()),
              message);
    tensors[operand] = kept;
    return message;
  };
  EXPECT_EQ(
      runWith(mm.getRhsScale(), allocate(typeOf(E8M0, {3, 1}))),
      "quant.scaled_mm: rhs_scale has shape 3x1, but must have shape 3x2");
  EXPECT_TRUE(contains(runWith(mm.getRhs(), allocate(typeOf(E2M1, {3, 31}))),
                       "rhs has shape 3x31, but must have shape 3x32"));
  EXPECT_TRUE(contains(runWith(mm.getBias(), allocate(typeOf(BF16, {2}))),
                       "bias has shape 2, but must have shape 3"));
  EXPECT_TRUE(contains(runWith(mm.getBias(), allocate(typeOf(F32, {3}))),
                       "in shape 3, but must be tensor<?xbf16>"));
  Tensor negative = tensors[index(-1)];
  EXPECT_TRUE(contains(runWith(mm.getK(), negative), "must not be negative"));
  results[0] = allocate(typeOf(F32, {3, 2}));
  EXPECT_TRUE(contains(run(), "result has shape 3x2, but must have shape 2x3"));
}

} // namespace
