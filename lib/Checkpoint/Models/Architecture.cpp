//===- Architecture.cpp - The layers that a config implies ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ModelWalker.h"

using namespace llvm;
using namespace quantir;
using namespace quantir::checkpoint;

static constexpr int64_t kMaxLayers = 1 << 21;
static constexpr StringRef kExpertCounts[] = {
    "n_routed_experts", "num_experts", "num_local_experts", "moe_num_experts"};

ModelWalker::ModelWalker(Json config, Json defaults, const ModelType &type,
                         function_ref<void(const LayerShape &)> visit)
    : config(config), type(type), visit(visit) {
  keys.add(defaults);
  keys.add(config);
  hidden = keys.size({"hidden_size"});
  blocks = keys.length("layers_block_type");
  if (!blocks)
    blocks = keys.text({"hybrid_override_pattern"}).size();
  if (!blocks)
    blocks = keys.size({"num_hidden_layers", "num_layers"}, 1);
}

void ModelWalker::emit(StringRef leaf, int64_t outputs, int64_t inputs,
                       bool hasBias, int64_t heads, int64_t experts,
                       int64_t cacheHeads) {
  if (isRefused)
    return;
  size_t length = name.size();
  name += leaf;
  bool isTooLarge = std::max(outputs, inputs) > ModelKeys::kMaxSize;
  isRefused = isTooLarge || ++emitted > kMaxLayers;
  if (isTooLarge)
    config.refuse("gives '" + name + "' the shape " + Twine(outputs) + "x" +
                  Twine(inputs) + ", but no size may exceed " +
                  Twine(ModelKeys::kMaxSize));
  else if (isRefused)
    config.refuse("describes more than " + Twine(kMaxLayers) + " layers");
  else
    visit({name, outputs, inputs, experts, hasBias, heads, cacheHeads});
  name.truncate(length);
}

bool ModelWalker::hasBias(ModelKeys::Keys flags) const {
  return keys.flag(flags,
                   keys.flag({"use_bias", "enable_bias", "add_bias_linear"}));
}

void ModelWalker::walkFeedForward(const FeedForwardNames &names, int64_t width,
                                  int64_t inner, bool bias, int64_t experts) {
  if (!names.gate.empty())
    emit(names.gate, inner, width, bias, 0, experts);
  emit(names.up, names.isFused ? 2 * inner : inner, width, bias, 0, experts);
  emit(names.down, width, inner, bias, 0, experts);
}

void ModelWalker::walkDense() {
  int64_t inner =
      keys.size({"intermediate_size_mlp", "dense_intermediate_size",
                 "intermediate_size", "ffn_hidden_size", "ffn_dim"});
  if (keys.flag({"use_double_wide_mlp"}) && sharesKeysAndValues())
    inner *= 2;
  Scope scope(*this, type.mlp);
  walkFeedForward(type.dense, hidden, inner, hasBias({"mlp_bias"}));
}

bool ModelWalker::hasExperts() const {
  int64_t block = keys.getBlock();
  if (!keys.size(kExpertCounts) || !keys.flag({"enable_moe_block"}, true))
    return false;
  if (block >= blocks)
    return true;
  if (StringRef kind = keys.text({"mlp_layer_types"}); !kind.empty())
    return !kind.equals_insensitive("dense");
  if (keys.length("moe_layers"))
    return keys.holds("moe_layers", block);
  // In a list, the frequency is 0 or 1.
  int64_t frequency = keys.size({"moe_layer_freq"}, 1);
  int64_t step =
      keys.size({"decoder_sparse_step", "interleave_moe_layer_step"}, 1);
  return block >= keys.size({"first_k_dense_replace"}) &&
         !keys.holds("mlp_only_layers", block) && frequency &&
         block % frequency == 0 && step && (block + 1) % step == 0;
}

void ModelWalker::walkExperts() {
  int64_t experts = keys.size(kExpertCounts);
  int64_t inner = keys.size({"moe_intermediate_size", "intermediate_size"});
  int64_t latent = keys.size({"routed_expert_hidden_size", "moe_latent_size"});
  int64_t width = latent ? latent : hidden;
  bool bias = keys.flag({"moe_bias"});
  bool denseBias = keys.flag({"mlp_bias"});

  Scope scope(*this, type.moe);
  emit(type.router, experts, hidden, bias);
  if (latent)
    emit(type.toLatent, latent, hidden, denseBias);
  if (Scope all(*this, "experts."); type.stacksExperts) {
    walkFeedForward(type.expert, width, inner, bias, experts);
  } else {
    for (int64_t expert = 0; expert < experts && !isRefused; ++expert) {
      Scope one(*this, Twine(expert) + ".");
      walkFeedForward(type.expert, width, inner, bias);
    }
  }
  if (latent)
    emit(type.fromLatent, hidden, latent, denseBias);

  // Several shared experts are stored as one that is as much wider.
  int64_t shared =
      keys.size({"shared_expert_intermediate_size", "shared_intermediate_size",
                 "moe_shared_expert_intermediate_size"},
                inner * keys.size({"n_shared_experts", "num_shared_experts"}));
  if (shared) {
    Scope one(*this, type.shared);
    walkFeedForward(type.dense, hidden, shared, denseBias);
  }
  if (shared && !type.sharedGate.empty())
    emit(type.sharedGate, 1, hidden);
}

void ModelWalker::walkMixer() {
  StringRef kind = keys.text({"layers_block_type", "layer_types"});
  if (kind.empty())
    kind = keys.text({"hybrid_override_pattern"}).substr(keys.getBlock(), 1);
  auto is = [&](StringRef word) { return kind.equals_insensitive(word); };
  if (is("M") || is("mamba") || is("linear_attention"))
    walkMamba();
  else if (is("E") || is("moe"))
    walkExperts();
  else if (is("-") || is("mlp"))
    walkDense();
  else
    walkGroupedAttention();
}

void ModelWalker::walkBlock() {
  if (type.hasOneMixer)
    return walkMixer();
  walkAttention();
  // Gemma 4's experts work beside its dense layers.
  bool isSparse = hasExperts();
  if (!isSparse || keys.flag({"enable_moe_block"}))
    walkDense();
  if (isSparse)
    walkExperts();

  if (int64_t extra = keys.size({"hidden_size_per_layer_input"})) {
    emit("per_layer_input_gate", extra, hidden);
    emit("per_layer_projection", hidden, extra);
  }
  if (keys.size({"attn_res_block_size"})) {
    emit("self_attention_res_proj", 1, hidden);
    emit("mlp_res_proj", 1, hidden);
  }
}

void ModelWalker::walkPredictors(int64_t vocabulary) {
  if (type.predictor == Predictor::None)
    return;
  int64_t count =
      keys.size({"num_nextn_predict_layers", "mtp_num_hidden_layers"});
  if (count && type.predictor == Predictor::SeparateWithInput)
    emit("mtp.fc", hidden, 2 * hidden);
  for (int64_t index = 0; index < count && !isRefused; ++index) {
    keys.setBlock(blocks + index);
    if (type.predictor == Predictor::SeparateWithInput) {
      Scope scope(*this, "mtp.layers." + Twine(index) + ".");
      walkBlock();
    } else if (type.predictor == Predictor::Separate) {
      Scope scope(*this, "mtp." + Twine(index) + ".");
      emit("e_proj", hidden, hidden);
      emit("h_proj", hidden, hidden);
      walkBlock();
    } else {
      Scope scope(*this, type.body + "layers." + Twine(blocks + index) + ".");
      emit("eh_proj", hidden, 2 * hidden);
      walkBlock();
      if (type.predictor == Predictor::AppendedWithHead)
        emit("shared_head.head", vocabulary, hidden);
    }
  }
}

void ModelWalker::walkModel() {
  int64_t vocabulary = keys.size({"padded_vocab_size", "vocab_size"});
  int64_t embedding = keys.size({"word_embed_proj_dim"}, hidden);
  {
    Scope body(*this, type.body);
    if (embedding != hidden)
      emit("project_in", hidden, embedding);
    if (int64_t extra = keys.size({"hidden_size_per_layer_input"}))
      emit("per_layer_model_projection", blocks * extra, hidden);
    for (int64_t block = 0; block < blocks && !isRefused; ++block) {
      keys.setBlock(block);
      Scope scope(*this, "layers." + Twine(block) + ".");
      walkBlock();
    }
    if (keys.size({"attn_res_block_size"}))
      emit("output_attn_res_proj", 1, hidden);
    if (embedding != hidden)
      emit("project_out", embedding, hidden);
  }
  emit(type.head, vocabulary, embedding, keys.flag({"lm_head_bias"}));
  walkPredictors(vocabulary);
}

static std::string readModelType(Json config) {
  Json type = config["model_type"];
  return type.isString() ? type.word() : "";
}

bool checkpoint::visitLayers(Json config,
                             function_ref<void(const LayerShape &)> visit) {
  Json text = config.first({"text_config", "llm_config", "language_config"});
  bool isWrapped = text.isObject() && !text.isEmpty();
  std::string outer = readModelType(config);
  std::string inner = isWrapped ? readModelType(text) : "";
  const Wrapper *wrapper = findWrapper(outer);
  if (inner.empty())
    inner = wrapper && !wrapper->textType.empty() ? wrapper->textType : outer;

  const ModelType *known = findModelType(inner);
  ModelType type = known ? *known : ModelType();
  if (wrapper) {
    type.body = wrapper->body;
    type.head = wrapper->head;
  }
  std::unique_ptr<JsonFile> defaults =
      cantFail(JsonFile::parse("defaults", type.defaults));
  ModelWalker(isWrapped ? text : config, defaults->getRoot(), type, visit)
      .walkModel();
  return known && (wrapper || findModelType(outer) || outer.empty());
}
