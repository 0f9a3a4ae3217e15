//===- Regex.cpp - Matching a compiled pattern ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantir/Support/Regex.h"

#include "llvm/ADT/BitVector.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/StringExtras.h"

using namespace llvm;
using namespace quantir;

/// Searches the pairs of a step and a position, each at most once per search.
class Regex::Matcher {
public:
  Matcher(const Regex &regex, StringRef text) : regex(regex), text(text) {}

  /// Whether the steps [`first`, `last`) lead from `starts` to their end, at
  /// the position `goal` if there is one.
  bool search(int first, int last, ArrayRef<size_t> starts,
              std::optional<size_t> goal = std::nullopt);

private:
  bool isWordAt(size_t position) const {
    return position < text.size() &&
           (isAlnum(text[position]) || text[position] == '_');
  }
  bool looksAround(int index, size_t position);
  bool holds(int index, size_t position);

  const Regex &regex;
  StringRef text;
  /// Keeps nested lookaround from being searched again and again.
  DenseMap<std::pair<int, size_t>, bool> looks;
};

bool Regex::Matcher::looksAround(int index, size_t position) {
  if (auto known = looks.find({index, position}); known != looks.end())
    return known->second;
  const Step &step = regex.steps[index];
  bool isFound = step.kind == Step::Ahead
                     ? search(index + 1, index + step.operand, position)
                     : search(index + 1, index + step.operand,
                              to_vector(seq(position + 1)), position);
  return looks[{index, position}] = isFound;
}

bool Regex::Matcher::holds(int index, size_t position) {
  Step::Kind kind = regex.steps[index].kind;
  if (kind == Step::Start || kind == Step::End)
    return position == (kind == Step::Start ? 0 : text.size());
  if (kind == Step::Boundary)
    return isWordAt(position - 1) != isWordAt(position);
  return looksAround(index, position);
}

bool Regex::Matcher::search(int first, int last, ArrayRef<size_t> starts,
                            std::optional<size_t> goal) {
  BitVector seen((last - first) * (text.size() + 1));
  SmallVector<std::pair<int, size_t>, 128> pending;
  for (size_t start : starts)
    pending.emplace_back(first, start);
  while (!pending.empty()) {
    auto [index, position] = pending.pop_back_val();
    for (bool isAlive = true; isAlive;) {
      const Step &step = regex.steps[index];
      if (step.kind == Step::Byte) {
        isAlive =
            position < text.size() &&
            regex.sets[step.operand][static_cast<uint8_t>(text[position])];
        ++position;
        ++index;
      } else if (step.kind == Step::Fork) {
        // Paths only part here, so only here must repeats be cut off.
        size_t state = ((index - first) * (text.size() + 1)) + position;
        isAlive = !seen.test(state);
        seen.set(state);
        if (isAlive)
          pending.emplace_back(index + step.operand, position);
        ++index;
      } else if (step.kind == Step::Jump) {
        index += step.operand;
      } else if (step.kind == Step::Accept) {
        if (position == goal.value_or(position))
          return true;
        isAlive = false;
      } else {
        isAlive = holds(index, position) != step.isNegated;
        index += std::max(step.operand, 1);
      }
    }
  }
  return false;
}

bool Regex::matchSlowly(StringRef text) const {
  std::string_view view = text;
  return all_of(required,
                [&](const std::string &part) {
                  return view.find(part) != std::string_view::npos;
                }) &&
         Matcher(*this, text)
             .search(0, static_cast<int>(steps.size()), size_t{0});
}
