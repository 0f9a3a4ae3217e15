//===- Files.cpp - Finding a file and telling its format ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantir/TensorIO/Files.h"

#include "DataTypes.h"
#include "Npy.h"
#include "quantir/Support/Json.h"
#include "quantir/TensorIO/Safetensors.h"
#include "llvm/Support/FileSystem.h"

using namespace llvm;
using namespace quantir;
using namespace quantir::tensorio;

/// Splits `path:name`. Both may hold colons, so the longest path that names a
/// file wins.
static std::pair<StringRef, StringRef> splitSource(StringRef source) {
  for (size_t end = source.size(); end != StringRef::npos;
       end = source.rfind(':', end)) {
    StringRef path = source.take_front(end);
    if (sys::fs::exists(path) && !sys::fs::is_directory(path))
      return {path, source.substr(end + 1)};
  }
  // Nothing matches: keep the name out of the error where we can tell.
  constexpr StringLiteral extension = ".safetensors:";
  size_t found = source.rfind(extension);
  if (found == StringRef::npos)
    return {source, ""};
  return {source.take_front(found + extension.size() - 1), ""};
}

/// Says what a file in neither of our formats is.
static StringRef diagnoseFormat(StringRef contents) {
  if (std::optional<StringRef> reason = diagnosePlaceholder(contents))
    return *reason;
  if (contents.starts_with("PK\3\4"))
    return "this is a zip archive, such as .npz or a PyTorch checkpoint; save "
           "the tensor as .npy or safetensors";
  if (contents.starts_with("\x80"))
    return "this is a Python pickle, which is never loaded; save the tensor "
           "as .npy or safetensors";
  return "this is neither a .npy nor a safetensors file";
}

static bool looksLikeSafetensors(StringRef contents) {
  // The top half of a header's length is zero; then the JSON starts.
  return contents.size() >= 8 && contents.substr(4, 4).ltrim('\0').empty() &&
         contents.drop_front(8).ltrim().starts_with("{");
}

static Expected<std::unique_ptr<MemoryBuffer>> mapFile(StringRef path) {
  return errorOrToExpected(MemoryBuffer::getFile(
      path, /*IsText=*/false, /*RequiresNullTerminator=*/false));
}

Expected<SafetensorsFile> SafetensorsFile::open(StringRef path) {
  auto buffer = mapFile(path);
  if (!buffer)
    return createFileError(path, buffer.takeError());
  // A file that ends before its header is for `parse` to describe.
  StringRef contents = (*buffer)->getBuffer();
  if (!looksLikeSafetensors(contents) &&
      (contents.empty() || contents.size() > sizeof(uint64_t)))
    return createFileError(path, createStringError(diagnoseFormat(contents)));
  Expected<SafetensorsFile> file = parse(std::move(*buffer));
  if (!file)
    return createFileError(path, file.takeError());
  return file;
}

static Expected<Tensor> readFrom(StringRef path, StringRef name) {
  auto buffer = mapFile(path);
  if (!buffer)
    return buffer.takeError();
  StringRef contents = (*buffer)->getBuffer();
  if (contents.starts_with(npyMagic)) {
    if (!name.empty())
      return fail("a .npy file holds one unnamed array; drop ':{0}'", name);
    return parseNpy(contents);
  }
  if (!looksLikeSafetensors(contents))
    return createStringError(diagnoseFormat(contents));
  Expected<SafetensorsFile> file = SafetensorsFile::parse(std::move(*buffer));
  if (!file)
    return file.takeError();
  return file->read(name);
}

Expected<Tensor> quantir::readTensor(StringRef source) {
  auto [path, name] = splitSource(source);
  Expected<Tensor> tensor = readFrom(path, name);
  if (!tensor)
    return createFileError(path, tensor.takeError());
  return tensor;
}
