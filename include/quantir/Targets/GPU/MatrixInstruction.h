//===- MatrixInstruction.h - Matrix instructions as data ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_TARGETS_GPU_MATRIXINSTRUCTION_H
#define QUANTIR_TARGETS_GPU_MATRIXINSTRUCTION_H

#include "quantir/Codegen/Emitter.h"
#include "quantir/Numerics/Element.h"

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

/// A lane's share of one operand, both as vectors of i32.
struct Fragment {
  /// The elements, packed.
  Expr values;
  /// A code for each block scale; null if the instruction takes none.
  Expr scales;
};

/// result[m, n] += sum over k of lhs[m, k] * rhs[n, k], by one wave.
struct MatrixInstruction {
  struct Operand {
    Element element;
    /// Over [m, k] or [n, k].
    FragmentLayout layout;
    /// Over [m, k / scaleBlock] or [n, k / scaleBlock].
    FragmentLayout scaleLayout = {};
  };
  enum class Accumulator : uint8_t { I32, F32 };

  /// The name of the kernel that is built on it.
  llvm::StringRef kernel;
  /// As the vendor spells it.
  llvm::StringRef mnemonic;
  /// What is widened to reach it; empty if the chip takes the operands as such.
  llvm::StringRef emulation = "";
  llvm::SmallVector<llvm::StringRef> chips;

  int64_t m;
  int64_t n;
  int64_t k;
  Operand lhs;
  Operand rhs;
  /// The 8-bit type of the block scales that it applies, if any, and how much
  /// of k each covers.
  std::optional<Element> scale = std::nullopt;
  int64_t scaleBlock = 0;
  Accumulator accumulator;
  FragmentLayout result;

  /// Runs once on each fragment of an emulated instruction.
  Fragment (*widen)(Emitter &, Fragment) = nullptr;
  /// Returns the vector `sums` with the product added.
  Expr (*emit)(Emitter &, Fragment lhs, Fragment rhs, Expr sums);
};

} // namespace quantir::device

#endif // QUANTIR_TARGETS_GPU_MATRIXINSTRUCTION_H
