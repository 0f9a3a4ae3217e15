//===- RowMath.cpp - Norms, activations and softmax as IR -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantir/Codegen/RowMath.h"

#include "FloatBits.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "quantir/Codegen/Numerics.h"

#include <numbers>

using namespace quantir;

Expr quantir::emitRoundThrough(Element element, Expr value) {
  if (element == Element::F32)
    return value;
  auto tile = mlir::dyn_cast<mlir::RankedTensorType>(value.getType());
  if (!tile)
    return emitDecode(element, emitRound(element, value));
  // On Ascend's tiles each op takes a pass and a buffer, and casts are exact.
  mlir::ImplicitLocOpBuilder &builder = value.getBuilder();
  mlir::Type narrow = tile.clone(getStorageType(builder.getContext(), element));
  return Expr(builder, mlir::arith::TruncFOp::create(builder, narrow,
                                                     mlir::Value(value)))
      .toFloat();
}

Expr quantir::emitExp(Expr x) {
  constexpr double kLeast = -87.33;
  constexpr double kMost = 89;
  // Adding it leaves the nearest integer in the low bits.
  constexpr double kRounder = 0x1.8p23;
  // The first part of ln 2 is short, so its multiples are exact.
  constexpr double kLn2High = 0x1.63p-1;
  constexpr double kLn2Low = std::numbers::ln2 - kLn2High;

  Expr bounded = min(kMost, max(kLeast, x));
  Expr shifted = bounded * std::numbers::log2e + kRounder;
  Expr power = shifted - kRounder;
  Expr rest = bounded - power * kLn2High - power * kLn2Low;
  Expr series = x.like(1.0 / 5040);
  for (double factorial : {720, 120, 24, 6, 2, 1, 1})
    series = series * rest + 1 / factorial;
  // 2^128 is no f32, so a positive power is applied in two steps.
  Expr isLarge = x > 0;
  Expr bias = shifted.asInt().like(f32::kBias);
  Expr scale = (shifted.asInt() + select(isLarge, bias - 1, bias))
               << f32::kMantissaBits;
  Expr result = select(isLarge, series + series, series) * scale.asFloat();
  return select(x < kLeast, x.like(0), result);
}

Expr quantir::emitSwiglu(const Swiglu &settings, Expr gate, Expr up) {
  if (std::optional<float> limit = settings.limit) {
    gate = min(*limit, gate);
    up = min(*limit, max(-*limit, up));
  }
  if (settings.shift != 0)
    up = up + settings.shift;
  return gate / (emitExp(gate * -settings.alpha) + 1.0) * up;
}

Expr quantir::emitNormFactor(RmsNormOp op, Expr squares) {
  int64_t length = op.getInput().getType().getShape().back();
  return 1.0 / squareRoot(squares / length + op.getEpsilon().convertToFloat());
}

Expr quantir::emitNormalize(Expr value, Expr factor, Expr weight, Expr bias) {
  value = value * factor * weight;
  return bias ? value + bias : value;
}
