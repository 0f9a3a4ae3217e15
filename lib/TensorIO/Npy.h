//===- Npy.h - NumPy's .npy format ----------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_TENSORIO_NPY_H
#define QUANTIR_LIB_TENSORIO_NPY_H

#include "quantir/TensorIO/Tensor.h"

namespace quantir::tensorio {

inline constexpr llvm::StringLiteral npyMagic = "\x93NUMPY";

/// Reads the contents of a file that starts with `npyMagic`.
llvm::Expected<Tensor> parseNpy(llvm::StringRef contents);

} // namespace quantir::tensorio

#endif // QUANTIR_LIB_TENSORIO_NPY_H
