//===- Scalar.cpp - Models of control flow and the scalar unit ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// Ops of upstream dialects mean what MLIR documents. What it calls undefined is
// a fault, and what it calls poison has all bits set.

#include "Core.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

#include <cmath>

using namespace llvm;
using namespace quantir::sim;
using namespace quantir::sim::ascend;

static void setResults(Call &call, SmallVector<ascend::Value> results) {
  for (auto [slot, result] : zip(call.step.results, results))
    call.core.values[slot] = std::move(result);
}

static void runFor(Call &call) {
  ascend::Value index = call.get("lower");
  int64_t upper = call.get("upper").lane, step = call.get("step").lane;
  if (!call.require(step > 0, "has the step {0}", step))
    return;
  SmallVector<ascend::Value> carried = call.getAll("inits");
  call.release(call.step.dyingEarly);
  while (index.lane < upper && !call.failed()) {
    carried.insert(carried.begin(), index);
    carried = call.core.run(call.step.bodies[0], std::move(carried));
    if (AddOverflow(index.lane, step, index.lane))
      break;
  }
  setResults(call, std::move(carried));
}

static void runIf(Call &call) {
  setResults(call,
             call.core.run(call.step.bodies[!call.get("condition").lane], {}));
}

static void constant(Call &call) {
  auto number = dyn_cast<mlir::FloatAttr>(call.step.attributes.get("value"));
  call.setResult(number ? number.getValue().bitcastToAPInt().getZExtValue()
                        : call.getInteger("value", 0));
}

static APInt getBits(Call &call, StringRef operand) {
  const ascend::Value &value = call.get(operand);
  return {value.element->bits, value.element->asUnsigned(value.lane)};
}

static double getNumber(Call &call, StringRef operand) {
  const ascend::Value &value = call.get(operand);
  return value.element->decode(value.lane);
}

static void setNumber(Call &call, double number) {
  call.setResult(call.step.element->encode(number));
}

template <auto Function>
static void onIntegers(Call &call) {
  APInt result = std::invoke(Function, getBits(call, "a"), getBits(call, "b"));
  call.setResult(result.getSExtValue());
}

template <auto Function>
static void divide(Call &call) {
  if (call.require(call.get("b").lane != 0, "divides by zero"))
    onIntegers<Function>(call);
}

template <auto Function, APInt::Rounding Mode>
static APInt rounded(const APInt &a, const APInt &b) {
  return Function(a, b, Mode);
}

using IntegerMethod = APInt (APInt::*)(const APInt &) const;

template <IntegerMethod Method>
static void remainder(Call &call) {
  divide<Method>(call);
}

template <IntegerMethod Method>
static void shift(Call &call) {
  if (getBits(call, "b").uge(call.step.element->bits))
    return call.setResult(kPoisonLane);
  onIntegers<Method>(call);
}

template <auto Function>
static void onFloats(Call &call) {
  setNumber(call, Function(getNumber(call, "a"), getNumber(call, "b")));
}

template <APFloat (*Function)(const APFloat &, const APFloat &)>
static double viaAPFloat(double a, double b) {
  return Function(APFloat(a), APFloat(b)).convertToDouble();
}

static void compareIntegers(Call &call) {
  call.setResult(mlir::arith::applyCmpPredicate(
      cast<mlir::arith::CmpIOp>(call.step.op).getPredicate(),
      getBits(call, "a"), getBits(call, "b")));
}

static void compareFloats(Call &call) {
  call.setResult(mlir::arith::applyCmpPredicate(
      cast<mlir::arith::CmpFOp>(call.step.op).getPredicate(),
      APFloat(getNumber(call, "a")), APFloat(getNumber(call, "b"))));
}

static void floatToInteger(Call &call) {
  double number = std::trunc(getNumber(call, "a"));
  double limit = std::ldexp(1, call.step.element->bits - 1);
  call.setResult(number >= -limit && number < limit ? int64_t(number)
                                                    : kPoisonLane);
}

ArrayRef<Model> ascend::getScalarModels() {
  using APIntOps::RoundingSDiv, APIntOps::RoundingUDiv;
  using enum APInt::Rounding;
  static const Model models[] = {
      {"scf.for", runFor, "lower upper step inits:any*",
       "pipeline.cubeonly pipeline.veconly"},
      {"scf.if", runIf, "condition", "pipeline.cubeonly pipeline.veconly"},

      {"arith.constant", constant, "", "value"},
      {"arith.addi", onIntegers<std::plus{}>, "a b"},
      {"arith.subi", onIntegers<std::minus{}>, "a b"},
      {"arith.muli", onIntegers<std::multiplies{}>, "a b"},
      {"arith.andi", onIntegers<std::bit_and{}>, "a b"},
      {"arith.ori", onIntegers<std::bit_or{}>, "a b"},
      {"arith.xori", onIntegers<std::bit_xor{}>, "a b"},
      {"arith.minsi", onIntegers<APIntOps::smin>, "a b"},
      {"arith.maxsi", onIntegers<APIntOps::smax>, "a b"},
      {"arith.minui", onIntegers<APIntOps::umin>, "a b"},
      {"arith.maxui", onIntegers<APIntOps::umax>, "a b"},
      {"arith.divsi", divide<rounded<RoundingSDiv, TOWARD_ZERO>>, "a b"},
      {"arith.floordivsi", divide<rounded<RoundingSDiv, DOWN>>, "a b"},
      {"arith.ceildivsi", divide<rounded<RoundingSDiv, UP>>, "a b"},
      {"arith.divui", divide<rounded<RoundingUDiv, DOWN>>, "a b"},
      {"arith.ceildivui", divide<rounded<RoundingUDiv, UP>>, "a b"},
      {"arith.remsi", remainder<&APInt::srem>, "a b"},
      {"arith.remui", remainder<&APInt::urem>, "a b"},
      {"arith.shli", shift<&APInt::shl>, "a b"},
      {"arith.shrsi", shift<&APInt::ashr>, "a b"},
      {"arith.shrui", shift<&APInt::lshr>, "a b"},
      {"arith.cmpi", compareIntegers, "a b", "predicate"},
      {"arith.select",
       [](Call &call) {
         setResults(call, {call.get(call.get("condition").lane ? "a" : "b")});
       },
       "condition a:any b:any"},
      {"arith.extsi arith.trunci arith.index_cast arith.bitcast",
       [](Call &call) { call.setResult(call.get("a").lane); }, "a"},
      {"arith.extui arith.index_castui",
       [](Call &call) { call.setResult(getBits(call, "a").getZExtValue()); },
       "a"},

      // A double has so many digits that rounding twice does no harm.
      {"arith.addf", onFloats<std::plus{}>, "a b"},
      {"arith.subf", onFloats<std::minus{}>, "a b"},
      {"arith.mulf", onFloats<std::multiplies{}>, "a b"},
      {"arith.divf", onFloats<std::divides{}>, "a b"},
      {"arith.maximumf", onFloats<viaAPFloat<maximum>>, "a b"},
      {"arith.minimumf", onFloats<viaAPFloat<minimum>>, "a b"},
      {"arith.maxnumf", onFloats<viaAPFloat<maxnum>>, "a b"},
      {"arith.minnumf", onFloats<viaAPFloat<minnum>>, "a b"},
      {"arith.cmpf", compareFloats, "a b", "predicate"},
      {"arith.negf", [](Call &call) { setNumber(call, -getNumber(call, "a")); },
       "a"},
      {"math.sqrt",
       [](Call &call) { setNumber(call, std::sqrt(getNumber(call, "a"))); },
       "a"},
      {"arith.extf arith.truncf arith.sitofp",
       [](Call &call) { setNumber(call, getNumber(call, "a")); }, "a"},
      {"arith.fptosi", floatToInteger, "a"},
  };
  return models;
}
