//===- Rules.h - From a layer's name to its scheme ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_CHECKPOINT_RULES_H
#define QUANTIR_LIB_CHECKPOINT_RULES_H

#include "Names.h"
#include "quantir/Support/Json.h"
#include "quantir/Support/Regex.h"

#include <deque>

namespace quantir::checkpoint {

/// How a pattern is read. In all of them `re:` starts a regular expression,
/// which is anchored at the start only.
enum class Syntax : uint8_t {
  /// A whole name.
  Name,
  /// A shell pattern for a whole name.
  Glob,
  /// Whole dotted parts anywhere in a name, so a parent covers its children.
  /// `*` is any text.
  Parts,
  /// `Glob` if it has a wildcard, and else `Parts`.
  GlobOrParts,
  Regex,
};

struct Rule {
  /// For the user: "ignore 'lm_head'".
  std::string text;
  /// Null for a float layer.
  const Scheme *scheme;
  unsigned kinds;
  /// Its place in the list.
  size_t rank = 0;
  /// Empty for a rule that takes every name.
  llvm::StringRef pattern = {};
  Json source = {};
  std::optional<quantir::Regex> regex = std::nullopt;
  bool takesOtherSpellings = true;
  bool isWholeName = false;
  /// Whether it has matched anything so far.
  mutable bool isUsed = false;
};

/// Rules, of which the first that matches decides.
class RuleList {
public:
  /// Adds `pattern`, which `source` holds and is blamed for. A scheme reaches a
  /// router only through its whole name, and never what is not linear.
  void add(llvm::StringRef key, Json source, llvm::StringRef pattern,
           Syntax syntax, const Scheme *scheme, unsigned kinds = kAllKinds);
  /// Adds the patterns in `list` as float layers. Entries that are empty or no
  /// strings are left out.
  void addSkips(Json list, Syntax syntax);
  void addDefault(const llvm::Twine &text, const Scheme *scheme,
                  unsigned kinds = kAllKinds);

  const Rule *match(llvm::StringRef name, Kind kind) const;
  /// Whether some pattern spells out `word`.
  bool mentions(llvm::StringRef word) const;

  /// The patterns that match none of `all`, nor any name before.
  llvm::SmallVector<const Rule *>
  findUnused(llvm::ArrayRef<llvm::StringRef> all, bool includesSkips) const;
  const std::deque<Rule> &getAll() const { return rules; }
  bool empty() const { return rules.empty(); }

private:
  using Visitor = llvm::function_ref<void(const Rule &)>;
  /// Visits the matching rules among those that `isWanted` at the time.
  void visit(llvm::StringRef name, Kind kind,
             llvm::function_ref<bool(const Rule &)> isWanted,
             Visitor visitor) const;
  void visitLiterals(llvm::StringRef name, Visitor visitor) const;

  std::deque<Rule> rules;
  /// Lists hold thousands of plain names, which are looked up, not scanned.
  llvm::StringMap<llvm::SmallVector<const Rule *, 1>> names;
  llvm::StringMap<llvm::SmallVector<const Rule *, 1>> runs;
  /// Bit i is set if some run has i dots.
  uint64_t runLengths = 0;
  std::vector<const Rule *> scanned;
};

/// The strings in `list` that are not blank.
llvm::SmallVector<Json> getPatterns(Json list);

} // namespace quantir::checkpoint

#endif // QUANTIR_LIB_CHECKPOINT_RULES_H
