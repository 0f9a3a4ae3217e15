//===- StorageOps.cpp - From other packings to ours -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Bytecode.h"
#include "Rules.h"

using namespace mlir;

#define GET_OP_CLASSES
#include "quantir/Dialect/StorageOps.cpp.inc"

namespace quantir {

static bool isFieldWidth(uint64_t bits) { return bits == 4 || bits == 8; }

static bool isWordMatrix(Value input) {
  auto type = dyn_cast<RankedTensorType>(input.getType());
  return type && type.getRank() == 2 &&
         (type.getElementType().isSignlessInteger(8) ||
          type.getElementType().isSignlessInteger(32));
}

/// `Op` is the op or its adaptor.
template <typename Op>
static Shape getRepackedShape(Op op) {
  Shape shape = shapeOf(op.getInput());
  Extent &packed = shape[op.getAxis()];
  for (uint64_t bits = op.getBits();
       bits < typeOf(op.getInput()).getElementTypeBitWidth(); bits *= 2)
    packed = packed.twice();
  if (op.getCountAttr())
    packed = op.getCountAttr().getInt();
  if (op.getTransposed())
    std::swap(shape[0], shape[1]);
  shape[1] = shape[1].blocks(8 / op.getResultBits());
  return shape;
}

int64_t RepackOp::getFieldsPerWord() {
  return typeOf(getInput()).getElementTypeBitWidth() / getBits();
}

SmallVector<int64_t> RepackOp::getFieldOrder() {
  if (ArrayAttr order = getOrderAttr())
    return llvm::map_to_vector(
        order.getAsRange<IntegerAttr>(),
        [](IntegerAttr place) { return place.getInt(); });
  return llvm::to_vector(llvm::seq(getFieldsPerWord()));
}

SmallVector<Shape, 1> getResultShapes(RepackOp op) {
  return {getRepackedShape(op)};
}

LogicalResult RepackOp::inferReturnTypeComponents(
    MLIRContext *context, std::optional<Location> loc, Adaptor adaptor,
    SmallVectorImpl<ShapedTypeComponents> &shapes) {
  if (!isWordMatrix(adaptor.getInput()) || adaptor.getAxis() > 1 ||
      !isFieldWidth(adaptor.getBits()) ||
      !isFieldWidth(adaptor.getResultBits()))
    return emitOptionalError(loc, "quant.repack breaks rule R1 or R2");
  shapes.emplace_back(getStaticShape(getRepackedShape(adaptor)),
                      IntegerType::get(context, 8));
  return success();
}

static void checkCount(Checker &checker, RepackOp op, int64_t count) {
  int64_t words = typeOf(op.getInput()).getDimSize(op.getAxis());
  if (!checker.require("R4", ShapedType::isStatic(words),
                       "count is given, but the size along axis is dynamic"))
    return;
  int64_t most = words * op.getFieldsPerWord();
  int64_t least = std::max<int64_t>(most - op.getFieldsPerWord() + 1, 0);
  checker.require("R4", count >= least && count <= most,
                  "count is {0}, but must be from {1} to {2} for {3} words",
                  count, least, most, words);
}

void checkRules(Checker &checker, RepackOp op) {
  checker.plainTensors();
  checker.require("R1", isWordMatrix(op.getInput()),
                  "input is {0}, but must be a matrix of i8 or i32",
                  op.getInput().getType());
  checker.require("R1", op.getAxis() <= 1, "axis is {0}, but must be 0 or 1",
                  op.getAxisAttr().getInt());
  for (IntegerAttr bits : {op.getBitsAttr(), op.getResultBitsAttr()})
    checker.require("R2", isFieldWidth(bits.getInt()),
                    "a field has {0} bits, but must have 4 or 8",
                    bits.getInt());
  auto offset = static_cast<int64_t>(op.getOffset().value_or(0));
  if (!checker.require("R2", offset >= -255 && offset <= 255,
                       "offset is {0}, but must be from -255 to 255", offset))
    return;

  SmallVector<int64_t> sorted = op.getFieldOrder();
  llvm::sort(sorted);
  checker.require("R3", llvm::equal(sorted, llvm::seq(op.getFieldsPerWord())),
                  "order is {0}, but must be a permutation of 0 to {1}",
                  op.getOrderAttr(), op.getFieldsPerWord() - 1);
  if (op.getCountAttr())
    checkCount(checker, op, op.getCountAttr().getInt());
  Type element = op.getType().getElementType();
  if (checker.require("R5", element.isSignlessInteger(8),
                      "result has element type {0}, but must have i8", element))
    checker.shape("R5", {"result", op.getResult()}, getRepackedShape(op),
                  "to hold the input's fields");
}

} // namespace quantir
