//===- Files.h - Tensors in files -----------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_TENSORIO_FILES_H
#define QUANTIR_TENSORIO_FILES_H

#include "quantir/TensorIO/Tensor.h"
#include "llvm/Support/raw_ostream.h"

namespace quantir {

/// Reads `a.npy` or `model.safetensors:name`.
llvm::Expected<Tensor> readTensor(llvm::StringRef source);

/// Writes `tensor` as a .npy file. Float types that NumPy lacks become float32.
llvm::Error writeNpy(const Tensor &tensor, llvm::raw_ostream &stream);

} // namespace quantir

#endif // QUANTIR_TENSORIO_FILES_H
