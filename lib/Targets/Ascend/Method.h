//===- Method.h - How the cube unit computes a product --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_TARGETS_ASCEND_METHOD_H
#define QUANTIR_LIB_TARGETS_ASCEND_METHOD_H

#include "quantir/Dialect/Ops.h"
#include "quantir/Selection/Kernel.h"
#include "quantir/Targets/Ascend/Builder.h"

namespace quantir::ascend {

/// One way to run the cube unit, which is one kernel.
struct CubeMode {
  llvm::StringRef kernel;
  /// Both operands have the same one of these.
  llvm::SmallVector<Element, 3> elements;
  int priority;
  bool needsA5 = false;
  /// Whether it is mmadmxL1, which takes an e8m0 scale for each `kMxBlock`.
  bool takesScales = false;
};

llvm::ArrayRef<CubeMode> getCubeModes();

constexpr int64_t kMxBlock = 32;
/// No tile has more rows of either side, and each count divides this one.
constexpr int64_t kMostTileRows = 128;

/// What a side's block scales multiply.
enum class ScaleUse : uint8_t {
  Absent,
  /// The finished sums, since one scale covers a row.
  Epilogue,
  /// The elements, on their way to the cube unit.
  Folded,
  /// The sums of each run.
  Partial,
  /// Nothing of ours: the cube unit takes them.
  Instruction,
};

struct Side {
  Format format;
  ScaleUse scaleUse = ScaleUse::Absent;
  /// Whether the elements pass through the vector unit.
  bool isWidened = false;

  /// The columns that share what widening applies; 0 if all do.
  int64_t getWideningBlock() const;
};

struct Method {
  Fit describe() const;

  const CubeMode *mode;
  /// What the cube unit multiplies.
  Element element;
  Side lhs;
  Side rhs;
  /// The cube unit hands its sums to the vector unit after this much of K, or
  /// only at the end if it is 0.
  int64_t run = 0;
  /// Whether the lhs zero point leaves the sums by way of each weight row's
  /// sum.
  bool sumsRows = false;
};

/// Fails with the reason if `mode` cannot compute `op` exactly.
llvm::Expected<Method> chooseMethod(ProductOp op, const CubeMode &mode);

} // namespace quantir::ascend

#endif // QUANTIR_LIB_TARGETS_ASCEND_METHOD_H
