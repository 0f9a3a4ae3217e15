//===- CompressedTensors.cpp - compressed-tensors -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "../Description.h"

using namespace llvm;
using namespace quantir;
using namespace quantir::checkpoint;
using enum Element;

/// A module's class, such as `LlamaAttention`, as opposed to its name.
static bool isClassName(StringRef target) {
  return target.equals_insensitive("Linear") ||
         (isUpper(target.front()) && all_of(target, isAlnum));
}

namespace {
struct Target {
  Json entry;
  StringRef group;
  const Scheme *scheme;
  int position;

  bool isClass() const { return isClassName(entry.text().trim()); }
  bool isRegex() const { return entry.text().starts_with_insensitive("re:"); }
};
} // namespace

static void readGranularity(Json spec, Format &format) {
  Json size = spec["group_size"];
  int64_t count = size.integer(0);
  StringRef strategy = count == 0 ? "tensor" : count < 0 ? "channel" : "group";
  if (spec["strategy"])
    strategy = chooseWord(spec["strategy"], {"tensor", "channel", "token",
                                             "group", "tensor_group", "block"});
  if (strategy == "block")
    return readBlock(spec["block_structure"], format);
  if (strategy != "tensor")
    format.blockRows = 1;
  if (strategy.ends_with("group"))
    format.blockColumns = readGroupSize(size);
  if (strategy == "tensor_group")
    format.outer = OuterScale::Tensor;
}

static Format readFormat(Json spec, StringRef storage) {
  bool isFloat = chooseWord(spec["type"], {"int", "float"}) == "float";
  bool isNarrow =
      spec["num_bits"] && chooseNumber(spec["num_bits"], {8, 4}) == 4;
  Format format{isFloat ? (isNarrow ? E2M1 : E4M3) : (isNarrow ? INT4 : INT8),
                F32};
  readGranularity(spec, format);
  format.zeroPoint = !spec["symmetric"].boolean(true);
  // Older files leave the scale's type to the name of the format.
  if (format.element == E2M1 && storage.starts_with("nvfp4"))
    format.outer = OuterScale::Tensor;
  if (format.outer != OuterScale::None)
    format.scale = E4M3;
  else if (isFloat && format.blockColumns == 32 &&
           (storage.starts_with("mxfp") || format.element == E2M1 ||
            StringRef(spec["scale_dtype"].word()).ends_with("uint8")))
    format.scale = E8M0;
  return format;
}

static void readInputs(Json spec, StringRef storage, Recipe &recipe) {
  if (spec.isEmpty() || spec["num_bits"].integer(8) == 16)
    return;
  Format &format = recipe.inputs.emplace(readFormat(spec, storage));
  // Block scales under an outer one are computed, whatever this says.
  Json dynamic = spec["dynamic"];
  if (format.outer != OuterScale::None)
    return;
  if (dynamic.word() != "local" && !dynamic.boolean(false))
    recipe.strategy = Strategy::Static;
  else if (format.info().isInteger())
    format.limit = format.info().largest + 0.5F;
  // The exporter's exponent steps up at 1.75 for both elements.
  else if (format.scale == E8M0)
    format.rule = format.element == E2M1 ? ScaleRule::Even : ScaleRule::RCeil;
}

static void describeStorage(Scheme &scheme, Json spec, StringRef storage) {
  using enum Role;
  const Format &weight = scheme.recipe.weight;
  unsigned bits = weight.info().bits;
  // Where no format is named, the exporter packs what has no quantized inputs.
  bool isPacked = storage == "mixed-precision"
                      ? bits == 4 || !scheme.recipe.inputs
                      : storage == "pack-quantized";
  if (weight.info().isInteger() && isPacked) {
    for (Role role : {Weight, WeightZeroPoint}) {
      scheme[role].type = DataType::I32;
      scheme[role].packing = {.bits = bits,
                              .axis = role == Weight ? 1U : 0U,
                              .offset = -(1 << (bits - 1))};
    }
  } else if (weight.element == INT4) {
    scheme[Weight].type = DataType::I8;
    scheme[Weight].packing.bits = 8;
  }
  if (weight.element == E2M1 || scheme[Weight].type == DataType::I32)
    scheme[Weight].suffixes = {".weight_packed"};

  for (auto [role, suffix] :
       {std::pair(WeightOuterScale, ".weight_global_scale"),
        {InputOuterScale, ".input_global_scale"}})
    if (scheme.find(role))
      scheme.add({role, {suffix}, DataType::F32}).isDivisor = true;
  bool isScattered =
      is_contained({"group", "dynamic", "true"}, spec["actorder"].word());
  if (isScattered && weight.element == E2M1)
    refuseUnsupported(spec["actorder"], "weight, static");
  if (weight.element != E2M1 && weight.blockRows == 1 &&
      weight.blockColumns != Format::kAll) {
    scheme.add({GroupIndex,
                {".weight_g_idx"},
                DataType::I32,
                isScattered ? Presence::Required : Presence::Neutral});
  }
  if (!scheme.find(InputScale))
    scheme.bystanders = {".input_scale", ".input_zero_point"};
}

static const Scheme *readGroup(Description &description, Json group,
                               Json settings) {
  StringRef storage =
      chooseWord(group["format"] ? group["format"] : settings["format"],
                 {"mixed-precision", "naive-quantized", "float-quantized",
                  "int-quantized", "pack-quantized", "nvfp4-pack-quantized",
                  "mxfp4-pack-quantized", "mxfp8-quantized"});
  if (Json outputs = group["output_activations"]; !outputs.isEmpty())
    outputs.refuse("is set, but only weights and input_activations are "
                   "supported");
  Json weights = group["weights"];
  if (!weights)
    weights.require("quantized if the inputs are");
  if (Json dynamic = weights["dynamic"]; dynamic.boolean(false))
    refuseUnsupported(dynamic, "false");

  Recipe recipe{.name = "", .weight = readFormat(weights, storage)};
  readInputs(group["input_activations"], storage, recipe);
  Scheme scheme = description.makeScheme(recipe, group["input_activations"]);
  // Scales have the model's float type.
  for (Slot &slot : scheme.slots)
    if (slot.type == DataType::F32)
      slot.type = getStoredType(description.summary.floatType);
  describeStorage(scheme, weights, storage);
  return description.keep(scheme, group);
}

bool checkpoint::addModuleRule(RuleList &rules, StringRef key, Json entry,
                               const Scheme *scheme) {
  StringRef target = entry.text().trim();
  if (target.equals_insensitive("Linear"))
    rules.addDefault(key + " 'Linear'", scheme);
  else if (!isClassName(target))
    rules.add(key, entry, target, Syntax::Name, scheme);
  else
    return false;
  return true;
}

static bool isAttention(Json target) {
  StringRef text = target.text().rtrim('$');
  return text.ends_with("self_attn") || text.ends_with_insensitive("attention");
}

static void refuseSparsity(Description &description, Json sparsity) {
  if (sparsity.isEmpty())
    return;
  // The exporter notes the share of zeros even of weights that it left dense.
  if (sparsity["format"].word() == "dense" &&
      is_contained({"", "unstructured", "0:0"},
                   sparsity["sparsity_structure"].word()))
    return description.warn(sparsity, "is left aside: the weights are dense");
  sparsity.refuse("describes sparsity ('" +
                  sparsity.first({"sparsity_structure", "format"}).text() +
                  "', stored as '" + sparsity["format"].text() +
                  "'), which is not supported; the supported weights are "
                  "dense FP8, int8, int4, NVFP4, MXFP4 and MXFP8");
}

static SmallVector<Target> readTargets(Description &description,
                                       Json settings) {
  SmallVector<Target> targets;
  for (Json group : settings["config_groups"].members()) {
    SmallVector<Json> entries = getPatterns(group["targets"]);
    if (entries.empty())
      group["targets"].require("a list of layers");
    if (!group["weights"] && all_of(entries, isAttention)) {
      description.warn(group, "quantizes attention, so no layer applies it");
      continue;
    }
    const Scheme *scheme = readGroup(description, group, settings);
    for (Json entry : entries) {
      StringRef text = entry.text().trim();
      if (isClassName(text) && !text.equals_insensitive("Linear"))
        description.warn(entry, "names the class " + text +
                                    ", whose layers only their tensors show");
      targets.push_back(
          {entry, group.getKey(), scheme, static_cast<int>(targets.size())});
    }
  }
  return targets;
}

void checkpoint::readCompressedTensors(Description &description,
                                       Json settings) {
  for (StringRef key : {"sparsity_config", "moe_sparsity_config"})
    refuseSparsity(description, settings[key]);
  Json cache = settings["kv_cache_scheme"];
  description.setAttention(cache, describeCache(cache));
  readTransforms(description, settings["transform_config"]);
  for (Json entry : getPatterns(settings["ignore"]))
    addModuleRule(description.rules, "ignore", entry, nullptr);

  // The exporter tries names, then expressions by the alphabet, then classes,
  // and the last group to hold a target gets it. Engines go by the file.
  SmallVector<Target> targets = readTargets(description, settings);
  auto addTargets = [&](RuleList &rules, auto getKey) {
    sort(targets, [&](const Target &a, const Target &b) {
      return getKey(a) < getKey(b);
    });
    for (const Target &target : targets)
      addModuleRule(rules, (target.group + " target").str(), target.entry,
                    target.scheme);
  };
  if (description.getSchemes().size() > 1)
    addTargets(description.engineRules, [](const Target &one) {
      return std::tuple(one.isClass(), one.position);
    });
  addTargets(description.rules, [](const Target &one) {
    return std::tuple(one.isClass(), one.isRegex(), one.entry.text(),
                      -one.position);
  });
}
