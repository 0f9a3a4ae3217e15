//===- Sharder.cpp - One rank's share of a layer --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Splitting.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace quantir;
using namespace quantir::checkpoint;

static Cut::Range getShare(const Section &section, const Rank &rank) {
  int64_t sharers = section.countSharers(rank.count);
  int64_t index = rank.index / (rank.count / sharers);
  return {section.size * index / sharers, section.size * (index + 1) / sharers};
}

static void addRange(Cut &cut, Cut::Range range) {
  if (!cut.ranges.empty() && cut.ranges.back().end == cut.whole + range.begin)
    cut.ranges.back().end = cut.whole + range.end;
  else
    cut.ranges.push_back({cut.whole + range.begin, cut.whole + range.end});
}

/// Applies `cut`, which is one of a tensor of the `usual` shape. The stored one
/// may differ in sizes of 1, and in having its last dimension in blocks.
static void cutArgument(Argument &argument, const Shape &usual, Cut cut) {
  if (cut.whole == 1)
    return;
  int64_t before = product_of(ArrayRef(usual).take_front(cut.dimension));
  Shape &shape = argument.shape;
  cut.dimension = 0;
  while (before != 1 || shape[cut.dimension] == 1)
    before /= shape[cut.dimension++];
  int64_t block = cut.whole / shape[cut.dimension];
  cut.whole /= block;
  for (auto &[begin, end] : cut.ranges) {
    begin /= block;
    end /= block;
  }
  shape[cut.dimension] = cut.getSize();
  argument.slice.push_back(cut);
}

static bool addsOnce(const Argument &argument) {
  return is_contained({Role::Bias, Role::ProductBias}, argument.slot.role);
}

static Form cutLinear(const Layer &layer, const Rank &rank) {
  const Form &whole = *layer.form;
  bool isRow = layer.split == Split::Row;
  Cut cut{whole.experts != 0 ? 2U : 1U, 0, {}};
  for (const Section &section : getSections(layer)) {
    addRange(cut, getShare(section, rank));
    cut.whole += section.size;
  }
  auto resize = [&](int64_t size) {
    Form form = whole;
    (isRow ? form.inputs : form.outputs) = size;
    if (isRow && whole.factors.right != 0)
      form.factors.left = size / whole.factors.right;
    return form;
  };

  Form shard = resize(cut.getSize());
  (isRow ? shard.inputCut : shard.resultCut) = cut;
  shard.isPartial = isRow;
  if (isRow && rank.index != 0)
    erase_if(shard.arguments, addsOnce);
  Form empty = resize(0);
  for (Argument &argument : shard.arguments) {
    if (argument.rotation)
      continue;
    // Where a tensor is cut shows in its shape for fewer rows or columns.
    Shape usual = whole.getStoredShape(argument.slot);
    Shape none = empty.getStoredShape(argument.slot);
    for (unsigned axis : seq<unsigned>(usual.size())) {
      if (none[axis] == usual[axis])
        continue;
      Cut own{axis, usual[axis], {}};
      for (auto [begin, end] : cut.ranges)
        own.ranges.push_back({resize(begin).getStoredShape(argument.slot)[axis],
                              resize(end).getStoredShape(argument.slot)[axis]});
      cutArgument(argument, usual, own);
      usual[axis] = own.getSize();
    }
  }
  return shard;
}

static Form cutAttention(const Layer &layer, const Rank &rank) {
  Form shard = *layer.form;
  auto &attention = std::get<Attention>(shard.block);
  SmallVector<Section, 3> sections = getSections(layer);
  shard.inputCut = shard.resultCut =
      Cut{1, attention.heads, {getShare(sections[0], rank)}};
  auto [begin, end] = getShare(sections[1], rank);
  for (Argument &argument : shard.arguments)
    if (int64_t count = product_of(argument.shape); count > 1) {
      int64_t each = count / attention.cacheHeads;
      cutArgument(argument, {count}, {0, count, {{begin * each, end * each}}});
    }
  attention.heads /= rank.count;
  attention.cacheHeads = end - begin;
  shard.outputs = shard.inputs = attention.heads * attention.channels;
  return shard;
}

std::optional<Layer> Sharder::takeParts(Layer layer, const Rank &rank,
                                        Severity severity) {
  SmallVector<Layer> parts;
  for (const Layer &part : layer.parts)
    if (std::optional<Layer> shard = getShard(part, rank, severity))
      parts.push_back(*shard);
  if (parts.size() != layer.parts.size())
    return std::nullopt;

  Form form = *layer.form;
  Cut cut{form.experts != 0 ? 2U : 1U, 0, {}};
  for (auto [own, part] : zip_equal(form.parts, parts)) {
    if (part.form->resultCut)
      for (Cut::Range range : part.form->resultCut->ranges)
        addRange(cut, range);
    cut.whole += own->outputs;
    own = part.form;
  }
  if (std::holds_alternative<Mixture>(form.block) ||
      layer.split == Split::Row) {
    form.isPartial = true;
    (layer.split == Split::Row ? form.inputs : form.outputs) /= rank.count;
    form.inputCut = parts.front().form->inputCut;
  } else {
    form.outputs = cut.getSize();
    form.resultCut = cut;
  }
  layer.form = resolver.intern(std::move(form), !layer.form->function.empty());
  layer.parts = resolver.save(parts);
  return layer;
}

std::optional<Layer> Sharder::takeExperts(Layer layer, const Rank &rank,
                                          Severity severity) {
  Form form = *layer.form;
  if (form.experts % rank.count != 0) {
    resolver.problems.add(severity,
                          formatv(" cannot be split among {0} ranks: --tp must "
                                  "divide its {1} experts",
                                  rank.count, form.experts),
                          {layer.name});
    return std::nullopt;
  }
  auto &mixture = std::get<Mixture>(form.block);
  Cut cut{0, form.experts, {getShare({"E", form.experts, 0}, rank)}};
  form.experts = cut.getSize();
  form.isPartial = true;
  mixture.first = cut.ranges.front().begin;

  SmallVector<Layer> parts(layer.parts);
  if (parts.front().form->experts == 0)
    parts.assign(layer.parts.slice(mixture.first * mixture.partsPerExpert,
                                   form.experts * mixture.partsPerExpert));
  form.parts.clear();
  for (Layer &part : parts) {
    if (Form stack = *part.form; stack.experts != 0) {
      stack.experts = form.experts;
      for (Argument &argument : stack.arguments)
        cutArgument(argument, {cut.whole}, cut);
      part.form = resolver.intern(std::move(stack), /*hasFunction=*/true);
    }
    form.parts.push_back(part.form);
  }
  layer.form = resolver.intern(std::move(form), /*hasFunction=*/true);
  layer.parts = resolver.save(parts);
  layer.split = Split::Expert;
  return layer;
}

std::optional<Layer> Sharder::getShard(const Layer &layer, const Rank &rank,
                                       Severity severity) {
  const Form &form = *layer.form;
  if (rank.count == 1 || layer.split == Split::None)
    return layer;
  if (rank.takesWholeExperts && std::holds_alternative<Mixture>(form.block))
    return takeExperts(layer, rank, severity);
  // Which rank has an expert only shows in its module.
  if (rank.takesWholeExperts && classify(layer.name) == RoutedExpert)
    return layer;
  if (!layer.parts.empty())
    return takeParts(layer, rank, severity);

  std::string obstacle = checkSplit(layer, rank.count, resolver.index);
  bool hasSize = form.outputs != 0 && form.inputs != 0;
  if (obstacle.empty() && !hasSize && severity == Severity::Error)
    obstacle = " cannot be split, since its size is not known";
  if (!obstacle.empty())
    resolver.problems.add(severity, obstacle, {layer.name});
  if (!obstacle.empty() || !hasSize)
    return std::nullopt;

  Layer shard = layer;
  const Form *&cut = known[{&form, layer.split, rank.index, rank.count,
                            layer.heads, layer.cacheHeads, layer.hasGatesFirst,
                            hasSharedHeads(layer.name)}];
  if (!cut)
    cut = resolver.intern(std::holds_alternative<Attention>(form.block)
                              ? cutAttention(layer, rank)
                              : cutLinear(layer, rank),
                          !form.function.empty());
  shard.form = cut;
  if (cut->arguments.size() != form.arguments.size()) {
    SmallVector<const StoredTensor *> kept;
    for (auto [argument, tensor] : zip(form.arguments, layer.tensors))
      if (!addsOnce(argument))
        kept.push_back(tensor);
    shard.tensors = resolver.save(kept);
  }
  return shard;
}
