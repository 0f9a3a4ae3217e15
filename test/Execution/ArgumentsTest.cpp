//===- ArgumentsTest.cpp - Random data suits its role ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantir/Execution/Arguments.h"
#include "ExecutionTest.h"
#include "quantir/Execution/Benchmark.h"

#include <set>

using namespace quantir;
using llvm::cantFail;

namespace {
class Arguments : public ExecutionTest {
protected:
  mlir::func::FuncOp lower(llvm::StringRef text) {
    CompileOptions options;
    options.lower.target = "reference";
    EXPECT_TRUE(succeeded(lowerToPrimitives(parse(text), options)));
    return getEntryFunctions(*module).front();
  }
  llvm::SmallVector<Tensor> draw(mlir::func::FuncOp function,
                                 uint64_t seed = 0) {
    return cantFail(makeRandomArguments(
        function, cantFail(chooseShapes(function, {})), seed));
  }
};
} // namespace

static std::set<double> valuesOf(const Tensor &tensor) {
  std::set<double> values;
  for (int64_t index = 0; index < tensor.getNumElements(); ++index)
    values.insert(tensor.get(index));
  return values;
}

static llvm::ArrayRef<uint8_t> bytesOf(const Tensor &tensor) {
  return {tensor.getData(), tensor.getNumBytes()};
}

constexpr llvm::StringLiteral kFlatQuant = R"(
  quant.recipe @r = "w4a4_mxfp4_flatquant"
  func.func @f(%x: tensor<?x?xf16>, %l: tensor<8x8xf16>, %r: tensor<12x12xf16>,
               %w: tensor<?x?xi8>, %s: tensor<?x?xi8>, %c: tensor<f32>,
               %b: tensor<?xf16>) -> tensor<?x?xf16> {
    %y = quant.linear @r %x, %w weight_scale(%s : tensor<?x?xi8>)
        left(%l : tensor<8x8xf16>) right(%r : tensor<12x12xf16>)
        clip_ratio(%c : tensor<f32>) bias(%b : tensor<?xf16>)
        : tensor<?x?xf16>, tensor<?x?xi8> -> tensor<?x?xf16>
    return %y : tensor<?x?xf16>
  })";

TEST_F(Arguments, SizesAgree) {
  mlir::func::FuncOp function = lower(kFlatQuant);
  EXPECT_EQ(cantFail(chooseShapes(function, {})),
            Shapes({{64, 96}, {8, 8}, {12, 12}, {64, 48}, {64, 3}, {}, {64}}));
  EXPECT_EQ(cantFail(chooseShapes(function, {5, 96, 7})),
            Shapes({{5, 96}, {8, 8}, {12, 12}, {7, 48}, {7, 3}, {}, {7}}));
}

TEST_F(Arguments, ScalesFactorsAndClipping) {
  llvm::SmallVector<Tensor> data = draw(lower(kFlatQuant));
  std::set<uint8_t> scales(bytesOf(data[4]).begin(), bytesOf(data[4]).end());
  EXPECT_EQ(scales, std::set<uint8_t>({124, 125, 126, 127}));
  EXPECT_GT(data[5].get(0), 0);
  EXPECT_LE(data[5].get(0), 1);

  // A permutation plus less than 1 in norm is far from singular.
  const Tensor &left = data[1];
  double noise = 0;
  for (int index = 0; index < 64; ++index) {
    bool isLarge = (index / 8 + 1) % 8 == index % 8;
    noise += std::pow(std::abs(left.get(index)) - isLarge, 2);
  }
  EXPECT_LT(noise, 0.81);
}

TEST_F(Arguments, CodesAreFiniteAndPaddingIsZero) {
  mlir::func::FuncOp function = lower(R"(
    func.func @f(%a: tensor<64x256xi8>, %as: tensor<64x2xf32>,
                 %b: tensor<128xi8>, %bs: tensor<32x1xf32>)
        -> (tensor<64x256xf32>, tensor<32x7xf32>) {
      %x = quant.dequantize %a from <e5m2, scale = f32, block = [1, 128]>
          scale(%as : tensor<64x2xf32>) : tensor<64x256xi8> -> tensor<64x256xf32>
      %rows = tensor.expand_shape %b [[0, 1]] output_shape [32, 4]
          : tensor<128xi8> into tensor<32x4xi8>
      %y = quant.dequantize %rows from <int4, scale = f32, block = [1, all]>
          scale(%bs : tensor<32x1xf32>) : tensor<32x4xi8> -> tensor<32x7xf32>
      return %x, %y : tensor<64x256xf32>, tensor<32x7xf32>
    })");
  llvm::SmallVector<Tensor> data = draw(function);
  for (uint8_t code : bytesOf(data[0]))
    ASSERT_NE(code & 0x7c, 0x7c);
  EXPECT_GT(*valuesOf(data[1]).begin(), 0);
  EXPECT_EQ(valuesOf(data[1]).size(), 128U);
  for (int row = 0; row < 32; ++row)
    EXPECT_LT(bytesOf(data[2])[(row * 4) + 3], 16);
  EXPECT_GT(valuesOf(data[2]).size(), 30U);

  EXPECT_EQ(bytesOf(draw(function)[0]), bytesOf(data[0]));
  EXPECT_NE(bytesOf(draw(function, 1)[0]), bytesOf(data[0]));
}

TEST_F(Arguments, OperationsLeaveOutWhatIsPrepared) {
  mlir::func::FuncOp function = lower(R"(
    quant.recipe @r = "mxfp4"
    func.func @f(%x: tensor<?x33xf32>, %w: tensor<33x33xf32> {quantir.weight})
        -> tensor<?x33xf32> {
      %c0 = arith.constant 0 : index
      %c2 = arith.constant 2 : index
      %c5 = arith.constant 5 : index
      %v = linalg.matmul ins(%w, %w : tensor<33x33xf32>, tensor<33x33xf32>)
          outs(%w : tensor<33x33xf32>) -> tensor<33x33xf32>
      %y = quant.linear @r %x, %v
          : tensor<?x33xf32>, tensor<33x33xf32> -> tensor<?x33xf32>
      %z = scf.for %i = %c0 to %c5 step %c2 iter_args(%sum = %y)
          -> tensor<?x33xf32> {
        %next = linalg.matmul ins(%x, %w : tensor<?x33xf32>, tensor<33x33xf32>)
            outs(%sum : tensor<?x33xf32>) -> tensor<?x33xf32>
        scf.yield %next : tensor<?x33xf32>
      }
      return %z : tensor<?x33xf32>
    })");
  EXPECT_EQ(countOperations(function, draw(function)), 4 * 2 * 64 * 33 * 33);
}
