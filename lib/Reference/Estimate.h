//===- Estimate.h - Floats, and how far f32 may stray from them -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_REFERENCE_ESTIMATE_H
#define QUANTIR_LIB_REFERENCE_ESTIMATE_H

#include "Casts.h"
#include "quantir/Reference/Interpreter.h"

#include <functional>

namespace quantir::reference {

/// A result in f64, before it is rounded to its type.
struct Estimate {
  double value = 0;
  /// How far from it a kernel's f32 may lie; infinite if it may be anything.
  double slack = 0;
  /// Whether a partial result may pass the largest f32.
  bool mayOverflow = false;
};

/// The float result of an op, row by row.
struct Estimator {
  Shape shape;
  std::function<void(int64_t row, llvm::MutableArrayRef<Estimate>)> fillRow;

  /// Runs `visit` for each row, on several threads.
  void forEachRow(
      llvm::function_ref<void(int64_t, llvm::ArrayRef<Estimate>)> visit) const;
};

/// Holds a kernel's floats against their estimates, and keeps the worst.
class Tally {
public:
  /// `index` counts the elements of `result`. The first failure stands.
  void judge(const Tensor &result, int64_t index, const Estimate &estimate);
  void add(const Tally &later);
  Comparison conclude(int64_t count) const;

private:
  void note(double error, double allowed);

  std::string fault;
  double worstError = 0;
  double worstAllowed = 1;
};

} // namespace quantir::reference

#endif // QUANTIR_LIB_REFERENCE_ESTIMATE_H
