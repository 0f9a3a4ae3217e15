//===- FakeQuant.cpp - Straight-through and LSQ gradients -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tape.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "quantir/Codegen/Numerics.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::training;

/// A block's extent in each dimension; kAll where one block spans it.
static SmallVector<int64_t> getBlock(const Quantized &floats) {
  const Format &format = floats.format;
  ArrayRef<int64_t> shape = typeOf(floats.values).getShape();
  SmallVector<int64_t> block(shape.size(),
                             format.isPerTensor() ? Format::kAll : 1);
  block.back() = format.blockColumns;
  if (block.size() > 1)
    block.end()[-2] = format.blockRows;
  for (auto [extent, size] : llvm::zip_equal(block, shape))
    if (extent > 1 && size > 0 && size <= extent)
      extent = Format::kAll;
  return block;
}

LogicalResult training::checkFakeQuant(Operation *op, StringRef name,
                                       const Quantized &floats) {
  if (!floats.scale)
    return success();
  if (floats.format.scale != Element::F32 || floats.outerScale)
    return op->emitOpError() << "has no gradient: the stored scale of " << name
                             << " must be f32 and have no outer scale";
  for (auto [extent, size] :
       llvm::zip_equal(getBlock(floats), typeOf(floats.values).getShape()))
    if (extent > 1 && (ShapedType::isDynamic(size) || size % extent != 0))
      return op->emitOpError() << "has no gradient: " << name
                               << " has stored scales for blocks of " << extent
                               << ", which must divide a static size";
  return success();
}

namespace {
/// A tensor with a dimension for its blocks and one within them, wherever it
/// has both. Its scales then follow some of the loops.
struct BlockView {
  BlockView(TensorBuilder &b, const Quantized &floats);

  Indexed split(Value tensor) const {
    if (sizes.size() != rankOf(tensor))
      tensor = b.expand(tensor, groups, sizes);
    return {tensor, loopRange(0, sizes.size())};
  }
  Value join(Value tensor) const {
    return sizes.size() == groups.size()
               ? tensor
               : tensor::CollapseShapeOp::create(b, tensor, groups);
  }
  /// A table with an entry for each block, without its sizes of one.
  Indexed squeeze(Value table) const {
    table = b.castShape(table, getTableType(table));
    return {rankOf(table) == blockLoops.size()
                ? table
                : tensor::CollapseShapeOp::create(b, table, tableGroups),
            blockLoops};
  }
  Value unsqueeze(Value entries, Value table) const {
    if (rankOf(table) == blockLoops.size())
      return entries;
    table = b.castShape(table, getTableType(table));
    return b.expand(entries, tableGroups, b.sizes(table));
  }
  RankedTensorType getTableType(Value table) const {
    SmallVector<int64_t> shape(typeOf(table).getShape());
    for (auto [dimension, size] : llvm::enumerate(shape))
      if (blockLoops.empty() || block[dimension] == Format::kAll)
        size = 1;
    return typeOf(table).clone(shape);
  }

  TensorBuilder &b;
  SmallVector<int64_t> block;
  Sizes sizes;
  SmallVector<ReassociationIndices> groups;
  SmallVector<ReassociationIndices> tableGroups;
  Loops blockLoops;
};
} // namespace

BlockView::BlockView(TensorBuilder &b, const Quantized &floats)
    : b(b), block(getBlock(floats)) {
  ReassociationIndices pending;
  for (auto [dimension, extent, size] :
       llvm::enumerate(block, b.sizes(floats.values))) {
    auto loop = static_cast<int64_t>(sizes.size());
    groups.push_back({loop});
    sizes.push_back(size);
    if (extent > 1) {
      sizes.back() = b.getIndexAttr(*getConstantIntValue(size) / extent);
      sizes.push_back(b.getIndexAttr(extent));
      groups.back().push_back(loop + 1);
    }
    pending.push_back(static_cast<int64_t>(dimension));
    if (extent != Format::kAll) {
      blockLoops.push_back(loop);
      tableGroups.push_back(std::exchange(pending, {}));
    }
  }
  if (!tableGroups.empty())
    llvm::append_range(tableGroups.back(), pending);
}

namespace {
/// What one element adds to each gradient.
struct Terms {
  Expr input;
  Expr scale;
  Expr zeroPoint;
};
} // namespace

/// As PyTorch's learnable fake-quantize, which tests the range after rounding.
static Terms getTerms(TensorBuilder &b, const Format &format, ValueRange in) {
  const ElementInfo &info = format.info();
  Expr gradient = Expr(b, in[0]).toFloat();
  Expr scale(b, in[2]);
  Expr scaled = Expr(b, in[1]).toFloat() * (1.0 / scale);
  Expr zero = scale.like(0);
  Expr shift = format.zeroPoint ? Expr(b, in[3]) : zero;
  if (format.zeroPoint)
    shift = shift.getType().isF32() ? roundZeroPoint(format, shift)
                                    : shift.sext(32).toFloat();

  Expr rounded = scaled;
  if (info.isInteger() && format.getRounding() == Rounding::NearestEven)
    rounded = {b, b.emit<math::RoundEvenOp>(Value(scaled))};
  else if (info.isInteger())
    rounded = {b, b.emit<math::RoundOp>(Value(scaled))};
  // A float within half a step of the largest rounds to it.
  double slack = info.isInteger()
                     ? 0
                     : std::ldexp(0.5, info.maxExponent() -
                                           static_cast<int>(info.mantissaBits));
  Expr isLow = rounded + shift < info.lowest - slack;
  Expr isOutside = isLow | (rounded + shift > info.largest + slack);
  if (!info.isInteger())
    rounded =
        emitDecode(format.element,
                   emitEncode(format.element, format.getRounding(), scaled));
  Expr bound =
      select(isLow, zero.like(info.lowest), zero.like(info.largest)) - shift;
  return {select(isOutside, zero, gradient),
          gradient * select(isOutside, bound, rounded - scaled),
          select(isOutside, zero - gradient * scale, zero)};
}

static Value sumBlocks(const BlockView &view, ArrayRef<Indexed> inputs,
                       function_ref<Expr(ValueRange)> getTerm) {
  TensorBuilder &b = view.b;
  auto sum = [&](ArrayRef<Indexed> operands, const Loops &loops, auto get) {
    auto sizes = llvm::map_to_vector(
        loops, [&](unsigned loop) { return view.sizes[loop]; });
    return b.generic(operands, {b.clear(b.empty(sizes, b.getF32Type())), loops},
                     [&](ValueRange, ValueRange in) -> Value {
                       return get(in) + Expr(b, in.back());
                     });
  };
  if (!view.blockLoops.empty() || view.sizes.size() == 1)
    return sum(inputs, view.blockLoops, getTerm);
  // Columns first: they can be summed side by side, and lose fewer bits.
  Value columns = sum(inputs, loopRange(view.sizes.size() - 1, 1), getTerm);
  return sum({{columns, {0}}}, {},
             [&](ValueRange in) { return Expr(b, in[0]); });
}

/// Multiplies by 1 / sqrt(elements in a block * the largest element).
static Value applyFactor(const BlockView &view, const Format &format,
                         Value sums) {
  TensorBuilder &b = view.b;
  return b.map(sums, b.empty(b.sizes(sums), b.getF32Type()),
               [&](ValueRange, ValueRange in) -> Value {
                 Expr sum(b, in[0]);
                 Expr count = sum.like(format.info().largest);
                 for (auto [loop, size] : llvm::enumerate(view.sizes))
                   if (!llvm::is_contained(view.blockLoops, loop))
                     count = count * Expr(b, b.emit<arith::IndexCastOp>(
                                                 b.getI32Type(), b.index(size)))
                                         .toFloat();
                 return sum / squareRoot(max(count, 1));
               });
}

Value training::pullFakeQuant(TensorBuilder &b, Tape &tape,
                              const Quantized &floats, Value gradient,
                              bool learns) {
  if (!floats.scale)
    return gradient;
  BlockView view(b, floats);
  SmallVector<Indexed> inputs = {view.split(gradient),
                                 view.split(floats.values),
                                 view.squeeze(floats.scale)};
  if (floats.zeroPoint)
    inputs.push_back(view.squeeze(floats.zeroPoint));
  for (auto [parameter, term] : {std::pair(floats.scale, &Terms::scale),
                                 {floats.zeroPoint, &Terms::zeroPoint}}) {
    if (!learns || !tape.isActive(parameter))
      continue;
    Value sums = sumBlocks(view, inputs, [&](ValueRange in) {
      return getTerms(b, floats.format, in).*term;
    });
    if (tape.scalesGradients)
      sums = applyFactor(view, floats.format, sums);
    tape.accumulate(b, parameter, view.unsqueeze(sums, parameter));
  }
  Type element = typeOf(floats.values).getElementType();
  return view.join(b.generic(
      inputs, {b.empty(view.sizes, element), inputs[0].loops},
      [&](ValueRange, ValueRange in) {
        return b.castFloat(getTerms(b, floats.format, in).input, element);
      }));
}
