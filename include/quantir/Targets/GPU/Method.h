//===- Method.h - How an instruction runs two formats ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_TARGETS_GPU_METHOD_H
#define QUANTIR_TARGETS_GPU_METHOD_H

#include "quantir/Selection/Kernel.h"
#include "quantir/Targets/GPU/MatrixInstruction.h"
#include "quantir/Targets/GPU/Staging.h"

namespace quantir {
class ProductOp;
} // namespace quantir

namespace quantir::device {

struct Vendor;

/// Where an operand's block scales are applied.
enum class ScaleUse : uint8_t {
  /// There is none, or one covers a whole row. The main loop does nothing.
  Epilogue,
  /// By the matrix instruction.
  Instruction,
  /// To the widened elements, which hold the product exactly.
  Folded,
  /// To the sum of each run.
  Partial,
};

/// The way of one operand from its format to the instruction.
struct Side {
  Staging staging;
  /// What the instruction takes.
  Element element;
  /// Only the weight is widened in the main loop. The input is staged as
  /// `element`, with its zero point and any folded scale applied.
  std::optional<Widening> widening = std::nullopt;
  ScaleUse scaleUse = ScaleUse::Epilogue;
  /// For a weight's folded scales.
  std::optional<Widening> scaleWidening = std::nullopt;
  /// Of an element in shared memory.
  int64_t sharedBits = 0;

  /// The instructions along K that one stored fragment feeds.
  int64_t getExpansion() const;
  /// Whether an aligned run of `rows` of the weight's rows shares its scales.
  bool hasUniformScale(int64_t rows) const {
    return staging.format.blockRows % rows == 0;
  }
};

struct Method {
  const Vendor *vendor;
  const MatrixInstruction *instruction;
  Side lhs;
  Side rhs;
  /// The instruction sums at most this much of K, a power of two up to 128.
  /// Then the sum, times the partial scales, is added to an f32 total. With 0
  /// it sums all of a tile's K, and an i32 cannot overflow.
  int64_t run = 0;

  /// What the epilogue multiplies by to undo the conversions.
  float getFactor() const;
  /// The least K of a stage: whole stored fragments, and whole tiles of scales
  /// unless those have one column.
  int64_t getLeastStageK() const;
  Fit describe() const;
};

/// The error is the reason why `instruction` cannot run `op`.
llvm::Expected<Method> chooseMethod(ProductOp op, const Chip &chip,
                                    const Vendor &vendor,
                                    const MatrixInstruction &instruction);

/// Widens a lane's share of the weight. `stored` was read as if it were one
/// fragment of `layout`, and gives one for each of `getExpansion` instructions.
///
/// `loadNumber` gives the i32 entry of a plane for the element that lies `at`
/// from the lane's first.
Exprs widenWeights(
    Emitter &e, const Side &side, const FragmentLayout &layout, Expr stored,
    llvm::function_ref<Expr(const Plane &, Position at)> loadNumber);

} // namespace quantir::device

#endif // QUANTIR_TARGETS_GPU_METHOD_H
