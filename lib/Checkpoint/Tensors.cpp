//===- Tensors.cpp - The tensors in a checkpoint's folder -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tensors.h"

#include "quantir/Checkpoint/Checkpoint.h"
#include "quantir/TensorIO/Safetensors.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/Support/Path.h"

using namespace llvm;
using namespace quantir;
using namespace quantir::checkpoint;

std::vector<std::string> checkpoint::listFolder(StringRef folder) {
  std::vector<std::string> names;
  std::error_code code;
  for (sys::fs::directory_iterator entry(folder.empty() ? "." : folder, code),
       end;
       entry != end && !code; entry.increment(code))
    // Copies from macOS come with a hidden twin of each file.
    if (StringRef name = sys::path::filename(entry->path());
        !name.starts_with("."))
      names.push_back(name.str());
  sort(names);
  return names;
}

std::string TensorIndex::getPath(StringRef file) const {
  SmallString<128> path(folder);
  sys::path::append(path, file);
  return path.str().str();
}

/// `owners` gives the file of each tensor that an index lists.
Error TensorIndex::addFile(StringRef file, const StringMap<Json> &owners) {
  Expected<SafetensorsFile> contents = SafetensorsFile::open(getPath(file));
  if (!contents)
    return contents.takeError();
  file = file.copy(strings);
  for (const auto &[name, entry] : contents->getEntries()) {
    if (name.size() > Checkpoint::kMaxNameLength)
      return createStringError(
          getPath(file) + ": a tensor's name has " + Twine(name.size()) +
          " bytes, but the limit is " + Twine(Checkpoint::kMaxNameLength));
    if (Json owner = owners.lookup(name); !owner || owner.text() == file)
      tensors.push_back({StringRef(name).copy(strings), file, entry.getType(),
                         entry.getShape(), contents->getOffset(entry)});
  }
  return Error::success();
}

static bool staysInFolder(StringRef file) {
  return !file.empty() && !sys::path::is_absolute(file) &&
         !file.contains('\0') &&
         std::find(sys::path::begin(file), sys::path::end(file), "..") ==
             sys::path::end(file);
}

Error TensorIndex::addShards(StringRef index, Problems &problems) {
  auto file = JsonFile::read(getPath(index));
  if (!file)
    return file.takeError();
  Json map = (*file)->getRoot()["weight_map"];
  if (!map.isObject())
    map.require("an object");
  SmallVector<Json, 0> entries = map.members();
  StringMap<Json> owners(entries.size());
  MapVector<StringRef, Json> shards;
  for (Json entry : entries) {
    owners[entry.getKey()] = entry;
    if (shards.try_emplace(entry.text(), entry).second &&
        !staysInFolder(entry.text()))
      entry.require("a file in the checkpoint's folder");
  }
  if (Error error = (*file)->takeError())
    return error;

  auto exists = [&](const auto &shard) {
    return sys::fs::exists(getPath(shard.first));
  };
  if (none_of(shards, exists)) {
    problems.add(Severity::Warning,
                 getPath(index) + ": none of its shards is here, so no tensor "
                                  "was checked");
    return Error::success();
  }
  for (const auto &shard : shards) {
    if (!exists(shard))
      return createStringError(shard.second.getPlace() + " is in '" +
                               shard.first + "', which is missing");
    if (Error error = addFile(shard.first, owners))
      return error;
  }
  if (Error error = sortTensors())
    return error;
  for (Json entry : entries)
    if (!lookup(entry.getKey()))
      entry.refuse("is '" + entry.text() + "', which has no such tensor");
  return (*file)->takeError();
}

Error TensorIndex::sortTensors() {
  sort(tensors, [](const StoredTensor &a, const StoredTensor &b) {
    return std::tie(a.name, a.file) < std::tie(b.name, b.file);
  });
  auto twin = std::ranges::adjacent_find(tensors, {}, &StoredTensor::name);
  if (twin == tensors.end())
    return Error::success();
  return createStringError(getPath(twin->file) + ": the tensor '" + twin->name +
                           "' is also in " + std::next(twin)->file +
                           ", and no index says which one counts");
}

Expected<std::unique_ptr<TensorIndex>> TensorIndex::read(StringRef folder,
                                                         Problems &problems) {
  auto index = std::make_unique<TensorIndex>();
  index->folder = folder;
  SmallVector<std::string> indices;
  SmallVector<std::string> files;
  for (const std::string &name : listFolder(folder))
    if (StringRef(name).ends_with(".safetensors.index.json"))
      indices.push_back(name);
    else if (StringRef(name).ends_with(".safetensors"))
      files.push_back(name);

  // Some models ship a second copy under their maker's own names.
  auto isSecondCopy = [](StringRef name) {
    return name.starts_with("consolidated");
  };
  for (auto *names : {&indices, &files})
    if (!all_of(files, isSecondCopy))
      erase_if(*names, isSecondCopy);
  if (!indices.empty()) {
    if (Error error = index->addShards(indices.back(), problems))
      return error;
    if (!index->tensors.empty() || files.empty())
      return index;
  }
  for (const std::string &file : files)
    if (Error error = index->addFile(file, {}))
      return error;
  if (Error error = index->sortTensors())
    return error;
  return index;
}

ArrayRef<StoredTensor> TensorIndex::getWithPrefix(const Twine &prefix) const {
  SmallString<128> buffer;
  StringRef start = prefix.toStringRef(buffer);
  const StoredTensor *first = partition_point(
      getAll(), [&](const StoredTensor &one) { return one.name < start; });
  return ArrayRef(first, getAll().end()).take_while([&](const auto &one) {
    return one.name.starts_with(start);
  });
}

const StoredTensor *TensorIndex::lookup(const Twine &name) const {
  SmallString<128> buffer;
  StringRef whole = name.toStringRef(buffer);
  const StoredTensor *found = partition_point(
      getAll(), [&](const StoredTensor &one) { return one.name < whole; });
  return found != getAll().end() && found->name == whole ? found : nullptr;
}

const StoredTensor *TensorIndex::findTied(StringRef suffix,
                                          const Shape &shape) {
  auto [known, isNew] =
      tied.try_emplace(suffix.str() + describeShape(shape), nullptr);
  for (auto one = tensors.begin(); isNew && one != tensors.end(); ++one)
    if (!known->second && one->name.ends_with(suffix) && one->shape == shape)
      known->second = &*one;
  return known->second;
}

void TensorIndex::close() {
  if (openFile != sys::fs::kInvalidFile)
    consumeError(errorCodeToError(sys::fs::closeFile(openFile)));
  openName = {};
}

TensorIndex::~TensorIndex() { close(); }

Expected<std::vector<double>> TensorIndex::peek(const StoredTensor &tensor,
                                                int64_t count) {
  if (tensor.file != openName) {
    close();
    if (Error error = sys::fs::openNativeFileForRead(getPath(tensor.file))
                          .moveInto(openFile))
      return createFileError(getPath(tensor.file), std::move(error));
    openName = tensor.file;
  }
  count = std::min(count, product_of(tensor.shape));
  std::vector<char> bytes(count * sizeOf(*tensor.type));
  Expected<size_t> length =
      sys::fs::readNativeFileSlice(openFile, bytes, tensor.offset);
  if (!length)
    return createFileError(getPath(tensor.file), length.takeError());
  if (*length != bytes.size())
    return createStringError(getPath(tensor.file) + ": the file ends inside '" +
                             tensor.name + "'");
  Tensor view = Tensor::view(*tensor.type, count, bytes.data());
  std::vector<double> numbers(count);
  for (int64_t index : seq(count))
    numbers[index] = view.get(index);
  return numbers;
}
