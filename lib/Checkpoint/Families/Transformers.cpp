//===- Transformers.cpp - The fp8 and mxfp4 methods -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "../Description.h"

using namespace llvm;
using namespace quantir;
using namespace quantir::checkpoint;

constexpr Format kMxfp4{Element::E2M1, Element::E8M0, 1, 32};

void checkpoint::addUnconverted(RuleList &rules, Json settings) {
  for (StringRef key : {"modules_to_not_convert", "ignored_layers"})
    rules.addSkips(settings[key], Syntax::Parts);
}

static Recipe readRecipe(Json settings) {
  StringRef type = chooseWord(settings["fmt"],
                              {"e4m3", "float8_e4m3fn", "e5m2", "float8_e5m2"});
  Format weight{type.contains("e5m2") ? Element::E5M2 : Element::E4M3,
                Element::F32};
  Format inputs = weight;
  if (Json block = settings["weight_block_size"]; !block.isEmpty())
    readBlock(block, weight);
  if (chooseWord(settings["activation_scheme"], {"dynamic", "static"}) ==
      "static")
    return {"", Strategy::Static, inputs, weight};

  if (!weight.isPerTensor()) {
    inputs.blockRows = 1;
    inputs.blockColumns = weight.blockColumns;
  }
  if (chooseWord(settings["scale_fmt"], {"float", "ue8m0"}) == "ue8m0") {
    inputs.scale = Element::E8M0;
    inputs.rule = ScaleRule::RCeil;
  }
  return {"", Strategy::Dynamic, inputs, weight};
}

static const Scheme *keepScheme(Description &description, const Recipe &recipe,
                                Json settings, bool hasOwnNames) {
  Scheme scheme = description.makeScheme(recipe);
  scheme.takesEitherScale = true;
  // Despite its name, weight_scale_inv multiplies.
  std::vector<StringRef> &names = scheme[Role::WeightScale].suffixes;
  names = {".weight_scale_inv", ".weight_scale", ".scale"};
  std::swap(names[0], names[hasOwnNames ? 2 : recipe.weight.isPerTensor()]);
  if (recipe.storesInputScale())
    scheme[Role::InputScale].suffixes.emplace_back(".activation_scale");
  return description.keep(scheme, settings);
}

void checkpoint::readFp8(Description &description, Json settings) {
  addUnconverted(description.rules, settings);
  description.setAttention(settings["kv_cache_scheme"], "FP8");
  Recipe recipe = readRecipe(settings);
  // DeepSeek V4 stores powers of two as such, under names of its own.
  bool hasOwnNames =
      description.getModelKey("model_type").word() == "deepseek_v4";
  if (recipe.inputs->scale == Element::E8M0 &&
      (hasOwnNames || recipe.weight.blockRows == 1))
    recipe.weight.scale = Element::E8M0;

  Json expertType = settings.first({"expert_dtype", "store_dtype"});
  if (!expertType)
    expertType = description.getModelKey("expert_dtype");
  if (chooseWord(expertType, {"fp8", "fp4", "mxfp4"}) != "fp8") {
    Recipe experts = recipe;
    experts.weight = kMxfp4;
    description.rules.addDefault(
        expertType.getKey() + " '" + expertType.word() + "'",
        keepScheme(description, experts, settings, hasOwnNames), RoutedExpert);
  }
  description.rules.addDefault(
      "quant_method 'fp8'",
      keepScheme(description, recipe, settings, hasOwnNames),
      Ordinary | RoutedExpert | Tower);
}

void checkpoint::readMxfp4(Description &description, Json settings) {
  addUnconverted(description.rules, settings);
  Scheme scheme = description.makeScheme({.name = "", .weight = kMxfp4});
  scheme.isStackable = true;
  scheme[Role::Weight].suffixes = {"_blocks", ".weight"};
  scheme[Role::WeightScale].suffixes = {"_scales", ".weight_scale"};
  scheme[Role::Bias].suffixes = {"_bias", ".bias"};
  description.rules.addDefault(
      "quant_method 'mxfp4'", description.keep(scheme, settings), RoutedExpert);
  description.rules.addDefault("mxfp4 takes only experts", nullptr,
                               Ordinary | Auxiliary | Tower);
}
