//===- Safetensors.h - The safetensors format -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_TENSORIO_SAFETENSORS_H
#define QUANTIR_TENSORIO_SAFETENSORS_H

#include "quantir/TensorIO/Tensor.h"
#include "llvm/Support/MemoryBuffer.h"

#include <map>
#include <string>

namespace quantir {

/// A mapped safetensors file. Only the tensors that are read are paged in.
class SafetensorsFile {
public:
  /// The limit of the format's own library.
  static constexpr uint64_t maxHeaderBytes = 100'000'000;

  struct Entry {
    /// As the file spells it: `BF16`, `F8_E4M3` and so on.
    std::string dtype;
    llvm::SmallVector<int64_t, 4> shape;
    llvm::StringRef bytes;

    /// What the tensor is read as, if it can be. `F4` is read as its bytes.
    std::optional<DataType> getType() const;
    llvm::SmallVector<int64_t, 4> getShape() const;
  };
  using Entries = std::map<std::string, Entry, std::less<>>;

  /// Checks the whole header: the tensors must tile the rest of the file.
  static llvm::Expected<SafetensorsFile>
  parse(std::unique_ptr<llvm::MemoryBuffer> buffer);
  /// The same for a file, which errors name.
  static llvm::Expected<SafetensorsFile> open(llvm::StringRef path);

  const Entries &getEntries() const { return entries; }
  /// Where the tensor starts in the file.
  uint64_t getOffset(const Entry &entry) const {
    return entry.bytes.data() - buffer->getBufferStart();
  }

  /// A copy of one tensor. The error for an unknown name gives the nearest.
  llvm::Expected<Tensor> read(llvm::StringRef name) const;

private:
  std::unique_ptr<llvm::MemoryBuffer> buffer;
  Entries entries;
};

} // namespace quantir

#endif // QUANTIR_TENSORIO_SAFETENSORS_H
