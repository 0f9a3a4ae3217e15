//===- ModelKeys.h - A config's keys, as one block sees them --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_CHECKPOINT_MODELS_MODELKEYS_H
#define QUANTIR_LIB_CHECKPOINT_MODELS_MODELKEYS_H

#include "quantir/Support/Json.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/StringMap.h"

namespace quantir::checkpoint {

/// An index of a config. A value may differ by block in two ways: it is a list
/// with an entry for each, or `per_layer_config` overrides it. A member of an
/// attention's own config has the key "object.member". Of several `keys`, which
/// are different models' words for one thing, the first that is present counts.
class ModelKeys {
public:
  using Keys = llvm::ArrayRef<llvm::StringRef>;
  static constexpr int64_t kMaxSize = 1 << 24;

  /// Adds the members of `config`, in place of any with the same keys.
  void add(Json config);

  int64_t getBlock() const { return block; }
  void setBlock(int64_t index) { block = index; }

  /// The value for the current block. Of a list that is too short, it is
  /// absent.
  Json get(Keys keys) const;
  int64_t size(Keys keys, int64_t fallback = 0) const;
  bool flag(Keys keys, bool fallback = false) const {
    return get(keys).boolean(fallback);
  }
  /// The value if it is a string, and otherwise empty.
  llvm::StringRef text(Keys keys) const;

  /// The length of a list, or 0 if `key` is something else.
  int64_t length(llvm::StringRef key) const;
  bool has(llvm::StringRef key) const { return entries.contains(key); }
  /// Whether `key` is a list that holds `number`.
  bool holds(llvm::StringRef key, int64_t number) const;

private:
  struct Entry {
    Json value;
    llvm::SmallVector<Json, 0> elements;
    llvm::DenseSet<int64_t> numbers;
    llvm::DenseMap<int64_t, Json> overrides;
  };

  void set(llvm::StringRef key, Json value);

  llvm::StringMap<Entry> entries;
  int64_t block = 0;
};

} // namespace quantir::checkpoint

#endif // QUANTIR_LIB_CHECKPOINT_MODELS_MODELKEYS_H
