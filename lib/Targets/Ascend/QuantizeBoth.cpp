//===- QuantizeBoth.cpp - A matrix and its transpose in one pass ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Kernels.h"
#include "Quantize.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "quantir/Codegen/Numerics.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::ascend;

/// The side of the square that a core holds. It holds whole blocks.
constexpr int64_t kSide = 128;
/// Keeps the slices of a 16-bit square on 32-byte lines.
constexpr int64_t kLeastColumns = 16;
/// The vendor's passes copy slices, which the count of UB does not foresee.
constexpr int64_t kStripLanes = kMostLanes / 2;
constexpr int64_t kVariants = 5;

namespace {
/// Casts a held square in one orientation, in strips that are one block wide.
class Caster {
public:
  Caster(Core &core, const Quantized &output, const RowShape &shape,
         bool isStored, bool isTurned, int64_t variant);

  /// `top` and `left` are the square's corner in this orientation. `largest` is
  /// empty, or an amax that is raised to the square's.
  Exprs cast(Expr square, Expr top, Expr left, ArrayRef<Expr> largest) const;

private:
  Expr read(Expr square, Expr down, Expr across) const;
  Expr findMultiplier(const Panel &panel, Expr amax) const;
  Exprs castPanel(const Panel &panel, function_ref<Expr(Expr)> readStrip,
                  ArrayRef<Expr> largest) const;

  Emitter &e;
  const Quantized &output;
  bool isStored;
  bool isTurned;
  PanelTiling tiling;
  /// Of a panel.
  int64_t width;
  int64_t height;
};
} // namespace

Caster::Caster(Core &core, const Quantized &output, const RowShape &shape,
               bool isStored, bool isTurned, int64_t variant)
    : e(core.e), output(output), isStored(isStored), isTurned(isTurned),
      tiling(core, {shape, output.format.blockRows, output.format.blockColumns},
             variant),
      width(isStored ? kSide : output.format.blockColumns),
      height(output.format.blockRows) {
  tiling.tile = {
      std::min((kStripLanes >> variant) / width, height > 1 ? height : kSide),
      output.format.info().bits == 4 ? avoidOneRegister(core.spec, width)
                                     : width};
  height = std::max(height, tiling.tile.rows);
}

/// A tile of f32s, from a place in this orientation.
Expr Caster::read(Expr square, Expr down, Expr across) const {
  int64_t rows = tiling.tile.rows;
  int64_t taken = isTurned ? std::max(rows, kLeastColumns) : rows;
  Expr within = taken == rows ? e.i64(0) : down % taken;
  Expr numbers =
      convert(isTurned ? crop(tiling.core, square, {width, taken}, across,
                              down - within)
                       : crop(tiling.core, square, {rows, width}, down, across),
              e.getF32Type());
  if (isTurned)
    numbers = transpose(tiling.core, numbers);
  if (taken != rows)
    numbers = crop(tiling.core, numbers, {rows, width}, within, e.i64(0));
  if (tiling.tile.columns == width)
    return numbers;
  // A second copy changes no amax, and is not stored.
  return e.wrap(tensor::CollapseShapeOp::create(
      e, stack(tiling.core, numbers, 1, 2),
      ArrayRef<ReassociationIndices>{{0}, {1, 2}}));
}

/// Also stores the scales that come from `amax`.
Expr Caster::findMultiplier(const Panel &panel, Expr amax) const {
  const Format &format = output.format;
  Expr outer = tiling.loadFactor(output.outerScale);
  if (isStored)
    return emitMultiplier(format, tiling.loadFactor(output.scale).asInt(),
                          outer);
  BlockScale scale = emitBlockScale(format, amax, outer, /*clipRatio=*/{});
  storeCodes(tiling.core, *format.scale, scale.code,
             tiling.getScales(output.scale, panel));
  return scale.multiplier;
}

Exprs Caster::castPanel(const Panel &panel, function_ref<Expr(Expr)> readStrip,
                        ArrayRef<Expr> largest) const {
  int64_t strip = tiling.tile.rows;
  Expr held = height == strip ? readStrip(e.i64(0)) : Expr();
  Expr end = held ? e.i64(1) : panel.rows;
  auto raise = [&](Expr offset, ArrayRef<Expr> soFar) -> Exprs {
    Expr numbers = held ? held : readStrip(offset);
    return {max(reduceToScales(tiling, emitMagnitude(numbers)), soFar[0])};
  };
  Expr amax;
  if (!isStored || !largest.empty())
    amax = e.loop(e.i64(0), end, strip, getZeroScales(tiling), raise)[0];
  Expr multiplier = findMultiplier(panel, amax);
  e.loop(e.i64(0), end, strip, [&](Expr offset) {
    Panel part = panel;
    part.row = panel.row + offset;
    part.rows = panel.rows - offset;
    storeCast(tiling, part, output, held ? held : readStrip(offset), multiplier,
              Expr(), isStored,
              /*isPadded=*/true);
  });
  if (largest.empty())
    return {};
  return {max(reduce(tiling.core, amax, hivm::Reduction::Max, 0), largest[0])};
}

Exprs Caster::cast(Expr square, Expr top, Expr left,
                   ArrayRef<Expr> largest) const {
  Expr rows = min(tiling.blocks.shape.height - top, kSide);
  Expr columns = min(tiling.blocks.shape.columns - left, kSide);
  auto castBand = [&](Expr down, ArrayRef<Expr> before) {
    auto castOne = [&](Expr across, ArrayRef<Expr> soFar) {
      Expr row = top + down, column = left + across;
      return castPanel(
          {row, column, min(rows - down, height), min(columns - across, width),
           tiling.blocks.rows == 1 ? row : row / height, column / width},
          [&](Expr offset) { return read(square, down + offset, across); },
          soFar);
    };
    return e.loop(e.i64(0), columns, width, before, castOne);
  };
  return e.loop(e.i64(0), rows, height, largest, castBand);
}

Values ascend::generateQuantizeBoth(KernelBuilder &builder, Operation *base) {
  auto op = cast<QuantizeBothOp>(base);
  Values outputs = builder.emptyResults();
  unsigned count = op->getNumResults();
  if (op.getAmax())
    outputs.push_back(emptyPartials(builder));

  auto body = [&](Launcher &launcher, const StepArguments &arguments) {
    Emitter &e = launcher.e;
    Value input = arguments.lookup(op.getInput());
    RowShape shape(e, input);
    Window whole = getWindow(input, getElementTypeOrSelf(input), shape.height,
                             shape.columns);
    Quantized rows = arguments.lookup(op.getRows(), op);
    Quantized columns = arguments.lookup(op.getColumns(), op);
    Expr across = ceilDiv(shape.columns, kSide);
    Expr squares = ceilDiv(shape.height, kSide) * across;
    Window found;
    if (op.getAmax())
      found = getPartials(launcher, arguments.output(count), squares);

    bool isStored = static_cast<bool>(op.getScale());
    auto share = [&](Core &core, int64_t variant) {
      Caster straight(core, rows, shape, isStored, /*isTurned=*/false, variant);
      Caster turned(core, columns,
                    {shape.matrices, shape.columns, shape.height}, isStored,
                    /*isTurned=*/true, variant);
      auto visit = [&](Expr index, ArrayRef<Expr> largest) {
        Expr top = index / max(across, 1) * kSide;
        Expr left = index % max(across, 1) * kSide;
        Expr square = core.load(whole.from(top, left), {kSide, kSide},
                                {.pad = e.zero(whole.element)});
        turned.cast(square, left, top, {});
        return straight.cast(square, top, left, largest);
      };
      if (op.getAmax())
        shareSearch(core, found, squares, [&](Expr index, Expr largest) {
          return visit(index, largest)[0];
        });
      else
        core.forEach(squares, [&](Expr index) { visit(index, {}); });
    };
    launcher.launch("squares", Unit::Vector, kVariants, share);
    if (op.getAmax())
      finishAmax(launcher, "finish", found, arguments.output(count - 1));
  };
  outputs = launchStep(builder, "cast",
                       {op.getInput(), op.getScale(), op.getOuterScale()},
                       outputs, body);
  outputs.truncate(count);
  return outputs;
}
