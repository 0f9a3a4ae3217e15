//===- Forms.cpp - What names a form, and what tells it apart -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Forms.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace quantir;
using namespace quantir::checkpoint;

std::string checkpoint::getFunctionName(const Form &form) {
  std::string name = form.getLabel();
  if (const auto *attention = std::get_if<Attention>(&form.block))
    name += formatv("_attention_{0}x{1}x{2}", attention->heads,
                    attention->cacheHeads, attention->channels);
  else if (std::holds_alternative<Norm>(form.block))
    name += formatv("_norm_{0}", form.outputs);
  else if (form.outputs != 0 && form.inputs != 0)
    name += formatv("_{0}{1}x{2}",
                    form.experts != 0 ? itostr(form.experts) + "x" : "",
                    form.outputs, form.inputs);
  else
    name += "_layer";
  if (!form.parts.empty())
    name += std::holds_alternative<Mixture>(form.block) ? "_moe" : "_fused";
  if (form.find(Role::Bias))
    name += "_bias";
  if (!form.rotations.empty())
    name += "_rotated";
  if (form.isPartial || form.resultCut)
    name += "_shard";
  return name;
}

SmallString<256> checkpoint::getKey(const Form &form, bool hasFunction) {
  SmallVector<int64_t, 64> numbers = {
      hasFunction,    reinterpret_cast<intptr_t>(form.scheme),
      form.outputs,   form.inputs,
      form.experts,   form.recipe.weight.blockColumns,
      form.isPartial, static_cast<int64_t>(form.block.index())};
  auto addAll = [&](const auto &pointers) {
    numbers.push_back(pointers.size());
    for (const auto *pointer : pointers)
      numbers.push_back(reinterpret_cast<intptr_t>(pointer));
  };
  addAll(form.rotations);
  addAll(form.parts);
  append_range(numbers, form.inputOwners);
  // The rest of a block is the same throughout a checkpoint.
  if (const auto *mixture = std::get_if<Mixture>(&form.block))
    numbers.push_back(mixture->first);
  if (const auto *attention = std::get_if<Attention>(&form.block))
    numbers.append({attention->heads, attention->cacheHeads});

  auto addCut = [&](const Cut &cut) {
    numbers.append({-1, cut.dimension, cut.whole});
    for (auto [begin, end] : cut.ranges)
      numbers.append({begin, end});
  };
  for (const std::optional<Cut> &cut : {form.inputCut, form.resultCut})
    if (cut)
      addCut(*cut);
  SmallString<256> key;
  for (const Argument &argument : form.arguments) {
    key += argument.suffix;
    numbers.push_back(static_cast<int64_t>(argument.type));
    numbers.push_back(argument.shape.size());
    append_range(numbers, argument.shape);
    for_each(argument.slice, addCut);
  }
  key += StringRef(reinterpret_cast<const char *>(numbers.data()),
                   numbers.size_in_bytes());
  return key;
}
