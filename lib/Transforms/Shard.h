//===- Shard.h - One rank's share of a function ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_TRANSFORMS_SHARD_H
#define QUANTIR_LIB_TRANSFORMS_SHARD_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "quantir/Dialect/Ops.h"
#include "quantir/Dialect/Slices.h"
#include "quantir/Transforms/TensorBuilder.h"

namespace quantir {

/// Builds parts of tensors. It works backwards: a part of a result is computed
/// from parts of the operands, until it reaches what can only be sliced.
class Sharder {
public:
  Sharder(int64_t ranks, int64_t rank, std::optional<Split> fallback)
      : ranks(ranks), rank(rank), fallback(fallback) {}

  mlir::LogicalResult shard(mlir::func::FuncOp function);

private:
  /// None for what is no layer.
  Split getSplit(mlir::Operation *op) const;
  /// This rank's even share.
  Cut getShare(unsigned dimension, int64_t size) const;
  /// Reports it if the ranks' shares of `size` are not whole `unit`s.
  void requireUnits(mlir::Operation *op, llvm::StringRef axis, int64_t size,
                    llvm::ArrayRef<std::pair<int64_t, llvm::StringRef>> units);

  mlir::Value take(mlir::Value tensor, const Cut &cut);
  mlir::Value takeOfMap(mlir::Operation *op, const Cut &cut);
  mlir::Value takeOfSwiglu(SwigluOp op, const Cut &cut);
  bool comesInColumns(mlir::Value tensor) const;
  void shardResults(mlir::func::FuncOp function);
  void narrowArguments(mlir::func::FuncOp function);

  // These are in ShardLayers.cpp.
  Quantized takeOfWeight(Quantized weight, const Cut &cut);
  mlir::Value takeColumns(LinearOp op, const Cut &cut);
  void splitRows(LinearOp op);
  void splitExperts(MoeOp op);
  void splitWithinExperts(MoeOp op);

  int64_t ranks;
  int64_t rank;
  std::optional<Split> fallback;
  bool hasFailed = false;
  llvm::DenseMap<std::pair<mlir::Value, mlir::Attribute>, mlir::Value> parts;
};

mlir::RankedTensorType getPartType(mlir::Value tensor, const Cut &cut);

/// The cut of a row of gates and ups that goes with `cut` of the activations.
Cut getGateUpCut(Cut cut, bool isInterleaved);

} // namespace quantir

#endif // QUANTIR_LIB_TRANSFORMS_SHARD_H
