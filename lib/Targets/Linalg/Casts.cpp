//===- Casts.cpp - Lowers quantize and dequantize -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Lowerings.h"
#include "Storage.h"
#include "quantir/Codegen/Numerics.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::to_linalg;

static Expr toFloat(Expr integer) {
  return integer ? integer.toFloat() : Expr();
}

/// The largest `magnitude` in each block of `input`, in the shape of `table`.
/// As in a pooling op, a window without contents bounds the inner loops.
static Value reduceBlocks(TensorBuilder &b, Value input,
                          const BlockShape &block, Value table,
                          Expr (*magnitude)(Expr)) {
  Sizes sizes = b.sizes(input);
  Sizes window;
  for (auto [size, extent] : llvm::zip_equal(sizes, block))
    if (extent != 1)
      window.push_back(extent == Format::kAll ? size : b.getIndexAttr(extent));

  unsigned outerLoops = rankOf(table);
  auto body = [&](ValueRange loops, ValueRange in) -> Value {
    SmallVector<Value> at;
    unsigned inner = outerLoops;
    for (auto [dimension, extent] : llvm::enumerate(block)) {
      if (extent == 1 || extent == Format::kAll) {
        at.push_back(loops[extent == 1 ? dimension : inner++]);
        continue;
      }
      Expr index = Expr(b, loops[dimension]) * extent + Expr(b, loops[inner++]);
      // A partial block repeats its last element, which changes no maximum.
      std::optional<int64_t> size = getConstantIntValue(sizes[dimension]);
      if (!size || *size % extent != 0)
        index = min(index, Expr(b, b.index(sizes[dimension])) - 1);
      at.push_back(index);
    }
    return max(magnitude(toF32(b, b.read(input, at))), Expr(b, in.back()));
  };
  Value zeros = b.clear(b.empty(b.sizes(table), b.getI32Type()));
  return b.generic(
      {{b.empty(window, b.getI1Type()), loopRange(outerLoops, window.size())}},
      {zeros, loopRange(0, outerLoops)}, body);
}

static Value computeOuterScale(TensorBuilder &b, const Quantized &floats,
                               Value output) {
  BlockShape block = getOuterBlockShape(floats.format, rankOf(floats.values));
  Value amax =
      reduceBlocks(b, floats.values, block, output, emitFiniteMagnitude);
  return b.map(amax, output, [&](ValueRange, ValueRange in) -> Value {
    return emitOuterScale(floats.format, {b, in[0]});
  });
}

/// Gives the scales, and the multipliers that go with them.
static std::pair<Value, Value> computeScales(TensorBuilder &b,
                                             const Quantized &floats,
                                             Value clipRatio, Value output) {
  BlockShape block = getBlockShape(floats.format, rankOf(floats.values));
  Value amax = reduceBlocks(b, floats.values, block, output, emitMagnitude);
  auto scaleAt = [&](ValueRange at, Value largest) {
    // Blocks under an outer scale per row have one row, so `at` finds it.
    Expr outer = floats.format.outer == OuterScale::Row
                     ? ElementReader(b, floats, at).outerScale()
                     : readScalar(b, floats.outerScale);
    return emitBlockScale(floats.format, {b, largest}, outer,
                          readScalar(b, clipRatio));
  };
  Value scales = b.map(amax, output, [&](ValueRange at, ValueRange in) {
    return fromCode(scaleAt(at, in[0]).code, in[1].getType());
  });
  Value multipliers = b.map(amax, b.empty(b.sizes(output), b.getF32Type()),
                            [&](ValueRange at, ValueRange in) -> Value {
                              return scaleAt(at, in[0]).multiplier;
                            });
  return {scales, multipliers};
}

/// The code of one element, under `multipliers` or else the stored scale.
static Expr quantizeElement(TensorBuilder &b, const Quantized &floats,
                            Value multipliers, ValueRange at) {
  const Format &format = floats.format;
  ElementReader reader(b, floats, at);
  Expr value = toF32(b, b.read(floats.values, at));
  if (multipliers)
    return emitQuantize(format, value, reader.blockEntry(multipliers));
  Expr multiplier;
  if (floats.scale) {
    Expr scale = reader.scaleCode();
    multiplier = emitMultiplier(format, scale, reader.outerScale());
  }
  return emitQuantizeStored(format, value, multiplier,
                            toFloat(reader.zeroPoint()));
}

/// The two codes of the byte `at`. An odd row ends in a zero.
static Expr quantizePair(TensorBuilder &b, const Quantized &floats,
                         Value multipliers, ValueRange at, OpFoldResult k) {
  SmallVector<Value> position(at);
  Expr even = Expr(b, at.back()) * 2;
  position.back() = even;
  Expr low = quantizeElement(b, floats, multipliers, position);

  std::optional<int64_t> knownK = getConstantIntValue(k);
  Expr isPresent;
  position.back() = even + 1;
  if (!knownK || *knownK % 2 != 0) {
    Expr odd(b, position.back());
    isPresent = odd < Expr(b, b.index(k));
    position.back() = select(isPresent, odd, even);
  }
  Expr high = quantizeElement(b, floats, multipliers, position);
  if (isPresent)
    high = select(isPresent, high, high.like(0));
  return low | high << 4;
}

Results to_linalg::quantize(TensorBuilder &b, Quantized floats, Value clipRatio,
                            ValueRange outputs) {
  Results results(outputs);
  if (floats.format.outer != OuterScale::None && !floats.outerScale)
    results.back() = floats.outerScale =
        computeOuterScale(b, floats, outputs.back());
  Value multipliers;
  if (floats.format.scale && !floats.scale)
    std::tie(results[1], multipliers) =
        computeScales(b, floats, clipRatio, outputs[1]);

  OpFoldResult k = b.size(floats.values, -1);
  results[0] = b.map({}, outputs[0], [&](ValueRange at, ValueRange in) {
    Expr code = floats.format.info().bits == 4
                    ? quantizePair(b, floats, multipliers, at, k)
                    : quantizeElement(b, floats, multipliers, at);
    return fromCode(code, in[0].getType());
  });
  return results;
}

Results to_linalg::lower(TensorBuilder &b, QuantizeOp op, ValueRange outputs) {
  return quantize(b,
                  {op.getFormatAttr().getValue(), op.getInput(), op.getScale(),
                   op.getZeroPoint(), op.getOuterScale()},
                  op.getClipRatio(), outputs);
}

Results to_linalg::lower(TensorBuilder &b, DequantizeOp op,
                         ValueRange outputs) {
  Quantized parts = op.getQuantized();
  return {b.map({}, outputs[0], [&](ValueRange at, ValueRange in) {
    ElementReader reader(b, parts, at);
    Expr code = reader.code();
    Expr zeroPoint = toFloat(reader.zeroPoint());
    Expr scale = reader.scale();
    return fromF32(emitDequantize(parts.format, code, zeroPoint, scale,
                                  reader.outerScale()),
                   in[0].getType());
  })};
}

static Value computeAmax(TensorBuilder &b, Value input, bool isFinite,
                         Value unless, Value output) {
  Value amax = reduceBlocks(b, input, BlockShape(2, Format::kAll), output,
                            isFinite ? emitFiniteMagnitude : emitMagnitude);
  return b.map(amax, output, [&](ValueRange, ValueRange in) -> Value {
    Expr largest = Expr(b, in[0]).asFloat();
    return unless ? select(readScalar(b, unless) > 0, largest.like(0), largest)
                  : largest;
  });
}

Results to_linalg::lower(TensorBuilder &b, AmaxOp op, ValueRange outputs) {
  return {computeAmax(b, op.getInput(), op.getFinite(), op.getUnless(),
                      outputs[0])};
}

Results to_linalg::lower(TensorBuilder &b, QuantizeBothOp op,
                         ValueRange outputs) {
  Value input = op.getInput();
  Results results;
  for (Value floats : {input, b.transpose(input)})
    llvm::append_range(results, quantize(b,
                                         {op.getFormatAttr().getValue(),
                                          floats,
                                          op.getScale(),
                                          {},
                                          op.getOuterScale()},
                                         /*clipRatio=*/{},
                                         outputs.slice(results.size(),
                                                       op.getScale() ? 1 : 2)));
  if (op.getAmax())
    results.push_back(
        computeAmax(b, input, /*isFinite=*/false, {}, outputs.back()));
  return results;
}
