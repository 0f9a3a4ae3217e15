//===- Tensors.h - The tensors in a checkpoint's folder -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_CHECKPOINT_TENSORS_H
#define QUANTIR_LIB_CHECKPOINT_TENSORS_H

#include "quantir/Checkpoint/Layer.h"
#include "quantir/Checkpoint/Problems.h"
#include "quantir/Support/Json.h"
#include "llvm/Support/FileSystem.h"

namespace quantir::checkpoint {

/// The headers of a folder's safetensors files.
class TensorIndex {
public:
  /// Takes the shards of the folder's index, or else all its files.
  static llvm::Expected<std::unique_ptr<TensorIndex>>
  read(llvm::StringRef folder, Problems &problems);
  ~TensorIndex();

  /// Sorted by name.
  llvm::ArrayRef<StoredTensor> getAll() const { return tensors; }
  llvm::ArrayRef<StoredTensor> getWithPrefix(const llvm::Twine &prefix) const;
  const StoredTensor *lookup(const llvm::Twine &name) const;
  /// The first tensor of this shape whose name ends in `suffix`.
  const StoredTensor *findTied(llvm::StringRef suffix, const Shape &shape);

  /// Up to `count` numbers from the start of `tensor`. They are copied, since
  /// touching the pages of many tensors would keep them all in memory.
  llvm::Expected<std::vector<double>> peek(const StoredTensor &tensor,
                                           int64_t count);

private:
  std::string getPath(llvm::StringRef file) const;
  llvm::Error addFile(llvm::StringRef file,
                      const llvm::StringMap<Json> &owners);
  llvm::Error addShards(llvm::StringRef index, Problems &problems);
  llvm::Error sortTensors();
  void close();

  std::string folder;
  llvm::BumpPtrAllocator strings;
  std::vector<StoredTensor> tensors;
  /// By suffix and shape.
  llvm::StringMap<const StoredTensor *> tied;
  llvm::StringRef openName;
  llvm::sys::fs::file_t openFile = llvm::sys::fs::kInvalidFile;
};

/// The names in `folder`, sorted; none if it cannot be read.
std::vector<std::string> listFolder(llvm::StringRef folder);

} // namespace quantir::checkpoint

#endif // QUANTIR_LIB_CHECKPOINT_TENSORS_H
