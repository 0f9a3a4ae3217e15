//===- Rows.cpp - Norms and activations -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Rows.h"
#include "Generators.h"
#include "Threads.h"
#include "Widen.h"
#include "quantir/Codegen/RowMath.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::cpu;

/// The memref of an operand that only an `Op` has.
template <typename Op, typename Tensor>
static Value lookup(const StepArguments &arguments, Operation *op,
                    Tensor (Op::*get)()) {
  auto own = dyn_cast<Op>(op);
  return own ? arguments.lookup((own.*get)()) : Value();
}

RowProducer::RowProducer(Emitter &e, const VectorUnit &unit, Operation *op,
                         const StepArguments &arguments, Value sum)
    : e(e), op(op), lanes(2 * unit.lanes),
      input(e, unit, arguments.lookup(op->getOperand(0))),
      weight(getMatrix(e, unit, lookup(arguments, op, &RmsNormOp::getWeight))),
      bias(getMatrix(e, unit, lookup(arguments, op, &RmsNormOp::getBias))),
      residual(
          getMatrix(e, unit, lookup(arguments, op, &RmsNormOp::getResidual))),
      sum(getMatrix(e, unit, sum)),
      up(getMatrix(e, unit, lookup(arguments, op, &SwigluOp::getUp))) {}

/// Also writes the row of the sum.
Expr RowProducer::sumSquares(Expr row) const {
  auto add = [&](Expr at, Expr count, ArrayRef<Expr> squares) -> Exprs {
    Expr values = input.loadFloats(row, at, lanes, count);
    if (residual) {
      Expr codes =
          narrowFloat(input.unit, input.element,
                      values + residual->loadFloats(row, at, lanes, count));
      sum->storeCodes(codes, row, at, count);
      values = widenToFloat(e, input.unit, input.element, codes);
    }
    return {mulAdd(values, values, squares[0])};
  };
  Expr squares = forEachVector(e, e.i64(0), input.columns, lanes,
                               *input.columns.getConstant(),
                               {e.zero(e.floatType(lanes))}, add)[0];
  return foldLanes(squares, 1, operator+).lane(0);
}

Expr RowProducer::normalize(Expr row, Expr column, Expr count,
                            Expr factor) const {
  Expr values = (sum ? *sum : input).loadFloats(row, column, lanes, count);
  Expr weights = weight->loadFloats(e.i64(0), column, lanes, count);
  return emitNormalize(values, factor, weights,
                       bias ? bias->loadFloats(e.i64(0), column, lanes, count)
                            : Expr());
}

Expr RowProducer::activate(Expr row, Expr column, Expr count) const {
  Swiglu settings = cast<SwigluOp>(op).getSettings();
  if (settings.isInterleaved) {
    Expr pairs = input.loadFloats(row, column * 2, 2 * lanes, count * 2);
    Expr gates = pairs.slice(0, lanes, 2);
    return emitSwiglu(settings, gates, pairs.slice(1, lanes, 2));
  }
  Expr gates = input.loadFloats(row, column, lanes, count);
  return emitSwiglu(
      settings, gates,
      up ? up->loadFloats(row, column, lanes, count)
         : input.loadFloats(row, column + input.columns / 2, lanes, count));
}

void RowProducer::emitRow(Expr row, const Matrix &target) const {
  auto norm = dyn_cast<RmsNormOp>(op);
  Expr factor = norm ? emitNormFactor(norm, sumSquares(row)) : Expr();
  auto store = [&](Expr at, Expr count, ArrayRef<Expr>) {
    Expr values =
        norm ? normalize(row, at, count, factor) : activate(row, at, count);
    if (target.element != input.element)
      values = roundThrough(e, input.unit, input.element, values);
    target.storeFloats(values, row, at, count);
    return Exprs();
  };
  forEachVector(e, e.i64(0), target.columns, lanes,
                *target.columns.getConstant(), {}, store);
}

Results cpu::generateRows(KernelBuilder &builder, Operation *op) {
  const VectorUnit &unit = getWidestUnit(builder.getChip());
  return builder.step(
      "rows", SmallVector<Value>(op->getOperands()), builder.emptyResults(),
      [&](Emitter &e, const StepArguments &arguments) {
        RowProducer producer(e, unit, op, arguments,
                             op->getNumResults() == 2 ? arguments.output(1)
                                                      : Value());
        Matrix result(e, unit, arguments.output(0));
        Threads(e, builder.getSymbols())
            .forEach(result.getCount(), result.columns,
                     [&](Expr row) { producer.emitRow(row, result); });
      });
}
