//===- ModelKeys.cpp - A config's keys, as one block sees them ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ModelKeys.h"

using namespace llvm;
using namespace quantir;
using namespace quantir::checkpoint;

static constexpr StringRef kNested[] = {"linear_attn_config",
                                        "sparse_attention_config"};

static bool isSize(std::optional<int64_t> number) {
  return number && *number >= 0 && *number <= ModelKeys::kMaxSize;
}

void ModelKeys::set(StringRef key, Json value) {
  if (!value)
    return;
  Entry &entry = entries[key] = Entry();
  entry.value = value;
  if (!value.isArray())
    return;
  append_range(entry.elements, value.elements());
  for (Json element : entry.elements)
    if (std::optional<int64_t> number = element.asInteger(); isSize(number))
      entry.numbers.insert(*number);
}

void ModelKeys::add(Json config) {
  for (Json member : config.members()) {
    set(member.getKey(), member);
    if (member.isObject() && is_contained(kNested, member.getKey()))
      for (Json inner : member.members())
        set((member.getKey() + "." + inner.getKey()).str(), inner);
  }

  Json blocks = config["per_layer_config"];
  if (!blocks.isObject())
    return;
  for (Json overrides : blocks.members()) {
    int64_t index = 0;
    if (overrides.isObject() && !overrides.getKey().getAsInteger(10, index) &&
        isSize(index))
      for (Json member : overrides.members())
        entries[member.getKey()].overrides[index] = member;
  }
}

Json ModelKeys::get(Keys keys) const {
  for (StringRef key : keys) {
    auto found = entries.find(key);
    if (found == entries.end())
      continue;
    const Entry &entry = found->second;
    if (Json value = entry.overrides.lookup(block))
      return value;
    if (block < std::ssize(entry.elements))
      return entry.elements[block];
    if (entry.value && !entry.value.isArray())
      return entry.value;
  }
  return {};
}

int64_t ModelKeys::size(Keys keys, int64_t fallback) const {
  Json value = get(keys);
  if (!value)
    return fallback;
  if (std::optional<int64_t> number = value.asInteger(); isSize(number))
    return *number;
  value.require("an integer from 0 to " + Twine(kMaxSize));
  return 0;
}

StringRef ModelKeys::text(Keys keys) const {
  Json value = get(keys);
  return value.isString() ? value.text().trim() : "";
}

int64_t ModelKeys::length(StringRef key) const {
  auto found = entries.find(key);
  return found == entries.end() ? 0 : found->second.elements.size();
}

bool ModelKeys::holds(StringRef key, int64_t number) const {
  auto found = entries.find(key);
  return found != entries.end() && found->second.numbers.contains(number);
}
