//===- ModelTypes.cpp - The names and habits of known models --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ModelTypes.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringExtras.h"

using namespace llvm;
using namespace quantir::checkpoint;

static constexpr FeedForwardNames kNumbered = {"w1", "w3", "w2"};
static constexpr FeedForwardNames kFused = {"", "gate_up_proj", "down_proj",
                                            /*isFused=*/true};
static constexpr FeedForwardNames kUngated = {"", "up_proj", "down_proj"};

static constexpr ModelType kModelTypes[] = {
    {.types = "llama mistral ministral ministral3 granite olmo olmo2 olmo3 "
              "olmoe exaone4 cohere cohere2 smollm3 deepseek deepseek_v2 "
              "kimi_k2 qwen3_moe qwen3_vl_moe"},
    {.types = "qwen2 qwen2_vl qwen2_5_vl mimo",
     .defaults = R"({"qkv_bias": true, "attention_out_bias": false})"},
    {.types = "mimo_v2_flash", .defaults = R"({"attention_out_bias": false})"},
    {.types = "qwen2_moe",
     .defaults = R"({"qkv_bias": true})",
     .shared = "shared_expert.",
     .sharedGate = "shared_expert_gate"},
    {.types = "qwen3 qwen3_vl", .defaults = R"({"head_dim": 128})"},
    {.types = "qwen3_next",
     .defaults = R"({"attn_output_gate": true, "full_attention_interval": 4})",
     .shared = "shared_expert.",
     .sharedGate = "shared_expert_gate",
     .predictor = Predictor::SeparateWithInput,
     .fusesDeltaInputs = true},
    {.types = "qwen3_5 qwen3_5_moe",
     .defaults = R"({"attn_output_gate": true, "full_attention_interval": 4})",
     .shared = "shared_expert.",
     .sharedGate = "shared_expert_gate",
     .predictor = Predictor::SeparateWithInput},
    {.types = "mixtral minimax_m2 minimax_m3 minimax_m3_vl kimi_linear phimoe",
     .moe = "block_sparse_moe.",
     .expert = kNumbered},
    {.types = "deepseek_v3 deepseek_v32",
     .predictor = Predictor::AppendedWithHead},
    {.types = "deepseek_v4 deepseek_ref",
     .body = "",
     .head = "head",
     .attention = "attn.",
     .mlp = "ffn.",
     .dense = kNumbered,
     .moe = "ffn.",
     .predictor = Predictor::Separate},
    {.types = "glm glm4 glm4v",
     .defaults = R"({"attention_bias": true, "attention_out_bias": false})",
     .dense = kFused},
    {.types = "glm4_moe glm4v_moe",
     .defaults = R"({"attention_out_bias": false})",
     .predictor = Predictor::Appended},
    {.types = "glm4_moe_lite glm_moe_dsa", .predictor = Predictor::Appended},
    {.types = "chatglm",
     .body = "transformer.encoder.",
     .head = "transformer.output_layer",
     .attention = "self_attention.",
     .fusedQkv = "query_key_value",
     .output = "dense",
     .dense = {"", "dense_h_to_4h", "dense_4h_to_h", /*isFused=*/true}},
    {.types = "gemma gemma2", .defaults = R"({"head_dim": 256})"},
    // The published configs leave out whatever equals these.
    {.types = "gemma3",
     .defaults = R"({"head_dim": 256, "num_attention_heads": 8,
                     "num_key_value_heads": 4, "vocab_size": 262208})"},
    {.types = "gemma4", .moe = "", .router = "router.proj"},
    {.types = "gpt_oss",
     .defaults = R"({"attention_bias": true, "moe_bias": true})",
     .router = "router",
     .expert = kFused,
     .stacksExperts = true},
    {.types = "llama4",
     .defaults = R"({"n_shared_experts": 1})",
     .mlp = "feed_forward.",
     .moe = "feed_forward.",
     .router = "router",
     .shared = "shared_expert."},
    {.types = "laguna",
     .defaults = R"({"gating": true})",
     .shared = "shared_expert."},
    {.types = "phi",
     .defaults = R"({"use_bias": true, "lm_head_bias": true})",
     .output = "dense",
     .dense = {"", "fc1", "fc2"}},
    {.types = "phi3", .fusedQkv = "qkv_proj", .dense = kFused},
    {.types = "gpt_neox",
     .defaults = R"({"use_bias": true})",
     .body = "gpt_neox.",
     .head = "embed_out",
     .attention = "attention.",
     .fusedQkv = "query_key_value",
     .output = "dense",
     .dense = {"", "dense_h_to_4h", "dense_4h_to_h"}},
    {.types = "opt",
     .defaults = R"({"enable_bias": true})",
     .body = "model.decoder.",
     .output = "out_proj",
     .mlp = "",
     .dense = {"", "fc1", "fc2"}},
    {.types = "starcoder2",
     .defaults = R"({"use_bias": true})",
     .dense = {"", "c_fc", "c_proj"}},
    {.types = "nemotron", .dense = kUngated},
    {.types = "nemotron_h",
     .body = "backbone.",
     .attention = "mixer.",
     .mlp = "mixer.",
     .dense = kUngated,
     .moe = "mixer.",
     .toLatent = "fc1_latent_proj",
     .fromLatent = "fc2_latent_proj",
     .hasOneMixer = true},
};

static constexpr StringRef kOuterBody = "language_model.model.";
static constexpr StringRef kOuterHead = "language_model.lm_head";

/// An empty `textType` means the wrapper's own.
static constexpr Wrapper kWrappers[] = {
    {"qwen2_vl qwen2_5_vl", "", "model.", "lm_head"},
    {"qwen3_vl qwen3_vl_moe qwen3_5 qwen3_5_moe gemma4 glm4v glm4v_moe", "",
     "model.language_model.", "lm_head"},
    {"gemma3 llama4 minimax_m3_vl", "", kOuterBody, kOuterHead},
    {"llava llava_next internvl_chat", "llama", kOuterBody, kOuterHead},
    {"mistral3", "mistral", kOuterBody, kOuterHead},
    {"kimi_vl kimi_k25", "deepseek_v3", kOuterBody, kOuterHead},
    {"kimi_k3", "kimi_linear", kOuterBody, kOuterHead},
};

template <typename Row>
static const Row *findRow(ArrayRef<Row> rows, StringRef type) {
  for (const Row &row : rows)
    if (is_contained(split(row.types, ' '), type))
      return &row;
  return nullptr;
}

const ModelType *quantir::checkpoint::findModelType(StringRef type) {
  type.consume_back("_text");
  return findRow<ModelType>(kModelTypes, type);
}

const Wrapper *quantir::checkpoint::findWrapper(StringRef type) {
  return findRow<Wrapper>(kWrappers, type);
}
