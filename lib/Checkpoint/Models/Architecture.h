//===- Architecture.h - The layers that a config implies ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_CHECKPOINT_MODELS_ARCHITECTURE_H
#define QUANTIR_LIB_CHECKPOINT_MODELS_ARCHITECTURE_H

#include "quantir/Support/Json.h"
#include "llvm/ADT/STLFunctionalExtras.h"

namespace quantir::checkpoint {

/// A linear layer, under the name that the model's checkpoints give it.
struct LayerShape {
  /// Lives only as long as the visit.
  llvm::StringRef name;
  /// N and K, or 0 where the config does not say.
  int64_t outputs = 0;
  int64_t inputs = 0;
  /// The number of experts that are stacked in one tensor, if any are.
  int64_t experts = 0;
  bool hasBias = false;
  /// The attention heads that the outputs of a query, key or value projection,
  /// or the inputs of an output projection, are divided into.
  int64_t heads = 0;
  /// Those of the keys, if they and the values follow the queries.
  int64_t cacheHeads = 0;
};

/// Visits the linear layers of the language model that `config` describes, in
/// the model's order: routers and the output head too, but no embedding, norm,
/// or vision or audio tower. Returns whether the model type is known; if not,
/// the layers are those that its keys suggest, under Llama's names. Sizes that
/// are not integers from 0 to 2^24, and more than 2^21 layers, are refused.
bool visitLayers(Json config,
                 llvm::function_ref<void(const LayerShape &)> visit);

} // namespace quantir::checkpoint

#endif // QUANTIR_LIB_CHECKPOINT_MODELS_ARCHITECTURE_H
