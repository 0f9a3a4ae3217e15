//===- Linear.cpp - The three products of a linear layer ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tape.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::training;

namespace {
/// The input or the weight, as a matrix.
struct Side {
  /// With the parts that are stored for them. No values if it came quantized.
  Quantized floats;
  /// What the forward pass multiplies.
  Quantized rows = {};
  /// Without values, the backward pass reads what `rows` stand for.
  Quantized columns = {};
};

class Layer {
public:
  Layer(Tape &tape, LinearOp op, const Recipe &recipe, StringRef name);

  LogicalResult check(LinearOp op) const;
  Value emitForward(LinearOp op);
  void operator()(TensorBuilder &b, Value gradient) const;

private:
  bool isDelayed(const Quantized &floats) const {
    return recipe.strategy == Strategy::Delayed && floats.format.scale &&
           !floats.scale;
  }
  bool isActive(const Side &side) const;
  void cast(TensorBuilder &b, Side &side, StringRef role, bool needsColumns,
            Value clipRatio = {});
  Quantized getColumns(TensorBuilder &b, const Side &side,
                       const Sizes &sizes) const;

  Tape &tape;
  Recipe recipe;
  std::string name;
  Value input;
  Value weight;
  Value bias;
  Side x;
  Side w;
  Format half;
  Format grads;
  bool needsInputGradient;
  bool needsWeightGradient;
};
} // namespace

Layer::Layer(Tape &tape, LinearOp op, const Recipe &recipe, StringRef name)
    : tape(tape), recipe(recipe), name(name), input(op.getInput()),
      weight(op.getWeight()), bias(op.getBias()),
      x{{getInputFormat(op, recipe), input, op.getInputScale(),
         op.getInputZeroPoint(), op.getInputOuterScale()}},
      w{{recipe.weight, op.getWeight(), op.getWeightScale(),
         op.getWeightZeroPoint(), op.getWeightOuterScale()}},
      half(getInputFormat(op, {})), grads(recipe.grads.value_or(half)) {
  if (op.hasQuantizedWeight())
    w = {{}, w.floats};
  needsInputGradient = isActive(x);
  needsWeightGradient = isActive(w);
}

bool Layer::isActive(const Side &side) const {
  return tape.isActive(side.floats.values) ||
         (recipe.strategy == Strategy::Trainable &&
          (tape.isActive(side.floats.scale) ||
           tape.isActive(side.floats.zeroPoint)));
}

LogicalResult Layer::check(LinearOp op) const {
  auto refuse = [&] { return op.emitOpError("has no gradient: "); };
  if (recipe.transform != Transform::None)
    return refuse() << "its recipe has a transform";
  if (rankOf(op.getWeight()) != 2 &&
      (op.getWeight().getType().getDimSize(0) != 1 || op.getWeightScale() ||
       op.getWeightOuterScale() || (bias && rankOf(bias) != 1)))
    return refuse() << "its weight has batches";
  if (grads.zeroPoint)
    return refuse() << "the format of its gradients has a zero point, which "
                       "nothing stores";
  const Format &inputs = x.floats.format;
  if (rankOf(input) != 2 && !inputs.isPerTensor() &&
      (inputs.blockRows != 1 || x.floats.scale ||
       inputs.outer == OuterScale::Row))
    return refuse() << "the input must be a matrix, since its scales are "
                       "stored for rows or span them";
  for (const Quantized &floats :
       {x.floats, w.floats, Quantized{grads, {}, {}, {}, {}}})
    if (const Format &format = floats.format;
        isDelayed(floats) &&
        (!format.isPerTensor() || format.scale != Element::F32 ||
         format.outer != OuterScale::None))
      return refuse() << "delayed scaling needs one f32 scale for a tensor, "
                         "but the recipe has "
                      << format.describe();
  return success(succeeded(checkFakeQuant(op, "the input", x.floats)) &&
                 succeeded(checkFakeQuant(op, "the weight", w.floats)));
}

/// `tensor` with all but its last dimension joined, and the reverse.
static Value toMatrix(TensorBuilder &b, Value tensor) {
  int64_t rank = rankOf(tensor);
  if (rank == 1)
    return tensor::ExpandShapeOp::create(
        b, typeOf(tensor).clone({1, typeOf(tensor).getDimSize(0)}), tensor,
        ArrayRef<ReassociationIndices>{{0, 1}});
  SmallVector<ReassociationIndices> groups = {
      llvm::to_vector<2>(llvm::seq(rank - 1)), {rank - 1}};
  return rank == 2 ? tensor
                   : tensor::CollapseShapeOp::create(b, tensor, groups);
}

static Value fromMatrix(TensorBuilder &b, Value matrix, Sizes sizes) {
  int64_t rank = std::ssize(sizes);
  if (rank == 2)
    return matrix;
  if (rank == 1)
    return tensor::CollapseShapeOp::create(
        b, matrix, ArrayRef<ReassociationIndices>{{0, 1}});
  sizes.back() = b.size(matrix, 1);
  SmallVector<ReassociationIndices> groups = {
      llvm::to_vector<2>(llvm::seq(rank - 1)), {rank - 1}};
  return b.expand(matrix, groups, sizes);
}

static bool isPacked(const Quantized &side) {
  return side.format.info().bits == 4;
}

static Value multiply(TensorBuilder &b, const Quantized &lhs,
                      const Quantized &rhs, Type element, OpFoldResult k,
                      Value bias = {}) {
  auto type = RankedTensorType::get(
      {typeOf(lhs.values).getDimSize(0), typeOf(rhs.values).getDimSize(0)},
      element);
  return ScaledMMOp::create(
      b, type, lhs.values, getAttr(b, lhs.format), lhs.scale, lhs.zeroPoint,
      lhs.outerScale, rhs.values, getAttr(b, rhs.format), rhs.scale,
      rhs.zeroPoint, rhs.outerScale, /*alpha=*/Value(), bias,
      isPacked(lhs) && isPacked(rhs) ? b.index(k) : Value());
}

void Layer::cast(TensorBuilder &b, Side &side, StringRef role,
                 bool needsColumns, Value clipRatio) {
  const Quantized &floats = side.floats;
  if (!floats.values)
    return;
  // Weight-only layers and stored scales train what the forward pass saw.
  bool isRecast = x.floats.format.scale && !recipe.storesInputScale() &&
                  !floats.scale && !clipRatio;
  Orientations both;
  if (isDelayed(floats) && !clipRatio)
    both =
        castDelayed(b, tape, tape.forward, name + role, floats, recipe.delay);
  else if (isRecast && needsColumns)
    both = castBoth(b, floats);
  else
    both.rows = quantizeIfNeeded(b, floats, clipRatio);
  side.rows = both.rows;
  side.columns = both.columns;
}

Value Layer::emitForward(LinearOp op) {
  TensorBuilder b(op);
  (void)emitK(b, op, recipe);
  x.floats.values = toMatrix(b, input);
  if (w.floats.values)
    w.floats.values = toMatrix(b, weight);
  cast(b, x, ".input", needsWeightGradient, op.getClipRatio());
  cast(b, w, ".weight", needsInputGradient);
  if (w.floats.values && !isDelayed(w.floats))
    for (auto [part, value] : {std::pair("", w.rows.values),
                               {"_scale", w.rows.scale},
                               {"_zero_point", w.rows.zeroPoint},
                               {"_outer_scale", w.rows.outerScale}})
      if (value)
        tape.exports.push_back({name + ".weight" + part, value});
  Value result = multiply(b, x.rows, w.rows, op.getType().getElementType(),
                          b.size(input, -1), bias);
  return b.castShape(fromMatrix(b, result, b.sizes(input)), op.getType());
}

Quantized Layer::getColumns(TensorBuilder &b, const Side &side,
                            const Sizes &sizes) const {
  if (side.columns.values)
    return side.columns;
  const Quantized &rows = side.rows;
  if (!rows.format.scale)
    return {rows.format, b.transpose(rows.values), {}, {}, {}};
  auto type =
      RankedTensorType::get(decomposeMixedValues(sizes).first,
                            getStorageType(b.getContext(), half.element));
  Value k =
      isPacked(rows) && type.isDynamicDim(1) ? b.index(sizes[1]) : Value();
  Value floats =
      DequantizeOp::create(b, type, rows.values, getAttr(b, rows.format),
                           rows.scale, rows.zeroPoint, rows.outerScale, k);
  return {half, b.transpose(floats), {}, {}, {}};
}

void Layer::operator()(TensorBuilder &b, Value gradient) const {
  gradient = toMatrix(b, gradient);
  Type f32 = b.getF32Type();
  OpFoldResult tokens = b.size(gradient, 0), outputs = b.size(gradient, 1);
  if (tape.isActive(bias))
    tape.accumulate(
        b, bias,
        b.generic({{gradient, {0, 1}}}, {b.clear(b.empty(outputs, f32)), {1}},
                  [&](ValueRange, ValueRange in) -> Value {
                    return Expr(b, in[0]).toFloat() + Expr(b, in[1]);
                  }));
  if (!needsInputGradient && !needsWeightGradient)
    return;

  Quantized floats{grads, gradient, {}, {}, {}};
  Orientations dy =
      isDelayed(floats) ? castDelayed(b, tape, tape.backward, name + ".grads",
                                      floats, recipe.delay)
      : needsWeightGradient ? castBoth(b, floats)
                            : Orientations{quantizeIfNeeded(b, floats), {}};
  OpFoldResult inputs = b.size(x.floats.values, 1);
  auto pull = [&](const Side &side, const Quantized &lhs, const Quantized &rhs,
                  OpFoldResult k) {
    // Sums over a block need all the bits.
    Type element =
        side.floats.scale ? f32 : typeOf(side.floats.values).getElementType();
    Value product = b.castShape(multiply(b, lhs, rhs, element, k),
                                typeOf(side.floats.values).clone(element));
    return pullFakeQuant(b, tape, side.floats, product,
                         recipe.strategy == Strategy::Trainable);
  };
  if (needsInputGradient) {
    Value dx = pull(x, dy.rows, getColumns(b, w, {outputs, inputs}), outputs);
    tape.accumulate(b, input, fromMatrix(b, dx, b.sizes(input)));
  }
  if (needsWeightGradient) {
    Value dw = pull(w, dy.columns, getColumns(b, x, {tokens, inputs}), tokens);
    tape.accumulate(b, weight, fromMatrix(b, dw, b.sizes(weight)));
  }
}

FailureOr<Pullback> training::recordLinear(Tape &tape, LinearOp op,
                                           const Recipe &recipe, StringRef name,
                                           Value &result) {
  Layer layer(tape, op, recipe, name);
  if (failed(layer.check(op)))
    return failure();
  result = layer.emitForward(op);
  return Pullback(layer);
}
