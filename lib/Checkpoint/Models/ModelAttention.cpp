//===- ModelAttention.cpp - The layers that mix tokens --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ModelWalker.h"

using namespace llvm;
using namespace quantir;
using namespace quantir::checkpoint;

void ModelWalker::walkAttention() {
  int64_t ordinal = keys.getBlock() + 1;
  StringRef kind = keys.text({"layer_types"});
  int64_t interval = keys.size({"full_attention_interval"});
  bool isLinear = kind.equals_insensitive("linear_attention") ||
                  keys.holds("linear_attn_config.kda_layers", ordinal) ||
                  (kind.empty() && interval && ordinal % interval);
  if (isLinear && ordinal <= blocks) {
    if (keys.has("linear_num_value_heads"))
      return walkGatedDeltaNet();
    if (keys.has("linear_attn_config") || keys.has("linear_num_heads"))
      return walkKimiDelta();
  }
  if (keys.size({"o_lora_rank"}))
    return walkCompressedAttention();
  if (keys.size({"kv_lora_rank"}))
    return walkLatentAttention();
  walkGroupedAttention();
}

bool ModelWalker::sharesKeysAndValues() const {
  int64_t sharing = keys.size({"num_kv_shared_layers"});
  return sharing && keys.getBlock() >= blocks - sharing;
}

void ModelWalker::walkGroupedAttention() {
  int64_t heads =
      keys.size({"num_attention_heads_per_layer", "num_attention_heads"});
  int64_t kvHeads = keys.size({"num_key_value_heads"}, heads);
  if (keys.flag({"multi_query_attention"}))
    kvHeads = keys.size({"multi_query_group_num"}, 1);
  int64_t width =
      keys.size({"head_dim", "kv_channels"}, heads ? hidden / heads : 0);

  // Gemma 4 gives sizes of their own to its global blocks, and MiMo to its
  // local ones.
  StringRef kind = keys.text({"layer_types"});
  bool isGlobal = kind.equals_insensitive("full_attention");
  bool keysAreValues = isGlobal && keys.flag({"attention_k_eq_v"});
  if (isGlobal)
    width = keys.size({"global_head_dim"}, width);
  int64_t valueWidth = keys.size({"v_head_dim"}, width);
  if (keysAreValues)
    kvHeads = keys.size({"num_global_key_value_heads"}, kvHeads);
  if (kind.equals_insensitive("sliding_attention") ||
      keys.get({"hybrid_layer_pattern"}).asInteger() == 1) {
    heads = keys.size({"swa_num_attention_heads"}, heads);
    kvHeads = keys.size({"swa_num_key_value_heads"}, kvHeads);
    width = keys.size({"swa_head_dim"}, width);
    valueWidth = keys.size({"swa_v_head_dim"}, valueWidth);
  }

  Scope scope(*this, type.attention);
  bool bias =
      hasBias({"qkv_bias", "use_qkv_bias", "add_qkv_bias", "attention_bias"});
  if (!type.fusedQkv.empty()) {
    emit(type.fusedQkv, (heads + 2 * kvHeads) * width, hidden, bias, heads, 0,
         type.fusedQkv == "qkv_proj" ? kvHeads : 0);
  } else {
    int64_t parts = keys.flag({"attn_output_gate"}) ? 2 : 1;
    emit("q_proj", parts * heads * width, hidden, bias, heads);
    if (!sharesKeysAndValues()) {
      emit("k_proj", kvHeads * width, hidden, bias, kvHeads);
      if (!keysAreValues)
        emit("v_proj", kvHeads * valueWidth, hidden, bias, kvHeads);
    }
  }
  Json gating = keys.get({"gating"});
  std::string gate = gating.isObject() || gating.isArray() ? "" : gating.word();
  if (gate == "true" || gate == "per-head")
    emit("g_proj", heads, hidden, false, heads);
  else if (gate == "per-element")
    emit("g_proj", heads * width, hidden, false, heads);
  emit(type.output, hidden, heads * valueWidth,
       hasBias({"attention_out_bias", "attention_bias"}), heads);

  if (kind.equals_insensitive("indexed_attention") ||
      keys.flag({"sparse_attention_config.sparse_attention_freq"})) {
    int64_t indexHeads = keys.size(
        {"sparse_attention_config.sparse_num_index_heads", "index_n_heads"});
    int64_t indexWidth = keys.size(
        {"sparse_attention_config.sparse_index_dim", "index_head_dim"});
    emit("index_q_proj", indexHeads * indexWidth, hidden);
    emit("index_k_proj", indexWidth, hidden);
  }
}

/// DeepSeek V2's multi-head latent attention, and V3.2's indexer.
void ModelWalker::walkLatentAttention() {
  int64_t heads = keys.size({"num_attention_heads"});
  int64_t queryRank = keys.size({"q_lora_rank"});
  int64_t kvRank = keys.size({"kv_lora_rank"});
  int64_t plain = keys.size({"qk_nope_head_dim"});
  int64_t rotary = keys.size({"qk_rope_head_dim"});
  int64_t value = keys.size({"v_head_dim"});
  bool bias = keys.flag({"attention_bias"});

  Scope scope(*this, type.attention);
  if (queryRank) {
    emit("q_a_proj", queryRank, hidden, bias);
    emit("q_b_proj", heads * (plain + rotary), queryRank, false, heads);
  } else {
    emit("q_proj", heads * (plain + rotary), hidden, false, heads);
  }
  emit("kv_a_proj_with_mqa", kvRank + rotary, hidden, bias);
  emit("kv_b_proj", heads * (plain + value), kvRank, false, heads);
  if (keys.flag({"mla_use_output_gate"}))
    emit("g_proj", heads * value, hidden, false, heads);
  emit(type.output, hidden, heads * value, bias, heads);

  int64_t indexHeads = keys.size({"index_n_heads"});
  if (indexHeads &&
      !keys.text({"indexer_types"}).equals_insensitive("shared")) {
    int64_t indexWidth = keys.size({"index_head_dim"});
    emit("indexer.wq_b", indexHeads * indexWidth, queryRank);
    emit("indexer.wk", indexWidth, hidden);
    emit("indexer.weights_proj", indexHeads, hidden);
  }
}

/// DeepSeek V4's attention over compressed keys.
void ModelWalker::walkCompressedAttention() {
  int64_t heads = keys.size({"num_attention_heads"});
  int64_t width = keys.size({"head_dim"});
  int64_t queryRank = keys.size({"q_lora_rank"});
  int64_t groups = std::max<int64_t>(keys.size({"o_groups"}), 1);
  int64_t outputRank = groups * keys.size({"o_lora_rank"});

  Scope scope(*this, type.attention);
  emit("wq_a", queryRank, hidden);
  emit("wq_b", heads * width, queryRank, false, heads);
  emit("wkv", width, hidden);
  // Each group of heads has its own rows.
  emit("wo_a", outputRank, heads * width / groups);
  emit("wo_b", hidden, outputRank);

  // Windows of four tokens overlap, which doubles the width, and are indexed.
  StringRef kind = keys.text({"layer_types"});
  int64_t ratio = keys.size({"compress_ratios"});
  bool isIndexed =
      ratio == 4 || kind.equals_insensitive("compressed_sparse_attention");
  auto emitCompressor = [&](int64_t outputs) {
    emit("compressor.wkv", outputs, hidden);
    emit("compressor.wgate", outputs, hidden);
  };
  if (ratio || kind.contains_insensitive("compressed"))
    emitCompressor(isIndexed ? 2 * width : width);
  if (isIndexed) {
    int64_t indexHeads = keys.size({"index_n_heads"});
    int64_t indexWidth = keys.size({"index_head_dim"});
    Scope indexer(*this, "indexer.");
    emit("wq_b", indexHeads * indexWidth, queryRank);
    emit("weights_proj", indexHeads, hidden);
    emitCompressor(2 * indexWidth);
  }
}

void ModelWalker::walkGatedDeltaNet() {
  int64_t keyHeads = keys.size({"linear_num_key_heads"});
  int64_t valueHeads = keys.size({"linear_num_value_heads"});
  int64_t key = keyHeads * keys.size({"linear_key_head_dim"});
  int64_t value = valueHeads * keys.size({"linear_value_head_dim"});

  Scope scope(*this, "linear_attn.");
  if (type.fusesDeltaInputs) {
    emit("in_proj_qkvz", 2 * key + 2 * value, hidden, false, keyHeads);
    emit("in_proj_ba", 2 * valueHeads, hidden);
  } else {
    emit("in_proj_qkv", 2 * key + value, hidden, false, keyHeads);
    emit("in_proj_z", value, hidden, false, valueHeads);
    emit("in_proj_b", valueHeads, hidden);
    emit("in_proj_a", valueHeads, hidden);
  }
  emit("out_proj", hidden, value, false, valueHeads);
}

void ModelWalker::walkKimiDelta() {
  int64_t heads =
      keys.size({"linear_attn_config.num_heads", "linear_num_heads"});
  int64_t width = keys.size({"linear_attn_config.head_dim", "linear_head_dim"});

  Scope scope(*this, type.attention);
  for (StringRef leaf : {"q_proj", "k_proj", "v_proj"})
    emit(leaf, heads * width, hidden, false, heads);
  emit("f_a_proj", width, hidden);
  emit("f_b_proj", heads * width, width, false, heads);
  emit("b_proj", heads, hidden);
  if (keys.flag({"linear_attn_config.use_full_rank_gate"})) {
    emit("g_proj", heads * width, hidden, false, heads);
  } else {
    emit("g_a_proj", width, hidden);
    emit("g_b_proj", heads * width, width, false, heads);
  }
  emit(type.output, hidden, heads * width, false, heads);
}

void ModelWalker::walkMamba() {
  int64_t heads = keys.size({"mamba_num_heads"});
  int64_t inner = heads * keys.size({"mamba_head_dim"});
  int64_t state =
      keys.size({"mamba_n_groups", "n_groups"}) * keys.size({"ssm_state_size"});
  bool bias = keys.flag({"use_bias"});

  Scope scope(*this, type.attention);
  emit("in_proj", 2 * inner + 2 * state + heads, hidden, bias);
  emit("out_proj", hidden, inner, bias, heads);
}
