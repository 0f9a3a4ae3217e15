//===- Names.cpp - What a layer's name tells ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Names.h"

#include "llvm/ADT/StringSet.h"

using namespace llvm;
using namespace quantir;
using namespace quantir::checkpoint;

static bool isTowerPart(StringRef part) {
  return part.starts_with("vis") || part.starts_with("audio") ||
         part.ends_with("projector") || part.ends_with("_vision") ||
         part.ends_with("_audio");
}

static bool isNotLinear(StringRef last) {
  static const StringSet<> kNames = {
      "embed_tokens", "embed", "embed_in", "embed_positions",       "pos_embed",
      "wte",          "wpe",   "conv1d",   "embed_tokens_per_layer"};
  return kNames.contains(last) || last.contains("norm") ||
         last.starts_with("ln_") || last.ends_with("embedding") ||
         last.ends_with("embeddings");
}

Kind checkpoint::classify(StringRef name) {
  static const StringMap<Kind> kLastParts = {
      {"lm_head", Head},     {"head", Head},
      {"embed_out", Head},   {"output_layer", Head},
      {"gate", Router},      {"shared_expert_gate", Router},
      {"router", Router},    {"weights_proj", Auxiliary},
      {"eh_proj", Auxiliary}};
  static const StringMap<Kind> kParents = {
      {"gate", Router}, {"router", Router}, {"compressor", Auxiliary}};

  StringRef last = getLastPart(name);
  StringRef parent = getLastPart(name.rsplit('.').first);
  if (isNotLinear(last) || (last == "module" && isNotLinear(parent)))
    return NotLinear;
  if (name == "output")
    return Head;
  if (last.ends_with("_res_proj"))
    return Router;
  Kind kind = Ordinary;
  for (StringRef part : split(name, '.')) {
    if (isTowerPart(part))
      return Tower;
    if (part == "experts")
      kind = RoutedExpert;
  }
  if (kind == RoutedExpert)
    return kind;
  if (auto own = kLastParts.find(last); own != kLastParts.end())
    return own->second;
  auto inherited = kParents.find(parent);
  return inherited == kParents.end() ? Ordinary : inherited->second;
}

Split checkpoint::getSplit(StringRef name, Kind kind) {
  static const StringSet<> kRows = {
      "o_proj",        "out_proj", "down_proj", "dense",
      "dense_4h_to_h", "c_proj",   "proj",      "fc2",
      "linear_fc2",    "w2",       "wo",        "wo_b"};
  // Every rank needs all of a latent vector.
  static const StringSet<> kWhole = {"q_a_proj",
                                     "kv_a_proj_with_mqa",
                                     "wq_a",
                                     "wkv",
                                     "fc1_latent_proj",
                                     "fc2_latent_proj",
                                     "routed_expert_down_proj",
                                     "routed_expert_up_proj"};
  StringRef last = getLastPart(name);
  if ((kind & (Auxiliary | Router | NotLinear)) != 0 || kWhole.contains(last) ||
      (kind == Ordinary && name.contains(".indexer.")))
    return Split::None;
  return kRows.contains(last) ? Split::Row : Split::Column;
}

bool checkpoint::hasSharedHeads(StringRef name) {
  return is_contained({"k_proj", "v_proj"}, getLastPart(name));
}

SmallVector<SmallString<96>, 2> checkpoint::respell(StringRef name, Kind kind) {
  static constexpr StringLiteral kBody[] = {"language_model.model.",
                                            "model.language_model.", "model."};
  static constexpr StringLiteral kHead[] = {"language_model.", ""};
  SmallVector<SmallString<96>, 2> others;
  if (kind == Tower)
    return others;
  ArrayRef<StringLiteral> prefixes = kind == Head ? ArrayRef(kHead) : kBody;
  const StringLiteral *own = find_if(
      prefixes, [&](StringRef prefix) { return name.starts_with(prefix); });
  for (const StringLiteral &prefix : prefixes)
    if (own != prefixes.end() && &prefix != own)
      others.emplace_back(prefix).append(name.drop_front(own->size()));
  return others;
}

ArrayRef<Fusion> checkpoint::getUsualFusions() {
  static const Fusion kFusions[] = {
      {"qkv_proj", {"q_proj", "k_proj", "v_proj"}},
      {"gate_up_proj", {"gate_proj", "up_proj"}},
      {"w13", {"w1", "w3"}},
      {"fused_qkv_a_proj", {"q_a_proj", "kv_a_proj_with_mqa"}},
      {"fused_qkv_a_proj_with_mqa", {"q_a_proj", "kv_a_proj_with_mqa"}},
      {"in_proj_qkvz", {"in_proj_qkv", "in_proj_z"}},
      {"in_proj_ba", {"in_proj_b", "in_proj_a"}},
      {"in_proj_qkvzba",
       {"in_proj_qkv", "in_proj_z", "in_proj_b", "in_proj_a"}}};
  return kFusions;
}
