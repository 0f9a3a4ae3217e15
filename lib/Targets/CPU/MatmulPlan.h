//===- MatmulPlan.h - The packed layouts of a product ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_TARGETS_CPU_MATMULPLAN_H
#define QUANTIR_LIB_TARGETS_CPU_MATMULPLAN_H

#include "Dot.h"
#include "Widen.h"
#include "quantir/Numerics/Format.h"

// K is cut into *segments*, within which no scale or zero point changes, and
// segments are grouped into *chunks* whose widened weights fit the L1 cache.
//
// The weight is packed once, at its own width, into *panels* of 64 columns:
//
//   panel   = column scales, then each segment
//   segment = slices, then what it has of scales, zero points and sums
//   slice   = for each column, the bytes of one step, or of two if 4-bit
//
// The input is widened on every call, to 4 bytes a step:
//
//   input   = row scales, then for each chunk and row a record
//   record  = the steps of each segment, then each segment's fields

namespace quantir::cpu {

constexpr int64_t kPanelColumns = 64;
/// A step of a panel's widened weights, or a row of its sums.
constexpr int64_t kPanelRowBytes = 4 * kPanelColumns;
constexpr int64_t kTileRows = 6;

/// The offset of a part that only some formats need.
using Field = std::optional<int64_t>;

/// Whether a block ends somewhere along K.
inline bool variesAlongK(const Format &format) {
  return format.scale && format.blockColumns != Format::kAll;
}

struct MatmulPlan {
  /// `k` may be dynamic. `dot` must accept the formats.
  MatmulPlan(const Dot &dot, const Format &input, const Format &weight,
             int64_t k, bool isGrouped);

  /// Why `dot` cannot multiply these exactly; empty if it can.
  static std::string whyNot(const Dot &dot, const Format &input,
                            const Format &weight);

  /// Whether the packed weights are already what the instruction reads.
  bool readsPackedWeights() const { return sliceSteps == 1 && dot.depth == 4; }

  Expr countSegments(Expr k) const { return ceilDiv(k, segmentLength); }
  Expr getPanelBytes(Expr k) const {
    return countSegments(k) * weightSegmentBytes + kPanelRowBytes;
  }
  /// Tiles have an even number of rows.
  static Expr padRows(Expr m) { return (m + 1) & ~1; }
  /// Zeros pad the input for the last tile. An expert's tiles start at any row,
  /// and one that overhangs reads the next expert's row in vain.
  Expr countInputRows(Expr m) const {
    return isGrouped ? m + min(m, 1) : padRows(m);
  }
  Expr getRowScalesBytes(Expr m) const {
    return ceilDiv(countInputRows(m), 16) * 64;
  }
  Expr getInputBytes(Expr m, Expr k) const {
    return getRowScalesBytes(m) + ceilDiv(countSegments(k), chunkSegments) *
                                      countInputRows(m) * recordBytes;
  }

  const Dot &dot;
  Format input;
  Format weight;
  bool isGrouped;
  /// How the weight's values (for a float dot) and scales are widened.
  Shortcut weightValues;
  Shortcut weightScales;
  /// What is added to integer weights to make them unsigned.
  int64_t weightOffset;

  /// Steps in a slice, and in one pass of the innermost loop.
  int64_t sliceSteps;
  int64_t passSteps;
  /// Elements in a segment, and the whole passes that cover them, in steps.
  int64_t segmentLength;
  int64_t segmentSteps;
  int64_t chunkSegments;

  /// One column's part of a slice.
  int64_t unitBytes;
  int64_t weightSegmentBytes;
  /// For each column: a scale code, an i8, and the i32 sum of (q - zero point).
  Field weightScale, weightZeroPoint, weightSum;

  int64_t recordBytes;
  int64_t fieldsBytes = 0;
  /// Each is 32 bits. The start is where the sums begin, to undo the offset.
  Field inputScale, inputStart, inputSum, inputZeroPoint;
};

} // namespace quantir::cpu

#endif // QUANTIR_LIB_TARGETS_CPU_MATMULPLAN_H
