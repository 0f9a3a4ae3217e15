//===- Layouts.h - Where a tile's numbers lie -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_TARGETS_GPU_LAYOUTS_H
#define QUANTIR_TARGETS_GPU_LAYOUTS_H

#include "quantir/Codegen/Emitter.h"

namespace quantir::device {

struct Position {
  int64_t row = 0;
  int64_t column = 0;

  auto operator<=>(const Position &) const = default;
};

/// Which element of a tile each lane of a wave holds in each of its values.
///
/// A lane's number is split into digits, the fastest first, and so is a
/// value's. Each digit moves through the tile by a stride of its own.
struct FragmentLayout {
  struct Digit {
    int64_t extent;
    /// Zero where several lanes hold the same element.
    Position stride;
  };

  llvm::SmallVector<Digit, 3> lanes;
  llvm::SmallVector<Digit, 3> values;

  int64_t countLanes() const;
  int64_t countValues() const;
  /// How many of the first values lie side by side in one row.
  int64_t countAdjacent() const;

  /// An element lies at the sum of its lane's and its value's positions.
  Position ofLane(int64_t lane) const;
  Position ofValue(int64_t value) const;
  /// The row and column of the i32 `lane`.
  std::pair<Expr, Expr> ofLane(Expr lane) const;
};

/// The order of the scales within a dense tile of them. A row's number is split
/// into digits, the fastest first, and so is a column's.
struct ScaleLayout {
  struct Digit {
    int64_t extent;
    /// In scales.
    int64_t stride;
  };

  /// By default one column of 128 rows.
  llvm::SmallVector<Digit, 3> rows = {{128, 1}};
  llvm::SmallVector<Digit, 3> columns = {};

  int64_t countRows() const;
  int64_t countColumns() const;
  /// The place of a scale in its tile. Rows and columns wrap around.
  Expr locate(Expr row, Expr column) const;
  /// The row and column at `place`.
  std::pair<Expr, Expr> find(Expr place) const;
};

/// Rows of an operand in shared memory, cut into panels as wide as the banks.
/// The 16-byte chunks of a panel's row are permuted, so that one column of
/// neighbouring rows falls into distinct banks. With 128 bytes of banks these
/// are TMA's swizzles.
struct SharedTile {
  Expr base;
  int64_t rows;
  int64_t rowBytes;
  /// The width of all banks together.
  int64_t bankBytes;

  int64_t getPanelWidth() const { return std::min(rowBytes, bankBytes); }
  Expr getAddress(Expr row, Expr byte) const;
  /// The row and byte that lie `offset` bytes into the first panel.
  std::pair<Expr, Expr> find(Expr offset) const;
  /// The tile from row `first` on, a multiple of bankBytes / 16. A constant
  /// distance then costs no register.
  SharedTile dropRows(int64_t first) const;
  /// The panel after the `first` ones.
  SharedTile dropPanels(int64_t first) const;
};

/// A vector of the scalars `lanes`.
Expr makeVector(Emitter &e, llvm::ArrayRef<Expr> lanes);

} // namespace quantir::device

#endif // QUANTIR_TARGETS_GPU_LAYOUTS_H
