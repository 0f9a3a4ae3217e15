//===- CheckTest.cpp - The check catches wrong kernels --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ExecutionTest.h"
#include "quantir/Dialect/Ops.h"
#include "quantir/Execution/Run.h"
#include "quantir/Selection/Kernel.h"
#include "quantir/Selection/KernelBuilder.h"
#include "llvm/Support/FileSystem.h"

using namespace quantir;

/// A sum of 16384 terms, whose rounding bound hides a small mistake.
constexpr llvm::StringLiteral kDot = R"(
  func.func @dot(%a: tensor<1x16384xbf16>, %b: tensor<1x16384xbf16>)
      -> tensor<1x1xf32> {
    %y = quant.scaled_mm %a as <bf16>, %b as <bf16>
        : tensor<1x16384xbf16>, tensor<1x16384xbf16> -> tensor<1x1xf32>
    return %y : tensor<1x1xf32>
  })";

static void emitDot(Emitter &e, Expr lhs, Expr rhs, Expr result,
                    double mistake) {
  auto load = [&](Expr address) {
    return (e.load(e.getI16Type(), address).zext(32) << 16).asFloat();
  };
  Exprs sum =
      e.loop(e.i64(0), e.i64(2 * 16384), 2, e.f32(0),
             [&](Expr offset, llvm::ArrayRef<Expr> sums) {
               return Exprs{sums[0] + load(lhs + offset) * load(rhs + offset)};
             });
  e.store(sum[0] * (1 + mistake), result);
}

namespace {
class Check : public ExecutionTest {
protected:
  /// Checks a kernel whose result is too large by the fraction `mistake`.
  std::string check(double mistake) {
    Kernel kernel = {"host.dot", "quant.scaled_mm", Family::CPU, {}, 19, {}, {},
                     {}};
    kernel.fit = [](mlir::Operation *, const Chip &) {
      return Fit::native("a loop");
    };
    kernel.generate = [=](KernelBuilder &builder, mlir::Operation *op) {
      auto product = llvm::cast<ScaledMMOp>(op);
      return builder.step("dot", {product.getLhs(), product.getRhs()},
                          builder.emptyResults(),
                          [&](Emitter &e, const StepArguments &step) {
                            emitDot(e, e.address(step.lookup(product.getLhs())),
                                    e.address(step.lookup(product.getRhs())),
                                    e.address(step.output(0)), mistake);
                          });
    };
    KernelRegistry::get(&context).add(kernel);

    llvm::SmallString<128> path;
    llvm::sys::fs::createUniquePath("result-%%%%%%%%.npy", path, true);
    RunOptions options;
    options.check = true;
    options.outputs = {std::string(path)};
    llvm::raw_string_ostream out(report);
    std::string error = llvm::toString(runModule(parse(kDot), options, out));
    wroteOutput = !llvm::sys::fs::remove(path, /*IgnoreNonExisting=*/false);
    return error;
  }

  std::string report;
  bool wroteOutput = false;
};
} // namespace

TEST_F(Check, PassesARightKernel) {
  EXPECT_EQ(check(0), "");
  EXPECT_TRUE(llvm::StringRef(report).starts_with("kernel host.dot: ok"))
      << report;
  EXPECT_TRUE(wroteOutput);
}

TEST_F(Check, FailsAWrongKernelAndWritesNothing) {
  EXPECT_EQ(check(1), "check failed for 1 of 1 kernels");
  EXPECT_TRUE(llvm::StringRef(report).starts_with("kernel host.dot: FAILED"))
      << report;
  EXPECT_FALSE(wroteOutput);
}

TEST_F(Check, ExactSumsCatchAMistakeOfOneRounding) {
  EXPECT_EQ(check(0x1p-22), "check failed for 1 of 1 kernels") << report;
}
