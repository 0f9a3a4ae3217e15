//===- Source.cpp - The floats that a cast reads or computes --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Source.h"
#include "Kernels.h"

#include "mlir/IR/TypeUtilities.h"
#include "quantir/Codegen/RowMath.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::ascend;

/// A tile of the producer's result.
struct Source::Place {
  /// Its part of a memref whose rows are `length` apart, and which has `times`
  /// elements for each of the tile's.
  Window getWindow(Value memref, Expr length, int64_t times = 1) const {
    return {memref,
            getElementTypeOrSelf(memref),
            row * length + column * times,
            rows,
            columns * times,
            fold ? fold * times : length};
  }

  Core &core;
  TileShape tile;
  Expr row;
  Expr column;
  /// What is left of the panel.
  Expr rows;
  Expr columns;
  /// If the tile's rows are blocks of one row of the result, their length.
  Expr fold;
};

Values Source::getTensors(Value tensor, Operation *producer) {
  return producer ? Values(producer->getOperands()) : Values{tensor};
}

static RowShape getShape(Emitter &e, const StepArguments &arguments,
                         Value tensor, Operation *producer) {
  if (!producer)
    return {e, arguments.lookup(tensor)};
  return {e, arguments.lookup(producer->getOperand(0)),
          e.i64(cast<ShapedType>(tensor.getType()).getShape().back())};
}

Source::Source(Emitter &e, const StepArguments &arguments, Value tensor,
               Operation *producer, Value sum)
    : shape(getShape(e, arguments, tensor, producer)), e(e),
      arguments(arguments), tensor(tensor), producer(producer), sum(sum) {}

Blocks Source::getBlocks(const Format &format) const {
  Blocks blocks = Blocks::of(shape, format);
  if (!producer)
    return blocks;
  if (blocks.isPerTensor())
    return Blocks::ofTiles(shape);
  // Where a tile's rows are blocks, they must all be of one row.
  Expr length = blocks.shape.columns;
  if (length.getConstant() != shape.columns.getConstant())
    blocks.shape = {shape.getCount(), shape.columns / length, length};
  return blocks;
}

bool Source::isFolded(const PanelTiling &tiling) const {
  return tiling.blocks.shape.columns.getConstant() !=
         shape.columns.getConstant();
}

bool Source::holdsRows(const PanelTiling &tiling) const {
  return !isFolded(tiling) && tiling.countAcross().getConstant() == 1 &&
         shape.columns.getConstant() <= tiling.tile.columns;
}

Source::Place Source::locate(const PanelTiling &tiling,
                             const Panel &part) const {
  Place place = {tiling.core, tiling.tile,  part.row, part.column,
                 part.rows,   part.columns, {}};
  if (isFolded(tiling)) {
    const RowShape &blocks = tiling.blocks.shape;
    place.fold = blocks.columns;
    place.row = part.row / blocks.height;
    place.column = part.row % blocks.height * place.fold + part.column;
  }
  return place;
}

static Expr loadPadded(Core &core, const Window &window, TileShape tile) {
  return loadNumbers(core, getElementOf(window.memref), window, tile,
                     {.pad = core.e.i32(0),
                      .padsOnlyColumns = true,
                      .isDoubleBuffered = true});
}

/// A norm's input plus any residual.
Expr Source::readSums(const Place &place, bool stores) const {
  auto norm = cast<RmsNormOp>(producer);
  auto read = [&](Value operand) {
    return loadPadded(place.core,
                      place.getWindow(arguments.lookup(operand), shape.columns),
                      place.tile);
  };
  Expr sums = read(norm.getInput());
  if (!norm.getResidual())
    return sums;
  sums = sums + read(norm.getResidual());
  if (stores) {
    Window window = place.getWindow(sum, shape.columns);
    place.core.store(convert(sums, window.element), window);
  }
  return emitRoundThrough(getElementOf(tensor), sums);
}

static Expr addSquares(Core &core, Expr tile) {
  return reduce(core, tile * tile, hivm::Reduction::Sum, 1);
}

/// The norm's factor for each row that `place` is in.
Expr Source::measure(Place place, bool storesSums) const {
  if (std::exchange(place.fold, {})) {
    place.tile = {1, place.tile.rows * place.tile.columns};
    place.rows = e.i64(1);
  }
  Expr squares = e.loop(
      e.i64(0), shape.columns, place.tile.columns,
      broadcast(place.core, e.f32(0), {place.tile.rows, 1}),
      [&](Expr column, ArrayRef<Expr> soFar) -> Exprs {
        place.column = column;
        place.columns = getRemainder(shape.columns, column, place.tile.columns);
        return {soFar[0] + addSquares(place.core, readSums(place, storesSums))};
      })[0];
  return emitNormFactor(cast<RmsNormOp>(producer), squares);
}

Expr Source::normalize(const PanelTiling &tiling, const Place &place) const {
  auto norm = cast<RmsNormOp>(producer);
  Expr sums = readSums(place, /*stores=*/!factors);
  Expr own = factors;
  if (!own)
    own = holdsRows(tiling) ? emitNormFactor(norm, addSquares(place.core, sums))
                            : measure(place, /*storesSums=*/false);

  auto readChannels = [&](Value operand) {
    if (!operand)
      return Expr();
    Place line = place;
    line.row = e.i64(0);
    if (!place.fold)
      line.tile.rows = 1;
    Window window = line.getWindow(arguments.lookup(operand), shape.columns);
    return tiling.spread(loadPadded(place.core, window, line.tile));
  };
  Expr weight = readChannels(norm.getWeight());
  Expr bias = readChannels(norm.getBias());
  return emitNormalize(sums, tiling.spread(own), weight, bias);
}

Expr Source::activate(const Place &place) const {
  auto op = cast<SwigluOp>(producer);
  Swiglu settings = op.getSettings();
  Core &core = place.core;
  Value input = arguments.lookup(op.getInput());
  Expr length = e.dim(input, -1);
  if (settings.isInterleaved) {
    TileShape both = {place.tile.rows,
                      avoidOneRegister(core.spec, place.tile.columns * 2)};
    Expr pairs = loadPadded(core, place.getWindow(input, length, 2), both);
    auto take = [&](hivm::Channel channel) {
      return crop(core, deinterleave(core, pairs, channel), place.tile);
    };
    Expr gates = take(hivm::Channel::Even);
    return emitSwiglu(settings, gates, take(hivm::Channel::Odd));
  }
  Window window = place.getWindow(input, length);
  Expr gates = loadPadded(core, window, place.tile);
  if (op.getUp())
    window.memref = arguments.lookup(op.getUp());
  else
    window.offset = window.offset + shape.columns;
  return emitSwiglu(settings, gates, loadPadded(core, window, place.tile));
}

Expr Source::compute(const PanelTiling &tiling, const Panel &part) const {
  Place place = locate(tiling, part);
  return isa<RmsNormOp>(producer) ? normalize(tiling, place) : activate(place);
}

Expr Source::load(const PanelTiling &tiling, const Panel &part) const {
  Element element = getElementOf(tensor);
  if (producer)
    return emitRoundThrough(element, compute(tiling, part));
  return loadNumbers(tiling.core, element,
                     tiling.getValues(arguments.lookup(tensor), element, part),
                     tiling.tile,
                     {.pad = e.i32(0),
                      .padsOnlyColumns = tiling.blocks.rows == 1,
                      .isDoubleBuffered = true});
}

void Source::forEachPanel(const PanelTiling &tiling,
                          function_ref<void(const Panel &)> body) {
  // Under a block of several rows, each tile measures its own.
  bool isTall = tiling.blocks.rows != 1 && !tiling.blocks.isPerTensor();
  if (!isa_and_present<RmsNormOp>(producer) || isTall || holdsRows(tiling))
    return tiling.forEachPanel(body);
  Expr panels = isFolded(tiling) ? tiling.countDown() : tiling.countAcross();
  tiling.core.forEach(tiling.countPanels() / panels, [&](Expr band) {
    Expr first = band * panels;
    factors =
        measure(locate(tiling, tiling.getPanel(first)), /*storesSums=*/true);
    e.repeat(panels, [&](Expr index) { body(tiling.getPanel(first + index)); });
  });
  factors = {};
}

Values ascend::generateRows(KernelBuilder &builder, Operation *op) {
  Value result = op->getResult(0);
  auto body = [&](Launcher &launcher, const StepArguments &arguments) {
    Source source(launcher.e, arguments, result, op,
                  arguments.output(op->getNumResults() - 1));
    launchTiled(launcher, "tiles", Blocks::ofTiles(source.shape),
                [&](const PanelTiling &tiling) {
                  source.forEachPanel(tiling, [&](const Panel &panel) {
                    Window window = tiling.getValues(
                        arguments.output(0), getElementOf(result), panel);
                    tiling.core.store(
                        convert(source.compute(tiling, panel), window.element),
                        window);
                  });
                });
  };
  return launchStep(builder, "rows", Source::getTensors(result, op),
                    builder.emptyResults(), body);
}
