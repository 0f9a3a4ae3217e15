//===- Names.h - What a layer's name tells --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_CHECKPOINT_NAMES_H
#define QUANTIR_LIB_CHECKPOINT_NAMES_H

#include "quantir/Checkpoint/Checkpoint.h"

namespace quantir::checkpoint {

/// Configs do not list every float layer, so rules say which kinds they reach.
enum Kind : uint8_t {
  Ordinary = 1,
  RoutedExpert = 2,
  /// Small projections that only exporters which take every layer quantize.
  Auxiliary = 4,
  /// In a vision or audio encoder.
  Tower = 8,
  Head = 16,
  Router = 32,
  /// An embedding, a norm or a convolution.
  NotLinear = 64,
};
constexpr unsigned kAllKinds = 127;

Kind classify(llvm::StringRef name);
Split getSplit(llvm::StringRef name, Kind kind);
/// Whether a rank may hold a copy of one of the layer's heads.
bool hasSharedHeads(llvm::StringRef name);

/// What follows the last dot, or else all of `name`.
inline llvm::StringRef getLastPart(llvm::StringRef name) {
  return name.substr(name.rfind('.') + 1);
}

/// The other names of a layer of the language model: with `language_model.`
/// before or after `model.`, and without it.
llvm::SmallVector<llvm::SmallString<96>, 2> respell(llvm::StringRef name,
                                                    Kind kind);

llvm::ArrayRef<Fusion> getUsualFusions();

} // namespace quantir::checkpoint

#endif // QUANTIR_LIB_CHECKPOINT_NAMES_H
