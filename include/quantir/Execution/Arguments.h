//===- Arguments.h - Data for a function ----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_EXECUTION_ARGUMENTS_H
#define QUANTIR_EXECUTION_ARGUMENTS_H

#include "quantir/Pipelines/Compile.h"
#include "quantir/TensorIO/Tensor.h"

// `function` is an entry function after `lowerToPrimitives`.

namespace quantir {

using Shapes = llvm::SmallVector<llvm::SmallVector<int64_t, 4>>;

/// The size of a dynamic dimension that nothing else decides.
constexpr int64_t kDefaultSize = 64;

/// A shape for each argument. The first dynamic dimensions take `dims`, and the
/// others what the function's assertions ask of them.
llvm::Expected<Shapes> chooseShapes(mlir::func::FuncOp function,
                                    llvm::ArrayRef<int64_t> dims);

/// Seeded data that suits the way each argument is used: codes are finite,
/// scales are positive and vary, and Kronecker factors are well-conditioned.
llvm::Expected<llvm::SmallVector<Tensor>>
makeRandomArguments(mlir::func::FuncOp function, const Shapes &shapes,
                    uint64_t seed);

/// Reads a tensor for each argument and converts it to the argument's type.
llvm::Expected<llvm::SmallVector<Tensor>>
readArguments(mlir::func::FuncOp function, llvm::ArrayRef<std::string> sources);

} // namespace quantir

#endif // QUANTIR_EXECUTION_ARGUMENTS_H
