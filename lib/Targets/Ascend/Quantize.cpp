//===- Quantize.cpp - Quantize and dequantize on the vector unit ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Quantize.h"

#include "Kernels.h"

#include "quantir/Codegen/Numerics.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::ascend;

//===----------------------------------------------------------------------===//
// Quantize
//===----------------------------------------------------------------------===//

namespace {
/// The launches of one quantize step.
struct Quantizer {
  void computeOuterScale();
  void quantizeTensor();
  void quantizeBlocks();
  /// Under scales that are already in memory.
  void quantizeElements(bool isStored);

  Launcher &launcher;
  Source &source;
  Quantized output;
  Value clipRatio;
  /// Room for a magnitude from each core.
  Value partials;
};
} // namespace

void ascend::storeCast(const PanelTiling &tiling, const Panel &part,
                       const Quantized &output, Expr numbers, Expr multiplier,
                       Expr zeroPoint, bool isStored, bool isPadded) {
  const Format &format = output.format;
  if (multiplier)
    numbers = numbers * tiling.spread(multiplier);
  if (zeroPoint)
    numbers = numbers + tiling.spread(zeroPoint);
  if (!isStored)
    numbers = select(eq(numbers, numbers), numbers, numbers.like(0));
  // An odd row ends in a zero nibble, whatever became of the padding.
  if (format.info().bits == 4 && (isStored || output.outerScale || !isPadded) &&
      tiling.blocks.shape.columns.getConstant().value_or(1) % 2 != 0)
    numbers = select(numberLanes(tiling.core, tiling.tile, 1) <
                         min(part.columns, tiling.tile.columns).sext(32),
                     numbers, numbers.like(0));
  storeNumbers(tiling.core, format, numbers,
               tiling.getValues(output.values, format.element, part),
               /*finite=*/!isStored);
}

void Quantizer::computeOuterScale() {
  auto choose = [&](const PanelTiling &, Expr amax) {
    return emitOuterScale(output.format, amax).asInt();
  };
  if (output.format.outer == OuterScale::Tensor)
    return finishAmax(launcher, "outer",
                      searchTensor(launcher, "outer_amax", source,
                                   emitFiniteMagnitude, partials),
                      output.outerScale, Element::F32, choose);
  launchTiled(launcher, "outer", Blocks::ofRows(source.shape),
              [&](const PanelTiling &tiling) {
                tiling.forEachPanel([&](const Panel &panel) {
                  Expr amax =
                      findLargest(source, tiling, panel, emitFiniteMagnitude,
                                  getZeroScales(tiling));
                  storeCodes(tiling.core, Element::F32, choose(tiling, amax),
                             tiling.getScales(output.outerScale, panel));
                });
              });
}

void Quantizer::quantizeElements(bool isStored) {
  const Format &format = output.format;
  auto body = [&](const PanelTiling &tiling) {
    source.forEachPanel(tiling, [&](const Panel &panel) {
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
        storeCast(tiling, part, output, source.load(tiling, part), multiplier,
                  zeroPoint, isStored, !source.isComputed());
        return Exprs();
      });
    });
  };
  launchTiled(launcher, "elements", source.getBlocks(format), body);
}

void Quantizer::quantizeTensor() {
  finishAmax(
      launcher, "scale",
      searchTensor(launcher, "scale_amax", source, emitMagnitude, partials),
      output.scale, *output.format.scale,
      [&](const PanelTiling &tiling, Expr amax) {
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
  auto body = [&](const PanelTiling &tiling) {
    source.forEachPanel(tiling, [&](const Panel &panel) {
      Expr held = tiling.isOneTile() ? source.load(tiling, panel) : Expr();
      Expr amax = held ? reduceToScales(tiling, emitMagnitude(held))
                       : findLargest(source, tiling, panel, emitMagnitude,
                                     getZeroScales(tiling));
      Expr outerScale = tiling.loadOuterScales(output, panel);
      BlockScale scale = emitBlockScale(format, amax, outerScale,
                                        tiling.loadFactor(clipRatio));
      storeCodes(tiling.core, *format.scale, scale.code,
                 tiling.getScales(output.scale, panel));
      tiling.sweep(panel, {}, [&](const Panel &part, ArrayRef<Expr>) {
        storeCast(tiling, part, output, held ? held : source.load(tiling, part),
                  scale.multiplier, Expr(), /*isStored=*/false,
                  !source.isComputed());
        return Exprs();
      });
    });
  };
  launchTiled(launcher, "blocks", source.getBlocks(format), body);
}

Values ascend::emitQuantizeStep(KernelBuilder &builder, Value input,
                                const Quantized &stored, Value clipRatio,
                                ArrayRef<Value> outputs, Operation *producer) {
  const Format &format = stored.format;
  bool computesScale = format.scale && !stored.scale;
  bool computesOuter = format.outer != OuterScale::None && !stored.outerScale;
  Values buffers(outputs);
  auto norm = dyn_cast_if_present<RmsNormOp>(producer);
  Value sum = norm ? norm.getSum() : nullptr;
  if (sum)
    buffers.push_back(builder.emptyLike(norm.getInput()));
  if ((computesScale && format.isPerTensor()) ||
      (computesOuter && format.outer == OuterScale::Tensor))
    buffers.push_back(emptyPartials(builder));

  auto body = [&](Launcher &launcher, const StepArguments &arguments) {
    Quantized memrefs = arguments.lookup(stored);
    memrefs.values = arguments.output(0);
    if (computesScale)
      memrefs.scale = arguments.output(1);
    if (computesOuter)
      memrefs.outerScale = arguments.output(outputs.size() - 1);
    Source source(launcher.e, arguments, input, producer,
                  sum ? arguments.output(outputs.size()) : Value());
    Quantizer quantizer{launcher, source, memrefs, arguments.lookup(clipRatio),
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
  Values inputs = Source::getTensors(input, producer);
  inputs.append({stored.scale, stored.zeroPoint, stored.outerScale, clipRatio});
  Values results = launchStep(builder, "cast", inputs, buffers, body);
  if (sum)
    sum.replaceAllUsesWith(results[outputs.size()]);
  results.truncate(outputs.size());
  return results;
}

Values ascend::generateQuantize(KernelBuilder &builder, Operation *op) {
  auto quantize = cast<QuantizeOp>(op);
  Quantized stored = {quantize.getQuantized().format, Value(),
                      quantize.getScale(), quantize.getZeroPoint(),
                      quantize.getOuterScale()};
  return emitQuantizeStep(builder, quantize.getInput(), stored,
                          quantize.getClipRatio(), builder.emptyResults(),
                          getFusedProducer(quantize));
}

//===----------------------------------------------------------------------===//
// Dequantize
//===----------------------------------------------------------------------===//

static void dequantizePanel(const PanelTiling &tiling, const Panel &panel,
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
                [&](const PanelTiling &tiling) {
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
