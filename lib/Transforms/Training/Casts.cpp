//===- Casts.cpp - Both orientations, and delayed scales ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tape.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "quantir/Codegen/Numerics.h"

#include <limits>

using namespace mlir;
using namespace quantir;
using namespace quantir::training;

/// One f32 from others.
static Value compute(TensorBuilder &b, ValueRange numbers,
                     function_ref<Expr(ArrayRef<Expr>)> body) {
  return b.map(numbers, b.empty({}, b.getF32Type()),
               [&](ValueRange, ValueRange in) -> Value {
                 return body(llvm::map_to_vector(
                     in.drop_back(), [&](Value one) { return Expr(b, one); }));
               });
}

static Value emitAmax(TensorBuilder &b, Value matrix, bool isFinite,
                      Value unless = {}) {
  return AmaxOp::create(b, RankedTensorType::get({}, b.getF32Type()), matrix,
                        unless, isFinite);
}

Orientations training::castBoth(TensorBuilder &b, Quantized floats) {
  const Format &format = floats.format;
  bool hasOneScale = format.isPerTensor() && format.scale == Element::F32 &&
                     format.outer == OuterScale::None;
  if (format.zeroPoint || format.outer == OuterScale::Row ||
      !(hasOneScale || QuantizeBothOp::takesBlocks(format))) {
    Quantized rows = quantizeIfNeeded(b, floats);
    // 16 bits have no blocks, so they can be transposed as they are.
    floats.values = b.transpose(format.scale ? floats.values : rows.values);
    return {rows, quantizeIfNeeded(b, floats)};
  }

  if (hasOneScale && !floats.scale)
    floats.scale =
        compute(b, emitAmax(b, floats.values, /*isFinite=*/false),
                [&](ArrayRef<Expr> in) {
                  return emitBlockScale(format, emitMagnitude(in[0]), {}, {})
                      .code.asFloat();
                });
  if (format.outer == OuterScale::Tensor && !floats.outerScale)
    floats.outerScale =
        compute(b, emitAmax(b, floats.values, /*isFinite=*/true),
                [&](ArrayRef<Expr> in) {
                  return emitOuterScale(format, emitMagnitude(in[0]));
                });
  auto both = QuantizeBothOp::create(b, floats, /*amax=*/false);
  return {both.getRows(), both.getColumns()};
}

static Expr isUsable(Expr amax) { return (amax > 0) & (amax < HUGE_VAL); }

/// The newest amax comes first. One that is not finite is kept as 0, or it
/// would hold the scale still for as long as it stayed.
static Value pushAmax(TensorBuilder &b, Value history, Value amax) {
  return b.generic(
      {{amax, {}}}, {b.empty(b.sizes(history), b.getF32Type()), {0}},
      [&](ValueRange at, ValueRange in) -> Value {
        Expr age(b, b.emit<arith::IndexCastOp>(b.getI32Type(), at[0]));
        Value before =
            b.emit<arith::IndexCastOp>(b.getIndexType(), max(age - 1, 0));
        Expr newest(b, in[0]);
        newest = select(isUsable(newest), newest, newest.like(0));
        return select(eq(age, 0), newest, {b, b.read(history, before)});
      });
}

Orientations training::castDelayed(TensorBuilder &b, Tape &tape, Phase &phase,
                                   const Twine &name, const Quantized &floats,
                                   const Delay &delay) {
  auto take = [&](StringRef part, ArrayRef<int64_t> shape, Type element) {
    return tape.addArgument(phase, name + part,
                            RankedTensorType::get(shape, element));
  };
  auto give = [&](StringRef part, Value value) {
    phase.results.push_back({(name + part).str(), value});
  };
  auto toScale = [&](Expr amax) {
    Expr scale = amax * std::exp2(delay.margin) / floats.format.getLimit();
    return min(max(scale, 0x1p-126), std::numeric_limits<float>::max());
  };
  Value history = take(".history", delay.history, b.getF32Type());
  Value scale = take(".scale", {}, b.getF32Type());

  Quantized stored = floats;
  Value own = emitAmax(b, floats.values, /*isFinite=*/true, scale);
  stored.scale = compute(b, {scale, own}, [&](ArrayRef<Expr> in) {
    return select(in[0] > 0, in[0],
                  select(in[1] > 0, toScale(in[1]), in[1].like(1)));
  });
  auto both = QuantizeBothOp::create(b, stored, /*amax=*/true);

  Value amax = both.getLargest();
  history = pushAmax(b, history, amax);
  give(".history", history);
  SmallVector<Value> numbers = {scale, amax, amax};
  if (delay.amax == AmaxRule::Max)
    numbers.back() =
        b.generic({{history, {0}}}, {b.clear(b.empty({}, b.getF32Type())), {}},
                  [&](ValueRange, ValueRange in) -> Value {
                    return max(Expr(b, in[0]), Expr(b, in[1]));
                  });
  if (delay.interval > 1)
    numbers.push_back(b.map(
        take(".step", {}, b.getI32Type()), b.empty({}, b.getI32Type()),
        [&](ValueRange, ValueRange in) -> Value {
          Expr step(b, in[0]);
          return select(step < delay.interval - 1, step + 1, step.like(0));
        }));
  give(".scale", compute(b, numbers, [&](ArrayRef<Expr> in) {
         Expr next = select(isUsable(in[1]), toScale(in[2]), in[0]);
         return delay.interval == 1
                    ? next
                    : select((in[0] > 0) & ne(in[3], 0), in[0], next);
       }));
  if (delay.interval > 1)
    give(".step", numbers.back());
  return {both.getRows(), both.getColumns()};
}
