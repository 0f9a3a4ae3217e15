//===- Quantize.cpp - Quantize and dequantize on the vector unit ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Kernels.h"
#include "Tiles.h"

#include "quantir/Codegen/Numerics.h"
#include "quantir/Codegen/Tensors.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::ascend;

constexpr int64_t kAll = Format::kAll;
/// A tile has this many lanes, halved until the unified buffer holds the
/// kernel.
constexpr int64_t kMostLanes = 8192;
constexpr int64_t kVariants = 7;
/// Makes a row of 4-bit elements a whole number of 32-byte lines.
constexpr int64_t kLineLanes = 64;

namespace {
/// A tensor as rows under blocks. Equal bytes may be seen in several ways.
struct Blocks {
  /// Prefers few, long rows or one block to a row, whose tiles are dense.
  static Blocks of(const RowShape &shape, const Format &format);
  static Blocks ofRows(const RowShape &shape) {
    return {{shape.matrices.like(1), shape.getCount(), shape.columns}, 1, kAll};
  }

  bool isPerTensor() const { return rows == kAll && columns == kAll; }
  Expr countAcross() const { return count(shape.columns, columns); }
  Expr countDown() const { return count(shape.height, rows); }
  static Expr count(Expr extent, int64_t block) {
    return block == kAll ? extent.like(1) : ceilDiv(extent, block);
  }

  RowShape shape;
  int64_t rows;
  int64_t columns;
};

/// The work that a core takes at a time: one block; one block in each row of a
/// tile, if blocks are a row high; or one tile, if the tensor is the block.
struct Panel {
  Expr row;
  Expr column;
  Expr rows;
  Expr columns;
  /// Where its first scale is.
  Expr band;
  Expr across;
};

/// Cuts a tensor into panels, and those into tiles.
class Tiling {
public:
  Tiling(Core &core, const Blocks &blocks, int64_t variant);

  Expr countPanels() const {
    return blocks.shape.matrices * countDown() * countAcross();
  }
  Panel getPanel(Expr index) const;
  void forEachPanel(function_ref<void(const Panel &)> body) const {
    core.forEach(countPanels(), [&](Expr index) { body(getPanel(index)); });
  }
  /// Whether each panel is exactly one tile.
  bool isOneTile() const { return isOneDown && isOneAcross; }
  /// Runs `body` on the part of `panel` from each tile's corner on.
  Exprs sweep(const Panel &panel, ArrayRef<Expr> carried,
              function_ref<Exprs(const Panel &, ArrayRef<Expr>)> body) const;

  Window getValues(Value memref, Element element, const Panel &part) const;
  Window getScales(Value memref, const Panel &panel) const;
  /// One scale for each block that a tile meets.
  TileShape getScaleShape() const {
    return {blocks.rows == 1 ? tile.rows : 1, 1};
  }
  /// Null if `memref` is.
  Expr loadScales(Value memref, Element element, const Panel &panel) const;
  /// A single f32, once for each scale. Null if `memref` is.
  Expr loadFactor(Value memref) const;
  Expr loadOuterScales(const Quantized &memrefs, const Panel &panel) const;
  /// Puts scales over their elements; null stays null.
  Expr spread(Expr scales) const {
    return scales ? broadcast(core, scales, tile) : Expr();
  }

  Core &core;
  Blocks blocks;
  TileShape tile{};

private:
  Expr countDown() const { return Blocks::count(blocks.shape.height, height); }
  Expr countAcross() const {
    return Blocks::count(blocks.shape.columns, width);
  }

  /// Of a panel that is not at an edge.
  int64_t height;
  int64_t width;
  bool isOneDown;
  bool isOneAcross;
};
} // namespace

Blocks Blocks::of(const RowShape &shape, const Format &format) {
  Expr one = shape.columns.like(1);
  std::optional<int64_t> length = shape.columns.getConstant();
  int64_t columns = format.blockColumns;
  if (format.isPerTensor()) {
    bool hasPads = format.info().bits == 4 && length.value_or(1) % 2 != 0;
    if (hasPads || format.outer == OuterScale::Row)
      return {ofRows(shape).shape, kAll, kAll};
    return {{one, one, shape.getCount() * shape.columns}, kAll, kAll};
  }
  if (format.blockRows != 1)
    return {shape, format.blockRows, columns};
  if (columns == kAll || !length || *length % columns != 0 ||
      format.outer == OuterScale::Row)
    return {ofRows(shape).shape, 1, columns};
  return {{one, shape.getCount() * (*length / columns), one.like(columns)},
          1,
          kAll};
}

/// The most that a block holds of `extent`; none if only the launch knows.
static std::optional<int64_t> getBlockExtent(Expr extent, int64_t block) {
  std::optional<int64_t> known = extent.getConstant();
  return block == kAll ? known : std::min(known.value_or(block), block);
}

Tiling::Tiling(Core &core, const Blocks &blocks, int64_t variant)
    : core(core), blocks(blocks), height(blocks.rows), width(blocks.columns) {
  int64_t lanes = kMostLanes >> variant;
  std::optional<int64_t> down =
      getBlockExtent(blocks.shape.height, height == 1 ? kAll : height);
  std::optional<int64_t> across = getBlockExtent(blocks.shape.columns, width);
  int64_t wanted = std::clamp<int64_t>(across.value_or(lanes), 1, lanes);
  tile.columns = llvm::alignTo(wanted, wanted <= 32 ? 16 : kLineLanes);
  tile.rows = std::min<int64_t>(
      llvm::bit_floor<uint64_t>(lanes / tile.columns),
      llvm::PowerOf2Ceil(std::max<int64_t>(down.value_or(lanes), 1)));

  bool isTile = blocks.isPerTensor();
  if (isTile || height == 1)
    down = height = tile.rows;
  if (isTile)
    across = width = tile.columns;
  isOneDown = down > 0 && down <= tile.rows;
  isOneAcross = across > 0 && across <= tile.columns;
}

/// The size of the `block` that begins at `start`; constant where that can be.
static Expr getPanelExtent(Expr extent, Expr start, int64_t block) {
  std::optional<int64_t> known = extent.getConstant();
  if (block == kAll || (known && *known <= block))
    return extent;
  return known && *known % block == 0 ? extent.like(block)
                                      : min(extent - start, block);
}

Panel Tiling::getPanel(Expr index) const {
  const RowShape &shape = blocks.shape;
  Expr across = index % countAcross();
  Expr band = index / countAcross();
  Expr row = band * height;
  Expr top = row;
  if (shape.matrices.getConstant() != 1) {
    top = band % countDown() * height;
    row = band / countDown() * shape.height + top;
  }
  Expr column = across * width;
  Panel panel = {row,
                 column,
                 getPanelExtent(shape.height, top, height),
                 getPanelExtent(shape.columns, column, width),
                 blocks.rows == 1 ? row : band,
                 across};
  if (blocks.isPerTensor())
    panel.band = panel.across = index.like(0);
  return panel;
}

Exprs Tiling::sweep(
    const Panel &panel, ArrayRef<Expr> carried,
    function_ref<Exprs(const Panel &, ArrayRef<Expr>)> body) const {
  Emitter &e = core.e;
  Expr zero = e.i64(0);
  auto sweepRow = [&](Expr down, ArrayRef<Expr> outer) {
    return e.loop(zero, isOneAcross ? e.i64(1) : panel.columns, tile.columns,
                  outer, [&](Expr across, ArrayRef<Expr> inner) {
                    return body({panel.row + down, panel.column + across,
                                 panel.rows - down, panel.columns - across,
                                 panel.band, panel.across},
                                inner);
                  });
  };
  return e.loop(zero, isOneDown ? e.i64(1) : panel.rows, tile.rows, carried,
                sweepRow);
}

Window Tiling::getValues(Value memref, Element element,
                         const Panel &part) const {
  int64_t perUnit = infoOf(element).bits == 4 ? 2 : 1;
  Expr stride = ceilDiv(blocks.shape.columns, perUnit);
  return {memref,
          getStorageType(memref.getContext(), element),
          part.row * stride + part.column / perUnit,
          part.rows,
          ceilDiv(part.columns, perUnit),
          stride};
}

Window Tiling::getScales(Value memref, const Panel &panel) const {
  Expr stride = blocks.countAcross();
  return {memref,     Type(),         panel.band * stride + panel.across,
          panel.rows, stride.like(1), stride};
}

Expr Tiling::loadScales(Value memref, Element element,
                        const Panel &panel) const {
  if (!memref)
    return {};
  return loadNumbers(core, element, getScales(memref, panel), getScaleShape());
}

Expr Tiling::loadFactor(Value memref) const {
  if (!memref)
    return {};
  Emitter &e = core.e;
  return broadcast(core, core.loadScalar(memref, e.getF32Type(), e.i64(0)),
                   getScaleShape());
}

Expr Tiling::loadOuterScales(const Quantized &memrefs,
                             const Panel &panel) const {
  if (memrefs.format.outer != OuterScale::Row)
    return loadFactor(memrefs.outerScale);
  Expr one = core.e.i64(1);
  return core.load({memrefs.outerScale, core.e.getF32Type(), panel.row,
                    panel.rows, one, one},
                   getScaleShape());
}

static void launchTiled(Launcher &launcher, StringRef name,
                        const Blocks &blocks,
                        function_ref<void(const Tiling &)> body) {
  launcher.launch(name, Unit::Vector, kVariants,
                  [&](Core &core, int64_t variant) {
                    body(Tiling(core, blocks, variant));
                  });
}

//===----------------------------------------------------------------------===//
// Quantize
//===----------------------------------------------------------------------===//

namespace {
/// The launches of one quantize step.
struct Quantizer {
  using Magnitude = Expr (*)(Expr);

  void computeOuterScale();
  void quantizeTensor();
  void quantizeBlocks();
  /// Under scales that are already in memory.
  void quantizeElements(bool isStored);

  /// Stores what `choose` makes of the largest `magnitude` of the input.
  void reduceTensor(StringRef name, Magnitude magnitude, Value result,
                    Element element,
                    function_ref<Expr(const Tiling &, Expr)> choose);
  Expr load(const Tiling &tiling, const Panel &part) const;
  /// The largest `magnitude` under each scale of a panel, or `largest`.
  Expr findLargest(const Tiling &tiling, const Panel &panel,
                   Magnitude magnitude, Expr largest) const;
  /// `zeroPoint` and `multiplier` have the scales' shape, or are null.
  void store(const Tiling &tiling, const Panel &part, Expr numbers,
             Expr multiplier, Expr zeroPoint, bool isStored) const;

  Launcher &launcher;
  Emitter &e;
  Value input;
  RowShape shape;
  Quantized output;
  Value clipRatio;
  /// Room for a magnitude from each core.
  Value partials;
};
} // namespace

static Expr reduceToScales(const Tiling &tiling, Expr magnitudes) {
  if (tiling.blocks.rows != 1)
    magnitudes = reduce(tiling.core, magnitudes, hivm::Reduction::Max, 0);
  return reduce(tiling.core, magnitudes, hivm::Reduction::Max, 1);
}

static Expr getZeroScales(const Tiling &tiling) {
  return broadcast(tiling.core, tiling.core.e.i32(0), tiling.getScaleShape());
}

Expr Quantizer::load(const Tiling &tiling, const Panel &part) const {
  Element element = getElementOf(input);
  return loadNumbers(tiling.core, element,
                     tiling.getValues(input, element, part), tiling.tile,
                     {.pad = e.i32(0),
                      .padsOnlyColumns = tiling.blocks.rows == 1,
                      .isDoubleBuffered = true});
}

Expr Quantizer::findLargest(const Tiling &tiling, const Panel &panel,
                            Magnitude magnitude, Expr largest) const {
  return tiling.sweep(
      panel, largest, [&](const Panel &part, ArrayRef<Expr> soFar) -> Exprs {
        return {max(reduceToScales(tiling, magnitude(load(tiling, part))),
                    soFar[0])};
      })[0];
}

void Quantizer::store(const Tiling &tiling, const Panel &part, Expr numbers,
                      Expr multiplier, Expr zeroPoint, bool isStored) const {
  const Format &format = output.format;
  if (multiplier)
    numbers = numbers * tiling.spread(multiplier);
  if (zeroPoint)
    numbers = numbers + tiling.spread(zeroPoint);
  if (!isStored)
    numbers = select(eq(numbers, numbers), numbers, numbers.like(0));
  // An odd row ends in a zero nibble, whatever a stored scale makes of a zero.
  if (format.info().bits == 4 && (isStored || output.outerScale) &&
      shape.columns.getConstant().value_or(1) % 2 != 0)
    numbers = select(numberLanes(tiling.core, tiling.tile, 1) <
                         min(part.columns, tiling.tile.columns).sext(32),
                     numbers, numbers.like(0));
  storeNumbers(tiling.core, format, numbers,
               tiling.getValues(output.values, format.element, part),
               /*finite=*/!isStored);
}

// Two launches need neither atomics nor zeroed memory.
void Quantizer::reduceTensor(StringRef name, Magnitude magnitude, Value result,
                             Element element,
                             function_ref<Expr(const Tiling &, Expr)> choose) {
  Expr one = e.i64(1);
  Blocks all = {{one, one, shape.getCount() * shape.columns}, kAll, kAll};
  int64_t cores = launcher.spec.vectorCores;
  if (std::optional<int64_t> size = all.shape.columns.getConstant())
    cores = std::clamp<int64_t>(*size / kMostLanes, 1, cores);
  Window found = getWindow(partials, e.getI32Type(), one, e.i64(cores));

  launchTiled(launcher, (name + "_amax").str(), all, [&](const Tiling &tiling) {
    tiling.core.forEach(e.i64(cores), [&](Expr share) {
      Expr largest =
          e.loop(share, tiling.countPanels(), cores, getZeroScales(tiling),
                 [&](Expr index, ArrayRef<Expr> soFar) -> Exprs {
                   return {findLargest(tiling, tiling.getPanel(index),
                                       magnitude, soFar[0])};
                 })[0];
      tiling.core.store(largest, found.from(e.i64(0), share));
    });
  });
  Blocks shares = {{one, one, found.columns}, kAll, kAll};
  launchTiled(launcher, name, shares, [&](const Tiling &tiling) {
    tiling.forEachPanel([&](const Panel &panel) {
      Expr amax = reduceToScales(
          tiling, tiling.core.load(found, tiling.tile, {.pad = e.i32(0)}));
      storeCodes(tiling.core, element, choose(tiling, amax),
                 tiling.getScales(result, panel));
    });
  });
}

void Quantizer::computeOuterScale() {
  auto choose = [&](const Tiling &, Expr amax) {
    return emitOuterScale(output.format, amax).asInt();
  };
  if (output.format.outer == OuterScale::Tensor)
    return reduceTensor("outer", emitFiniteMagnitude, output.outerScale,
                        Element::F32, choose);
  launchTiled(launcher, "outer", Blocks::ofRows(shape),
              [&](const Tiling &tiling) {
                tiling.forEachPanel([&](const Panel &panel) {
                  Expr amax = findLargest(tiling, panel, emitFiniteMagnitude,
                                          getZeroScales(tiling));
                  storeCodes(tiling.core, Element::F32, choose(tiling, amax),
                             tiling.getScales(output.outerScale, panel));
                });
              });
}

void Quantizer::quantizeElements(bool isStored) {
  const Format &format = output.format;
  auto body = [&](const Tiling &tiling) {
    tiling.forEachPanel([&](const Panel &panel) {
      Expr multiplier;
      if (output.scale) {
        Expr codes = loadCodes(tiling.core, *format.scale,
                               tiling.getScales(output.scale, panel),
                               tiling.getScaleShape());
        multiplier = emitMultiplier(format, codes,
                                    tiling.loadOuterScales(output, panel));
      }
      Expr zeroPoint =
          tiling.loadScales(output.zeroPoint, Element::INT8, panel);
      tiling.sweep(panel, {}, [&](const Panel &part, ArrayRef<Expr>) {
        store(tiling, part, load(tiling, part), multiplier, zeroPoint,
              isStored);
        return Exprs();
      });
    });
  };
  launchTiled(launcher, "elements", Blocks::of(shape, format), body);
}

void Quantizer::quantizeTensor() {
  reduceTensor("scale", emitMagnitude, output.scale, *output.format.scale,
               [&](const Tiling &tiling, Expr amax) {
                 Expr outerScale = tiling.loadFactor(output.outerScale);
                 return emitBlockScale(output.format, amax, outerScale,
                                       tiling.loadFactor(clipRatio))
                     .code;
               });
  quantizeElements(/*isStored=*/false);
}

// A panel is read twice only if it is more than a tile.
void Quantizer::quantizeBlocks() {
  const Format &format = output.format;
  auto body = [&](const Tiling &tiling) {
    tiling.forEachPanel([&](const Panel &panel) {
      Expr held = tiling.isOneTile() ? load(tiling, panel) : Expr();
      Expr amax = held ? reduceToScales(tiling, emitMagnitude(held))
                       : findLargest(tiling, panel, emitMagnitude,
                                     getZeroScales(tiling));
      Expr outerScale = tiling.loadOuterScales(output, panel);
      BlockScale scale = emitBlockScale(format, amax, outerScale,
                                        tiling.loadFactor(clipRatio));
      storeCodes(tiling.core, *format.scale, scale.code,
                 tiling.getScales(output.scale, panel));
      tiling.sweep(panel, {}, [&](const Panel &part, ArrayRef<Expr>) {
        store(tiling, part, held ? held : load(tiling, part), scale.multiplier,
              Expr(), /*isStored=*/false);
        return Exprs();
      });
    });
  };
  launchTiled(launcher, "blocks", Blocks::of(shape, format), body);
}

Values ascend::emitQuantizeStep(KernelBuilder &builder, Value input,
                                const Quantized &stored, Value clipRatio,
                                ArrayRef<Value> outputs) {
  const Format &format = stored.format;
  bool computesScale = format.scale && !stored.scale;
  bool computesOuter = format.outer != OuterScale::None && !stored.outerScale;
  Values buffers(outputs);
  if ((computesScale && format.isPerTensor()) ||
      (computesOuter && format.outer == OuterScale::Tensor)) {
    Emitter sizes(builder.getLoc(), builder);
    buffers.push_back(builder.emptyBytes(
        sizes.i64(getSpec(builder.getChip()).vectorCores * 4)));
  }

  auto body = [&](Launcher &launcher, const StepArguments &arguments) {
    Quantized memrefs = arguments.lookup(stored);
    memrefs.values = arguments.output(0);
    if (computesScale)
      memrefs.scale = arguments.output(1);
    if (computesOuter)
      memrefs.outerScale = arguments.output(outputs.size() - 1);
    Quantizer quantizer{launcher,
                        launcher.e,
                        arguments.lookup(input),
                        RowShape(launcher.e, arguments.lookup(input)),
                        memrefs,
                        arguments.lookup(clipRatio),
                        arguments.output(buffers.size() - 1)};
    if (computesOuter)
      quantizer.computeOuterScale();
    if (!computesScale)
      quantizer.quantizeElements(/*isStored=*/true);
    else if (format.isPerTensor())
      quantizer.quantizeTensor();
    else
      quantizer.quantizeBlocks();
  };
  Values results = launchStep(
      builder, "cast",
      {input, stored.scale, stored.zeroPoint, stored.outerScale, clipRatio},
      buffers, body);
  results.truncate(outputs.size());
  return results;
}

Values ascend::generateQuantize(KernelBuilder &builder, Operation *op) {
  auto quantize = cast<QuantizeOp>(op);
  Quantized stored = {quantize.getQuantized().format, Value(),
                      quantize.getScale(), quantize.getZeroPoint(),
                      quantize.getOuterScale()};
  return emitQuantizeStep(builder, quantize.getInput(), stored,
                          quantize.getClipRatio(), builder.emptyResults());
}

//===----------------------------------------------------------------------===//
// Dequantize
//===----------------------------------------------------------------------===//

static void dequantizePanel(const Tiling &tiling, const Panel &panel,
                            const Quantized &input, Value output) {
  const Format &format = input.format;
  Expr zeroPoint = tiling.loadScales(input.zeroPoint, Element::INT8, panel);
  Expr scale = tiling.loadScales(input.scale,
                                 format.scale.value_or(Element::F32), panel);
  Expr outerScale = tiling.loadOuterScales(input, panel);
  tiling.sweep(panel, {}, [&](const Panel &part, ArrayRef<Expr>) {
    Expr numbers =
        loadNumbers(tiling.core, format.element,
                    tiling.getValues(input.values, format.element, part),
                    tiling.tile, {.isDoubleBuffered = true});
    if (zeroPoint)
      numbers = numbers - tiling.spread(zeroPoint);
    for (Expr factor : {scale, outerScale})
      if (factor)
        numbers = numbers * tiling.spread(factor);
    Window window = tiling.getValues(output, getElementOf(output), part);
    tiling.core.store(convert(numbers, window.element), window);
    return Exprs();
  });
}

Values ascend::generateDequantize(KernelBuilder &builder, Operation *op) {
  Quantized tensors = cast<DequantizeOp>(op).getQuantized();
  auto body = [&](Launcher &launcher, const StepArguments &arguments) {
    Value output = arguments.output(0);
    launchTiled(launcher, "elements",
                Blocks::of(RowShape(launcher.e, output), tensors.format),
                [&](const Tiling &tiling) {
                  tiling.forEachPanel([&](const Panel &panel) {
                    dequantizePanel(tiling, panel, arguments.lookup(tensors),
                                    output);
                  });
                });
  };
  return launchStep(
      builder, "cast",
      {tensors.values, tensors.scale, tensors.zeroPoint, tensors.outerScale},
      builder.emptyResults(), body);
}

Fit ascend::describeCasts(const Format &format, const Chip &chip) {
  if (hasCasts(getSpec(chip), format.element))
    return Fit::native("vcast");
  return Fit::emulated(format.info().name + " in vector integer ops");
}
