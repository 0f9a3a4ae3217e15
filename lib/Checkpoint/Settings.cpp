//===- Settings.cpp - Values that several families read -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Description.h"

using namespace llvm;
using namespace quantir;

void checkpoint::refuseUnsupported(Json value, const Twine &supported) {
  if (value)
    value.refuse(value.describe() +
                 ", which is not supported; the supported values are " +
                 supported);
  else
    value.require("one of " + supported);
}

StringRef checkpoint::chooseWord(Json value, ArrayRef<StringRef> words) {
  std::string word = value.word();
  for (StringRef known : words)
    if (word.empty() || known.equals_insensitive(word))
      return known;
  refuseUnsupported(value, join(words, ", "));
  return words.front();
}

int64_t checkpoint::chooseNumber(Json value, ArrayRef<int64_t> numbers) {
  int64_t number = value.integer();
  if (is_contained(numbers, number))
    return number;
  refuseUnsupported(value, join(map_range(numbers, itostr), ", "));
  return numbers.front();
}

int64_t checkpoint::readGroupSize(Json value, std::optional<int64_t> fallback) {
  int64_t size = value.integer(fallback);
  if (size == -1)
    return Format::kAll;
  if (size > 0 && size <= Format::kMaxBlock && size % 2 == 0)
    return size;
  value.require("-1, or an even number from 2 to " + Twine(Format::kMaxBlock));
  return Format::kAll;
}

void checkpoint::readBlock(Json value, Format &format) {
  SmallVector<int64_t> sizes;
  if (value.isString()) {
    std::string word = value.word();
    for (StringRef size : split(word, 'x'))
      if (size.getAsInteger(10, sizes.emplace_back()))
        sizes.back() = 0;
  } else {
    for (Json size : value.elements())
      sizes.push_back(size.integer());
  }
  if (sizes.size() != 2 || any_of(sizes, [](int64_t size) { return size < 1; }))
    return value.require("two positive numbers");
  format.blockRows = sizes[0];
  format.blockColumns = sizes[1];
}

std::string checkpoint::describeCache(Json scheme) {
  if (!scheme.isObject())
    return scheme.text().upper();
  return (scheme["type"].word() == "float" ? "FP" : "INT") +
         itostr(scheme["num_bits"].integer(8));
}
