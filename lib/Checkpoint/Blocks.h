//===- Blocks.h - Norms, attention and mixtures of experts ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_CHECKPOINT_BLOCKS_H
#define QUANTIR_LIB_CHECKPOINT_BLOCKS_H

#include "Resolver.h"

// What keeps a block from having a function is a warning; tensors that do not
// fit it are errors. The names must outlive the layers.

namespace quantir::checkpoint {

/// Whether `name` is that of a norm that may be a plain RMSNorm.
bool isRmsNorm(llvm::StringRef name);
void addNorm(Resolver &resolver, Layer &layer, bool isKnownModel);

/// The attention of `module`, which has these two projections.
Layer makeAttention(Resolver &resolver, llvm::StringRef module,
                    const Layer &queries, const Layer &keys);

/// Gives `stack`, which stands for the `members` of a module, its function.
void addMixture(Resolver &resolver, Layer &stack,
                llvm::ArrayRef<Layer> members);

} // namespace quantir::checkpoint

#endif // QUANTIR_LIB_CHECKPOINT_BLOCKS_H
