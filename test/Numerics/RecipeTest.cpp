//===- RecipeTest.cpp - Recipe names, presets and errors ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantir/Numerics/Spelling.h"

#include <gtest/gtest.h>

#include <cmath>
#include <map>
#include <random>

using namespace quantir;
using enum Element;
using llvm::StringRef;

static std::string describe(const std::optional<Format> &format) {
  return format ? format->describe() : "-";
}

/// The strategy and formats that `name` stands for, or the error.
static std::string resolve(StringRef name,
                           const RecipeCatalog &catalog = RecipeCatalog()) {
  llvm::Expected<Recipe> recipe = catalog.lookup(name);
  if (!recipe)
    return toString(recipe.takeError());
  return llvm::join_items(" | ", spell(recipe->strategy),
                          describe(recipe->inputs), describe(recipe->weight),
                          describe(recipe->grads), spell(recipe->transform));
}

static testing::AssertionResult contains(StringRef text, StringRef part) {
  return testing::AssertionResult(text.contains(part))
         << "'" << text.str() << "' should contain '" << part.str() << "'";
}

namespace {

TEST(Recipe, PrintsNamesCanonically) {
  RecipeCatalog catalog;
  for (auto [name, canonical] : {
           std::pair("dynamic_MX-1-1-32_E4M3_E4M3_E4M3",
                     "dynamic_mx-1-1-32_E4M3_E4M3_E4M3"),
           {"dynamic_blockwise-1-128-128_E4M3_E4M3_E4M3",
            "dynamic_perblock-1-128-128_E4M3_E4M3_E4M3"},
           {"qat-w4a16_MX-1-1-32_BF16_E2M1_BF16",
            "qat-w4a16_mx-1-1-32_BF16_E2M1_BF16"},
           {"qat—w4a16_MX-1-1-32_BF16_E2M1_BF16",
            "qat-w4a16_mx-1-1-32_BF16_E2M1_BF16"},
           {"dynamic_mx_E4M3_E4M3_E5M2", "dynamic_mx-1-1-32_E4M3_E4M3_E5M2"},
           {"DYNAMIC_PERTENSOR_HIF8_hif8_HiF8",
            "dynamic_pertensor_HiF8_HiF8_HiF8"},
           {"static_pergroup_int8_int4_fp16",
            "static_pergroup-1-1-128_INT8_INT4_FP16"},
           {"MXFP4", "mxfp4"},
       })
    EXPECT_EQ(llvm::cantFail(catalog.lookup(name)).name, canonical);
}

TEST(Recipe, BlocksEachOperand) {
  EXPECT_EQ(resolve("trainable_perblock-2-64-32_E4M3_INT4_E5M2"),
            "trainable | e4m3, f32 scale per 2x32 | int4, f32 scale per 64x32 "
            "| e5m2, f32 scale per 2x32 | none");
  EXPECT_EQ(resolve("delayed_perchannel_FP16_HiF8_HiF8"),
            "delayed | fp16 | hif8, f32 scale per row | hif8, f32 scale per "
            "row, limit 224 | none");
}

TEST(Recipe, HasThePresets) {
  std::string mx8 = "e4m3, e8m0 scale per 1x32 | ";
  std::string mx4 = "e2m1, e8m0 scale per 1x32 | ";
  std::string nv4 = "e2m1, e4m3 scale per 1x16, outer scale per tensor | ";
  std::string group = "e4m3, f32 scale per 1x128 | ";
  std::string fp8 = "e4m3, f32 scale per row | ";
  std::string int8 = "int8, f32 scale per row | ";
  std::string int4 = "int4, f32 scale per row | ";
  std::string hif8 = "hif8, f32 scale per tensor";
  std::string dynamic = "dynamic | ";
  std::map<std::string, std::string> wanted = {
      {"mxfp8", dynamic + mx8 + mx8 + mx8 + "none"},
      {"mxfp4", dynamic + mx4 + mx4 + "- | none"},
      {"nvfp4", dynamic + nv4 + nv4 + "- | none"},
      {"fp8_block",
       dynamic + group + "e4m3, f32 scale per 128x128 | " + group + "none"},
      {"mxfp4_qat",
       "qat-w4a16 | - | e2m1, e8m0 scale per 1x32, nearest_away | - | none"},
      {"int4_qat", "qat-w4a16 | - | int4, f32 scale per 1x128 | - | none"},
      {"fp8_dynamic", dynamic + fp8 + fp8 + "- | none"},
      {"w8a8_dynamic", dynamic + int8 + int8 + "- | none"},
      {"w8a8", "static | int8, f32 scale per tensor, zero point | " + int8 +
                   "- | none"},
      {"w4a8_dynamic",
       dynamic + int8 +
           "int4, f32 scale per 1x128, outer scale per row | - | none"},
      {"w4a16", dynamic + "- | int4, f32 scale per 1x128 | - | none"},
      {"mxfp4_w4a16", dynamic + "- | " + mx4 + "- | none"},
      {"mxfp4_w4a8",
       "static | e4m3, f32 scale per tensor | " + mx4 + "- | none"},
      {"w4a4_mxfp4_flatquant", dynamic + mx4 + mx4 + "- | kronecker"},
      {"w4a4_int4_flatquant", dynamic + int4 + int4 + "- | kronecker"},
      {"delayed_hif8_pertensor", "delayed | " + hif8 + " | " + hif8 + " | " +
                                     hif8 + ", limit 224 | none"}};
  RecipeCatalog catalog;
  EXPECT_EQ(catalog.getPresets().size(), wanted.size());
  for (const Recipe &preset : catalog.getPresets()) {
    EXPECT_EQ(resolve(preset.name), wanted[preset.name]);
    EXPECT_EQ(toString(preset.verify()), "");
  }
}

TEST(Recipe, EveryCombinationRoundTrips) {
  RecipeCatalog catalog;
  auto types =
      llvm::make_filter_range(allElements(), [](const ElementInfo &info) {
        return info.isValueType();
      });
  int valid = 0;
  for (StringRef strategy : Spelling<Strategy>::words)
    for (StringRef granularity :
         {"pertensor", "perchannel", "pergroup", "perblock", "mx"})
      for (const ElementInfo &inputs : types)
        for (const ElementInfo &weight : types) {
          auto recipe = llvm::expectedToOptional(catalog.lookup(
              llvm::join_items("_", strategy, granularity, inputs.name,
                               weight.name, inputs.name)));
          if (!recipe)
            continue;
          ++valid;
          ASSERT_EQ(llvm::cantFail(catalog.lookup(recipe->name)), *recipe);
        }
  // QAT takes two input types and three weight types; the others take all 11.
  EXPECT_EQ(valid, 5 * (4 * 11 * 11 + 2 * 3));
}

TEST(Recipe, NamesThePartAtFault) {
  for (auto [name, message] : {
           std::pair("dynamic_mx-1-1-16_E4M3_E4M3_E4M3",
                     "the block of mx must be 1-1-32, but is '1-1-16'"),
           {"dynamic_perblock-128-128_E4M3_E4M3_E4M3",
            "the block '128-128' must be three numbers, m-n-k"},
           {"dynamic_pergroup-1-1-33_INT8_INT4_BF16",
            "the k of the block '1-1-33' must be even"},
           {"dynamic_pergroup-1-0-32_INT8_INT4_BF16",
            "'0' in the block '1-0-32' must be a number between 1 and 1048576"},
           {"dynamic_pergroup-1-1-99999999999999999999_INT8_INT4_BF16",
            "must be a number between"},
           {"dynamic_pertensor-1-1-32_E4M3_E4M3_E4M3",
            "pertensor takes no block, but has '1-1-32'"},
           {"lazy_mx_E4M3_E4M3_E4M3",
            "unknown strategy 'lazy'; expected one of dynamic, static, "
            "delayed, trainable, qat-w4a16"},
           {"dynamic_perrow_E4M3_E4M3_E4M3",
            "unknown granularity 'perrow'; expected one of pertensor, "
            "perchannel, pergroup, perblock, mx"},
           {"dynamic_mx_E4M3_E3M4_E4M3",
            "unknown weight type 'E3M4'; expected one of E1M2, E2M1, E4M3, "
            "E5M2, E4M3FNUZ, E5M2FNUZ, HiF8, BF16, FP16, INT8, INT4"},
           {"dynamic_mx_F32_E4M3_E4M3", "unknown input type 'F32'"},
           {"dynamic_mx_E4M3_E4M3_", "unknown gradient type ''"},
           {"dynamic_mx_E4M3_E4M3", "expected the five parts strategy_"},
           {"qat-w4a16_mx_E4M3_E2M1_BF16",
            "qat-w4a16 needs BF16 or FP16 inputs, but they are E4M3"},
           {"qat-w4a16_mx_BF16_INT8_BF16", "INT4 weight, but it is INT8"},
           {"nvpf4", "unknown recipe 'nvpf4'; the nearest preset is 'nvfp4'"},
           {"delayed_hif8_pertenser",
            "the nearest preset is 'delayed_hif8_pertensor'"},
           {"", "or one of mxfp8, mxfp4, nvfp4"},
       })
    EXPECT_TRUE(contains(resolve(name), message));
}

TEST(Recipe, MangledNamesResolveOrAreQuoted) {
  RecipeCatalog catalog;
  std::mt19937 random(1);
  StringRef letters = "_-019mxE\xE2 ";
  for (int i = 0; i < 3000; ++i) {
    std::string name = "static_perblock-1-16-32_E4M3_INT4_BF16";
    name.replace(random() % name.size(), random() % 4, random() % 3,
                 letters[random() % letters.size()]);
    llvm::Expected<Recipe> recipe = catalog.lookup(name);
    if (recipe)
      ASSERT_EQ(llvm::cantFail(catalog.lookup(recipe->name)), *recipe);
    else
      ASSERT_TRUE(contains(toString(recipe.takeError()), "'" + name + "'"));
  }
}

TEST(Recipe, RegistersAHostsOwn) {
  RecipeCatalog catalog;
  Recipe recipe{.name = "House_W4", .weight = {INT4, F32, 1, 64}};
  EXPECT_EQ(toString(catalog.add(recipe)), "");
  EXPECT_EQ(toString(catalog.add(recipe)), "");
  EXPECT_EQ(llvm::cantFail(catalog.lookup("house_w4")), recipe);
  EXPECT_TRUE(contains(resolve("house_w5", catalog), "preset is 'House_W4'"));
  EXPECT_TRUE(contains(resolve("house_w4"), "unknown recipe"));

  recipe.weight.blockColumns = 32;
  for (const char *name : {"house_w4", "MXFP4", "dynamic_mx_BF16_INT4_BF16"}) {
    recipe.name = name;
    EXPECT_TRUE(contains(toString(catalog.add(recipe)), "already means"));
  }
  recipe.name = "";
  EXPECT_TRUE(contains(toString(catalog.add(recipe)), "it needs a name"));
  recipe.name = "rotated";
  recipe.transform = Transform::Kronecker;
  EXPECT_TRUE(contains(toString(catalog.add(recipe)),
                       "needs the inputs in MXFP4 or int4 per row"));
}

TEST(Format, RejectsWhatHasNoMeaning) {
  constexpr OuterScale kRow = OuterScale::Row;
  for (const auto &[format, message] : {
           std::pair(Format{F32}, "f32 is a type for scales"),
           {{BF16, F32}, "bf16 is a 16-bit float and takes no scale"},
           {{INT8}, "int8 elements need a scale"},
           {{INT8, BF16}, "must be f32, e8m0 or e4m3, but is bf16"},
           {{E2M1, E4M3, 1, 16}, "an e4m3 scale needs an outer scale"},
           {{.element = E2M1, .scale = E8M0, .outer = kRow}, "takes no outer"},
           {{.element = INT4, .scale = F32, .outer = kRow},
            "blocks of one row"},
           {{INT8, F32, 1, 32, ScaleRule::Even}, "'even' needs an e8m0 scale"},
           {{.element = E2M1, .scale = E8M0, .limit = 4},
            "only under the rule"},
           {{.element = E4M3, .scale = F32, .limit = 449},
            "between 1 and 448, but is 449"},
           {{.element = E4M3, .scale = F32, .limit = NAN}, "but is nan"},
           {{.element = E4M3, .scale = F32, .zeroPoint = true},
            "a zero point needs int8 or int4"},
           {{INT4, F32, 1, 3}, "even number of columns wide, but has 3"},
           {{INT4, F32, -1, 2}, "between 1 and 1048576, but is -1"},
       })
    EXPECT_TRUE(contains(toString(format.verify()), message));
}

} // namespace
