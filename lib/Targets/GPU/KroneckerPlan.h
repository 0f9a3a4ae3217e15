//===- KroneckerPlan.h - Two products, chained in registers ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_TARGETS_GPU_KRONECKERPLAN_H
#define QUANTIR_LIB_TARGETS_GPU_KRONECKERPLAN_H

#include "Casts.h"

// A workgroup transforms one row, which it holds as an L x R tile X in shared
// memory. Each wave owns a strip of the result's columns. It multiplies X by
// its columns of the right factor, and the rounded sums, just as they lie in
// its registers, are then an operand of the product with the left factor.
//
// That takes the sums' rows in an odd order, and gives a lane odd columns. The
// factors are packed beforehand in the orders that undo both.

namespace quantir::device {

/// A matrix instruction, turned so that a lane has the same rows of both
/// operands and of the result. The factors are its first operand.
struct TurnedInstruction {
  /// None if its result cannot serve as its second operand.
  static std::optional<TurnedInstruction>
  create(const MatrixInstruction &instruction, Element element);

  Expr multiply(Emitter &e, Expr factor, Expr data, Expr sums) const;

  const MatrixInstruction *instruction;
  Element element;
  bool isSwapped;
  FragmentLayout factor;
  FragmentLayout data;
  /// Over [rows, columns], which are the rows of `factor` and of `data`.
  FragmentLayout result;
  int64_t rows;
  int64_t columns;
  int64_t k;
};

/// A factor, packed as the fragments that a wave loads.
struct PackedFactor {
  int64_t size;
  /// With the zeros that fill its last step, tile or strip.
  int64_t padded;
  /// It is the sum of this many matrices of the input's type.
  int64_t terms;

  int64_t getBytes() const { return terms * padded * padded * 2; }
};

struct KroneckerPlan {
  /// The columns of a strip.
  static constexpr int64_t kStrip = 32;

  /// The error is the reason why the matrix unit cannot run `op`.
  static llvm::Expected<KroneckerPlan>
  create(KroneckerQuantOp op, const Chip &chip, const Vendor &vendor);

  int64_t countStrips() const { return right.padded / kStrip; }
  int64_t countElements() const { return left.size * right.size; }
  /// X in shared memory, and the transformed row in its place.
  SharedTile getInputTile(Expr base) const;
  SharedTile getResultTile(Expr base) const;
  int64_t getSharedBytes() const;

  /// Emits the step that packs the left and the right factor.
  Values packFactors(KernelBuilder &builder, KroneckerQuantOp op) const;
  /// A lane's fragment of each term of `factor`, for a tile of the result's
  /// rows or columns and a step along K. All are i32.
  Exprs loadFactor(Emitter &e, const PackedFactor &factor, Expr packed,
                   Expr tile, Expr step, Expr lane) const;

  TurnedInstruction unit;
  PackedFactor left;
  PackedFactor right;
  int64_t bankBytes;
};

} // namespace quantir::device

#endif // QUANTIR_LIB_TARGETS_GPU_KRONECKERPLAN_H
