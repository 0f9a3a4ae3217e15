//===- BlockTest.cpp - The check of norms, experts and attention ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Harness.h"

using namespace quantir;
using quantir::test::contains;
using enum Element;

namespace {
class BlockTest : public quantir::test::Harness {
protected:
  mlir::Value input(mlir::Type element, llvm::ArrayRef<int64_t> shape,
                    double low, double high) {
    auto type = mlir::RankedTensorType::get(shape, element);
    mlir::Value value = argument(type, allocate(type));
    Tensor tensor = tensors[value];
    for (int64_t i = 0; i < tensor.getNumElements(); ++i) {
      double number = low + (high - low) * random() * 0x1p-32;
      tensor.set(i, element.isInteger() ? std::floor(number) : number);
    }
    return value;
  }

  mlir::Value floats(llvm::ArrayRef<int64_t> shape, double low = -2,
                     double high = 2) {
    return input(builder.getF32Type(), shape, low, high);
  }

  /// A kernel that reads `operand` as `plant` leaves it must fail the check.
  void expectNoticed(mlir::Value operand,
                     llvm::function_ref<void(Tensor &)> plant) {
    ASSERT_EQ(run(), "");
    EXPECT_TRUE(judge().passed);
    Tensor tensor = tensors[operand];
    std::vector<uint8_t> saved(tensor.getData(),
                               tensor.getData() + tensor.getNumBytes());
    plant(tensor);
    ASSERT_EQ(run(), "");
    llvm::copy(saved, tensor.getData());
    EXPECT_FALSE(judge().passed);
  }

  void useCreated(mlir::Operation *created) {
    use(created, llvm::map_to_vector(created->getResultTypes(),
                                     llvm::CastTo<mlir::ShapedType>));
  }
};
} // namespace

TEST_F(BlockTest, NoticesAnElementMissingFromANorm) {
  mlir::Value x = floats({1, 512}, 1, 2);
  useCreated(RmsNormOp::create(builder, x.getType(), mlir::Type(), x,
                               floats({512}), nullptr, nullptr,
                               builder.getF32FloatAttr(0)));
  ASSERT_EQ(run(), "");
  EXPECT_TRUE(judge().passed);
  for (int64_t i = 0; i < 512; ++i)
    results[0].set(i, results[0].get(i) * std::sqrt(512.0 / 511));
  EXPECT_TRUE(contains(judge().summary, "at [0, 0], but must be"));
}

TEST_F(BlockTest, NoticesATokenTooFewAndAWrongPage) {
  mlir::Type i32 = builder.getI32Type();
  auto cache = [&] {
    return input(builder.getI8Type(), {8, 16, 1, 32}, -128, 127);
  };
  mlir::Value query = floats({1, 2, 32}, -0.1, 0.1);
  mlir::Value pages = input(i32, {1, 8}, 0, 7);
  mlir::Value lengths = input(i32, {1}, 120, 121);
  useCreated(AttentionOp::create(
      builder, query.getType(), query, cache(), cache(), pages, lengths,
      floats({1, 32}, 0.01, 0.02), floats({1, 32}, 0.01, 0.02), nullptr,
      nullptr, mlir::FloatAttr()));
  expectNoticed(lengths, [](Tensor &length) { length.set(0, 119); });
  expectNoticed(pages, [](Tensor &page) { page.set(3, 7); });
}

TEST_F(BlockTest, NoticesARowWithTheWrongExpert) {
  mlir::Type half = builder.getBF16Type();
  mlir::Value counts = input(builder.getI32Type(), {3}, 2, 3);
  FormatAttr format = attr({BF16});
  mlir::Value none;
  useCreated(GroupedScaledMMOp::create(
      builder, typeOf(F32, {7, 4}), input(half, {7, 8}, -1, 1), format, none,
      none, none, input(half, {3, 4, 8}, -1, 1), format, none, none, none,
      counts, none));
  expectNoticed(counts, [](Tensor &count) {
    count.set(0, 1);
    count.set(1, 3);
  });
  // The last row is spare.
  expectNoticed(counts, [](Tensor &count) { count.set(2, 3); });
}

TEST_F(BlockTest, NoticesAFusedCodeThatIsAStepOff) {
  mlir::Value x = floats({2, 64});
  auto active = SwigluOp::create(builder, typeOf(F32, {2, 32}), x, nullptr,
                                 mlir::UnitAttr(), mlir::FloatAttr(),
                                 mlir::FloatAttr(), mlir::FloatAttr());
  useCreated(active);
  ASSERT_EQ(run(), "");
  tensors[active] = results[0];
  useCreated(QuantizeOp::create(builder, active, attr({INT8, F32, 1}), nullptr,
                                nullptr, nullptr, nullptr));
  ASSERT_EQ(run(), "");
  auto judgeFused = [&] {
    return llvm::cantFail(compareFused(active, op, tensors[x], results));
  };
  EXPECT_TRUE(judgeFused().passed);
  results[0].getData()[40] ^= 1;
  EXPECT_TRUE(contains(judgeFused().summary, "at [1, 8], but must be"));
}
