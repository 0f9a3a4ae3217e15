//===- Groups.cpp - Layers that are alike ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Report.h"

#include "llvm/ADT/DenseSet.h"

using namespace llvm;
using namespace quantir;
using namespace quantir::checkpoint;

/// Stands for a number; no name that is shown holds it.
constexpr char kHole = '\1';

/// Appends `text` with a hole for each dotted part that is a number.
static void blankNumbers(StringRef text, SmallVectorImpl<char> &blanked,
                         SmallVectorImpl<unsigned> &numbers) {
  while (!text.empty()) {
    size_t dot = text.find('.');
    StringRef part = text.take_front(dot);
    unsigned number = 0;
    if (!part.empty() && isDigit(part.front()) &&
        !part.getAsInteger(10, number) && number < INT_MAX) {
      blanked.push_back(kHole);
      numbers.push_back(number);
    } else {
      blanked.append(part.begin(), part.end());
    }
    if (dot == StringRef::npos)
      return;
    blanked.push_back('.');
    text = text.drop_front(dot + 1);
  }
}

/// "3", "{0-2,5}", or "*" if that would be long.
static std::string describeNumbers(const DenseSet<unsigned> &set) {
  constexpr size_t kMaxRanges = 3;
  SmallVector<unsigned> numbers(set.begin(), set.end());
  sort(numbers);
  SmallVector<std::string> ranges;
  for (size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
    while (last + 1 < numbers.size() && numbers[last + 1] == numbers[last] + 1)
      ++last;
    ranges.push_back(utostr(numbers[first]) +
                     (first == last ? "" : "-" + utostr(numbers[last])));
  }
  if (numbers.size() == 1)
    return ranges.front();
  return ranges.size() > kMaxRanges ? "*" : "{" + join(ranges, ",") + "}";
}

std::vector<Group> checkpoint::groupLayers(ArrayRef<Layer> layers) {
  struct Pending {
    /// The name, a zero byte, the rule, a zero byte, and the form's address.
    StringRef key;
    SmallVector<DenseSet<unsigned>, 2> holes;
  };
  std::vector<Group> groups;
  std::vector<Pending> pending;
  StringMap<size_t> positions;
  for (const Layer &layer : layers) {
    SmallString<256> key;
    SmallVector<unsigned> numbers;
    for (StringRef text : {layer.name, layer.rule}) {
      blankNumbers(text, key, numbers);
      key.push_back('\0');
    }
    key += StringRef(reinterpret_cast<const char *>(&layer.form),
                     sizeof(uintptr_t));
    auto [entry, isNew] = positions.try_emplace(key, groups.size());
    if (isNew) {
      groups.push_back({&layer});
      pending.push_back({entry->getKey(), {}});
      pending.back().holes.resize(numbers.size());
    }
    ++groups[entry->second].count;
    for (auto [hole, number] : zip(pending[entry->second].holes, numbers))
      hole.insert(number);
  }

  for (auto [group, found] : zip_equal(groups, pending)) {
    auto [name, rest] = found.key.split('\0');
    ArrayRef<DenseSet<unsigned>> holes = found.holes;
    auto fill = [&](StringRef text) {
      std::string filled;
      for (char c : text) {
        if (c == kHole && !holes.empty())
          filled += describeNumbers(holes.consume_front());
        else
          filled += static_cast<unsigned char>(c) < ' ' ? '?' : c;
      }
      return filled;
    };
    group.names = fill(name);
    group.rule = fill(rest.split('\0').first);
  }
  return groups;
}
