//===- Blocks.h - Primitives beside those of one layer --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_REFERENCE_BLOCKS_H
#define QUANTIR_LIB_REFERENCE_BLOCKS_H

#include "Binding.h"
#include "Estimate.h"

namespace quantir::reference {

/// These check the shapes. What they give refers to the operands.
llvm::Expected<Estimator> estimate(RmsNormOp op, Tensors operands);
llvm::Expected<Estimator> estimate(SwigluOp op, Tensors operands);
llvm::Expected<Estimator> estimate(AttentionOp op, Tensors operands);

/// Fills the second result of a norm whose shapes have been checked.
llvm::Error addResidual(RmsNormOp op, Tensors operands, Tensor sum);

llvm::Error run(SortByExpertOp op, Tensors operands, Tensors results);
llvm::Error run(AmaxOp op, Tensors operands, Tensors results);
llvm::Error run(QuantizeBothOp op, Tensors operands, Tensors results);
llvm::Error run(CacheWriteOp op, Tensors operands, Tensors results);
/// The same, but where tokens share a slot it takes the one that `found` has.
llvm::Error writeCache(CacheWriteOp op, Tensors operands, const Tensor &result,
                       const Tensor &found);

/// Checks the shapes, and calls `visit` with the product of each run and its
/// first row. Gives the first row after them. `result` may be absent.
llvm::Expected<int64_t>
forEachRun(GroupedScaledMMOp op, Tensors operands, const Tensor &result,
           llvm::function_ref<llvm::Error(const Product &, int64_t)> visit);

} // namespace quantir::reference

#endif // QUANTIR_LIB_REFERENCE_BLOCKS_H
