//===- Recipe.cpp - Recipes and presets -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantir/Numerics/Recipe.h"

#include "RecipeName.h"
#include "quantir/Numerics/Kronecker.h"
#include "quantir/Numerics/Spelling.h"

using namespace quantir;
using llvm::createStringError;
using llvm::Error;
using llvm::Expected;
using llvm::StringRef;

static Error verifyFormat(const std::optional<Format> &format, StringRef role) {
  if (Error error = format ? format->verify() : Error::success())
    return createStringError("in the " + role +
                             " format: " + toString(std::move(error)));
  return Error::success();
}

static Error verifyQat(const Recipe &recipe) {
  if (recipe.inputs && recipe.inputs->info().bits != 16)
    return createStringError(
        "qat-w4a16 needs BF16 or FP16 inputs, but they are " +
        recipe.inputs->info().recipeName);
  if (recipe.weight.info().bits != 4)
    return createStringError(
        "qat-w4a16 needs an E1M2, E2M1 or INT4 weight, but it is " +
        recipe.weight.info().recipeName);
  return Error::success();
}

static Error verifyKronecker(const Recipe &recipe) {
  auto refuse = [](StringRef role, const std::string &found) {
    return createStringError("the kronecker transform needs the " + role +
                             " in MXFP4 or int4 per row, but found " + found);
  };
  if (!recipe.inputs || !isKroneckerFormat(*recipe.inputs))
    return refuse("inputs",
                  recipe.inputs ? recipe.inputs->describe() : "no format");
  if (!isKroneckerFormat(recipe.weight))
    return refuse("weight", recipe.weight.describe());
  if (recipe.storesInputScale())
    return createStringError(
        "the kronecker transform computes the inputs' scale, but the "
        "strategy '" +
        spell(recipe.strategy) + "' stores it");
  return Error::success();
}

static Error verifyDelay(const Recipe &recipe) {
  const Delay &delay = recipe.delay;
  if (recipe.strategy != Strategy::Delayed && delay != Delay())
    return createStringError("history, amax, margin and interval need the "
                             "strategy 'delayed', but it is '" +
                             spell(recipe.strategy) + "'");
  for (auto [name, value, least, most] :
       {std::tuple("history", delay.history, 1, Delay::kMostSteps),
        {"margin", delay.margin, 0, Delay::kMostMargin},
        {"interval", delay.interval, 1, Delay::kMostSteps}})
    if (value < least || value > most)
      return createStringError(llvm::Twine(name) + " is " + llvm::Twine(value) +
                               ", but must be from " + llvm::Twine(least) +
                               " to " + llvm::Twine(most));
  return Error::success();
}

Error Recipe::verify() const {
  if (Error error = verifyDelay(*this))
    return error;
  if (Error error = verifyFormat(inputs, "input"))
    return error;
  if (Error error = verifyFormat(weight, "weight"))
    return error;
  if (Error error = verifyFormat(grads, "gradient"))
    return error;
  if (strategy == Strategy::QatW4A16)
    if (Error error = verifyQat(*this))
      return error;
  return transform == Transform::Kronecker ? verifyKronecker(*this)
                                           : Error::success();
}

llvm::hash_code quantir::hash_value(const Recipe &recipe) {
  return llvm::hash_combine(recipe.name, recipe.strategy, recipe.inputs,
                            recipe.weight, recipe.grads, recipe.transform,
                            recipe.delay.history, recipe.delay.amax,
                            recipe.delay.margin, recipe.delay.interval);
}

RecipeCatalog::RecipeCatalog() {
  using enum Element;
  using enum Strategy;
  constexpr std::nullopt_t kNone = std::nullopt;
  constexpr Transform kKronecker = Transform::Kronecker;

  Format mxfp8{E4M3, E8M0, 1, 32};
  Format mxfp4{E2M1, E8M0, 1, 32};
  Format nvfp4{E2M1, E4M3, 1, 16};
  nvfp4.outer = OuterScale::Tensor;
  Format fp8Tensor{E4M3, F32};
  Format fp8Row{E4M3, F32, 1};
  Format fp8Group{E4M3, F32, 1, 128};
  Format fp8Block{E4M3, F32, 128, 128};
  Format int8Offset{.element = INT8, .scale = F32, .zeroPoint = true};
  Format int8Row{INT8, F32, 1};
  Format int4Row{INT4, F32, 1};
  Format int4Group{INT4, F32, 1, 128};
  Format int4RowGroup = int4Group;
  int4RowGroup.outer = OuterScale::Row;
  Format hif8{HiF8, F32};
  Format hif8Grads{.element = HiF8, .scale = F32, .limit = kHiF8GradientLimit};

  Format mxfp4Away = mxfp4;
  mxfp4Away.rounding = Rounding::NearestAway;
  presets = {
      {"mxfp8", Dynamic, mxfp8, mxfp8, mxfp8},
      {"mxfp4", Dynamic, mxfp4, mxfp4},
      {"nvfp4", Dynamic, nvfp4, nvfp4},
      {"fp8_block", Dynamic, fp8Group, fp8Block, fp8Group},
      {"fp8_dynamic", Dynamic, fp8Row, fp8Row},
      {"w8a8_dynamic", Dynamic, int8Row, int8Row},
      {"w8a8", Static, int8Offset, int8Row},
      {"w4a8_dynamic", Dynamic, int8Row, int4RowGroup},
      {"w4a16", Dynamic, kNone, int4Group},
      {"mxfp4_w4a16", Dynamic, kNone, mxfp4},
      {"mxfp4_w4a8", Static, fp8Tensor, mxfp4},
      {"w4a4_mxfp4_flatquant", Dynamic, mxfp4, mxfp4, kNone, kKronecker},
      {"w4a4_int4_flatquant", Dynamic, int4Row, int4Row, kNone, kKronecker},
      {"delayed_hif8_pertensor", Delayed, hif8, hif8, hif8Grads},
      {"mxfp4_qat", QatW4A16, kNone, mxfp4Away},
      {"int4_qat", QatW4A16, kNone, int4Group},
  };
}

Error RecipeCatalog::add(const Recipe &recipe) {
  auto refuse = [&](const llvm::Twine &reason) {
    return createStringError("cannot register the recipe '" + recipe.name +
                             "': " + reason);
  };
  if (recipe.name.empty())
    return refuse("it needs a name");
  if (Error error = recipe.verify())
    return refuse(toString(std::move(error)));

  std::optional<Recipe> taken = llvm::expectedToOptional(lookup(recipe.name));
  if (!taken) {
    presets.push_back(recipe);
    return Error::success();
  }
  taken->name = recipe.name;
  return *taken == recipe ? Error::success()
                          : refuse("the name already means another recipe");
}

Expected<Recipe> RecipeCatalog::lookup(StringRef name) const {
  auto distance = [&](const Recipe &preset) {
    return name.edit_distance_insensitive(preset.name);
  };
  const Recipe &nearest =
      *llvm::min_element(presets, [&](const Recipe &lhs, const Recipe &rhs) {
        return distance(lhs) < distance(rhs);
      });
  if (distance(nearest) == 0)
    return nearest;

  Expected<Recipe> parsed = parseRecipeName(name);
  if (parsed)
    return parsed;
  std::string reason = toString(parsed.takeError());

  // Tell a slip in a preset's name from a slip in the grammar.
  constexpr unsigned kTypoDistance = 3;
  bool followsGrammar = name.count('_') + 2 >= kRecipeNameParts ||
                        parseWord<Strategy>(name.split('_').first);
  if (followsGrammar && distance(nearest) > kTypoDistance)
    return createStringError("invalid recipe name '" + name + "': " + reason);
  auto names = llvm::map_range(
      presets, [](const Recipe &preset) { return StringRef(preset.name); });
  return createStringError("unknown recipe '" + name +
                           "'; the nearest preset is '" + nearest.name +
                           "'. A name is " + kRecipeGrammar + ", or one of " +
                           llvm::join(names, ", "));
}
