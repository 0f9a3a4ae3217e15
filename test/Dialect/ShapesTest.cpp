//===- ShapesTest.cpp - Inference and shape assertions --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "TestContext.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/Support/ScopedPrinter.h"

#include <gtest/gtest.h>
#include <random>

using namespace mlir;
using namespace quantir;

constexpr int64_t kDynamic = ShapedType::kDynamic;

/// Each function holds one valid op over static sizes.
constexpr StringLiteral kStaticOps = R"(
#mxfp4 = #quantir.format<e2m1, scale = e8m0, block = [1, 32]>
#full = #quantir.format<int4, scale = f32, block = [1, 4], zero_point, outer = row>
#tiles = #quantir.format<e4m3, scale = f32, block = [2, 4]>

func.func @quantize(%x: tensor<3x8xf32>, %s: tensor<3x2xf32>,
                    %z: tensor<3x2xi8>, %g: tensor<3x1xf32>) {
  %0 = quant.quantize %x to #full scale(%s : tensor<3x2xf32>)
      zero_point(%z : tensor<3x2xi8>) outer_scale(%g : tensor<3x1xf32>)
      : tensor<3x8xf32> -> tensor<3x4xi8>
  return
}
func.func @dequantize(%q: tensor<2x3x8xi8>, %s: tensor<2x2x2xf32>) {
  %0 = quant.dequantize %q from #tiles scale(%s : tensor<2x2x2xf32>)
      : tensor<2x3x8xi8> -> tensor<?x3x?xf32>
  return
}
func.func @kronecker(%x: tensor<3x36xf16>, %c: tensor<1xf32>) {
  %f = tensor.empty() : tensor<6x6xf16>
  %0:2 = quant.kronecker_quant %x, %f, %f to #mxfp4 clip_ratio(%c : tensor<1xf32>)
      : tensor<3x36xf16>, tensor<6x6xf16>, tensor<6x6xf16>
      -> tensor<?x18xi8>, tensor<3x?xi8>
  return
}
func.func @batched(%a: tensor<2x3x32xi8>, %as: tensor<2x2x8xf32>,
                   %b: tensor<2x5x16xi8>, %bs: tensor<2x5x1xi8>,
                   %bias: tensor<5xf32>) {
  %0 = quant.scaled_mm %a as #tiles, %b as #mxfp4
      lhs_scale(%as : tensor<2x2x8xf32>) rhs_scale(%bs : tensor<2x5x1xi8>)
      bias(%bias : tensor<5xf32>)
      : tensor<2x3x32xi8>, tensor<2x5x16xi8> -> tensor<?x?x?xf32>
  return
}
func.func @both_4_bit(%a: tensor<16xi8>, %as: tensor<1xi8>,
                      %b: tensor<5x16xi8>, %bs: tensor<5x1xi8>) {
  %0 = quant.scaled_mm %a as #mxfp4, %b as #mxfp4
      lhs_scale(%as : tensor<1xi8>) rhs_scale(%bs : tensor<5x1xi8>)
      : tensor<16xi8>, tensor<5x16xi8> -> tensor<5xf32>
  return
})";

static Operation *lastOp(func::FuncOp function) {
  return function.front().getTerminator()->getPrevNode();
}

static SmallVector<std::string> assertionsIn(func::FuncOp function) {
  return llvm::map_to_vector(function.getOps<cf::AssertOp>(),
                             [](cf::AssertOp op) { return op.getMsg().str(); });
}

/// Changes one size of one argument by -1, 0 or 1.
static void nudgeOneSize(func::FuncOp function, std::mt19937 &random) {
  Value argument = function.getArgument(random() % function.getNumArguments());
  auto type = cast<RankedTensorType>(argument.getType());
  SmallVector<int64_t> shape(type.getShape());
  size_t dim = random() % shape.size();
  shape[dim] += static_cast<int64_t>(random() % 3) - 1;
  argument.setType(type.clone(shape));
}

/// Casts the arguments so that most of their sizes become dynamic.
static void hideSizes(func::FuncOp function, std::mt19937 &random) {
  OpBuilder builder(lastOp(function));
  for (Value argument : function.getArguments()) {
    auto type = cast<RankedTensorType>(argument.getType());
    auto shape = llvm::map_to_vector(type.getShape(), [&](int64_t size) {
      return random() % 4 ? kDynamic : size;
    });
    auto hidden = tensor::CastOp::create(builder, argument.getLoc(),
                                         type.clone(shape), argument);
    argument.replaceAllUsesExcept(hidden, hidden);
  }
  function.setType(
      builder.getFunctionType(function.front().getArgumentTypes(), {}));
}

// Folding the assertions evaluates them, and leaves those that are false.
TEST(ShapeAssertions, CatchWhatTheVerifierWouldWithStaticSizes) {
  TestContext context;
  OwningOpRef<ModuleOp> module = context.parse(kStaticOps);
  ASSERT_TRUE(module) << context.errors;
  auto folder = PassManager::on<func::FuncOp>(&context);
  folder.addPass(createCanonicalizerPass());
  // NOLINTNEXTLINE(bugprone-random-generator-seed): failures must repeat.
  std::mt19937 random(1);

  for (func::FuncOp original : module->getOps<func::FuncOp>()) {
    std::array<int, 2> outcomes{};
    for (int trial = 0; trial < 100; ++trial) {
      OwningOpRef<func::FuncOp> function = original.clone();
      Operation *op = lastOp(*function);
      nudgeOneSize(*function, random);
      bool valid = succeeded(verify(op));
      hideSizes(*function, random);
      std::string text = llvm::to_string(*function);
      if (failed(verify(op))) {
        EXPECT_FALSE(valid) << text;
        continue;
      }
      OpBuilder builder(op);
      emitShapeAssertions(builder, op);
      op->erase();
      ASSERT_TRUE(succeeded(folder.run(*function)));
      EXPECT_EQ(assertionsIn(*function).empty(), valid) << text;
      ++outcomes[valid];
    }
    EXPECT_GE(llvm::min_element(outcomes)[0], 10) << original.getName().str();
  }
}

TEST(ShapeAssertions, NameTheOperandAndTheRule) {
  TestContext context;
  OwningOpRef<ModuleOp> module = context.parse(R"(
    func.func @f(%q: tensor<4x8xi8>, %s: tensor<?x1xf32>, %k: index) {
      %0 = quant.dequantize %q from <int4, scale = f32, block = [1, all]>
          scale(%s : tensor<?x1xf32>) k(%k) : tensor<4x8xi8> -> tensor<4x?xf32>
      return
    })");
  ASSERT_TRUE(module) << context.errors;
  auto function = module->lookupSymbol<func::FuncOp>("f");
  OpBuilder builder(lastOp(function));
  emitShapeAssertions(builder, lastOp(function));
  std::string layout = " for shape 4x? in format <int4, scale = f32, block = "
                       "[1, all]> (rule T4)";
  EXPECT_EQ(
      assertionsIn(function),
      (SmallVector<std::string>{
          "quant.dequantize: k must not be negative (rule D2)",
          "quant.dequantize: values must have the right size in dimension 1" +
              layout,
          "quant.dequantize: scale must have size 4 in dimension 0" + layout}));
}

namespace {
class Inference : public testing::Test {
protected:
  void SetUp() override {
    module = context.parse(kStaticOps);
    ASSERT_TRUE(module) << context.errors;
  }

  Operation *opIn(StringRef function) {
    return lastOp(module->lookupSymbol<func::FuncOp>(function));
  }

  /// The shape that `op` would give, or an empty one on failure.
  SmallVector<int64_t> inferShape(Operation *op) {
    SmallVector<ShapedTypeComponents> results;
    if (failed(cast<InferShapedTypeOpInterface>(op).inferReturnTypeComponents(
            &context, op->getLoc(), op->getOperands(),
            op->getRawDictionaryAttrs(), op->getPropertiesStorage(),
            op->getRegions(), results)))
      return {};
    return llvm::to_vector(results.front().getDims());
  }

  TestContext context;
  OwningOpRef<ModuleOp> module;
};
} // namespace

TEST_F(Inference, QuantizeBuildsItsResultTypes) {
  Operation *op = opIn("batched");
  OpBuilder builder(op);
  Format format{Element::E2M1, Element::E4M3, 1, 16};
  format.outer = OuterScale::Row;
  Value input = tensor::EmptyOp::create(
      builder, op->getLoc(), ArrayRef<int64_t>{2, 3, 33}, builder.getF32Type());
  auto quantize = QuantizeOp::create(builder, op->getLoc(), input,
                                     FormatAttr::get(&context, format), Value(),
                                     Value(), Value(), Value());
  Quantized parts = quantize.getQuantized();
  EXPECT_EQ(llvm::to_string(parts.values.getType()), "tensor<2x3x17xi8>");
  EXPECT_EQ(llvm::to_string(parts.scale.getType()), "tensor<2x3x3xi8>");
  EXPECT_EQ(llvm::to_string(parts.outerScale.getType()), "tensor<2x3x1xf32>");
}

TEST_F(Inference, OpsThatLeaveTheTypeOpenGiveTheShape) {
  EXPECT_EQ(inferShape(opIn("dequantize")), (SmallVector<int64_t>{2, 3, 8}));
  EXPECT_EQ(inferShape(opIn("batched")), (SmallVector<int64_t>{2, 3, 5}));
  EXPECT_EQ(inferShape(opIn("both_4_bit")), (SmallVector<int64_t>{5}));
}

TEST_F(Inference, RefusesAProductWithoutAMatrix) {
  auto op = cast<ScaledMMOp>(opIn("both_4_bit"));
  op.getRhsMutable().set(op.getLhs());
  EXPECT_TRUE(inferShape(op).empty());
  EXPECT_EQ(context.errors,
            "rhs has rank 1, but must have rank 2, or rank 3 like lhs\n");
}

TEST_F(Inference, KCountsValuesAndNotBytes) {
  for (StringRef function : {"batched", "both_4_bit"}) {
    auto op = cast<ScaledMMOp>(opIn(function));
    OpBuilder builder(op);
    EXPECT_EQ(op.getStaticK(), 32);
    EXPECT_EQ(getConstantIntValue(op.reifyK(builder)), 32);
  }
}
