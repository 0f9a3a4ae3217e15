//===- ModelSlim.cpp - Ascend ModelSlim -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "../Description.h"
#include "llvm/ADT/StringSet.h"

using namespace llvm;
using namespace quantir;
using namespace quantir::checkpoint;
using enum Element;

namespace {
class Reader {
public:
  Reader(Description &description, Json settings)
      : description(description), settings(settings),
        groupSize(settings["group_size"]), version(settings["version"].word()) {
  }

  void read();

  // What some schemes add to their recipe's usual tensors.
  void foldScales(Scheme &scheme);
  void mixPhases(Scheme &scheme);
  void addGroups(Scheme &scheme);
  void addSecondLevel(Scheme &scheme);
  void addFlatQuant(Scheme &scheme);

private:
  const Scheme *getScheme(Json entry);
  void readAttention();

  Description &description;
  Json settings;
  Json groupSize;
  std::string version;
  /// Every tensor that the description lists.
  StringSet<> keys;
  StringMap<const Scheme *> schemes;
  /// Whether a scheme other than MXFP4 has a use for `group_size`.
  bool hasGroupedIntegers = false;
};

struct Row {
  StringRef name;
  Format weight;
  std::optional<Format> inputs = std::nullopt;
  void (Reader::*adjust)(Scheme &) = nullptr;
};
} // namespace

constexpr Format kInt8Row{INT8, F32, 1};
constexpr Format kInt4Row{INT4, F32, 1};
constexpr Format kMxfp4{E2M1, E8M0, 1, 32};
constexpr Format kMxfp8{E4M3, E8M0, 1, 32};

constexpr Row kRows[] = {
    {"FLOAT", {}},
    {"W8A8", kInt8Row, Format{.element = INT8, .scale = F32, .zeroPoint = true},
     &Reader::foldScales},
    {"W8A8_DYNAMIC", kInt8Row, kInt8Row, &Reader::addGroups},
    {"W8A8_MIX", kInt8Row, kInt8Row, &Reader::mixPhases},
    {"W8A16", kInt8Row, std::nullopt, &Reader::addGroups},
    {"W4A8_DYNAMIC", kInt4Row, kInt8Row, &Reader::addSecondLevel},
    {"W4A4_DYNAMIC", kInt4Row, kInt4Row},
    {"W4A4_FLATQUANT_DYNAMIC", kInt4Row, kInt4Row, &Reader::addFlatQuant},
    {"W4A4_MXFP4_FLATQUANT", kMxfp4, kMxfp4, &Reader::addFlatQuant},
    {"W4A4_MXFP4", kMxfp4, kMxfp4},
    {"W4A8_MXFP", kMxfp4, kMxfp8},
    {"W8A8_MXFP8", kMxfp8, kMxfp8}};

/// y = (q Wᵀ + quant_bias) * deq_scale, and the float bias is in quant_bias.
void Reader::foldScales(Scheme &scheme) {
  using enum Role;
  for (Role role : {WeightScale, WeightZeroPoint, Bias})
    scheme.remove(role);
  scheme.bystanders = {".weight_scale", ".weight_offset", ".bias"};
  scheme.add({InputZeroPoint, {".input_offset"}, DataType::F32});
  scheme.add(
      {ProductScale,
       {".deq_scale"},
       description.summary.floatType == BF16 ? DataType::F32 : DataType::I64});
  scheme.add({ProductBias, {".quant_bias"}, DataType::I32});
}

void Reader::mixPhases(Scheme &scheme) {
  scheme.bystanders = {".input_scale", ".input_offset", ".deq_scale",
                       ".quant_bias"};
  scheme.caveat = "is W8A8_MIX, and always gets its dynamic scales; the vendor "
                  "may decode with its stored ones";
}

/// The description has one group size, and does not say which layers use it.
void Reader::addGroups(Scheme &scheme) {
  if (groupSize.integer(0) <= 0)
    return;
  Scheme grouped = scheme;
  grouped.recipe.weight.blockColumns = readGroupSize(groupSize);
  scheme.alternative = description.keep(grouped, groupSize);
}

void Reader::addSecondLevel(Scheme &scheme) {
  using enum Role;
  if (!version.empty() && version != "0")
    chooseWord(settings["version"], {"1.0.0", "0.0.0"});
  if (version == "1.0.0")
    scheme[Weight].packing = {.bits = 4, .axis = 0};
  // It only cancels a shift that the vendor's kernel makes.
  scheme.bystanders = {".scale_bias", ".weight_offset_second"};
  if (groupSize.integer(1) <= 0)
    return;

  Scheme grouped = scheme;
  grouped.recipe.weight.blockColumns = readGroupSize(groupSize, 256);
  grouped.recipe.weight.outer = OuterScale::Row;
  grouped.infersGroups = !groupSize;
  grouped[WeightScale].suffixes = {".weight_scale_second"};
  grouped.add({WeightOuterScale, {".weight_scale"}, DataType::F32});
  grouped[WeightZeroPoint].suffixes = {".weight_offset_second"};
  grouped.bystanders = {".scale_bias", ".weight_offset"};

  auto isListed = [&](StringRef suffix) {
    return any_of(keys.keys(),
                  [&](StringRef key) { return key.ends_with(suffix); });
  };
  if (isListed(".weight_scale_second") || !isListed(".scale_bias"))
    std::swap(scheme, grouped);
  if (groupSize && grouped.recipe.weight.outer == OuterScale::None)
    grouped.caveat = "has no weight_scale_second, so it is read with one scale "
                     "per channel, though group_size is set";
  scheme.alternative = description.keep(grouped, settings);
}

void Reader::addFlatQuant(Scheme &scheme) {
  using enum Role;
  ModelSlimNumerics numerics = description.options.modelSlim;
  Recipe &recipe = scheme.recipe;
  bool isMx = recipe.weight.scale == E8M0;
  if (isMx && !hasGroupedIntegers && groupSize.integer(0) != 0)
    recipe.weight.blockColumns = recipe.inputs->blockColumns =
        readGroupSize(groupSize);
  Json ranks = settings["max_supported_tp"];
  scheme.mostRanks = ranks.integer(4);
  if (scheme.mostRanks < 1 || scheme.mostRanks > kMaxKroneckerFactor)
    ranks.require("from 1 to " + Twine(kMaxKroneckerFactor));

  scheme.add({Left, {".left_trans"}, DataType::F32});
  scheme.add({Right, {".right_trans"}, DataType::F32});
  if (isMx && numerics == ModelSlimNumerics::IgnoreClipRatio)
    scheme.bystanders = {".clip_ratio"};
  else
    scheme.add({ClipRatio, {".clip_ratio"}, DataType::F32});
  scheme.clampsRows = numerics == ModelSlimNumerics::Simulation;
  if (isKroneckerFormat(recipe.weight) && !scheme.clampsRows)
    recipe.transform = Transform::Kronecker;
}

const Scheme *Reader::getScheme(Json entry) {
  const Row &row = chooseRow(entry, kRows);
  auto [known, isNew] = schemes.try_emplace(row.name, nullptr);
  if (!isNew || !row.weight.scale)
    return known->second;

  Recipe recipe{"", Strategy::Dynamic, row.inputs, row.weight};
  if (recipe.inputs && recipe.inputs->zeroPoint)
    recipe.strategy = Strategy::Static;
  if (description.options.modelSlim == ModelSlimNumerics::Simulation &&
      recipe.inputs && recipe.inputs->scale == E8M0) {
    recipe.inputs->rounding = Rounding::NearestAway;
    if (recipe.inputs->element == E2M1)
      recipe.inputs->rule = ScaleRule::Even;
  }
  Scheme scheme = description.makeScheme(recipe);
  scheme[Role::Bias].type = DataType::F32;
  scheme.add({Role::WeightZeroPoint,
              {".weight_offset"},
              DataType::F32,
              recipe.inputs ? Presence::Unused : Presence::Neutral});
  if (row.weight.element == INT4) {
    scheme[Role::Weight].type = DataType::I8;
    scheme[Role::Weight].packing.bits = 8;
  }
  if (row.adjust)
    (this->*row.adjust)(scheme);
  return known->second = description.keep(scheme, entry);
}

void Reader::readAttention() {
  for (StringRef key : {"fa_quant_type", "kv_quant_type", "kv_cache_type"}) {
    Json scheme = settings[key];
    if (!is_contained({"", "float", "none", "null"}, scheme.word()))
      return description.setAttention(scheme, chooseWord(scheme, {"C8"}));
  }
}

void Reader::read() {
  readAttention();
  if (Json metadata = settings["metadata"];
      metadata.isObject() && !metadata["quarot"].isEmpty())
    metadata["quarot"].refuse(
        "describes online rotations, which are not supported; the supported "
        "transform is FlatQuant's");

  SmallVector<Json> weights;
  for (Json entry : settings.members()) {
    keys.insert(entry.getKey());
    if (entry.isString())
      description.tensors.push_back(entry.getKey());
    description.summary.hasNormBias |= entry.getKey().contains("norm.bias");
    if (entry.getKey().ends_with(".mul_scale"))
      entry.refuse("scales a layer's input, which is not supported; the "
                   "supported transform is FlatQuant's");
    if (!entry.getKey().ends_with(".weight"))
      continue;
    weights.push_back(entry);
    hasGroupedIntegers |= entry.word() == "w4a8_dynamic";
  }
  description.namesEveryLayer = true;
  for (Json entry : weights) {
    StringRef name = entry.getKey().drop_back(StringRef(".weight").size());
    const Scheme *scheme = getScheme(entry);
    description.rules.add(entry.text().upper() + " for", entry, name,
                          Syntax::Name, scheme);
    description.layers.push_back(
        {.name = name, .hasBias = keys.contains((name + ".bias").str())});
  }
}

void checkpoint::readModelSlim(Description &description, Json settings) {
  Reader(description, settings).read();
}
