//===- RowOps.cpp - Float arithmetic between products ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Bytecode.h"
#include "Rules.h"

using namespace mlir;

#define GET_OP_CLASSES
#include "quantir/Dialect/RowOps.cpp.inc"

namespace quantir {

void checkRules(Checker &checker, RmsNormOp op) {
  Named input{"input", op.getInput()};
  checker.plainTensors();
  if (!checker.staticSize("N1", input, -1, kMaxRowLength))
    return;
  Shape shape = shapeOf(input.value);
  for (const Named &row :
       {Named{"weight", op.getWeight()}, {"bias", op.getBias()}})
    checker.shape("N2", row, {shape.back()}, "to match a row of the input");
  checker.like("N2", {"residual", op.getResidual()}, input, shape);
  if (op.getResidual())
    checker.present("N3", {"the second result", op.getSum()},
                    "there is a residual");
  else
    checker.absent("N3", {"a second result", op.getSum()},
                   "there is no residual");
  checker.like("N3", {"result", op.getResult()}, input, shape);
  checker.like("N3", {"sum", op.getSum()}, input, shape);
  APFloat epsilon = op.getEpsilon();
  checker.require("N4", epsilon.isFinite() && !epsilon.isNegative(),
                  "epsilon is {0}, but must be finite and not negative",
                  op.getEpsilonAttr());
}

SmallVector<Shape, 1> getResultShapes(RmsNormOp op) {
  return SmallVector<Shape, 1>(op->getNumResults(), shapeOf(op.getInput()));
}

void checkActivation(Checker &checker, Operation *op) {
  for (StringRef name : {"limit", "alpha", "shift"})
    if (auto number = op->getAttrOfType<FloatAttr>(name))
      checker.require("S4",
                      number.getValue().isFinite() &&
                          (name != "limit" || number.getValueAsDouble() > 0),
                      "{0} is {1}, but must be finite{2}", name, number,
                      name == "limit" ? " and positive" : "");
}

Swiglu SwigluOp::getSettings() {
  auto read = [](FloatAttr number) -> std::optional<float> {
    if (!number)
      return std::nullopt;
    return number.getValue().convertToFloat();
  };
  return {getInterleaved(), read(getLimitAttr()),
          read(getAlphaAttr()).value_or(1), read(getShiftAttr()).value_or(0)};
}

SmallVector<Shape, 1> getResultShapes(SwigluOp op) {
  Shape shape = shapeOf(op.getInput());
  if (!op.getUp())
    shape.back() = shape.back().blocks(2);
  return {shape};
}

void checkRules(Checker &checker, SwigluOp op) {
  Named input{"input", op.getInput()};
  checker.plainTensors();
  if (!checker.staticSize("S1", input, -1, 2 * kMaxRowLength))
    return;
  Shape shape = shapeOf(input.value);
  checker.like("S2", {"up", op.getUp()}, input, shape);
  if (op.getInterleaved())
    checker.absent("S2", {"up", op.getUp()}, "the input is interleaved");
  checker.require("S2", op.getUp() || shape.back().getStatic() % 2 == 0,
                  "input has rows of {0}, but must hold as many gates as ups",
                  shape.back().getStatic());
  checker.like("S3", {"result", op.getResult()}, input, getResultShapes(op)[0]);
  checkActivation(checker, op);
}

} // namespace quantir
