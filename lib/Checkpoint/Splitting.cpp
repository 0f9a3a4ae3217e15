//===- Splitting.cpp - What keeps a layer from being split ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Splitting.h"

#include "Names.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace quantir;
using namespace quantir::checkpoint;

std::optional<Form> checkpoint::getShard(const Form &form, Split split,
                                         int64_t ranks) {
  Form shard = form;
  if (split == Split::None || ranks == 1)
    return shard;
  int64_t &size = split == Split::Row ? shard.inputs : shard.outputs;
  if (!form.parts.empty() || size % ranks != 0 ||
      (split == Split::Row && form.factors.left % ranks != 0))
    return std::nullopt;
  size /= ranks;
  if (split == Split::Row)
    shard.factors.left /= ranks;
  for (const Rotation *rotation : form.rotations)
    if (rotation->isOnOutput == (split == Split::Column) &&
        (rotation->size == 0 || size % rotation->size != 0))
      return std::nullopt;
  for (Argument &argument : shard.arguments)
    if (!argument.rotation)
      argument.shape = shard.getStoredShape(argument.slot);
  return shard;
}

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

/// Completes "cannot be split among 8 ranks: ", or is empty.
static std::string findObstacle(const Layer &layer, int64_t ranks) {
  const Form &form = *layer.form;
  bool isRow = layer.split == Split::Row;
  if (ranks == 1)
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

  // Ranks that outnumber the key and value heads hold copies.
  if (hasSharedHeads(layer.name) && layer.heads != 0 &&
      ranks % layer.heads == 0)
    ranks = layer.heads;
  if (layer.heads % ranks != 0)
    return formatv("they do not divide its {0} heads", layer.heads);
  int64_t size = isRow ? form.inputs : form.outputs;
  StringRef axis = isRow ? "K" : "N";
  // Engines pad the vocabulary.
  if (classify(layer.name) == Head && !form.isQuantized())
    return "";
  if (size % ranks != 0)
    return formatv("they do not divide {0} = {1}", axis, size);
  for (auto [unit, what] : getUnits(form, isRow))
    if (ranks > 1 && unit != 0 && size / ranks % unit != 0)
      return formatv("a shard of {0} = {1} has {2}, which cuts {3} of {4}",
                     axis, size, size / ranks, what, unit);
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

void checkpoint::warnOfSplit(const Layer &layer, int64_t ranks,
                             TensorIndex &index, Problems &problems) {
  if (layer.split == Split::None || ranks == 1)
    return;
  const Form &form = *layer.form;
  std::vector<double> left;
  if (const Argument *factor = form.find(Role::Left);
      factor && layer.split == Split::Row && !layer.tensors.empty())
    if (Error error = index
                          .peek(*layer.tensors[factor - form.arguments.data()],
                                form.factors.left * form.factors.left)
                          .moveInto(left))
      return problems.add(Severity::Error, toString(std::move(error)));

  auto check = [&](int64_t count) -> std::string {
    std::string obstacle = findObstacle(layer, count);
    if (obstacle.empty() && !left.empty() &&
        !isBlockDiagonal(left, form.factors.left, count))
      return "its left factor is not block-diagonal, so it mixes their shards";
    return obstacle;
  };
  std::string obstacle = check(ranks);
  if (obstacle.empty())
    return;
  SmallVector<int64_t> working;
  for (int64_t count : {1, 2, 3, 4, 6, 8, 16})
    if (check(count).empty())
      working.push_back(count);
  problems.add(
      Severity::Warning,
      formatv(" cannot be split among {0} ranks: {1}; alone it takes --tp {2}",
              ranks, obstacle, make_range(working.begin(), working.end())),
      {layer.name});
}
