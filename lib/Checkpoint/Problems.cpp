//===- Problems.cpp - What is wrong with a checkpoint ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantir/Checkpoint/Problems.h"

#include "llvm/ADT/StringExtras.h"

using namespace llvm;
using namespace quantir::checkpoint;

std::string Problem::describe() const {
  constexpr size_t kShown = 2;
  if (places.empty())
    return message;
  auto [layer, file] = places.front();
  std::string text =
      (file + (file.empty() ? "" : ": ") + layer + message).str();
  ArrayRef<Place> others = ArrayRef(places).drop_front();
  if (others.empty())
    return text;
  text += " (also ";
  text += join(map_range(others.take_front(kShown),
                         [](const Place &place) { return place.layer; }),
               ", ");
  if (others.size() > kShown)
    text += " and " + utostr(others.size() - kShown) + " more";
  return text + ")";
}

void Problems::add(Severity severity, const Twine &message,
                   const Problem::Place &place) {
  SmallString<256> buffer;
  auto [entry, isNew] =
      positions.try_emplace(message.toStringRef(buffer), problems.size());
  if (isNew)
    problems.push_back({severity, entry->getKey().str(), {}});
  std::vector<Problem::Place> &places = problems[entry->second].places;
  if (!place.layer.empty() &&
      (places.empty() || places.back().layer != place.layer))
    places.push_back(place);
}

void Problems::append(const Problems &other) {
  for (const Problem &problem : other.problems) {
    if (problem.places.empty())
      add(problem.severity, problem.message);
    for (const Problem::Place &place : problem.places)
      add(problem.severity, problem.message, place);
  }
}

size_t Problems::countErrors() const {
  return count_if(problems, [](const Problem &problem) {
    return problem.severity == Severity::Error;
  });
}
