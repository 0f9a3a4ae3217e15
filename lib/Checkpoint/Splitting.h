//===- Splitting.h - Layers under tensor parallelism ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_CHECKPOINT_SPLITTING_H
#define QUANTIR_LIB_CHECKPOINT_SPLITTING_H

#include "Resolver.h"

namespace quantir::checkpoint {

/// A run of the axis that is split, of which each rank gets a share.
struct Section {
  /// Ranks that outnumber the heads of keys and values hold copies.
  int64_t countSharers(int64_t ranks) const {
    return isCopied && heads != 0 && ranks % heads == 0 ? heads : ranks;
  }

  llvm::StringRef axis;
  int64_t size;
  int64_t heads;
  bool isCopied = false;
};

llvm::SmallVector<Section, 3> getSections(const Layer &layer);

/// What a cut after `size` rows or columns passes through: "a byte of 2".
std::optional<std::string> findCutUnit(const Form &form, Split split,
                                       int64_t size);

/// Why a layer without parts cannot be split, after its name; empty if it can.
std::string checkSplit(const Layer &layer, int64_t ranks, TensorIndex &index);

/// Makes the shards of layers.
class Sharder {
public:
  explicit Sharder(Resolver &resolver) : resolver(resolver) {}

  std::optional<Layer> getShard(const Layer &layer, const Rank &rank,
                                Severity severity);

private:
  std::optional<Layer> takeParts(Layer layer, const Rank &rank,
                                 Severity severity);
  std::optional<Layer> takeExperts(Layer layer, const Rank &rank,
                                   Severity severity);

  Resolver &resolver;
  /// A model's layers have few forms.
  std::map<std::tuple<const Form *, Split, int64_t, int64_t, int64_t, int64_t,
                      bool, bool>,
           const Form *>
      known;
};

} // namespace quantir::checkpoint

#endif // QUANTIR_LIB_CHECKPOINT_SPLITTING_H
