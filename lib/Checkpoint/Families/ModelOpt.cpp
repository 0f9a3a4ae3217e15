//===- ModelOpt.cpp - NVIDIA Model Optimizer ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "../Description.h"

using namespace llvm;
using namespace quantir;
using namespace quantir::checkpoint;
using enum Element;

namespace {
struct Algorithm {
  StringRef name;
  Format weight;
  std::optional<Format> inputs = std::nullopt;
  Strategy strategy = Strategy::Dynamic;
  /// Whether it usually scales the input's columns first.
  bool smooths = false;
};
} // namespace

constexpr Format kFp8Tensor{E4M3, F32};
constexpr Format kFp8Row{E4M3, F32, 1};
constexpr Format kInt8Row{INT8, F32, 1};
constexpr Format kMxfp4{E2M1, E8M0, 1, 32};
constexpr Format kMxfp8{E4M3, E8M0, 1, 32};
constexpr Format kNvfp4{.element = E2M1,
                        .scale = E4M3,
                        .blockRows = 1,
                        .blockColumns = 16,
                        .outer = OuterScale::Tensor};

constexpr Algorithm kAlgorithms[] = {
    {"FP8", kFp8Tensor, kFp8Tensor, Strategy::Static},
    {"FP8_PER_CHANNEL_PER_TOKEN", kFp8Row, kFp8Row},
    {"FP8_PB_WO", {E4M3, F32, 128, 128}},
    {"NVFP4", kNvfp4, kNvfp4},
    {"NVFP4_AWQ", kNvfp4, kNvfp4, Strategy::Dynamic, /*smooths=*/true},
    {"W4A16_NVFP4", kNvfp4},
    {"W4A8_NVFP4_FP8", kNvfp4, kFp8Tensor, Strategy::Static},
    {"MXFP8", kMxfp8, kMxfp8},
    {"MXFP4", kMxfp4, kMxfp4},
    {"W4A16_MXFP4", kMxfp4},
    {"W4A8_MXFP4_FP8", kMxfp4, kFp8Tensor, Strategy::Static},
    {"W8A16", kInt8Row},
    {"W8A8_SQ_PER_CHANNEL", kInt8Row, Format{INT8, F32}, Strategy::Static,
     /*smooths=*/true}};

static const Scheme *readScheme(Description &description, Json settings) {
  const Algorithm &algorithm = chooseRow(settings["quant_algo"], kAlgorithms);
  Recipe recipe{"", algorithm.strategy, algorithm.inputs, algorithm.weight};
  Format &weight = recipe.weight;
  if (weight.blockColumns != Format::kAll) {
    weight.blockColumns =
        readGroupSize(settings["group_size"], weight.blockColumns);
    if (weight.blockRows != 1)
      weight.blockRows = weight.blockColumns;
  }
  if (recipe.inputs && recipe.inputs->blockColumns != Format::kAll)
    recipe.inputs->blockColumns = weight.blockColumns;
  if (recipe.inputs && recipe.inputs->scale == E8M0)
    recipe.inputs->rule = ScaleRule::RCeil;

  Scheme scheme = description.makeScheme(recipe);
  if (weight.blockRows > 1)
    scheme[Role::WeightScale].suffixes.emplace_back(".weight_scale_inv");
  // It is stored only where it could not be folded into the layer before.
  scheme.add({Role::Smoothing,
              {".pre_quant_scale"},
              getStoredType(description.summary.floatType),
              algorithm.smooths ? Presence::Likely : Presence::Optional});
  // Calibration leaves one behind even where inputs stay floats.
  if (!scheme.find(Role::InputScale) && !scheme.find(Role::InputOuterScale))
    scheme.bystanders = {".input_scale"};
  return description.keep(scheme, settings);
}

static void readMixed(Description &description, Json layers) {
  if (layers.isEmpty())
    layers.require("an algorithm for each quantized layer");
  for (Json entry : layers.members()) {
    description.rules.add(layers.getKey(), entry, entry.getKey(),
                          Syntax::GlobOrParts, readScheme(description, entry));
    description.layers.push_back({entry.getKey()});
  }
}

void checkpoint::readModelOpt(Description &description, Json settings) {
  Json cache = settings.first({"kv_cache_quant_algo", "kv_cache_scheme"});
  if (cache.isObject() || cache.word() != "none")
    description.setAttention(cache, describeCache(cache));

  Json algorithm = settings["quant_algo"];
  bool isMixed = algorithm.word() == "mixed_precision";
  // What is left of a model that was FP8 before stays FP8, not float.
  if (isMixed && settings["quant_method"].word() == "fp8") {
    readMixed(description, settings["quantized_layers"]);
    description.layers.clear();
    return readFp8(description, settings);
  }

  RuleList &rules = description.rules;
  for (StringRef key : {"exclude_modules", "ignore"})
    rules.addSkips(settings[key], Syntax::GlobOrParts);
  if (isMixed) {
    readMixed(description, settings["quantized_layers"]);
    rules.addDefault("not in quantized_layers", nullptr,
                     kAllKinds & ~(Router | NotLinear));
  } else if (algorithm || cache.isEmpty()) {
    // Only a list can say that the head is quantized: by leaving it out.
    bool hasList = bool(settings.first({"exclude_modules", "ignore"}));
    rules.addDefault("quant_algo '" + algorithm.text().upper() + "'",
                     readScheme(description, settings),
                     hasList ? kAllKinds : kAllKinds & ~Head);
  }
}
