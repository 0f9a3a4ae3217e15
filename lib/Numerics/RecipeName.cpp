//===- RecipeName.cpp - The grammar of recipe names -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "RecipeName.h"

#include "quantir/Numerics/Spelling.h"
#include "llvm/Support/FormatVariadic.h"

using namespace quantir;
using llvm::createStringError;
using llvm::Error;
using llvm::Expected;
using llvm::StringRef;

namespace {

/// Inputs and gradients are blocked m x k, and weights n x k.
struct Block {
  int64_t m;
  int64_t n;
  int64_t k;

  std::string str() const { return llvm::formatv("{0}-{1}-{2}", m, n, k); }
  bool operator==(const Block &) const = default;
};

/// Which blocks may follow a granularity's name.
enum class Blocks : uint8_t { None, DefaultOnly, Any };

struct Granularity {
  llvm::StringLiteral name;
  Element scale;
  Block block;
  Blocks allowed;
};

constexpr int64_t kAll = Format::kAll;
constexpr std::array<Granularity, 5> kGranularities = {{
    {"pertensor", Element::F32, {kAll, kAll, kAll}, Blocks::None},
    {"perchannel", Element::F32, {1, 1, kAll}, Blocks::None},
    {"pergroup", Element::F32, {1, 1, 128}, Blocks::Any},
    {"perblock", Element::F32, {1, 128, 128}, Blocks::Any},
    {"mx", Element::E8M0, {1, 1, 32}, Blocks::DefaultOnly},
}};

} // namespace

static Error unknownWord(const llvm::Twine &part, StringRef word,
                         const llvm::Twine &allowed) {
  return createStringError("unknown " + part + " '" + word +
                           "'; expected one of " + allowed);
}

static Expected<Block> parseBlock(StringRef text) {
  llvm::SmallVector<StringRef, 3> words;
  text.split(words, '-');
  if (words.size() != 3)
    return createStringError("the block '" + text +
                             "' must be three numbers, m-n-k, as in 1-1-32");
  std::array<int64_t, 3> extents{};
  for (auto [word, extent] : llvm::zip_equal(words, extents))
    if (word.getAsInteger(10, extent) || extent < 1 ||
        extent > Format::kMaxBlock)
      return createStringError("'" + word + "' in the block '" + text +
                               "' must be a number between 1 and " +
                               llvm::Twine(Format::kMaxBlock));
  if (extents[2] % 2 != 0)
    return createStringError("the k of the block '" + text + "' must be even");
  return Block{extents[0], extents[1], extents[2]};
}

static Expected<Granularity> parseGranularity(StringRef text) {
  auto [word, numbers] = text.split('-');
  StringRef name = word.equals_insensitive("blockwise") ? "perblock" : word;
  const auto *known = llvm::find_if(kGranularities, [&](const auto &row) {
    return name.equals_insensitive(row.name);
  });
  if (known == kGranularities.end()) {
    auto names = llvm::map_range(kGranularities,
                                 [](const auto &row) { return row.name; });
    return unknownWord("granularity", word, llvm::join(names, ", "));
  }
  Granularity granularity = *known;
  if (word == text)
    return granularity;
  if (known->allowed == Blocks::None)
    return createStringError(known->name + " takes no block, but has '" +
                             numbers + "'; pergroup and perblock take one");
  if (Error error = parseBlock(numbers).moveInto(granularity.block))
    return error;
  if (known->allowed == Blocks::DefaultOnly &&
      granularity.block != known->block)
    return createStringError("the block of " + known->name + " must be " +
                             known->block.str() + ", but is '" + numbers + "'");
  return granularity;
}

static Expected<Format> parseFormat(StringRef word, StringRef role,
                                    const Granularity &granularity,
                                    int64_t blockRows) {
  std::optional<Element> element = parseElement(word);
  if (!element || !infoOf(*element).isValueType()) {
    llvm::SmallVector<StringRef> names;
    for (const ElementInfo &info : allElements())
      if (info.isValueType())
        names.push_back(info.recipeName);
    return unknownWord(role + " type", word, llvm::join(names, ", "));
  }
  if (infoOf(*element).bits == 16)
    return Format{.element = *element};
  return Format{.element = *element,
                .scale = granularity.scale,
                .blockRows = blockRows,
                .blockColumns = granularity.block.k};
}

Expected<Recipe> quantir::parseRecipeName(StringRef name) {
  // MindSpeed spells its QAT strategy with an em dash.
  std::string text = llvm::join(llvm::split(name, "\xE2\x80\x94"), "-");
  llvm::SmallVector<StringRef, kRecipeNameParts> parts;
  StringRef(text).split(parts, '_');
  if (parts.size() != kRecipeNameParts)
    return createStringError("expected the five parts " + kRecipeGrammar +
                             ", but found " + llvm::Twine(parts.size()));

  std::optional<Strategy> strategy = parseWord<Strategy>(parts[0]);
  if (!strategy)
    return unknownWord("strategy", parts[0], allowedWords<Strategy>());
  Expected<Granularity> granularity = parseGranularity(parts[1]);
  if (!granularity)
    return granularity.takeError();

  std::string canonical = (spell(*strategy) + "_" + granularity->name).str();
  const Block &block = granularity->block;
  if (granularity->allowed != Blocks::None)
    canonical += "-" + block.str();

  Format inputs;
  Format weight;
  Format grads;
  for (auto [format, word, role, rows] :
       {std::tuple(&inputs, parts[2], "input", block.m),
        std::tuple(&weight, parts[3], "weight", block.n),
        std::tuple(&grads, parts[4], "gradient", block.m)}) {
    if (Error error =
            parseFormat(word, role, *granularity, rows).moveInto(*format))
      return error;
    canonical += "_" + format->info().recipeName.str();
  }
  if (grads.element == Element::HiF8 && grads.scale == Element::F32)
    grads.limit = kHiF8GradientLimit;

  Recipe recipe{canonical, *strategy, inputs, weight, grads};
  if (Error error = recipe.verify())
    return error;
  return recipe;
}
