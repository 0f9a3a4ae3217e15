//===- CastOps.cpp - Into and out of a format -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Bytecode.h"
#include "Rules.h"
#include "Syntax.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "quantir/Numerics/Kronecker.h"

using namespace mlir;

#define GET_OP_CLASSES
#include "quantir/Dialect/CastOps.cpp.inc"

namespace quantir {

static bool checkHasRows(Checker &checker, StringRef rule,
                         const Named &tensor) {
  return checker.plainTensors() &&
         checker.require(rule, rankOf(tensor.value) > 0,
                         "{0} has rank 0, but must have rank 1 or more",
                         tensor.name);
}

LogicalResult verifyHasRows(std::optional<Location> loc, const Named &tensor) {
  auto type = dyn_cast<RankedTensorType>(tensor.value.getType());
  if (type && type.getRank() > 0)
    return success();
  return emitOptionalError(loc, tensor.name, " has type ",
                           tensor.value.getType(),
                           ", but must be a tensor of rank 1 or more");
}

static bool areCompatible(TypeRange lhs, TypeRange rhs) {
  return llvm::equal(lhs, rhs, [](Type a, Type b) {
    return getElementTypeOrSelf(a) == getElementTypeOrSelf(b) &&
           succeeded(verifyCompatibleShape(a, b));
  });
}

/// The operands of any of the casts, as a tensor that lacks its values.
template <typename Op>
static Quantized getStored(Op op) {
  return {op.getFormat().getValue(), Value(), op.getScale(), op.getZeroPoint(),
          op.getOuterScale()};
}

//===----------------------------------------------------------------------===//
// QuantizeOp
//===----------------------------------------------------------------------===//

static bool computesScale(const Quantized &stored) {
  return stored.format.scale && !stored.scale;
}

static bool computesOuterScale(const Quantized &stored) {
  return stored.format.outer != OuterScale::None && !stored.outerScale;
}

static void checkClipRatio(Checker &checker, Value clipRatio) {
  checker.scalar("Q5", {"clip_ratio", clipRatio});
  APFloat constant(0.0F);
  if (!checker.holds() || !matchPattern(clipRatio, m_ConstantFloat(&constant)))
    return;
  float ratio = constant.convertToFloat();
  checker.require("Q5", ratio > 0 && ratio <= 1,
                  "clip_ratio is {0}, but must be in (0, 1]",
                  spellFloat(ratio));
}

void checkStored(Checker &checker, const Quantized &stored,
                 const Shape &logical, StringRef prefix, Value clipRatio) {
  const Format &format = stored.format;
  bool hasOuterScale = format.outer != OuterScale::None;
  Named scale{(prefix + "scale").str(), stored.scale};
  checker.parts(stored, logical, "", prefix);

  if (format.zeroPoint) {
    std::string reason =
        nameFormat(format) + " has a zero point, so both must be stored";
    checker.present("Q2", scale, reason);
    checker.present("Q2", {(prefix + "zero_point").str(), stored.zeroPoint},
                    reason);
  }
  if (stored.scale && hasOuterScale)
    checker.present("Q3", {(prefix + "outer_scale").str(), stored.outerScale},
                    "a stored " + scale.name + " is relative to it");

  if (!clipRatio)
    return;
  checker.require("Q4", computesScale(stored),
                  "clip_ratio is given, but no scale is computed");
  checker.require("Q4", !hasOuterScale,
                  "clip_ratio is given, but {0} has an outer scale",
                  nameFormat(format));
  checkClipRatio(checker, clipRatio);
}

void checkRules(Checker &checker, QuantizeOp op) {
  if (!checkHasRows(checker, "Q1", {"input", op.getInput()}))
    return;
  Quantized stored = getStored(op);
  Shape logical = shapeOf(op.getInput());
  checkStored(checker, stored, logical, "", op.getClipRatio());

  unsigned results = 1 + computesScale(stored) + computesOuterScale(stored);
  if (!checker.require("Q6", op->getNumResults() == results,
                       "has {0} results, but must have {1}: the values{2}{3}",
                       op->getNumResults(), results,
                       computesScale(stored) ? ", the scale" : "",
                       computesOuterScale(stored) ? ", the outer scale" : ""))
    return;
  Quantized computed{stored.format, op.getValues(), {}, {}, {}};
  if (computesScale(stored))
    computed.scale = op.getComputed().front();
  if (computesOuterScale(stored))
    computed.outerScale = op.getComputed().back();
  checker.parts(computed, logical, "result values", "result ");
}

Quantized QuantizeOp::getQuantized() {
  Quantized quantized = getStored(*this);
  quantized.values = getValues();
  if (computesScale(quantized))
    quantized.scale = getComputed().front();
  if (computesOuterScale(quantized))
    quantized.outerScale = getComputed().back();
  return quantized;
}

SmallVector<Shape, 1> getResultShapes(QuantizeOp op) {
  Quantized stored = getStored(op);
  Shape logical = shapeOf(op.getInput());
  SmallVector<Shape, 1> shapes = {getValuesShape(stored.format, logical)};
  if (computesScale(stored))
    shapes.push_back(getScaleShape(stored.format, logical));
  if (computesOuterScale(stored))
    shapes.push_back(getOuterScaleShape(stored.format, logical));
  return shapes;
}

/// Adds the types of the parts that quantizing `input` computes.
static LogicalResult inferParts(std::optional<Location> loc, Value input,
                                const Quantized &stored,
                                SmallVectorImpl<Type> &types) {
  if (failed(verifyHasRows(loc, {"input", input})))
    return failure();
  RankedTensorType type = typeOf(input);
  MLIRContext *context = input.getContext();
  types.push_back(getValuesType(context, stored.format, type.getShape()));
  if (computesScale(stored))
    types.push_back(getScaleType(context, stored.format, type.getShape()));
  if (computesOuterScale(stored))
    types.push_back(getOuterScaleType(context, stored.format, type.getShape()));
  return success();
}

LogicalResult QuantizeOp::inferReturnTypes(MLIRContext *,
                                           std::optional<Location> loc,
                                           Adaptor adaptor,
                                           SmallVectorImpl<Type> &types) {
  return inferParts(loc, adaptor.getInput(), getStored(adaptor), types);
}

bool QuantizeOp::isCompatibleReturnTypes(TypeRange l, TypeRange r) {
  return areCompatible(l, r);
}

//===----------------------------------------------------------------------===//
// DequantizeOp
//===----------------------------------------------------------------------===//

Quantized DequantizeOp::getQuantized() {
  Quantized quantized = getStored(*this);
  quantized.values = getValues();
  return quantized;
}

LogicalResult DequantizeOp::inferReturnTypeComponents(
    MLIRContext *, std::optional<Location> loc, Adaptor adaptor,
    SmallVectorImpl<ShapedTypeComponents> &shapes) {
  if (failed(verifyHasRows(loc, {"values", adaptor.getValues()})))
    return failure();
  Shape shape = shapeOf(adaptor.getValues());
  if (isPacked(adaptor.getFormat().getValue(), adaptor.getValues()))
    shape.back() = adaptor.getK() ? Extent::ofIndex(adaptor.getK())
                                  : Extent(ShapedType::kDynamic);
  shapes.emplace_back(getStaticShape(shape));
  return success();
}

SmallVector<Shape, 1> getResultShapes(DequantizeOp op) {
  Shape shape = shapeOf(op.getValues());
  if (op.getK())
    shape.back() = Extent::ofIndex(op.getK());
  for (auto [extent, size] : llvm::zip_equal(shape, op.getType().getShape()))
    if (ShapedType::isStatic(size))
      extent = size;
  return {shape};
}

void checkRules(Checker &checker, DequantizeOp op) {
  int64_t rank = rankOf(op.getValues());
  if (!checkHasRows(checker, "D1", {"values", op.getValues()}) ||
      !checker.require(
          "D1", op.getType().getRank() == rank,
          "result has rank {0}, but must have the values' rank {1}",
          op.getType().getRank(), rank))
    return;

  Quantized quantized = op.getQuantized();
  Named k{"k", op.getK()};
  if (!isPacked(quantized.format, quantized.values))
    checker.absent("D2", k, "only packed 4-bit values take it");
  else if (op.getType().isDynamicDim(rank - 1))
    checker.present("D2", k,
                    "the values are 4-bit and the result's K is dynamic");
  else
    checker.absent("D2", k, "the result's K is static");
  checker.size("D2", k);
  if (checker.holds())
    checker.whole(quantized, getResultShapes(op).front(), "values", "");
}

//===----------------------------------------------------------------------===//
// FakeQuantOp
//===----------------------------------------------------------------------===//

void checkRules(Checker &checker, FakeQuantOp op) {
  checker.allowFloatZeroPoints();
  if (checkHasRows(checker, "Q1", {"input", op.getInput()}))
    checkStored(checker, getStored(op), shapeOf(op.getInput()), "", Value());
}

SmallVector<Shape, 1> getResultShapes(FakeQuantOp op) {
  return {shapeOf(op.getInput())};
}

//===----------------------------------------------------------------------===//
// KroneckerQuantOp
//===----------------------------------------------------------------------===//

static bool checkFactor(Checker &checker, const Named &factor) {
  RankedTensorType type = typeOf(factor.value);
  ArrayRef<int64_t> shape = type.getShape();
  return checker.require(
             "K3",
             type.hasStaticShape() && shape.size() == 2 && shape[0] == shape[1],
             "{0} has type {1}, but must be a square matrix of static size",
             factor.name, type) &&
         checker.require("K3", shape[0] >= 1 && shape[0] <= kMaxKroneckerFactor,
                         "{0} has size {1}, but must have 1 to {2}",
                         factor.name, shape[0], kMaxKroneckerFactor);
}

void checkKronecker(Checker &checker, const Format &format, Value input,
                    Value left, Value right) {
  checker.require("K2", isKroneckerFormat(format),
                  "quantizes to {0}, but must give <e2m1, scale = e8m0, block "
                  "= [1, 32]> or <int4, scale = f32, block = [1, all]>",
                  nameFormat(format));
  if (!checkFactor(checker, {"left", left}) ||
      !checkFactor(checker, {"right", right}))
    return;
  int64_t rows = typeOf(left).getDimSize(0);
  int64_t columns = typeOf(right).getDimSize(0);
  Shape required = shapeOf(input);
  required.back() = rows * columns;
  checker.shape("K4", {"input", input}, required,
                "for factors of " + Twine(rows) + " and " + Twine(columns));
}

/// The input's shape, whose K the factors give even where it is dynamic.
static Shape getLogicalShape(KroneckerQuantOp op) {
  Shape shape = shapeOf(op.getInput());
  shape.back() =
      typeOf(op.getLeft()).getDimSize(0) * typeOf(op.getRight()).getDimSize(0);
  return shape;
}

void checkRules(Checker &checker, KroneckerQuantOp op) {
  if (!checkHasRows(checker, "K1", {"input", op.getInput()}))
    return;
  checkKronecker(checker, op.getFormat().getValue(), op.getInput(),
                 op.getLeft(), op.getRight());
  if (op.getClipRatio())
    checkClipRatio(checker, op.getClipRatio());
  if (checker.holds())
    checker.parts(op.getQuantized(), getLogicalShape(op), "result values",
                  "result ");
}

Quantized KroneckerQuantOp::getQuantized() {
  return {getFormat().getValue(), getValues(), getScale(), {}, {}};
}

SmallVector<Shape, 1> getResultShapes(KroneckerQuantOp op) {
  const Format &format = op.getFormat().getValue();
  Shape logical = getLogicalShape(op);
  return {getValuesShape(format, logical), getScaleShape(format, logical)};
}

LogicalResult KroneckerQuantOp::inferReturnTypes(MLIRContext *,
                                                 std::optional<Location> loc,
                                                 Adaptor adaptor,
                                                 SmallVectorImpl<Type> &types) {
  Quantized nothingStored{adaptor.getFormat().getValue(), {}, {}, {}, {}};
  return inferParts(loc, adaptor.getInput(), nothingStored, types);
}

bool KroneckerQuantOp::isCompatibleReturnTypes(TypeRange l, TypeRange r) {
  return areCompatible(l, r);
}

} // namespace quantir
