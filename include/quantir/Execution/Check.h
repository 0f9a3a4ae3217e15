//===- Check.h - Checks of a target's numbers -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_EXECUTION_CHECK_H
#define QUANTIR_EXECUTION_CHECK_H

#include "quantir/Execution/Executable.h"
#include "quantir/Reference/Interpreter.h"

namespace quantir {

/// The verdict on the kernel of one primitive.
struct KernelCheck {
  bool passed() const {
    return (!real || real->passed) && (!exact || exact->passed);
  }

  /// The kernel, or the op on a target that has no kernels.
  std::string name;
  std::string place;
  /// On the operands that it really got; absent if it never ran.
  std::optional<Comparison> real;
  /// On operands whose sums are exact; only for ops that sum.
  std::optional<Comparison> exact;
};

/// Runs `module`, which comes from `lowerToPrimitives`, and compares each of
/// its kernels with the reference. `results`, from a run without the check,
/// must equal that run's.
llvm::Expected<llvm::SmallVector<KernelCheck, 0>>
checkKernels(mlir::ModuleOp module, const Machine &machine,
             llvm::ArrayRef<Tensor> arguments, uint64_t seed,
             llvm::ArrayRef<Tensor> results = {});

/// Does for a module without its recipe what `lowerToPrimitives` does, but
/// makes 16-bit matrix products accumulate in f32, as hardware does. Their own
/// rounding would otherwise drown the error that is being measured.
mlir::LogicalResult lowerToFloatBaseline(mlir::ModuleOp module);

/// How far one tensor is from another of its shape.
struct Distance {
  /// The 2-norm of the difference, relative to that of the expected tensor.
  double relative = 0;
  double largest = 0;
  /// Places that are infinite or NaN in one tensor and not the same in the
  /// other. They count in neither number above.
  int64_t mismatches = 0;
};

Distance measureDistance(const Tensor &actual, const Tensor &expected);

} // namespace quantir

#endif // QUANTIR_EXECUTION_CHECK_H
