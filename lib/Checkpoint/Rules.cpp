//===- Rules.cpp - From a layer's name to its scheme ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Rules.h"

using namespace llvm;
using namespace quantir;
using namespace quantir::checkpoint;

constexpr size_t kMaxRunDots = 63;

SmallVector<Json> checkpoint::getPatterns(Json list) {
  if (list.isObject())
    list.require("a list of names");
  return to_vector(make_filter_range(list.elements(), [](Json entry) {
    return entry.isString() && !entry.text().trim().empty();
  }));
}

/// Transformers reads these entries as regular expressions, and some are.
static std::string translateParts(StringRef pattern) {
  bool isRegex = pattern.starts_with(".*") ||
                 pattern.find_first_of("\\()[|^$+") != StringRef::npos;
  return "(?:.*\\.)?" +
         (isRegex ? ("(?:" + pattern + ")").str()
                  : quantir::Regex::translateGlob(pattern.trim('.'))) +
         "(?:\\.|$)";
}

/// The regular expression for `pattern`, unless it is plain text.
static std::optional<std::string> translate(StringRef pattern, Syntax syntax) {
  if (pattern.consume_front_insensitive("re:") || syntax == Syntax::Regex)
    return pattern.str();
  if (syntax == Syntax::Parts &&
      (pattern.find_first_of("*?[\\()|^$+") != StringRef::npos ||
       pattern.count('.') > kMaxRunDots))
    return translateParts(pattern);
  if (syntax != Syntax::Name && pattern.find_first_of("*?[") != StringRef::npos)
    return quantir::Regex::translateGlob(pattern) + "$";
  return std::nullopt;
}

/// A pattern that says what a name lacks would match its other spellings
/// wrongly, and one that starts with a wildcard mostly cannot tell them apart.
static bool takesOtherSpellings(StringRef pattern) {
  return !pattern.contains("(?!") && !pattern.contains("(?<!") &&
         (pattern.contains("model") ||
          !(pattern.starts_with("*") || pattern.starts_with("re:.*")));
}

void RuleList::add(StringRef key, Json source, StringRef pattern, Syntax syntax,
                   const Scheme *scheme, unsigned kinds) {
  pattern = pattern.trim();
  std::optional<std::string> expression = translate(pattern, syntax);
  bool isWhole = syntax == Syntax::Name || syntax == Syntax::Glob;
  if (scheme && (expression || (!isWhole && classify(pattern) != Router)))
    kinds &= ~Router;
  if (scheme)
    kinds &= ~NotLinear;
  Rule rule{(key + " '" + pattern + "'").str(),
            scheme,
            kinds,
            rules.size(),
            pattern,
            source};
  if (expression) {
    if (Error error = quantir::Regex::compile(*expression).moveInto(rule.regex))
      return source.refuse("has the bad pattern '" + pattern.take_front(200) +
                           "': " + toString(std::move(error)));
    rule.takesOtherSpellings = takesOtherSpellings(pattern);
    scanned.push_back(&rules.emplace_back(std::move(rule)));
  } else if (isWhole) {
    rule.isWholeName = true;
    names[pattern].push_back(&rules.emplace_back(std::move(rule)));
  } else {
    StringRef run = pattern.trim('.');
    runLengths |= uint64_t{1} << std::min(run.count('.'), kMaxRunDots);
    runs[run].push_back(&rules.emplace_back(std::move(rule)));
  }
}

void RuleList::addSkips(Json list, Syntax syntax) {
  for (Json entry : getPatterns(list))
    add(list.getKey(), entry, entry.text(), syntax, /*scheme=*/nullptr);
}

void RuleList::addDefault(const Twine &text, const Scheme *scheme,
                          unsigned kinds) {
  if (scheme)
    kinds &= ~(Router | NotLinear);
  scanned.push_back(
      &rules.emplace_back(Rule{text.str(), scheme, kinds, rules.size()}));
}

void RuleList::visitLiterals(StringRef name, Visitor visitor) const {
  auto lookUp = [&](const auto &map, StringRef key) {
    if (auto found = map.find(key); found != map.end())
      for (const Rule *rule : found->second)
        visitor(*rule);
  };
  if (!names.empty())
    lookUp(names, name);
  if (runs.empty())
    return;
  SmallVector<StringRef, 12> parts(split(name, '.'));
  for (size_t first = 0; first < parts.size(); ++first)
    for (size_t dots = 0; first + dots < parts.size() && dots <= kMaxRunDots;
         ++dots)
      if ((runLengths >> dots & 1) != 0)
        lookUp(runs, StringRef(parts[first].data(), parts[first + dots].end() -
                                                        parts[first].data()));
}

void RuleList::visit(StringRef name, Kind kind,
                     function_ref<bool(const Rule &)> isWanted,
                     Visitor visitor) const {
  auto ifWanted = [&](const Rule &rule) {
    if (isWanted(rule))
      visitor(rule);
  };
  auto others = respell(name, kind);
  visitLiterals(name, ifWanted);
  for (StringRef other : others)
    visitLiterals(other, ifWanted);
  for (const Rule *rule : scanned) {
    auto matches = [&](StringRef text) { return rule->regex->match(text); };
    if (isWanted(*rule) &&
        (!rule->regex || matches(name) ||
         (rule->takesOtherSpellings && any_of(others, matches))))
      visitor(*rule);
  }
}

const Rule *RuleList::match(StringRef name, Kind kind) const {
  const Rule *best = nullptr;
  visit(
      name, kind,
      [&](const Rule &rule) {
        return (rule.kinds & kind) != 0 && (!best || rule.rank < best->rank);
      },
      [&](const Rule &rule) { best = &rule; });
  if (best)
    best->isUsed = true;
  return best;
}

bool RuleList::mentions(StringRef word) const {
  return any_of(rules,
                [&](const Rule &rule) { return rule.pattern.contains(word); });
}

SmallVector<const Rule *> RuleList::findUnused(ArrayRef<StringRef> all,
                                               bool includesSkips) const {
  auto isUnused = [&](const Rule &rule) {
    return !rule.isUsed && !rule.pattern.empty() &&
           (rule.scheme || includesSkips);
  };
  size_t left = count_if(rules, isUnused);
  for (const auto *name = all.begin(); left != 0 && name != all.end(); ++name)
    visit(*name, classify(*name), isUnused, [&](const Rule &rule) {
      rule.isUsed = true;
      --left;
    });
  SmallVector<const Rule *> unused;
  for (const Rule &rule : make_filter_range(rules, isUnused))
    unused.push_back(&rule);
  return unused;
}
