//===- JsonParser.cpp - From JSON text to nodes ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantir/Support/Json.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/JSON.h"

using namespace llvm;
using namespace quantir;

class JsonFile::Parser {
public:
  explicit Parser(JsonFile &file) : file(file), rest(file.text) {}

  Error run() {
    if (parseValue(/*key=*/{}, /*parent=*/0, /*depth=*/0) && !peek().empty())
      expected("the end of the file");
    return file.takeError();
  }

private:
  /// Skips white space, and gives the next character.
  StringRef peek() {
    rest = rest.drop_while(
        [](char c) { return c == ' ' || c == '\n' || c == '\r' || c == '\t'; });
    return rest.take_front();
  }
  bool accept(StringRef token) {
    return !peek().empty() && rest.consume_front(token);
  }
  size_t getOffset() const { return file.text.size() - rest.size(); }

  bool fail(const Twine &message) {
    file.firstError =
        (file.locate(getOffset()) + ": not JSON: " + message).str();
    return false;
  }
  bool expected(StringRef what) {
    std::string found;
    raw_string_ostream stream(found);
    printEscapedString(peek(), stream);
    return fail("expected " + what + ", but " +
                (rest.empty() ? "the file ends; it may be truncated"
                              : "found '" + found + "'"));
  }

  bool parseString(StringRef &contents);
  bool parseWord(Node &node);
  bool parseChildren(uint32_t index, unsigned depth);
  bool parseValue(StringRef key, uint32_t parent, unsigned depth);

  JsonFile &file;
  StringRef rest;
};

bool JsonFile::Parser::parseString(StringRef &contents) {
  size_t end = 1;
  bool isPlain = true;
  for (; end < rest.size() && rest[end] != '"'; ++end) {
    isPlain &= rest[end] != '\\' && isPrint(rest[end]);
    end += rest[end] == '\\';
  }
  if (end >= rest.size())
    return fail("the file ends inside this string; it may be truncated");
  contents = rest.slice(1, end);
  if (!isPlain) {
    Expected<json::Value> value = json::parse(rest.take_front(end + 1));
    if (errorToBool(value.takeError()))
      return fail("this string holds a bad escape, a control character or "
                  "invalid UTF-8");
    contents = value->getAsString()->copy(file.decoded);
  }
  rest = rest.drop_front(end + 1);
  return true;
}

bool JsonFile::Parser::parseWord(Node &node) {
  node.text = rest.take_while(
      [](char c) { return isAlnum(c) || c == '-' || c == '+' || c == '.'; });
  StringRef digits = node.text;
  digits.consume_front("-");
  double number = 0;
  if (node.text == "null")
    node.kind = Kind::Null;
  else if (node.text == "true" || node.text == "false")
    node.kind = Kind::Boolean;
  else if (digits == "Infinity" || digits == "NaN" ||
           (!digits.empty() && isDigit(digits.front()) &&
            (all_of(digits, isDigit) ||
             (!digits.contains_insensitive('x') && to_float(digits, number)))))
    node.kind = Kind::Number;
  else
    return expected("a value");
  rest = rest.drop_front(node.text.size());
  return true;
}

bool JsonFile::Parser::parseChildren(uint32_t index, unsigned depth) {
  if (depth >= kMaxDepth)
    return fail("it is nested too deeply; the limit is " + Twine(kMaxDepth));
  bool isObject = file.nodes[index].kind == Kind::Object;
  StringRef close = isObject ? "}" : "]";
  if (accept(close))
    return true;
  do {
    StringRef key;
    if (isObject) {
      if (peek() != "\"")
        return expected("a key in double quotes");
      if (!parseString(key))
        return false;
      if (!accept(":"))
        return expected("':'");
    }
    if (!parseValue(key, index, depth + 1))
      return false;
  } while (accept(","));
  return accept(close) || expected(isObject ? "',' or '}'" : "',' or ']'");
}

bool JsonFile::Parser::parseValue(StringRef key, uint32_t parent,
                                  unsigned depth) {
  StringRef start = peek();
  uint32_t index = file.nodes.size();
  Node &node = file.nodes.emplace_back(Node{
      key, {}, static_cast<uint32_t>(getOffset()), parent, 0, Kind::String});
  bool isValid = false;
  if (start == "{" || start == "[") {
    node.kind = start == "{" ? Kind::Object : Kind::Array;
    rest = rest.drop_front();
    isValid = parseChildren(index, depth);
  } else {
    isValid = start == "\"" ? parseString(node.text) : parseWord(node);
  }
  node.end = file.nodes.size();
  return isValid;
}

std::optional<StringRef> quantir::diagnosePlaceholder(StringRef contents) {
  if (contents.empty())
    return "the file is empty";
  if (contents.starts_with("version https://git-lfs"))
    return "this is a Git LFS pointer, not the data; run `git lfs pull`";
  return std::nullopt;
}

Expected<std::unique_ptr<JsonFile>> JsonFile::parse(StringRef name,
                                                    StringRef text) {
  if (std::optional<StringRef> reason = diagnosePlaceholder(text))
    return createStringError(name + ": " + *reason);
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF"))
    return createStringError(name + ": the file is UTF-16; save it as UTF-8");
  if (text.size() > kMaxBytes)
    return createStringError(name + ": the file has " + Twine(text.size()) +
                             " bytes, but the limit is " + Twine(kMaxBytes));
  text.consume_front("\xEF\xBB\xBF");
  auto file = std::make_unique<JsonFile>();
  file->name = name;
  file->text = text;
  if (Error error = Parser(*file).run())
    return error;
  return file;
}

Expected<std::unique_ptr<JsonFile>> JsonFile::read(StringRef path) {
  auto buffer = MemoryBuffer::getFile(path, /*IsText=*/false,
                                      /*RequiresNullTerminator=*/false);
  if (!buffer)
    return createFileError(path, buffer.getError());
  auto file = parse(path, (*buffer)->getBuffer());
  if (file)
    (*file)->buffer = std::move(*buffer);
  return file;
}
