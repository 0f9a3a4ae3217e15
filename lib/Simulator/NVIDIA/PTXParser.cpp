//===- PTXParser.cpp - The syntax of inline PTX ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "PTXParser.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"

using namespace llvm;
using namespace quantir::sim;
using namespace quantir::sim::ptx;

namespace {

/// Each `parse` returns whether it recognized the text.
class Parser {
public:
  Parser(StringRef text, unsigned bound) : text(text), bound(bound) {}

  Expected<Program> run();

private:
  struct Label {
    unsigned number;
    bool isPlaced = false;
  };

  void skipSpace();
  bool accept(StringRef token);
  StringRef takeName(StringRef punctuation = "_%");
  Label &getLabel(StringRef name);

  template <typename List>
  bool parseList(List &list, StringRef separator = ",") {
    do {
      if (!parse(list.emplace_back()))
        return false;
    } while (accept(separator));
    return true;
  }
  bool parse(Scalar &scalar);
  bool parse(Operand &operand);
  bool parse(Statement &statement);
  bool parseDeclaration();
  bool parseItem();

  StringRef text;
  unsigned bound;
  Program program;
  SmallVector<StringMap<unsigned>, 2> scopes = {StringMap<unsigned>()};
  StringMap<Label> labels;
};

} // namespace

void Parser::skipSpace() {
  for (text = text.ltrim(); text.starts_with("//"); text = text.ltrim())
    text = text.split('\n').second;
}

bool Parser::accept(StringRef token) {
  skipSpace();
  return text.consume_front(token);
}

StringRef Parser::takeName(StringRef punctuation) {
  skipSpace();
  StringRef name = text.take_while(
      [&](char c) { return isAlnum(c) || punctuation.contains(c); });
  text = text.drop_front(name.size());
  return name;
}

Parser::Label &Parser::getLabel(StringRef name) {
  return labels.try_emplace(name, Label{labels.size()}).first->second;
}

bool Parser::parse(Scalar &scalar) {
  if (accept("$")) {
    scalar.kind = Scalar::Register;
    return !text.consumeInteger(10, scalar.value) &&
           uint64_t(scalar.value) < bound;
  }
  if (text.consume_front_insensitive("0f"))
    return !text.consumeInteger(16, scalar.value);
  if (text.starts_with("-"))
    return !text.consumeInteger(0, scalar.value);
  if (uint64_t bits = 0; !text.consumeInteger(0, bits)) {
    scalar.value = int64_t(bits);
    return true;
  }
  StringRef name = takeName();
  for (const StringMap<unsigned> &scope : reverse(scopes))
    if (auto found = scope.find(name); found != scope.end()) {
      scalar = {Scalar::Register, found->second};
      return true;
    }
  scalar.kind = Scalar::Sink;
  return name == "_";
}

bool Parser::parse(Operand &operand) {
  if (accept("{"))
    return parseList(operand.scalars) && accept("}");
  if (!accept("["))
    return parseList(operand.scalars, "|");
  Scalar offset;
  if (!parse(operand.scalars.emplace_back()) ||
      (accept("+") && (!parse(offset) || offset.kind != Scalar::Literal)) ||
      (accept(",") &&
       !(accept("{") && parseList(operand.scalars) && accept("}"))))
    return false;
  operand.offset = offset.value;
  return accept("]");
}

bool Parser::parse(Statement &statement) {
  if (accept("@")) {
    statement.isNegated = accept("!");
    if (!parse(statement.guard.emplace()) ||
        statement.guard->kind != Scalar::Register)
      return false;
  }
  statement.opcode = takeName("._:");
  if (statement.opcode == "bra" || statement.opcode == "bra.uni") {
    statement.operands.emplace_back().scalars = {
        {Scalar::Label, getLabel(takeName()).number}};
    return accept(";");
  }
  return !statement.opcode.empty() &&
         (accept(";") ||
          (parseList(statement.operands) && (accept(";") || text.empty())));
}

bool Parser::parseDeclaration() {
  unsigned bits = 1;
  StringRef type = accept(".") ? takeName() : "";
  if (type != "pred" && (type.empty() || !to_integer(type.drop_front(), bits) ||
                         !is_contained({8U, 16U, 32U, 64U}, bits)))
    return false;
  auto declare = [&](const Twine &name) {
    scopes.back()[name.str()] = bound + program.declaredBits.size();
    program.declaredBits.push_back(bits);
  };
  do {
    StringRef name = takeName();
    uint8_t count = 0;
    if (name.empty())
      return false;
    if (!accept("<"))
      declare(name);
    else if (text.consumeInteger(10, count) || !accept(">"))
      return false;
    for (unsigned index = 0; index < count; ++index)
      declare(name + Twine(index));
  } while (accept(","));
  return accept(";");
}

bool Parser::parseItem() {
  if (accept(";"))
    return true;
  if (accept("{")) {
    scopes.emplace_back();
    return true;
  }
  if (accept("}")) {
    scopes.pop_back();
    return !scopes.empty();
  }
  if (accept(".reg"))
    return parseDeclaration();

  StringRef start = text;
  Statement &statement = program.statements.emplace_back();
  statement.text = text.split(';').first;
  if (StringRef name = takeName(); !name.empty() && accept(":")) {
    Label &label = getLabel(name);
    statement.operands.emplace_back().scalars = {{Scalar::Label, label.number}};
    return !std::exchange(label.isPlaced, true);
  }
  text = start;
  return parse(statement);
}

Expected<Program> Parser::run() {
  StringRef whole = text;
  for (skipSpace(); !text.empty(); skipSpace())
    if (StringRef start = text; !parseItem())
      return refuse(start.split(';').first);
  if (scopes.size() != 1 ||
      any_of(labels, [](auto &label) { return !label.second.isPlaced; }))
    return refuse(whole);
  program.labels = labels.size();
  return std::move(program);
}

Expected<Program> ptx::parse(StringRef text, unsigned bound) {
  return Parser(text, bound).run();
}

Error ptx::refuse(StringRef text) {
  return createStringError("no model for the inline PTX '" + text.trim() + "'");
}
