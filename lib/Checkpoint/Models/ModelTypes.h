//===- ModelTypes.h - What a config leaves to its model type --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_CHECKPOINT_MODELS_MODELTYPES_H
#define QUANTIR_LIB_CHECKPOINT_MODELS_MODELTYPES_H

#include "llvm/ADT/StringRef.h"

namespace quantir::checkpoint {

struct FeedForwardNames {
  /// Empty if there is none, or if it is fused with `up`.
  llvm::StringRef gate = "gate_proj";
  llvm::StringRef up = "up_proj";
  llvm::StringRef down = "down_proj";
  bool isFused = false;
};

/// How the blocks that predict further tokens are stored.
enum class Predictor : uint8_t {
  None,
  /// As more of the model's blocks, each with an `eh_proj`.
  Appended,
  /// The same, and each has a copy of the output head.
  AppendedWithHead,
  /// As `mtp.N`, each with an `e_proj` and an `h_proj`.
  Separate,
  /// As `mtp.layers.N`, after one `mtp.fc`.
  SeparateWithInput,
};

/// The names of a language model's parts, which are Llama's and DeepSeek's
/// unless given. A name that ends in a dot is a prefix.
struct ModelType {
  /// Values of `model_type`, with spaces between them.
  llvm::StringRef types = "";
  /// The values of keys that a config may leave out, as JSON.
  llvm::StringRef defaults = "{}";

  llvm::StringRef body = "model.";
  llvm::StringRef head = "lm_head";

  llvm::StringRef attention = "self_attn.";
  /// If not empty, the one layer that gives queries, keys and values.
  llvm::StringRef fusedQkv = "";
  llvm::StringRef output = "o_proj";

  llvm::StringRef mlp = "mlp.";
  FeedForwardNames dense = {};

  llvm::StringRef moe = "mlp.";
  llvm::StringRef router = "gate";
  FeedForwardNames expert = dense;
  llvm::StringRef shared = "shared_experts.";
  llvm::StringRef sharedGate = "";
  /// Into and out of the narrower space in which some models' experts work.
  llvm::StringRef toLatent = "routed_expert_down_proj";
  llvm::StringRef fromLatent = "routed_expert_up_proj";

  Predictor predictor = Predictor::None;
  bool stacksExperts = false;
  /// Whether a gated delta net has two input projections instead of four.
  bool fusesDeltaInputs = false;
  /// Whether a block is one of attention, Mamba and feed-forward, not a pair.
  bool hasOneMixer = false;
};

/// Where a multimodal model keeps its language model.
struct Wrapper {
  llvm::StringRef types;
  /// The language model's type, if its config does not say.
  llvm::StringRef textType;
  llvm::StringRef body;
  llvm::StringRef head;
};

/// These return null for a type that they do not know.
const ModelType *findModelType(llvm::StringRef type);
const Wrapper *findWrapper(llvm::StringRef type);

} // namespace quantir::checkpoint

#endif // QUANTIR_LIB_CHECKPOINT_MODELS_MODELTYPES_H
