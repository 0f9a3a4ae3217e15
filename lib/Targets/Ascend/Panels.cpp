//===- Panels.cpp - How a cast's blocks are shared among cores ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Panels.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::ascend;

constexpr int64_t kAll = Format::kAll;
constexpr int64_t kVariants = 7;
/// Makes a row of 4-bit elements a whole number of 32-byte lines.
constexpr int64_t kLineLanes = 64;

Blocks Blocks::of(const RowShape &shape, const Format &format) {
  Expr one = shape.columns.like(1);
  std::optional<int64_t> length = shape.columns.getConstant();
  int64_t columns = format.blockColumns;
  if (format.isPerTensor()) {
    bool hasPads = format.info().bits == 4 && length.value_or(1) % 2 != 0;
    if (hasPads || format.outer == OuterScale::Row)
      return ofTiles(shape);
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

PanelTiling::PanelTiling(Core &core, const Blocks &blocks, int64_t variant)
    : core(core), blocks(blocks), height(blocks.rows), width(blocks.columns) {
  int64_t lanes = kMostLanes >> variant;
  std::optional<int64_t> down =
      getBlockExtent(blocks.shape.height, height == 1 ? kAll : height);
  std::optional<int64_t> across = getBlockExtent(blocks.shape.columns, width);
  int64_t wanted = std::clamp<int64_t>(across.value_or(lanes), 1, lanes);
  tile.columns = avoidOneRegister(
      core.spec, llvm::alignTo(wanted, wanted <= 32 ? 16 : kLineLanes));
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

Panel PanelTiling::getPanel(Expr index) const {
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

Exprs PanelTiling::sweep(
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

Window PanelTiling::getValues(Value memref, Element element,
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

Window PanelTiling::getScales(Value memref, const Panel &panel) const {
  Expr stride = blocks.countAcross();
  return {memref,     Type(),         panel.band * stride + panel.across,
          panel.rows, stride.like(1), stride};
}

Expr PanelTiling::loadScales(Value memref, Element element,
                             const Panel &panel) const {
  if (!memref)
    return {};
  return loadNumbers(core, element, getScales(memref, panel), getScaleShape());
}

Expr PanelTiling::loadFactor(Value memref) const {
  if (!memref)
    return {};
  Emitter &e = core.e;
  return broadcast(core, core.loadScalar(memref, e.getF32Type(), e.i64(0)),
                   getScaleShape());
}

Expr PanelTiling::loadOuterScales(const Quantized &memrefs,
                                  const Panel &panel) const {
  if (memrefs.format.outer != OuterScale::Row)
    return loadFactor(memrefs.outerScale);
  Expr one = core.e.i64(1);
  return core.load({memrefs.outerScale, core.e.getF32Type(), panel.row,
                    panel.rows, one, one},
                   getScaleShape());
}

void ascend::launchTiled(Launcher &launcher, StringRef name,
                         const Blocks &blocks,
                         function_ref<void(const PanelTiling &)> body) {
  launcher.launch(name, Unit::Vector, kVariants,
                  [&](Core &core, int64_t variant) {
                    body(PanelTiling(core, blocks, variant));
                  });
}
