//===- Json.cpp - Reading values out of parsed JSON -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantir/Support/Json.h"

#include "llvm/ADT/StringExtras.h"

#include <cmath>

using namespace llvm;
using namespace quantir;

Json JsonFile::getRoot() { return {this, 0}; }

Error JsonFile::takeError() {
  if (firstError.empty())
    return Error::success();
  return createStringError(std::exchange(firstError, {}));
}

std::string JsonFile::locate(size_t offset) const {
  StringRef before = text.take_front(offset);
  size_t column = offset - before.rfind('\n');
  return (name + ":" + Twine(before.count('\n') + 1) + ":" + Twine(column))
      .str();
}

Json::operator bool() const {
  return file && missing.empty() && node().kind != JsonFile::Kind::Null;
}

bool Json::isEmpty() const {
  return !*this || (node().text.empty() && node().end == index + 1);
}

Json Json::operator[](StringRef key) const {
  if (!file || !missing.empty())
    return *this;
  Json found(file, index, key);
  if (*this && !isObject())
    require("an object");
  else
    for (uint32_t i = index + 1; i < node().end; i = file->nodes[i].end)
      if (file->nodes[i].key == key)
        found = {file, i};
  return found;
}

Json Json::first(ArrayRef<StringRef> keys) const {
  for (StringRef key : keys)
    if (Json member = (*this)[key])
      return member;
  return (*this)[keys.front()];
}

SmallVector<Json, 0> Json::children() const {
  SmallVector<Json, 0> all;
  for (uint32_t i = index + 1; i < node().end; i = file->nodes[i].end)
    all.push_back({file, i});
  return all;
}

SmallVector<Json, 0> Json::members() const {
  if (isObject())
    return children();
  if (!isEmpty())
    require("an object");
  return {};
}

SmallVector<Json, 0> Json::elements() const {
  return isArray() ? children()
                   : SmallVector<Json, 0>(isEmpty() ? 0 : 1, *this);
}

StringRef Json::getKey() const {
  return !file || !missing.empty() ? missing : node().key;
}

StringRef Json::text() const {
  if (isArray() || isObject())
    require("a string");
  return *this ? node().text : "";
}

std::string Json::word() const { return text().trim().lower(); }

std::optional<int64_t> Json::asInteger() const {
  if (!isString() && !isNumber())
    return std::nullopt;
  StringRef digits = node().text.trim();
  if (int64_t value = 0; !digits.getAsInteger(10, value))
    return value;
  double real = 0;
  if (!digits.empty() && to_float(digits, real) && std::abs(real) < 0x1p53 &&
      real == std::floor(real))
    return static_cast<int64_t>(real);
  return std::nullopt;
}

int64_t Json::integer(std::optional<int64_t> fallback) const {
  std::optional<int64_t> value = *this ? asInteger() : fallback;
  if (!value)
    require("an integer");
  return value.value_or(fallback.value_or(1));
}

bool Json::boolean(bool fallback) const {
  if (!*this)
    return fallback;
  std::string value = node().text.trim().lower();
  if (!is_contained({"true", "1", "false", "0"}, value))
    require("true or false");
  return value == "true" || value == "1";
}

std::string Json::getPath() const {
  if (!file || (index == 0 && missing.empty()))
    return "";
  Json parent(file, missing.empty() ? node().parent : index);
  std::string path = parent.getPath();
  if (missing.empty() && parent.isArray()) {
    size_t position = count_if(
        parent.children(), [&](const Json &one) { return one.index < index; });
    return path + "[" + utostr(position) + "]";
  }
  return (path + (path.empty() ? "" : ".") + getKey()).str();
}

std::string Json::getPlace() const {
  if (!file)
    return "";
  std::string path = getPath();
  return file->locate(node().offset) + ": " +
         (path.empty() ? "the file" : path);
}

std::string Json::describe() const {
  constexpr size_t kMaxShown = 80;
  if (!*this)
    return "is missing";
  if (isObject() || isArray())
    return isObject() ? "is an object" : "is an array";
  std::string shown = node().text.take_front(kMaxShown).str();
  if (node().text.size() > kMaxShown)
    shown += "...";
  return isString() ? "is '" + shown + "'" : "is " + shown;
}

void Json::refuse(const Twine &message) const {
  if (file && file->firstError.empty())
    file->firstError = (getPlace() + " " + message).str();
}

void Json::require(const Twine &required) const {
  refuse(describe() + ", but must be " + required);
}
