//===- ModelWalker.h - Walks the layers of a model ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_CHECKPOINT_MODELS_MODELWALKER_H
#define QUANTIR_LIB_CHECKPOINT_MODELS_MODELWALKER_H

#include "Architecture.h"
#include "ModelKeys.h"
#include "ModelTypes.h"
#include "llvm/ADT/SmallString.h"

namespace quantir::checkpoint {

/// The keys say which layers there are, and the type what they are called.
class ModelWalker {
public:
  ModelWalker(Json config, Json defaults, const ModelType &type,
              llvm::function_ref<void(const LayerShape &)> visit);

  void walkModel();

private:
  /// Adds to the names of the layers that are emitted while it lives.
  class Scope {
  public:
    Scope(ModelWalker &walker, const llvm::Twine &prefix)
        : name(walker.name), length(name.size()) {
      prefix.toVector(name);
    }
    ~Scope() { name.truncate(length); }

  private:
    llvm::SmallVectorImpl<char> &name;
    size_t length;
  };

  void emit(llvm::StringRef leaf, int64_t outputs, int64_t inputs,
            bool hasBias = false, int64_t heads = 0, int64_t experts = 0,
            int64_t cacheHeads = 0);
  /// The first of these flags, or else the one for all of a model's layers.
  bool hasBias(ModelKeys::Keys flags) const;

  void walkBlock();
  void walkMixer();
  void walkPredictors(int64_t vocabulary);

  bool hasExperts() const;
  void walkDense();
  void walkExperts();
  void walkFeedForward(const FeedForwardNames &names, int64_t width,
                       int64_t inner, bool bias, int64_t experts = 0);

  // These are in ModelAttention.cpp.
  bool sharesKeysAndValues() const;
  void walkAttention();
  void walkGroupedAttention();
  void walkLatentAttention();
  void walkCompressedAttention();
  void walkGatedDeltaNet();
  void walkKimiDelta();
  void walkMamba();

  Json config;
  const ModelType &type;
  llvm::function_ref<void(const LayerShape &)> visit;
  ModelKeys keys;
  int64_t hidden = 0;
  int64_t blocks = 0;

  llvm::SmallString<128> name;
  int64_t emitted = 0;
  bool isRefused = false;
};

} // namespace quantir::checkpoint

#endif // QUANTIR_LIB_CHECKPOINT_MODELS_MODELWALKER_H
