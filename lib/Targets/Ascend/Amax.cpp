//===- Amax.cpp - The largest magnitudes of blocks and tensors ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Kernels.h"
#include "Quantize.h"
#include "quantir/Codegen/Numerics.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::ascend;

Expr ascend::reduceToScales(const PanelTiling &tiling, Expr magnitudes) {
  if (tiling.blocks.rows != 1)
    magnitudes = reduce(tiling.core, magnitudes, hivm::Reduction::Max, 0);
  return reduce(tiling.core, magnitudes, hivm::Reduction::Max, 1);
}

Expr ascend::getZeroScales(const PanelTiling &tiling) {
  return broadcast(tiling.core, tiling.core.e.i32(0), tiling.getScaleShape());
}

Expr ascend::findLargest(const Source &source, const PanelTiling &tiling,
                         const Panel &panel, Magnitude magnitude,
                         Expr largest) {
  return tiling.sweep(
      panel, largest, [&](const Panel &part, ArrayRef<Expr> soFar) -> Exprs {
        return {
            max(reduceToScales(tiling, magnitude(source.load(tiling, part))),
                soFar[0])};
      })[0];
}

Value ascend::emptyPartials(KernelBuilder &builder) {
  Emitter sizes(builder.getLoc(), builder);
  return builder.emptyBytes(
      sizes.i64(getSpec(builder.getChip()).vectorCores * 4));
}

Window ascend::getPartials(Launcher &launcher, Value partials, Expr count) {
  Emitter &e = launcher.e;
  int64_t cores = launcher.spec.vectorCores;
  cores = std::clamp<int64_t>(count.getConstant().value_or(cores), 1, cores);
  return getWindow(partials, e.getI32Type(), e.i64(1), e.i64(cores));
}

void ascend::shareSearch(Core &core, const Window &found, Expr count,
                         function_ref<Expr(Expr, Expr)> visit) {
  Emitter &e = core.e;
  core.forEach(found.columns, [&](Expr share) {
    Expr largest = e.loop(share, count, *found.columns.getConstant(),
                          broadcast(core, e.i32(0), {1, 1}),
                          [&](Expr index, ArrayRef<Expr> soFar) -> Exprs {
                            return {visit(index, soFar[0])};
                          })[0];
    core.store(largest, found.from(e.i64(0), share));
  });
}

static Blocks asOneRow(Expr length) {
  return {{length.like(1), length.like(1), length}, Format::kAll, Format::kAll};
}

Window ascend::searchTensor(Launcher &launcher, StringRef name,
                            const Source &source, Magnitude magnitude,
                            Value partials, Value unless) {
  Emitter &e = launcher.e;
  Expr size = source.shape.getCount() * source.shape.columns;
  Window found = getPartials(launcher, partials, size / kMostLanes);
  launchTiled(launcher, name, asOneRow(size), [&](const PanelTiling &tiling) {
    Expr count = tiling.countPanels();
    if (unless)
      count =
          select(tiling.core.loadScalar(unless, e.getF32Type(), e.i64(0)) > 0,
                 e.i64(0), count);
    shareSearch(tiling.core, found, count, [&](Expr index, Expr largest) {
      return findLargest(source, tiling, tiling.getPanel(index), magnitude,
                         largest);
    });
  });
  return found;
}

void ascend::finishAmax(Launcher &launcher, StringRef name, const Window &found,
                        Value result, Element element,
                        function_ref<Expr(const PanelTiling &, Expr)> choose) {
  auto body = [&](const PanelTiling &tiling) {
    tiling.forEachPanel([&](const Panel &panel) {
      Expr amax =
          reduceToScales(tiling, tiling.core.load(found, tiling.tile,
                                                  {.pad = launcher.e.i32(0)}));
      storeCodes(tiling.core, element, choose ? choose(tiling, amax) : amax,
                 tiling.getScales(result, panel));
    });
  };
  launchTiled(launcher, name, asOneRow(found.columns), body);
}

Values ascend::generateAmax(KernelBuilder &builder, Operation *base) {
  auto op = cast<AmaxOp>(base);
  auto body = [&](Launcher &launcher, const StepArguments &arguments) {
    Source source(launcher.e, arguments, op.getInput(), nullptr, Value());
    Window found =
        searchTensor(launcher, "search", source,
                     op.getFinite() ? emitFiniteMagnitude : emitMagnitude,
                     arguments.output(1), arguments.lookup(op.getUnless()));
    finishAmax(launcher, "finish", found, arguments.output(0));
  };
  return {launchStep(builder, "amax", {op.getInput(), op.getUnless()},
                     {builder.emptyResults()[0], emptyPartials(builder)},
                     body)[0]};
}
