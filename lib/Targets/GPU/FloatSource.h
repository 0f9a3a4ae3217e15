//===- FloatSource.h - The floats of a cast, stored or computed -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_TARGETS_GPU_FLOATSOURCE_H
#define QUANTIR_LIB_TARGETS_GPU_FLOATSOURCE_H

#include "Traversal.h"
#include "quantir/Selection/KernelBuilder.h"

namespace quantir::device {

/// A tensor of floats, or the `quant.rms_norm` or `quant.swiglu` that would
/// give it. It is made on the host.
class FloatSource {
public:
  /// `input` is the first operand of `producer`, if there is one. A norm with a
  /// residual writes to the memref `sum`.
  FloatSource(Emitter &e, const StepArguments &arguments, mlir::Value input,
              mlir::Operation *producer, mlir::Value sum);

  /// Whether each patch must be a whole row.
  bool needsRows() const { return static_cast<bool>(norm); }

  /// Its elements are those of the floats.
  const DenseRows input;

private:
  friend class FloatReader;

  RmsNormOp norm;
  SwigluOp swiglu;
  /// A norm's residual, or the ups where they are a tensor of their own.
  std::optional<DenseRows> second;
  std::optional<DenseRows> weight, bias, sum;
};

/// Gives a thread its chunks of a source, rounded to their type. Past the end
/// of a row they hold zeros, or elements of that chunk again.
class FloatReader {
public:
  /// Every thread of the workgroup must get here. A norm's sum is written too.
  FloatReader(const FloatSource &source, Workgroup &group,
              const Traversal &traversal, const Traversal::Share &share);

  /// A chunk that is not held.
  Expr read(const Spot &spot) const;

  /// A chunk for each spot of the share.
  Exprs held;

private:
  /// Chunks of two tensors. The second may be null.
  using Pair = std::pair<Expr, Expr>;

  Expr load(const std::optional<DenseRows> &rows, Expr row, Expr column) const;
  Pair loadInputs(const Spot &spot) const;
  Pair loadWeights(const Spot &spot) const;
  Expr round(Expr numbers) const;
  Expr clearTail(const Spot &spot, Expr chunk) const;
  /// All that needs no other chunk: the floats, or what a norm scales.
  Expr combine(const Spot &spot, const Pair &inputs) const;
  Exprs combineAll(llvm::ArrayRef<Spot> spots) const;
  Expr normalize(const Spot &spot, Expr chunk, const Pair &weights) const;
  void normalizeRow(Workgroup &group, const Traversal::Share &share);

  const FloatSource &source;
  const Traversal &traversal;
  Emitter &e;
  Element element;
  int64_t bits;
  int64_t width;
  /// What a norm multiplies the row by.
  Expr factor;
};

} // namespace quantir::device

#endif // QUANTIR_LIB_TARGETS_GPU_FLOATSOURCE_H
