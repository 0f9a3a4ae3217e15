//===- AttributesTest.cpp - Round trips of attributes ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "TestContext.h"
#include "quantir/Numerics/Spelling.h"
#include "llvm/Support/ScopedPrinter.h"

#include <gtest/gtest.h>
#include <random>

using namespace mlir;
using namespace quantir;

namespace {

/// Draws fields independently, and keeps the combinations that are valid.
class Generator {
public:
  Format format() {
    return drawValid([&] {
      Format format{.element =
                        allElements()[below(allElements().size())].element};
      if (below(4) == 0)
        format.rounding = pick<Rounding>();
      if (format.info().bits == 16)
        return format;
      format.scale = oneOf({Element::F32, Element::E8M0, Element::E4M3});
      format.blockRows = oneOf<int64_t>({Format::kAll, 1, 1, 3, 128});
      format.blockColumns =
          oneOf<int64_t>({Format::kAll, 2, 32, Format::kMaxBlock});
      format.rule = below(2) ? ScaleRule::Floor : pick<ScaleRule>();
      format.outer = pick<OuterScale>();
      format.zeroPoint = below(2);
      if (below(2))
        format.limit =
            1 + std::ldexp(float(below(1 << 24)), -int(10 + below(20)));
      return format;
    });
  }

  Recipe recipe() {
    return drawValid([&] {
      Recipe recipe{"", pick<Strategy>(), std::nullopt, format()};
      for (size_t length = below(4); length > 0; --length)
        recipe.name += static_cast<char>(below(256));
      if (below(2))
        recipe.inputs = format();
      if (below(2))
        recipe.grads = format();
      return recipe;
    });
  }

private:
  size_t below(size_t bound) { return random() % bound; }
  template <typename T>
  T oneOf(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }
  template <typename Enum>
  Enum pick() {
    return static_cast<Enum>(below(Spelling<Enum>::words.size()));
  }
  template <typename Draw>
  std::invoke_result_t<Draw> drawValid(Draw draw) {
    while (true)
      if (auto value = draw(); !llvm::errorToBool(value.verify()))
        return value;
  }

  // NOLINTNEXTLINE(bugprone-random-generator-seed): failures must repeat.
  std::mt19937 random{1};
};

class Attributes : public testing::Test {
protected:
  Attributes() { context.loadDialect<QuantIRDialect>(); }

  void expectRoundTrip(Attribute attribute) {
    OwningOpRef<ModuleOp> module = ModuleOp::create(UnknownLoc::get(&context));
    module.get()->setAttr("test.value", attribute);
    std::string text = llvm::to_string(*module);
    for (const std::string &source : {text, toBytecode(*module)}) {
      OwningOpRef<ModuleOp> copy = context.parse(source);
      ASSERT_TRUE(copy) << text << context.errors;
      EXPECT_EQ(copy.get()->getAttr("test.value"), attribute) << text;
    }
  }

  TestContext context;
  Generator generator;
};

} // namespace

TEST_F(Attributes, RandomFormatsRoundTrip) {
  for (int trial = 0; trial < 1000; ++trial)
    expectRoundTrip(FormatAttr::get(&context, generator.format()));
}

TEST_F(Attributes, RandomRecipesRoundTrip) {
  for (int trial = 0; trial < 500; ++trial)
    expectRoundTrip(RecipeAttr::get(&context, generator.recipe()));
}

TEST_F(Attributes, PresetsRoundTripUnchanged) {
  RecipeCatalog catalog;
  for (const Recipe &preset : catalog.getPresets()) {
    auto attribute = RecipeAttr::get(&context, preset);
    EXPECT_EQ(attribute.getValue(), preset) << preset.name;
    expectRoundTrip(attribute);
  }
}

TEST_F(Attributes, SpeltOutDefaultsGiveTheSameAttribute) {
  Format plain{Element::E4M3, Element::F32};
  Format spelt = plain;
  spelt.limit = 448;
  spelt.rounding = Rounding::NearestEven;
  EXPECT_EQ(FormatAttr::get(&context, spelt), FormatAttr::get(&context, plain));
}
