//===- RankingTest.cpp - Chips, the registry and ranking ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantir/Selection/Ranking.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "quantir/Dialect/Dialect.h"
#include "gtest/gtest.h"

using namespace mlir;
using namespace quantir;

/// Ranking reads nothing of an op but its name, so a module stands in for one.
static Kernel makeKernel(StringRef name, int priority,
                         ArrayRef<Objective> tags = {}) {
  return {name.str(),
          ModuleOp::getOperationName(),
          Family::NVIDIA,
          {},
          priority,
          llvm::to_vector(tags),
          [](Operation *, const Chip &) { return Fit::native("mma"); },
          nullptr};
}

static const Chip &chip(StringRef name) {
  return llvm::cantFail(lookupChip(name));
}

TEST(Chips, CardNamesAreAliases) {
  EXPECT_EQ(chip("H100").name, "sm_90a");
  EXPECT_EQ(chip("mi355x").name, "gfx950");
  EXPECT_EQ(&chip("cpu"), &getHostChip());
  EXPECT_TRUE(getHostChip().runsOnHost());
  EXPECT_TRUE(llvm::errorToBool(lookupChip("").takeError()));
}

TEST(Ranking, ATagBeatsAnyPriority) {
  MLIRContext context;
  OwningOpRef<ModuleOp> op = ModuleOp::create(UnknownLoc::get(&context));
  KernelRegistry &kernels = KernelRegistry::get(&context);
  kernels.add(makeKernel("small", 4, Objective::Latency));
  kernels.add(makeKernel("large", 15));
  kernels.add(makeKernel("twin", 15));

  Ranking plain = rankKernels(*op, chip("sm_80"));
  EXPECT_EQ(plain.getWinner()->kernel->name, "large");
  EXPECT_EQ(plain.describeLosers(),
            "\n  not twin: has the same priority, and was registered later"
            "\n  not small: priority 4 is below 15");

  Ranking tagged = rankKernels(*op, chip("sm_80"), Objective::Latency);
  EXPECT_EQ(tagged.getWinner()->kernel->name, "small");
  EXPECT_EQ(tagged.candidates[1].loss, "lacks the tag 'latency'");

  EXPECT_EQ(
      rankKernels(*op, chip("gfx950"), {}, kernels.lookup("large")).getWinner(),
      nullptr);
}

TEST(Registry, KernelsStayInTheirContext) {
  DialectRegistry registry;
  registerDialects(registry);
  MLIRContext without(registry);
  addKernels(registry, [](KernelRegistry &k) { k.add(makeKernel("a", 1)); });
  addKernels(registry, [](KernelRegistry &k) { k.add(makeKernel("b", 1)); });
  MLIRContext with(registry);

  EXPECT_EQ(KernelRegistry::get(&with).getKernels().size(), 2U);
  EXPECT_TRUE(KernelRegistry::get(&without).getKernels().empty());

  KernelRegistry::get(&with).add(makeKernel("a", 7));
  EXPECT_EQ(KernelRegistry::get(&with).getKernels().size(), 2U);
  EXPECT_EQ(KernelRegistry::get(&with).lookup("a")->priority, 7);
}
