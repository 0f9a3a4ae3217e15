//===- Json.h - JSON as Python writes it ----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_SUPPORT_JSON_H
#define QUANTIR_SUPPORT_JSON_H

#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Allocator.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

#include <deque>
#include <optional>

namespace quantir {

class Json;

/// A parsed file. LLVM's parser does not serve: it forgets the order of keys
/// and the place of values, refuses Python's `Infinity` and `NaN`, and takes
/// kilobytes for each small object.
class JsonFile {
public:
  static constexpr unsigned kMaxDepth = 128;
  static constexpr uint64_t kMaxBytes = 256 << 20;

  static llvm::Expected<std::unique_ptr<JsonFile>> read(llvm::StringRef path);
  /// `text` must outlive the result. Messages call it `name`.
  static llvm::Expected<std::unique_ptr<JsonFile>> parse(llvm::StringRef name,
                                                         llvm::StringRef text);

  Json getRoot();
  llvm::StringRef getName() const { return name; }
  /// The first thing that was refused in the file, if any.
  llvm::Error takeError();

private:
  friend class Json;
  class Parser;

  enum class Kind : uint8_t { Null, Boolean, Number, String, Array, Object };
  /// The nodes lie in the file's order, so children follow their parent.
  struct Node {
    llvm::StringRef key;
    /// A string's contents, or any other scalar as it is spelled.
    llvm::StringRef text;
    uint32_t offset;
    uint32_t parent;
    /// The first node that is no descendant.
    uint32_t end;
    Kind kind;
  };

  /// "config.json:3:14".
  std::string locate(size_t offset) const;

  std::string name;
  std::unique_ptr<llvm::MemoryBuffer> buffer;
  llvm::StringRef text;
  llvm::BumpPtrAllocator decoded;
  std::deque<Node> nodes;
  std::string firstError;
};

/// A value in a file, or the absence of one. A value that cannot be read as
/// asked is refused: the file remembers the first such error, and the reader
/// goes on with a default. `null` counts as absent.
class Json {
public:
  Json() = default;

  explicit operator bool() const;
  bool isObject() const { return is(JsonFile::Kind::Object); }
  bool isArray() const { return is(JsonFile::Kind::Array); }
  bool isString() const { return is(JsonFile::Kind::String); }
  bool isNumber() const { return is(JsonFile::Kind::Number); }
  /// Whether it is absent, or an empty string, array or object.
  bool isEmpty() const;

  /// The last member called `key`, which must outlive the result.
  Json operator[](llvm::StringRef key) const;
  /// The first of these members that is present.
  Json first(llvm::ArrayRef<llvm::StringRef> keys) const;
  /// An object's members, in the file's order.
  llvm::SmallVector<Json, 0> members() const;
  /// An array's elements. Any other value stands for an array of itself.
  llvm::SmallVector<Json, 0> elements() const;
  llvm::StringRef getKey() const;

  /// A scalar as text, which is empty if it is absent.
  llvm::StringRef text() const;
  /// The same in lower case, and without spaces around it.
  std::string word() const;
  /// These also read strings, such as "32" and "True". Without a `fallback` the
  /// value is required.
  int64_t integer(std::optional<int64_t> fallback = std::nullopt) const;
  bool boolean(bool fallback) const;
  /// An integer, if that is what this is; nothing is refused.
  std::optional<int64_t> asInteger() const;

  llvm::StringRef getFileName() const { return file ? file->getName() : ""; }
  /// "quantization_config.ignore[2]".
  std::string getPath() const;
  /// "config.json:3:14: quantization_config.ignore[2]".
  std::string getPlace() const;
  /// "is 3", or "is missing".
  std::string describe() const;
  /// Records an error. `message` follows the place and a space.
  void refuse(const llvm::Twine &message) const;
  /// Records "... is 3, but must be `required`".
  void require(const llvm::Twine &required) const;

private:
  friend class JsonFile;
  Json(JsonFile *file, uint32_t index, llvm::StringRef missing = {})
      : file(file), index(index), missing(missing) {}

  const JsonFile::Node &node() const { return file->nodes[index]; }
  bool is(JsonFile::Kind kind) const { return *this && node().kind == kind; }
  llvm::SmallVector<Json, 0> children() const;

  JsonFile *file = nullptr;
  uint32_t index = 0;
  /// If not empty, the key that the node at `index` lacks.
  llvm::StringRef missing;
};

/// Says what a file is if it starts like a known stand-in for its data.
std::optional<llvm::StringRef> diagnosePlaceholder(llvm::StringRef contents);

} // namespace quantir

#endif // QUANTIR_SUPPORT_JSON_H
