//===- TypedViews.cpp - Tensors of f4E2M1FN as bytes ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantir/Transforms/TypedViews.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "quantir/Dialect/Ops.h"
#include "quantir/Transforms/TensorBuilder.h"

using namespace mlir;
using namespace quantir;

bool quantir::isTypedView(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor && tensor.getRank() > 0 && !tensor.getEncoding() &&
         isa<Float4E2M1FNType>(tensor.getElementType());
}

static RankedTensorType getPackedType(Value view) {
  return getValuesType(view.getContext(), {.element = Element::E2M1},
                       typeOf(view).getShape());
}

static Value packConstant(TensorBuilder &b, Value view,
                          DenseFPElementsAttr elements) {
  RankedTensorType type = getPackedType(view);
  int64_t k = typeOf(view).getShape().back();
  SmallVector<int8_t> bytes;
  for (auto [index, element] : llvm::enumerate(elements)) {
    uint64_t code = element.bitcastToAPInt().getZExtValue();
    if (index % k % 2 == 0)
      bytes.push_back(static_cast<int8_t>(code));
    else
      bytes.back() = static_cast<int8_t>(bytes.back() | code << 4);
  }
  return arith::ConstantOp::create(
      b, DenseElementsAttr::get(type, ArrayRef(bytes)));
}

static Value pack(TensorBuilder &b, Value view) {
  if (DenseFPElementsAttr elements; matchPattern(view, m_Constant(&elements)))
    return packConstant(b, view, elements);

  Sizes sizes = b.sizes(view);
  Value k = b.index(sizes.back());
  Value one = b.index(1);
  Value last = b.emit<arith::SubIOp>(k, one);
  sizes.back() = getAsOpFoldResult(
      b.emit<arith::ShRUIOp>(b.emit<arith::AddIOp>(k, one), one));
  Type byte = b.getI8Type();
  auto packPair = [&](ValueRange indices, ValueRange) {
    auto read = [&](Value column) {
      SmallVector<Value> at(indices);
      at.back() = column;
      Value code = b.emit<arith::BitcastOp>(b.getI4Type(), b.read(view, at));
      return b.emit<arith::ExtUIOp>(byte, code);
    };
    Value even = b.emit<arith::ShLIOp>(indices.back(), one);
    Value odd = b.emit<arith::MinUIOp>(b.emit<arith::AddIOp>(even, one), last);
    Value low = read(even);
    Value high =
        b.emit<arith::ShLIOp>(read(odd), b.emit<arith::ConstantIntOp>(4, 8));
    Value isAlone = b.emit<arith::CmpIOp>(arith::CmpIPredicate::eq, even, last);
    return b.emit<arith::SelectOp>(isAlone, low,
                                   b.emit<arith::OrIOp>(low, high));
  };
  return b.map({}, b.empty(sizes, byte), packPair);
}

static Value unpack(TensorBuilder &b, Value bytes, RankedTensorType type) {
  Sizes sizes = b.sizes(bytes);
  Value one = b.index(1);
  if (int64_t k = type.getShape().back(); ShapedType::isStatic(k))
    sizes.back() = b.getIndexAttr(k);
  else
    sizes.back() = b.emit<arith::ShLIOp>(b.index(sizes.back()), one);
  auto unpackOne = [&](ValueRange indices, ValueRange) {
    SmallVector<Value> at(indices);
    at.back() = b.emit<arith::ShRUIOp>(indices.back(), one);
    Value low = b.read(bytes, at);
    Value high =
        b.emit<arith::ShRUIOp>(low, b.emit<arith::ConstantIntOp>(4, 8));
    Value isOdd = b.emit<arith::IndexCastUIOp>(b.getI1Type(), indices.back());
    Value code = b.emit<arith::TruncIOp>(
        b.getI4Type(), b.emit<arith::SelectOp>(isOdd, high, low));
    return b.emit<arith::BitcastOp>(type.getElementType(), code);
  };
  return b.map({}, b.empty(sizes, type.getElementType()), unpackOne);
}

/// `known` has the views whose bytes exist already.
static void packOperands(Operation *op, const IRMapping &known) {
  TensorBuilder b(op);
  OpFoldResult k;
  if (auto product = dyn_cast<ScaledMMOp>(op))
    k = product.reifyK(b);
  else
    k = b.size(op->getOperand(0), -1);

  for (OpOperand &operand : op->getOpOperands()) {
    Value view = operand.get();
    if (!isTypedView(view.getType()))
      continue;
    // Bytes would hide a difference of one.
    b.assertEqual(k, b.size(view, -1),
                  op->getName().getStringRef() +
                      ": a typed view must have K columns (rule T4)");
    operand.set(known.contains(view) ? known.lookup(view) : pack(b, view));
  }

  if (auto product = dyn_cast<ScaledMMOp>(op)) {
    if (product.getLhsFormat().getValue().info().bits == 4 &&
        product.getRhsFormat().getValue().info().bits == 4)
      product.getKMutable().assign(b.index(k));
  } else if (auto cast = dyn_cast<DequantizeOp>(op)) {
    int64_t columns = cast.getType().getShape().back();
    if (ShapedType::isDynamic(columns))
      cast.getKMutable().assign(b.index(k));
    else
      b.assertEqual(k, b.getIndexAttr(columns),
                    "quant.dequantize: a typed view must have the result's "
                    "columns (rule T4)");
  }
}

static void packAll(Operation *root, const IRMapping &known) {
  root->walk([&](Operation *op) {
    if (isa<DequantizeOp, LinearOp, ScaledMMOp>(op) &&
        llvm::any_of(op->getOperandTypes(), isTypedView))
      packOperands(op, known);
  });
}

void quantir::packTypedViews(Operation *root) { packAll(root, {}); }

void quantir::packTypedViewsAndArguments(func::FuncOp function) {
  Block &body = function.front();
  TensorBuilder b(&body.front());
  IRMapping known;
  for (BlockArgument argument : body.getArguments()) {
    if (!isTypedView(argument.getType()))
      continue;
    RankedTensorType type = typeOf(argument);
    SmallVector<OpOperand *> uses(llvm::make_pointer_range(argument.getUses()));
    argument.setType(getPackedType(argument));
    function.removeArgAttr(argument.getArgNumber(), kSliceAttrName);
    // It is dead in the end unless other dialects' ops read it.
    Value view = unpack(b, argument, type);
    for (OpOperand *use : uses)
      use->set(view);
    known.map(view, argument);
  }
  function.setType(
      b.getFunctionType(body.getArgumentTypes(), function.getResultTypes()));
  packAll(function, known);
}
