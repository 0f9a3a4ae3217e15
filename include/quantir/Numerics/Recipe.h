//===- Recipe.h - Recipes and their names ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_NUMERICS_RECIPE_H
#define QUANTIR_NUMERICS_RECIPE_H

#include "quantir/Numerics/Format.h"
#include "llvm/ADT/StringMap.h"

#include <vector>

namespace quantir {

enum class Strategy : uint8_t { Dynamic, Static, Delayed, Trainable, QatW4A16 };

/// What is applied to the inputs before they are quantized.
enum class Transform : uint8_t { None, Kronecker };

/// Which amax of the history a delayed scale follows.
enum class AmaxRule : uint8_t { Max, MostRecent };

struct Delay {
  static constexpr int64_t kMostSteps = 1 << 20;
  static constexpr int64_t kMostMargin = 64;

  /// The steps whose amax is kept.
  int64_t history = 1024;
  AmaxRule amax = AmaxRule::Max;
  /// Amax is scaled to the format's limit over 2^margin.
  int64_t margin = 0;
  /// The steps from one new scale to the next.
  int64_t interval = 1;

  bool operator==(const Delay &) const = default;
};

struct Recipe {
  /// The canonical spelling of the name that it came from, if any. A label:
  /// the fields below alone decide the numbers.
  std::string name;
  Strategy strategy = Strategy::Dynamic;
  /// If absent, 16-bit inputs stay as they are and f32 is rounded to bf16.
  std::optional<Format> inputs = std::nullopt;
  Format weight;
  /// If absent, gradients are not quantized.
  std::optional<Format> grads = std::nullopt;
  Transform transform = Transform::None;
  Delay delay = {};

  /// Whether the inputs' scale must be supplied instead of computed.
  bool storesInputScale() const {
    return inputs && inputs->scale &&
           (strategy == Strategy::Static || strategy == Strategy::Trainable);
  }

  llvm::Error verify() const;

  bool operator==(const Recipe &) const = default;
};

// NOLINTNEXTLINE(readability-identifier-naming): LLVM's hashing hook.
llvm::hash_code hash_value(const Recipe &recipe);

/// Resolves recipe names: the presets, a host's own, and the grammar
/// `strategy_granularity[-m-n-k]_inputs_weight_grads`, in any letter case.
class RecipeCatalog {
public:
  RecipeCatalog();

  /// Adds a preset under `recipe.name`. Adding the same one again is harmless;
  /// giving a taken name another meaning is an error.
  llvm::Error add(const Recipe &recipe);
  llvm::Expected<Recipe> lookup(llvm::StringRef name) const;
  llvm::ArrayRef<Recipe> getPresets() const { return presets; }

private:
  std::vector<Recipe> presets;
};

} // namespace quantir

#endif // QUANTIR_NUMERICS_RECIPE_H
