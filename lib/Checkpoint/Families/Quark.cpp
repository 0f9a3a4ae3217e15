//===- Quark.cpp - AMD Quark ----------------------------------------------===//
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
struct DataTypeRow {
  StringRef name;
  Element element;
  bool isUnsigned = false;
};

/// One of a layer's `weight` or `input_tensors`.
struct Spec {
  Format format;
  bool isDynamic = false;
  bool isUnsigned = false;
  /// Whether the first of two scales is the outer one.
  bool isOuterFirst = false;
};
} // namespace

constexpr DataTypeRow kTypes[] = {{"fp4", E2M1},
                                  {"mxfp4", E2M1},
                                  {"fp8_e4m3", E4M3},
                                  {"fp8_e5m2", E5M2},
                                  {"int8", INT8},
                                  {"int4", INT4},
                                  {"uint4", INT4, /*isUnsigned=*/true},
                                  {"bfloat16", BF16},
                                  {"float16", FP16}};

static void readGranularity(Json stage, bool isWeight, Format &format) {
  Json scheme = stage["qscheme"];
  if (!scheme)
    scheme.require("given");
  StringRef granularity = chooseWord(
      scheme, {"per_tensor", "per_channel", "per_group", "per_block"});
  if (granularity == "per_block")
    return readBlock(stage["block_size"], format);
  if (granularity == "per_tensor")
    return;
  format.blockRows = 1;
  Json axis = stage["ch_axis"];
  if (granularity == "per_group") {
    format.blockColumns = readGroupSize(stage["group_size"]);
    if (axis)
      chooseNumber(axis, isWeight ? ArrayRef<int64_t>{-1, 1}
                                  : ArrayRef<int64_t>{-1, 1, 2});
  } else if (axis) {
    // The axes of an input are batch, token and feature.
    chooseNumber(axis, isWeight ? ArrayRef<int64_t>{0, -2}
                                : ArrayRef<int64_t>{1, 0, -2});
  }
}

static Spec readStage(Json stage, bool isWeight) {
  const DataTypeRow &type = chooseRow(stage["dtype"], kTypes);
  Spec spec{
      {type.element}, stage["is_dynamic"].boolean(false), type.isUnsigned};
  Format &format = spec.format;
  if (format.info().bits == 16)
    return spec;
  StringRef scale =
      chooseWord(stage["scale_format"],
                 {type.name == "mxfp4" ? "e8m0" : "float32", "e8m0", "e4m3"});
  format.scale = scale == "e8m0" ? E8M0 : scale == "e4m3" ? E4M3 : F32;
  readGranularity(stage, isWeight, format);
  format.zeroPoint = format.info().isInteger() &&
                     (type.isUnsigned || !stage["symmetric"].boolean(true));
  if (format.zeroPoint)
    chooseWord(stage["zero_point_type"], {"int32"});
  if (isWeight)
    return spec;

  // Stored weights are rounded already, so the rest concerns only inputs.
  if (format.scale == E8M0)
    format.rule = *parseWord<ScaleRule>(chooseWord(
        stage["scale_calculation_mode"], {"even", "floor", "ceil", "rceil"}));
  chooseWord(stage["round_method"], {"half_even"});
  if (spec.isDynamic && format.info().isInteger() && format.scale == F32)
    format.limit = format.info().largest + 0.5F;
  return spec;
}

static Spec readSpec(Json value, bool isWeight) {
  SmallVector<Json> stages = value.elements();
  Spec spec = readStage(stages.front(), isWeight);
  if (stages.size() == 1)
    return spec;

  Spec second = readStage(stages[1], isWeight);
  auto isFp8Tensor = [](const Spec &stage) {
    return stage.format.element == E4M3 && stage.format.isPerTensor() &&
           !stage.isDynamic;
  };
  if (stages.size() == 2 && spec.format.element == E2M1 &&
      isFp8Tensor(second)) {
    spec.format.scale = E4M3;
  } else if (stages.size() == 2 && isWeight && isFp8Tensor(spec) &&
             second.format.element == INT4) {
    spec = second;
    spec.isOuterFirst = true;
  } else {
    value.refuse("has stages that are not supported; the supported ones are "
                 "fp4 or int4 with a stored fp8_e4m3 scale per tensor");
  }
  spec.format.outer = OuterScale::Tensor;
  return spec;
}

/// Integers in groups are stored as [K, N], and int4 eight to a word.
static void packIntegers(Scheme &scheme, const Spec &spec, bool isInterleaved) {
  bool isGrouped = spec.format.blockColumns != Format::kAll;
  for (Role role : {Role::Weight, Role::WeightScale, Role::WeightZeroPoint})
    scheme[role].isTransposed = isGrouped;
  for (Role role : {Role::Weight, Role::WeightZeroPoint}) {
    Slot &slot = scheme[role];
    if (spec.format.element == INT4) {
      slot.type = DataType::I32;
      slot.packing = {4, role == Role::Weight || isGrouped ? 1U : 0U,
                      isInterleaved, spec.isUnsigned ? -8 : 0};
    } else if (isGrouped) {
      slot.packing.bits = 8;
    }
  }
}

static void checkOutputs(Description &description, Json entry, Json settings) {
  if (Json bias = entry["bias"]; !bias.isEmpty())
    bias.refuse("is set, but only weight and input_tensors are supported");
  Json outputs = entry["output_tensors"];
  if (outputs.isEmpty())
    return;
  auto isForCache = [&](Json name) { return name.text() == entry.getKey(); };
  StringRef last = getLastPart(entry.getKey()).trim('*');
  if (none_of(getPatterns(settings["export"]["kv_cache_group"]), isForCache) &&
      !hasSharedHeads(last))
    return outputs.refuse("is set, but is supported only for the KV cache");
  std::string type = outputs.elements().front()["dtype"].word();
  description.setAttention(outputs, StringRef(type).split('_').first.upper());
}

/// Null for floats.
static const Scheme *readEntry(Description &description, Json entry,
                               Json settings) {
  checkOutputs(description, entry, settings);
  auto read = [&](StringRef key) {
    return entry[key].isEmpty() ? Spec()
                                : readSpec(entry[key], key == "weight");
  };
  Spec weight = read("weight");
  Spec inputs = read("input_tensors");
  Recipe recipe{.name = "", .weight = weight.format};
  if (inputs.format.scale) {
    recipe.inputs = inputs.format;
    recipe.strategy = inputs.isDynamic ? Strategy::Dynamic : Strategy::Static;
    if (inputs.isUnsigned)
      refuseUnsupported(entry["input_tensors"].elements().front()["dtype"],
                        "those with a sign");
  }
  if (!weight.format.scale) {
    if (recipe.inputs)
      entry["weight"].require("quantized if the inputs are");
    return nullptr;
  }

  Scheme scheme = description.makeScheme(recipe, entry["input_tensors"]);
  if (weight.format.info().isInteger())
    packIntegers(scheme, weight,
                 chooseWord(settings["export"]["pack_method"],
                            {"reorder", "order"}) == "reorder");
  if (weight.isOuterFirst) {
    std::swap(scheme[Role::WeightScale].suffixes,
              scheme[Role::WeightOuterScale].suffixes);
    scheme[Role::WeightZeroPoint].suffixes = {".weight_zero_point_2"};
  }
  if (scheme.find(Role::InputOuterScale))
    scheme[Role::InputOuterScale].suffixes = {".input_scale_2"};
  return description.keep(scheme, entry);
}

static void refuseOnlineRotations(Json algorithms) {
  for (Json algorithm : algorithms.elements())
    for (StringRef key : {"online_r1_rotation", "r3", "r4", "online-had"})
      if (algorithm.isObject() && algorithm[key].boolean(false))
        algorithm[key].refuse("is true, but of Quark's rotations only those "
                              "that are folded into the weights are supported");
}

void checkpoint::readQuark(Description &description, Json settings) {
  chooseWord(settings["export"]["weight_format"], {"real_quantized"});
  chooseWord(settings["export"]["pack_method"], {"reorder", "order"});
  refuseOnlineRotations(settings["algo_config"]);
  if (Json softmax = settings["softmax_quant_spec"]; !softmax.isEmpty())
    description.warn(softmax, "belongs to attention, so no layer applies it");

  RuleList &rules = description.rules;
  for (StringRef key : {"exclude", "ignored_layers"})
    rules.addSkips(settings[key], Syntax::Glob);
  for (Json entry : settings["layer_quant_config"].members())
    rules.add("layer_quant_config", entry, entry.getKey(), Syntax::Glob,
              readEntry(description, entry, settings));
  for (Json entry : settings["kv_cache_quant_config"].members())
    checkOutputs(description, entry, settings);
  for (Json entry : settings["layer_type_quant_config"].members())
    if (entry.getKey().ends_with_insensitive("Linear"))
      rules.addDefault("layer_type_quant_config '" + entry.getKey() + "'",
                       readEntry(description, entry, settings));
    else
      description.warn(entry, "is for no linear layer, and is not applied");
  Json global = settings["global_quant_config"];
  if (!global)
    global.require("an object");
  rules.addDefault("global_quant_config",
                   readEntry(description, global, settings));
}
