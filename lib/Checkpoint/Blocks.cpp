//===- Blocks.cpp - Norms, attention and mixtures of experts --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Blocks.h"

#include "Splitting.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace quantir;
using namespace quantir::checkpoint;

static void explainNoFunction(Resolver &resolver, const Layer &layer,
                              const Twine &reason) {
  resolver.problems.add(Severity::Warning, " has no function, since " + reason,
                        {layer.name});
}

static std::optional<float> readPositive(Json value) {
  double number = 0;
  if (!value || value.isArray() || !to_float(value.text().trim(), number) ||
      !(number > 0 && number < 1e30))
    return std::nullopt;
  return static_cast<float>(number);
}

static bool isModelType(const Description &description,
                        ArrayRef<StringRef> types) {
  Json text = description.config["text_config"];
  std::string word =
      (text["model_type"] ? text : description.config)["model_type"].word();
  StringRef type = word;
  type.consume_back("_text");
  return is_contained(types, type);
}

/// Adds the tensor for `slot` if it is stored, or if that is `isAssumed` of a
/// config. It may have any of `counts` elements, and usually has the first.
static bool addArgument(Resolver &resolver, StringRef name, const Slot &slot,
                        ArrayRef<int64_t> counts, bool isAssumed, Form &form,
                        SmallVectorImpl<const StoredTensor *> &tensors) {
  if (resolver.index.getAll().empty()) {
    if (isAssumed)
      form.arguments.push_back(
          {slot, slot.suffixes.front().str(), slot.type, {counts.front()}});
    return true;
  }
  for (StringRef suffix : slot.suffixes) {
    const StoredTensor *tensor = resolver.index.lookup(name + suffix);
    if (!tensor)
      continue;
    bool isOffset =
        slot.role == Role::KeyOffset || slot.role == Role::ValueOffset;
    if (!is_contained(counts, product_of(tensor->shape)) ||
        !(isWideFloat(tensor->type) ||
          (isOffset && tensor->type == DataType::I8))) {
      resolver.problems.add(
          Severity::Error,
          formatv("{0} has the shape {1}, but must hold {2} floats", suffix,
                  describeShape(tensor->shape), counts.front()),
          {name, tensor->file});
      return false;
    }
    form.arguments.push_back(
        {slot, suffix.str(), *tensor->type, tensor->shape});
    tensors.push_back(tensor);
    return true;
  }
  if (slot.presence == Presence::Required)
    resolver.problems.add(Severity::Error,
                          slot.suffixes.front() + " is missing", {name});
  return slot.presence != Presence::Required;
}

/// Those that are as long as a hidden state.
static bool isOuterNorm(StringRef name) {
  StringRef last = getLastPart(name);
  return is_contained({"input_layernorm", "post_attention_layernorm",
                       "pre_feedforward_layernorm",
                       "post_feedforward_layernorm", "attn_norm", "ffn_norm"},
                      last) ||
         (last == "norm" && !name.contains("layers."));
}

bool checkpoint::isRmsNorm(StringRef name) {
  return classify(name.rsplit('.').first) != Tower &&
         (isOuterNorm(name) ||
          is_contained({"q_norm", "k_norm", "q_a_layernorm", "kv_a_layernorm"},
                       getLastPart(name)));
}

void checkpoint::addNorm(Resolver &resolver, Layer &layer, bool isKnownModel) {
  const Description &description = resolver.description;
  std::optional<float> epsilon =
      readPositive(description.getModelKey("rms_norm_eps"));
  // Other models' norms take off the mean.
  if (!epsilon)
    return;
  if (!isKnownModel)
    return explainNoFunction(
        resolver, layer,
        "models differ in their norms, and its type is not known");
  const StoredTensor *weight = resolver.index.lookup(layer.name + ".weight");
  Form form = *layer.form;
  form.outputs = form.inputs =
      weight ? product_of(weight->shape)
      : isOuterNorm(layer.name)
          ? description.getModelKey("hidden_size").asInteger().value_or(0)
          : 0;
  if (form.outputs < 1)
    return explainNoFunction(resolver, layer, "its size is not known");
  form.block =
      Norm{*epsilon,
           isModelType(description,
                       {"gemma", "gemma2", "gemma3", "qwen3_next", "qwen3_5",
                        "qwen3_5_moe", "minimax_m3", "minimax_m3_vl"}),
           description.options.addsResidual};
  DataType type = getStoredType(form.floatType);
  SmallVector<const StoredTensor *> tensors;
  if (!addArgument(resolver, layer.name, {Role::Weight, {".weight"}, type},
                   form.outputs, true, form, tensors) ||
      !addArgument(resolver, layer.name,
                   {Role::Bias, {".bias"}, type, Presence::Optional},
                   form.outputs, description.summary.hasNormBias, form,
                   tensors))
    return;
  layer.form = resolver.intern(std::move(form), /*hasFunction=*/true);
  layer.tensors = resolver.save(tensors);
}

/// What the config asks of attention that `quant.attention` does not do.
static StringRef findVariation(const Description &description) {
  for (StringRef key :
       {"attn_logit_softcapping", "query_pre_attn_scalar",
        "attention_multiplier", "attention_chunk_size", "v_head_dim"})
    if (description.getModelKey(key))
      return key;
  if (description.getModelKey("sliding_window") &&
      description.getModelKey("use_sliding_window").boolean(true))
    return "sliding_window";
  return "";
}

Layer checkpoint::makeAttention(Resolver &resolver, StringRef module,
                                const Layer &queries, const Layer &keys) {
  using enum Role;
  const Summary &summary = resolver.description.summary;
  bool isPerChannel = summary.attention == "C8";
  Element element = isPerChannel || summary.attention == "INT8" ? Element::INT8
                                                                : Element::E4M3;
  Form form{keys.form->scheme,
            {.name = "", .weight = {element, Element::F32, isPerChannel}},
            summary.floatType};
  int64_t channels = keys.heads == 0 ? 0 : keys.form->outputs / keys.heads;
  form.outputs = form.inputs = queries.heads * channels;
  form.block = Attention{queries.heads, keys.heads, channels,
                         resolver.description.options.pageSize};
  Layer layer{.name = module,
              .rule = summary.attentionRule,
              .split = Split::Column,
              .heads = queries.heads};

  std::string reason;
  if (!isPerChannel && !is_contained({"INT8", "FP8"}, summary.attention))
    reason = "a cache of " + summary.attention + " is not supported";
  else if (form.outputs == 0)
    reason = "its heads are not known";
  else if (StringRef key = findVariation(resolver.description); !key.empty())
    reason = ("config.json sets " + key).str();
  if (!reason.empty())
    explainNoFunction(resolver, layer, reason);

  const Slot slots[] = {
      {KeyScale,
       {".k_proj.kv_cache_scale", ".k_scale", ".k_proj.k_scale",
        ".k_proj.output_scale", ".attn.k_scale", ".attn.key_antiquant_scale",
        ".kv_scale"},
       DataType::F32},
      {KeyOffset,
       {".k_proj.kv_cache_offset", ".k_zero_point",
        ".k_proj.output_zero_point"},
       DataType::F32,
       Presence::Optional},
      {ValueScale,
       {".v_proj.kv_cache_scale", ".v_scale", ".v_proj.v_scale",
        ".v_proj.output_scale", ".attn.v_scale", ".attn.value_antiquant_scale",
        ".kv_scale"},
       DataType::F32},
      {ValueOffset,
       {".v_proj.kv_cache_offset", ".v_zero_point",
        ".v_proj.output_zero_point"},
       DataType::F32,
       Presence::Optional}};
  SmallVector<int64_t> counts = {keys.heads * channels, keys.heads, 1};
  SmallVector<const StoredTensor *> tensors;
  bool hasFunction = reason.empty();
  for (Slot slot : slots) {
    bool isScale = slot.presence == Presence::Required;
    if (!isPerChannel) {
      slot.suffixes.erase(slot.suffixes.begin());
      // Such a cache may be left unscaled, and FP8 has no zero points.
      slot.presence = Presence::Optional;
      if (!isScale && element != Element::INT8)
        continue;
      std::swap(counts.front(), *min_element(counts));
    }
    hasFunction =
        hasFunction && addArgument(resolver, module, slot, counts,
                                   isScale || isPerChannel, form, tensors);
  }
  if (hasFunction && !(form.find(KeyScale) && form.find(ValueScale)))
    resolver.problems.add(Severity::Warning,
                          " stores no scale for its cache, so 1 is taken",
                          {module});
  layer.form = resolver.intern(std::move(form), hasFunction);
  layer.tensors = resolver.save(tensors);
  return layer;
}

/// Why the products of `form` cannot be stacked into one for all experts.
static StringRef findObstacle(const Form &form) {
  const Format &weight = form.recipe.weight;
  if (form.function.empty() || form.outputs == 0 || form.inputs == 0)
    return "one of its layers has none, or has no known size";
  if (!form.rotations.empty() || form.scheme->fitsRowRange ||
      form.find(Role::Left) || form.find(Role::Smoothing) ||
      form.find(Role::GroupIndex))
    return "each expert transforms its input in a way of its own";
  if (!form.isQuantized() && form.floatType == Element::F32)
    return "no kernel multiplies f32";
  bool cutsWord = any_of(form.arguments, [&](const Argument &argument) {
    const Slot &slot = argument.slot;
    return slot.packing.bits != 0 &&
           (weight.isPerTensor() && slot.role != Role::Weight);
  });
  if (cutsWord || findCutUnit(form, Split::Column, form.outputs) ||
      (weight.outer == OuterScale::Tensor && weight.blockRows != 1))
    return "an expert's rows end within a scale block or a packed word";
  return "";
}

/// Gate, up, down: 0, 1, 2.
static int getPlace(const Layer &layer) {
  if (layer.split == Split::Row)
    return 2;
  return is_contained({"up_proj", "w3"}, getLastPart(layer.name)) ? 1 : 0;
}

static std::string checkMembers(ArrayRef<Layer> parts, size_t each) {
  for (auto [position, part] : enumerate(parts)) {
    const Layer &model = parts[position % each + 1 == each ? each - 1 : 0];
    if (part.form != model.form ||
        getPlace(part) != getPlace(parts[position % each]))
      return formatv("{0} is not stored as {1} is", part.name, model.name);
    if (StringRef obstacle = position < each ? findObstacle(*part.form) : "";
        !obstacle.empty())
      return obstacle.str();
  }
  const Form &first = *parts.front().form;
  const Form &down = *parts[each - 1].form;
  if (parts.size() % each != 0 || each > 3 || getPlace(parts.front()) != 0 ||
      down.outputs != first.inputs ||
      2 * down.inputs != first.outputs * static_cast<int64_t>(each - 1))
    return "its experts are not a gate, an up and a down projection each";
  return "";
}

void checkpoint::addMixture(Resolver &resolver, Layer &stack,
                            ArrayRef<Layer> members) {
  const Description &description = resolver.description;
  SmallVector<Layer> parts(members);
  auto getExpert = [](const Layer &layer) {
    return layer.name.rsplit('.').first;
  };
  sort(parts, [&](const Layer &a, const Layer &b) {
    int order = getExpert(a).compare_numeric(getExpert(b));
    return order != 0 ? order < 0 : getPlace(a) < getPlace(b);
  });
  size_t each = count_if(parts, [&](const Layer &part) {
    return getExpert(part) == getExpert(parts[0]);
  });

  std::optional<int64_t> chosen;
  for (StringRef key :
       {"num_experts_per_tok", "experts_per_token", "num_experts_per_token",
        "moe_topk", "top_k_experts", "moe_k"})
    chosen = chosen ? chosen : description.getModelKey(key).asInteger();
  bool isGptOss = isModelType(description, {"gpt_oss"});
  Json limit = description.getModelKey("swiglu_limit");
  std::string activation = description.getModelKey("hidden_act").word() +
                           description.getModelKey("hidden_activation").word();
  std::string reason = checkMembers(parts, each);
  Form form = *stack.form;
  if (!chosen)
    reason = "config.json does not give num_experts_per_tok";
  else if (!is_contained({"", "silu", "swish"}, activation) ||
           limit.isArray() ||
           (!isGptOss && description.getModelKey("swiglu_alpha")) ||
           isModelType(description, {"llama4"}))
    reason = "its activation is not a SwiGLU that is known";
  else if (parts[0].form->experts == 0 &&
           !getExpert(parts.back())
                .ends_with(("." + Twine(form.experts - 1)).str()))
    reason = "its experts are not numbered from 0 on";
  if (!reason.empty())
    return explainNoFunction(resolver, stack, reason);

  for (size_t first = 0; each == 3 && first < parts.size(); first += each)
    if (!parts[first].tensors.empty() &&
        !resolver.treatsInputAlike(parts[first], parts[first + 1]))
      resolver.problems.add(Severity::Warning,
                            " has an input scale of its own, but is one "
                            "product with the gate, and takes the gate's",
                            {parts[first + 1].name});
  form.block = Mixture{static_cast<int64_t>(each), *chosen,
                       limit || !isGptOss ? readPositive(limit) : 7, isGptOss};
  for (const Layer &part : parts)
    form.parts.push_back(part.form);
  stack.form = resolver.intern(std::move(form), /*hasFunction=*/true);
  stack.parts = resolver.save(parts);
}
