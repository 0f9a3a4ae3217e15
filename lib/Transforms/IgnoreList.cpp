//===- IgnoreList.cpp - The names that a recipe leaves alone --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "IgnoreList.h"

#include "mlir/IR/BuiltinAttributes.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;
using namespace quantir;

/// Spells `\d`, `\s` and `\w` the POSIX way; there they are plain letters.
static std::string expandClasses(StringRef regex) {
  std::string expanded;
  bool inBrackets = false;
  while (!regex.empty()) {
    StringRef token = regex.take_front(regex.front() == '\\' ? 2 : 1);
    regex = regex.drop_front(token.size());
    if (token == "[" || token == "]")
      inBrackets = token == "[";
    StringRef members = llvm::StringSwitch<StringRef>(token)
                            .Case("\\d", "0-9")
                            .Case("\\s", "[:space:]")
                            .Case("\\w", "[:alnum:]_")
                            .Default("");
    if (members.empty())
      expanded += token;
    else
      expanded += inBrackets ? members.str() : ("[" + members + "]").str();
  }
  return expanded;
}

llvm::Error IgnoreList::add(StringRef text) {
  std::string reason;
  if (StringRef source = text; source.consume_front("re:")) {
    if (llvm::Regex regex(expandClasses(source)); regex.isValid(reason)) {
      patterns.push_back({text, std::move(regex)});
      return llvm::Error::success();
    }
  } else if (auto glob = llvm::GlobPattern::create(text)) {
    patterns.push_back({text, std::move(*glob)});
    return llvm::Error::success();
  } else {
    reason = toString(glob.takeError());
  }
  return llvm::createStringError("invalid ignore pattern '" + text +
                                 "': " + reason);
}

std::optional<StringRef> IgnoreList::match(StringRef function,
                                           Location loc) const {
  SmallVector<StringRef> names = {function};
  LocationAttr(loc).walk([&](Location part) {
    if (auto named = dyn_cast<NameLoc>(part))
      names.push_back(named.getName());
    return WalkResult::advance();
  });
  for (const Pattern &pattern : patterns)
    for (StringRef name : names)
      if (std::visit([&](const auto &matcher) { return matcher.match(name); },
                     pattern.matcher))
        return pattern.text;
  return std::nullopt;
}
