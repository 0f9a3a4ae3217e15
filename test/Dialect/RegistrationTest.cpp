//===- RegistrationTest.cpp - Living beside upstream ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "TestContext.h"
#include "mlir/Dialect/Quant/IR/Quant.h"
#include "llvm/Support/ScopedPrinter.h"

#include <gtest/gtest.h>

using namespace mlir;
using namespace quantir;

static bool hasBothDialects(MLIRContext &context) {
  return llvm::all_of(
      ArrayRef<StringRef>({"quant.qcast", "quant.scaled_mm", "quantir.kernel"}),
      [&](StringRef name) { return context.isOperationRegistered(name); });
}

TEST(Registration, LoadingQuantLoadsBoth) {
  TestContext context;
  EXPECT_FALSE(hasBothDialects(context));
  context.loadDialect<quant::QuantDialect>();
  EXPECT_TRUE(hasBothDialects(context));
}

TEST(Registration, LoadingQuantIRLoadsBoth) {
  TestContext context;
  context.loadDialect<QuantIRDialect>();
  EXPECT_TRUE(hasBothDialects(context));
}

TEST(Registration, APassThatDependsOnQuantIRNeedsNoRegistry) {
  MLIRContext context;
  context.loadDialect<QuantIRDialect>();
  EXPECT_TRUE(hasBothDialects(context));
}

TEST(Registration, ExtendsAHostThatLoadedQuantAlready) {
  MLIRContext context;
  context.loadDialect<quant::QuantDialect>();
  EXPECT_FALSE(hasBothDialects(context));
  DialectRegistry registry;
  registerDialects(registry);
  context.appendDialectRegistry(registry);
  EXPECT_TRUE(hasBothDialects(context));
}

TEST(Registration, TwiceIsHarmless) {
  TestContext context;
  context.loadDialect<QuantIRDialect>();
  DialectRegistry registry;
  registerDialects(registry);
  registerDialects(registry);
  context.appendDialectRegistry(registry);
  context.loadAllAvailableDialects();
  EXPECT_TRUE(context.parse(R"(quant.recipe @r = "mxfp4")")) << context.errors;
}

TEST(Registration, EveryFormOfInputLoadsBoth) {
  std::string custom = R"(quant.recipe @r = "mxfp4")";
  std::string generic = R"("quant.recipe"() <{sym_name = "r",
      recipe = #quantir.recipe<"mxfp4">}> : () -> ())";
  std::string attributeOnly =
      "module attributes {a.b = #quantir.format<bf16>} {}";
  TestContext writer;
  for (const std::string &source :
       {custom, generic, attributeOnly, toBytecode(*writer.parse(custom)),
        toBytecode(*writer.parse(attributeOnly))}) {
    TestContext context;
    EXPECT_TRUE(context.parse(source)) << context.errors;
    EXPECT_TRUE(hasBothDialects(context));
  }
}

TEST(Registration, AHostsRecipeStaysInItsContext) {
  Recipe mine{.name = "mine", .weight = {Element::INT4, Element::F32, 1, 64}};
  StringRef byName = R"(quant.recipe @r = "mine")";
  TestContext host;
  ASSERT_FALSE(llvm::errorToBool(
      host.getOrLoadDialect<QuantIRDialect>()->getRecipes().add(mine)));
  OwningOpRef<ModuleOp> module = host.parse(byName);
  ASSERT_TRUE(module) << host.errors;

  TestContext other;
  EXPECT_FALSE(other.parse(byName));
  EXPECT_TRUE(StringRef(other.errors).contains("unknown recipe 'mine'"))
      << other.errors;

  // What the host writes holds the recipe in full, so it travels.
  for (const std::string &source :
       {llvm::to_string(*module), toBytecode(*module)}) {
    OwningOpRef<ModuleOp> copy = other.parse(source);
    ASSERT_TRUE(copy) << other.errors;
    EXPECT_EQ(copy->lookupSymbol<RecipeOp>("r").getRecipe().getValue(), mine);
  }
}
