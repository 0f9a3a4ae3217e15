//===- TensorBuilder.cpp - Builds linalg ops on tensors -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantir/Transforms/TensorBuilder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace quantir;

Loops quantir::loopRange(unsigned first, unsigned count) {
  return llvm::to_vector(llvm::seq(first, first + count));
}

void quantir::resolveSizes(Operation *op) {
  OpBuilder builder(op);
  ReifiedRankedShapedTypeDims shapes;
  for (OpResult result : op->getResults())
    for (Operation *user : llvm::make_early_inc_range(result.getUsers())) {
      auto size = dyn_cast<tensor::DimOp>(user);
      if (!size || size.getSpeculatability() != Speculation::Speculatable)
        continue;
      if (shapes.empty() && failed(reifyResultShapes(builder, op, shapes)))
        return;
      size.replaceAllUsesWith(getValueOrCreateConstantIndexOp(
          builder, op->getLoc(),
          shapes[result.getResultNumber()][*size.getConstantIndex()]));
      size.erase();
    }
}

Value TensorBuilder::index(int64_t number) {
  return arith::ConstantIndexOp::create(*this, number);
}

Value TensorBuilder::index(OpFoldResult size) {
  return getValueOrCreateConstantIndexOp(*this, getLoc(), size);
}

OpFoldResult TensorBuilder::size(Value tensor, int64_t dimension) {
  if (dimension < 0)
    dimension += rankOf(tensor);
  return tensor::getMixedSize(*this, getLoc(), tensor, dimension);
}

Sizes TensorBuilder::sizes(Value tensor) {
  return tensor::getMixedSizes(*this, getLoc(), tensor);
}

void TensorBuilder::assertEqual(OpFoldResult lhs, OpFoldResult rhs,
                                const Twine &message) {
  if (isEqualConstantIntOrValue(lhs, rhs))
    return;
  Value left = index(lhs);
  Value right = index(rhs);
  Value equal = emit<arith::CmpIOp>(arith::CmpIPredicate::eq, left, right);
  cf::AssertOp::create(*this, equal, message.str());
}

Value TensorBuilder::empty(ArrayRef<OpFoldResult> sizes, Type element) {
  return tensor::EmptyOp::create(*this, sizes, element);
}

Value TensorBuilder::clear(Value tensor) {
  Value zero = arith::ConstantOp::create(
      *this, getZeroAttr(typeOf(tensor).getElementType()));
  return linalg::FillOp::create(*this, zero, tensor).getResult(0);
}

Value TensorBuilder::read(Value tensor, ValueRange indices) {
  return tensor::ExtractOp::create(*this, tensor, indices);
}

Value TensorBuilder::castFloats(Value tensor, Type element) {
  if (typeOf(tensor).getElementType() == element)
    return tensor;
  return map(
      tensor, empty(sizes(tensor), element),
      [&](ValueRange, ValueRange in) { return castFloat(in[0], element); });
}

Value TensorBuilder::transpose(Value matrix) {
  Value output = empty({size(matrix, 1), size(matrix, 0)},
                       typeOf(matrix).getElementType());
  return linalg::TransposeOp::create(*this, matrix, output,
                                     ArrayRef<int64_t>{1, 0})
      ->getResult(0);
}

Value TensorBuilder::expand(Value tensor, ArrayRef<ReassociationIndices> groups,
                            const Sizes &sizes) {
  // Each side must know as much about the sizes as the other.
  RankedTensorType type =
      typeOf(tensor).clone(decomposeMixedValues(sizes).first);
  tensor = castShape(tensor,
                     tensor::CollapseShapeOp::inferCollapsedType(type, groups));
  return tensor::ExpandShapeOp::create(*this, type, tensor, groups, sizes);
}

Value TensorBuilder::castShape(Value tensor, Type type) {
  if (tensor.getType() == type)
    return tensor;
  return tensor::CastOp::create(*this, type, tensor);
}

Value TensorBuilder::castFloat(Value scalar, Type type) {
  return convertScalarToDtype(*this, getLoc(), scalar, type,
                              /*isUnsignedCast=*/false);
}

static SmallVector<AffineMap> getIndexingMaps(MLIRContext *context,
                                              ArrayRef<Indexed> operands) {
  unsigned count = 0;
  for (const Indexed &operand : operands)
    for (unsigned loop : operand.loops)
      count = std::max(count, loop + 1);
  return llvm::map_to_vector(operands, [&](const Indexed &operand) {
    return AffineMap::getMultiDimMapWithTargets(count, operand.loops, context);
  });
}

Value TensorBuilder::generic(ArrayRef<Indexed> inputs, const Indexed &output,
                             Body body) {
  SmallVector<Indexed> operands(inputs);
  operands.push_back(output);
  SmallVector<AffineMap> maps = getIndexingMaps(getContext(), operands);
  SmallVector<utils::IteratorType> iterators(maps.back().getNumDims(),
                                             utils::IteratorType::reduction);
  for (unsigned loop : output.loops)
    iterators[loop] = utils::IteratorType::parallel;

  auto buildBody = [&](OpBuilder &nested, Location, ValueRange elements) {
    InsertionGuard guard(*this);
    setInsertionPointToEnd(nested.getInsertionBlock());
    SmallVector<Value> indices;
    for (size_t loop = 0; loop < iterators.size(); ++loop)
      indices.push_back(linalg::IndexOp::create(*this, loop));
    linalg::YieldOp::create(*this, body(indices, elements));
  };
  SmallVector<Value> tensors = llvm::map_to_vector(
      inputs, [](const Indexed &input) { return input.tensor; });
  auto op =
      linalg::GenericOp::create(*this, output.tensor.getType(), tensors,
                                output.tensor, maps, iterators, buildBody);
  // Most bodies use only some of the indices.
  for (Operation &nested :
       llvm::make_early_inc_range(llvm::reverse(*op.getBody())))
    if (isOpTriviallyDead(&nested))
      nested.erase();
  return op.getResult(0);
}

Value TensorBuilder::map(ValueRange inputs, Value output, Body body) {
  Loops loops = loopRange(0, rankOf(output));
  SmallVector<Indexed> operands;
  for (Value input : inputs)
    operands.push_back({input, loops});
  return generic(operands, {output, loops}, body);
}

Value TensorBuilder::contract(const Indexed &lhs, const Indexed &rhs,
                              const Indexed &output) {
  ArrayAttr maps =
      getAffineMapArrayAttr(getIndexingMaps(getContext(), {lhs, rhs, output}));
  return linalg::ContractOp::create(*this, output.tensor.getType(),
                                    ValueRange{lhs.tensor, rhs.tensor},
                                    output.tensor, maps)
      .getResult(0);
}
