//===- Splitting.cpp - What keeps a layer from being split ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Splitting.h"

#include "Names.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace quantir;
using namespace quantir::checkpoint;

/// What of a form a cut must not pass through, along N or along K.
static SmallVector<std::pair<int64_t, std::string>> getUnits(const Form &form,
                                                             bool isRow) {
  SmallVector<std::pair<int64_t, std::string>> units;
  const Format &weight = form.recipe.weight;
  units.emplace_back(isRow ? weight.blockColumns : weight.blockRows,
                     "a scale block");
  if (isRow && form.recipe.inputs)
    units.emplace_back(form.recipe.inputs->blockColumns,
                       "a scale block of the inputs");
  for (const Argument &argument : form.arguments) {
    const Slot &slot = argument.slot;
    bool runsAlongK = (slot.packing.axis == 1) != slot.isTransposed;
    if (slot.packing.bits != 0 && runsAlongK == isRow)
      units.emplace_back(8 * sizeOf(slot.type) / slot.packing.bits,
                         "a packed word");
  }
  if (isRow && weight.info().bits == 4)
    units.emplace_back(2, "a byte");
  for (const Rotation *rotation : form.rotations)
    if (rotation->isOnOutput != isRow)
      units.emplace_back(form.getSize(*rotation),
                         "the transform '" + rotation->name + "'");
  return units;
}

std::optional<std::string> checkpoint::findCutUnit(const Form &form,
                                                   Split split, int64_t size) {
  if (std::holds_alternative<Attention>(form.block))
    return std::nullopt;
  for (auto [unit, what] : getUnits(form, split == Split::Row))
    if (unit != 0 && size % unit != 0)
      return formatv("{0} of {1}", what, unit).str();
  return std::nullopt;
}

SmallVector<Section, 3> checkpoint::getSections(const Layer &layer) {
  const Form &form = *layer.form;
  if (layer.split == Split::Row)
    return {{"K", form.inputs, layer.heads}};
  if (const auto *attention = std::get_if<Attention>(&form.block))
    return {{"H", attention->heads, attention->heads},
            {"G", attention->cacheHeads, attention->cacheHeads, true}};
  if (layer.cacheHeads != 0) {
    int64_t channels = form.outputs / (layer.heads + 2 * layer.cacheHeads);
    Section shared{"the keys", layer.cacheHeads * channels, layer.cacheHeads,
                   true};
    return {
        {"the queries", layer.heads * channels, layer.heads}, shared, shared};
  }
  if (layer.hasGatesFirst)
    return SmallVector<Section, 3>(2, {"N / 2", form.outputs / 2, 0});
  return {{"N", form.outputs, layer.heads, hasSharedHeads(layer.name)}};
}

/// Completes "cannot be split among 8 ranks: ", or is empty.
static std::string findObstacle(const Layer &layer, int64_t ranks) {
  const Form &form = *layer.form;
  bool isRow = layer.split == Split::Row;
  if (ranks == 1 || layer.split == Split::None)
    return "";
  if (isRow && form.find(Role::Left)) {
    if (int64_t most = form.scheme->mostRanks; most % ranks != 0)
      return formatv("max_supported_tp is {0}, which the ranks must divide",
                     most);
    if (form.factors.left % ranks != 0)
      return formatv("they do not divide the left factor's size, {0}",
                     form.factors.left);
  }
  if (isRow && form.find(Role::GroupIndex))
    return "its groups are scattered along K, so every rank would cut them";

  for (const Section &section : getSections(layer)) {
    int64_t sharers = section.countSharers(ranks);
    if (section.heads % sharers != 0)
      return formatv("they do not divide its {0} heads", section.heads);
    // Engines pad the vocabulary.
    if (classify(layer.name) == Head && !form.isQuantized() &&
        section.size >= ranks)
      continue;
    if (section.size % sharers != 0)
      return formatv("they do not divide {0} = {1}", section.axis,
                     section.size);
    if (auto unit = findCutUnit(form, layer.split, section.size / sharers);
        unit && sharers > 1)
      return formatv("a shard of {0} = {1} has {2}, which cuts {3}",
                     section.axis, section.size, section.size / sharers, *unit);
  }
  return "";
}

static bool isBlockDiagonal(ArrayRef<double> matrix, int64_t side,
                            int64_t blocks) {
  int64_t block = side / blocks;
  return all_of(enumerate(matrix), [&](auto element) {
    auto index = static_cast<int64_t>(element.index());
    return element.value() == 0 || index / side / block == index % side / block;
  });
}

std::string checkpoint::checkSplit(const Layer &layer, int64_t ranks,
                                   TensorIndex &index) {
  const Form &form = *layer.form;
  std::vector<double> left;
  if (const Argument *factor = form.find(Role::Left);
      factor && layer.split == Split::Row && !layer.tensors.empty())
    if (Error error = index
                          .peek(*layer.tensors[factor - form.arguments.data()],
                                form.factors.left * form.factors.left)
                          .moveInto(left))
      return ": " + toString(std::move(error));
  auto check = [&](int64_t count) -> std::string {
    std::string obstacle = findObstacle(layer, count);
    if (obstacle.empty() && !left.empty() &&
        !isBlockDiagonal(left, form.factors.left, count))
      return "its left factor is not block-diagonal, so it mixes their shards";
    return obstacle;
  };
  std::string obstacle = check(ranks);
  if (obstacle.empty())
    return "";
  constexpr int64_t kMostListed = 16;
  auto working =
      filter_to_vector(seq_inclusive<int64_t>(1, kMostListed),
                       [&](int64_t count) { return check(count).empty(); });
  return formatv(
      " cannot be split among {0} ranks: {1}; alone it takes --tp {2}", ranks,
      obstacle, make_range(working.begin(), working.end()));
}
