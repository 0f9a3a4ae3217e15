//===- Panels.h - How a cast's blocks are shared among cores --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_TARGETS_ASCEND_PANELS_H
#define QUANTIR_LIB_TARGETS_ASCEND_PANELS_H

#include "Tiles.h"
#include "quantir/Codegen/Tensors.h"

namespace quantir::ascend {

/// A tile has this many lanes, halved until the unified buffer holds the
/// kernel.
constexpr int64_t kMostLanes = 8192;

/// A tensor as rows under blocks. Equal bytes may be seen in several ways.
struct Blocks {
  /// Prefers few, long rows or one block to a row, whose tiles are dense.
  static Blocks of(const RowShape &shape, const Format &format);
  static Blocks ofRows(const RowShape &shape) {
    return {{shape.matrices.like(1), shape.getCount(), shape.columns},
            1,
            Format::kAll};
  }

  /// Makes a panel of each tile, and keeps the rows apart.
  static Blocks ofTiles(const RowShape &shape) {
    return {ofRows(shape).shape, Format::kAll, Format::kAll};
  }

  bool isPerTensor() const {
    return rows == Format::kAll && columns == Format::kAll;
  }
  Expr countAcross() const { return countBlocks(shape.columns, columns); }
  Expr countDown() const { return countBlocks(shape.height, rows); }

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
class PanelTiling {
public:
  PanelTiling(Core &core, const Blocks &blocks, int64_t variant);

  /// The panels of one matrix.
  Expr countDown() const { return countBlocks(blocks.shape.height, height); }
  Expr countAcross() const { return countBlocks(blocks.shape.columns, width); }
  Expr countPanels() const {
    return blocks.shape.matrices * countDown() * countAcross();
  }
  Panel getPanel(Expr index) const;
  void forEachPanel(llvm::function_ref<void(const Panel &)> body) const {
    core.forEach(countPanels(), [&](Expr index) { body(getPanel(index)); });
  }
  /// Whether each panel is exactly one tile.
  bool isOneTile() const { return isOneDown && isOneAcross; }
  /// Runs `body` on the part of `panel` from each tile's corner on.
  Exprs sweep(const Panel &panel, llvm::ArrayRef<Expr> carried,
              llvm::function_ref<Exprs(const Panel &, llvm::ArrayRef<Expr>)>
                  body) const;

  Window getValues(mlir::Value memref, Element element,
                   const Panel &part) const;
  Window getScales(mlir::Value memref, const Panel &panel) const;
  /// One scale for each block that a tile meets.
  TileShape getScaleShape() const {
    return {blocks.rows == 1 ? tile.rows : 1, 1};
  }
  /// Null if `memref` is.
  Expr loadScales(mlir::Value memref, Element element,
                  const Panel &panel) const;
  /// A single f32, once for each scale. Null if `memref` is.
  Expr loadFactor(mlir::Value memref) const;
  Expr loadOuterScales(const Quantized &memrefs, const Panel &panel) const;
  /// Puts scales over their elements; null stays null.
  Expr spread(Expr scales) const {
    return scales ? broadcast(core, scales, tile) : Expr();
  }

  Core &core;
  Blocks blocks;
  TileShape tile{};

private:
  /// Of a panel that is not at an edge.
  int64_t height;
  int64_t width;
  bool isOneDown;
  bool isOneAcross;
};

/// Launches `body` on the largest tiles that fit.
void launchTiled(Launcher &launcher, llvm::StringRef name, const Blocks &blocks,
                 llvm::function_ref<void(const PanelTiling &)> body);

} // namespace quantir::ascend

#endif // QUANTIR_LIB_TARGETS_ASCEND_PANELS_H
