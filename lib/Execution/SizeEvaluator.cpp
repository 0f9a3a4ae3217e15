//===- SizeEvaluator.cpp - Sizes for given arguments ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "SizeEvaluator.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace quantir;

std::optional<int64_t> SizeEvaluator::evaluate(OpFoldResult value) {
  read.clear();
  known.clear();
  Attribute result = fold(value);
  return result ? getConstantIntValue(result) : std::nullopt;
}

Attribute SizeEvaluator::fold(OpFoldResult value) {
  if (auto constant = dyn_cast<Attribute>(value))
    return constant;
  auto result = dyn_cast<OpResult>(cast<Value>(value));
  if (!result || !result.getType().isIntOrIndex() ||
      result.getOwner()->getNumResults() != 1)
    return {};
  if (!known.contains(result)) {
    Attribute constant = foldOp(result.getOwner());
    known[result] = constant;
  }
  return known.lookup(result);
}

Attribute SizeEvaluator::foldOp(Operation *op) {
  if (auto dim = dyn_cast<tensor::DimOp>(op)) {
    std::optional<int64_t> dimension = dim.getConstantIndex();
    return dimension ? foldDim(dim.getSource(), *dimension) : Attribute();
  }
  SmallVector<Attribute> operands = llvm::map_to_vector(
      op->getOperands(), [&](Value operand) { return fold(operand); });
  if (llvm::is_contained(operands, nullptr))
    return {};
  // A folder may change its op.
  OwningOpRef<Operation *> copy = op->clone();
  SmallVector<OpFoldResult> results;
  if (failed(copy.get()->fold(operands, results)) || results.empty())
    return {};
  return fold(results.front());
}

Attribute SizeEvaluator::foldDim(Value tensor, int64_t dimension) {
  OpBuilder builder(tensor.getContext());
  auto type = dyn_cast<RankedTensorType>(tensor.getType());
  if (!type || dimension < 0 || dimension >= type.getRank())
    return {};
  if (auto argument = dyn_cast<BlockArgument>(tensor)) {
    if (argument.getOwner() != &function.front())
      return {};
    const int64_t &size = shapes[argument.getArgNumber()][dimension];
    read.insert(&size);
    return builder.getIndexAttr(size);
  }
  auto result = cast<OpResult>(tensor);
  auto [sizes, isNew] = reified.try_emplace(result.getOwner());
  builder.setInsertionPoint(result.getOwner());
  if (isNew &&
      failed(reifyResultShapes(builder, result.getOwner(), sizes->second)))
    sizes->second.clear();
  if (sizes->second.empty())
    return {};
  return fold(sizes->second[result.getResultNumber()][dimension]);
}
