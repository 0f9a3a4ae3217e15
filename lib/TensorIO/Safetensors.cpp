//===- Safetensors.cpp - The safetensors format ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantir/TensorIO/Safetensors.h"

#include "DataTypes.h"
#include "quantir/Support/Json.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Endian.h"

#include <cstring>

using namespace llvm;
using namespace quantir;
using namespace quantir::tensorio;

using Entry = SafetensorsFile::Entry;
using Entries = SafetensorsFile::Entries;

/// e2m1, whose shape counts elements. It is read as its packed bytes.
constexpr StringLiteral kFloat4 = "F4";

static std::optional<DataType> findType(StringRef dtype) {
  if (dtype == kFloat4)
    return DataType::U8;
  for (const DataTypeInfo &info : allDataTypes())
    if (dtype == info.safetensorsName)
      return info.type;
  return std::nullopt;
}

static std::optional<SmallVector<int64_t, 4>> parseSizes(Json array) {
  if (!array.isArray())
    return std::nullopt;
  SmallVector<int64_t, 4> sizes;
  for (Json value : array.elements())
    if (!value.isNumber() || value.text().starts_with("-") ||
        value.text().getAsInteger(10, sizes.emplace_back()))
      return std::nullopt;
  return sizes;
}

static Expected<Entry> parseEntry(Json object, StringRef data) {
  if (!object.isObject() || !object["dtype"].isString())
    return fail("expected an object with a string 'dtype'");
  auto shape = parseSizes(object["shape"]);
  if (!shape)
    return fail("'shape' must be a list of non-negative integers");
  auto offsets = parseSizes(object["data_offsets"]);
  if (!offsets || offsets->size() != 2 || !is_sorted(*offsets))
    return fail("'data_offsets' must be two non-negative integers, in order");
  if (std::cmp_greater(offsets->back(), data.size()))
    return fail("the file is truncated: the tensor ends at byte {0} of the "
                "data, which has {1}",
                offsets->back(), data.size());
  Entry entry{object["dtype"].text().str(), *shape,
              data.slice(offsets->front(), offsets->back())};

  // A type that we lack is an error only when its tensor is read.
  std::optional<DataType> type = entry.getType();
  if (!type)
    return entry;
  shape = entry.getShape();
  Expected<int64_t> bytes = countBytes(*type, *shape);
  if (!bytes)
    return bytes.takeError();
  if (std::cmp_not_equal(*bytes, entry.bytes.size()))
    return fail("{0} takes {1} bytes, but 'data_offsets' spans {2}",
                describe(*type, *shape), *bytes, entry.bytes.size());
  return entry;
}

static Error checkTiling(const Entries &entries, StringRef data) {
  SmallVector<std::tuple<size_t, size_t, StringRef>> spans;
  for (const auto &[name, entry] : entries)
    spans.emplace_back(entry.bytes.data() - data.data(), entry.bytes.size(),
                       name);
  sort(spans);
  size_t end = 0;
  for (auto [start, size, name] : spans) {
    if (start != end)
      return fail("tensor '{0}' starts at byte {1} of the data, but those "
                  "before it end at {2}",
                  name, start, end);
    end += size;
  }
  if (end != data.size())
    return fail("the tensors end at byte {0} of the data, which has {1}", end,
                data.size());
  return Error::success();
}

static Expected<Entries> parseEntries(StringRef header, StringRef data) {
  auto file = JsonFile::parse("header", header);
  if (!file)
    return file.takeError();
  Json root = (*file)->getRoot();
  if (!root.isObject())
    return fail("the header is not a JSON object");

  Entries entries;
  for (Json item : root.members()) {
    StringRef name = item.getKey();
    if (name == "__metadata__")
      continue;
    Expected<Entry> entry = parseEntry(item, data);
    if (!entry)
      return fail("tensor '{0}': {1}", name, toString(entry.takeError()));
    entries.insert_or_assign(name.str(), std::move(*entry));
  }
  if (Error error = checkTiling(entries, data))
    return error;
  return entries;
}

Expected<SafetensorsFile>
SafetensorsFile::parse(std::unique_ptr<MemoryBuffer> buffer) {
  StringRef rest = buffer->getBuffer();
  if (rest.size() < sizeof(uint64_t))
    return fail("the file is truncated: it ends before its header");
  uint64_t length = support::endian::read64le(rest.data());
  rest = rest.drop_front(sizeof(uint64_t));
  if (length > maxHeaderBytes)
    return fail("the header claims {0} bytes, but the limit is {1}", length,
                maxHeaderBytes);
  if (length > rest.size())
    return fail("the file is truncated: it has {0} of its header's {1} bytes",
                rest.size(), length);
  Expected<Entries> entries =
      parseEntries(rest.take_front(length), rest.drop_front(length));
  if (!entries)
    return entries.takeError();
  SafetensorsFile file;
  file.buffer = std::move(buffer);
  file.entries = std::move(*entries);
  return file;
}

static Error unknownName(const Entries &entries, StringRef name) {
  if (entries.empty())
    return fail("the file holds no tensors");
  // A missing or extra prefix such as `model.` is the usual slip.
  SmallVector<std::tuple<bool, unsigned, StringRef>> ranked;
  for (StringRef known : make_first_range(entries))
    ranked.emplace_back(!known.ends_with(name) && !name.ends_with(known),
                        name.edit_distance_insensitive(known), known);
  sort(ranked);
  SmallVector<std::string> nearest;
  for (const auto &candidate : ArrayRef(ranked).take_front(3))
    nearest.push_back("'" + std::get<StringRef>(candidate).str() + "'");
  if (name.empty())
    return fail("name a tensor, as in FILE:NAME; the file has {0}, such as {1}",
                entries.size(), join(nearest, ", "));
  return fail("no tensor is named '{0}'; nearest: {1}", name,
              join(nearest, ", "));
}

std::optional<DataType> Entry::getType() const {
  if (dtype == kFloat4 && (shape.empty() || shape.back() % 2 != 0))
    return std::nullopt;
  return findType(dtype);
}

SmallVector<int64_t, 4> Entry::getShape() const {
  SmallVector<int64_t, 4> sizes = shape;
  if (dtype == kFloat4 && getType())
    sizes.back() /= 2;
  return sizes;
}

Expected<Tensor> SafetensorsFile::read(StringRef name) const {
  auto found = entries.find(name.str());
  if (found == entries.end())
    return unknownName(entries, name);
  const Entry &entry = found->second;
  std::optional<DataType> type = entry.getType();
  if (!type && entry.dtype == kFloat4)
    return fail("tensor '{0}' has the type F4, so its last size must be even",
                name);
  if (!type) {
    auto names = map_range(allDataTypes(), [](const DataTypeInfo &info) {
      return StringRef(info.safetensorsName);
    });
    return fail("tensor '{0}' has the type {1}; it must be one of {2}, {3}",
                name, entry.dtype, join(names, ", "), kFloat4);
  }
  Expected<Tensor> tensor = Tensor::create(*type, entry.getShape());
  if (tensor)
    std::memcpy(tensor->getData(), entry.bytes.data(), entry.bytes.size());
  return tensor;
}
