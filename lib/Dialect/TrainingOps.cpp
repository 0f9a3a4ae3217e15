//===- TrainingOps.cpp - The casts of a training step ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Bytecode.h"
#include "Rules.h"

using namespace mlir;

#define GET_OP_CLASSES
#include "quantir/Dialect/TrainingOps.cpp.inc"

namespace quantir {

void checkRules(Checker &checker, AmaxOp op) {
  if (!checker.plainTensors() ||
      !checker.rank("V1", {"input", op.getInput()}, 2))
    return;
  if (op.getUnless())
    checker.rank("V1", {"unless", op.getUnless()}, 0);
  checker.rank("V1", {"result", op.getResult()}, 0);
}

SmallVector<Shape, 1> getResultShapes(AmaxOp) { return {Shape()}; }

bool QuantizeBothOp::takesBlocks(const Format &format) {
  return format.scale &&
         llvm::is_contained({16, 32, 64, 128}, format.blockColumns) &&
         (format.blockRows == 1 || format.blockRows == format.blockColumns);
}

void QuantizeBothOp::build(OpBuilder &builder, OperationState &state,
                           const Quantized &floats, bool amax) {
  MLIRContext *context = builder.getContext();
  ArrayRef<int64_t> shape = typeOf(floats.values).getShape();
  SmallVector<Type> types;
  for (std::array sizes :
       {std::array{shape[0], shape[1]}, {shape[1], shape[0]}}) {
    types.push_back(getValuesType(context, floats.format, sizes));
    if (!floats.scale)
      types.push_back(getScaleType(context, floats.format, sizes));
  }
  if (amax)
    types.push_back(RankedTensorType::get({}, builder.getF32Type()));
  build(builder, state, types, floats.values,
        FormatAttr::get(context, floats.format), floats.scale,
        floats.outerScale, amax ? builder.getUnitAttr() : UnitAttr());
}

Quantized QuantizeBothOp::getOrientation(unsigned index) {
  Value stored = getScale();
  ValueRange own = getOutputs().drop_front(stored ? index : 2 * index);
  return {getFormat().getValue(),
          own[0],
          stored ? stored : own[1],
          {},
          getOuterScale()};
}

Value QuantizeBothOp::getLargest() {
  return getAmax() ? getOutputs().back() : Value();
}

static std::array<Shape, 2> getLogicalShapes(QuantizeBothOp op) {
  Shape shape = shapeOf(op.getInput());
  return {shape, {shape[1], shape[0]}};
}

SmallVector<Shape, 1> getResultShapes(QuantizeBothOp op) {
  const Format &format = op.getFormat().getValue();
  SmallVector<Shape, 1> shapes;
  for (const Shape &logical : getLogicalShapes(op)) {
    shapes.push_back(getValuesShape(format, logical));
    if (!op.getScale())
      shapes.push_back(getScaleShape(format, logical));
  }
  if (op.getAmax())
    shapes.emplace_back();
  return shapes;
}

void checkRules(Checker &checker, QuantizeBothOp op) {
  const Format &format = op.getFormat().getValue();
  if (!checker.plainTensors() ||
      !checker.rank("B1", {"input", op.getInput()}, 2))
    return;
  bool isStored = format.isPerTensor() && format.scale == Element::F32;
  checker.require(
      "B2",
      !format.zeroPoint && (isStored || QuantizeBothOp::takesBlocks(format)),
      "quantizes to {0}, but must have no zero point, and one f32 scale or "
      "blocks of 1xB or BxB for a B of 16, 32, 64 or 128",
      nameFormat(format));
  if (isStored)
    checker.present("B2", {"scale", op.getScale()},
                    "one for the tensor must be stored");
  else
    checker.absent("B2", {"scale", op.getScale()},
                   "those of blocks are computed");
  checker.require("B3", format.outer != OuterScale::Row,
                  "{0} has an outer scale per row, but may have one per tensor",
                  nameFormat(format));
  if (format.outer == OuterScale::Tensor)
    checker.present("B3", {"outer_scale", op.getOuterScale()},
                    "it must be stored");
  unsigned results = (isStored ? 2 : 4) + op.getAmax();
  if (!checker.require("B4", op->getNumResults() == results,
                       "has {0} results, but must have {1}",
                       op->getNumResults(), results) ||
      !checker.holds())
    return;
  std::array<Shape, 2> shapes = getLogicalShapes(op);
  checker.parts(op.getRows(), shapes[0], "row values", "row ");
  checker.parts(op.getColumns(), shapes[1], "column values", "column ");
  if (Value largest = op.getLargest();
      largest && checker.rank("B4", {"amax", largest}, 0))
    checker.scalar("B4", {"amax", largest});
}

} // namespace quantir
