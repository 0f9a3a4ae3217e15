//===- Source.h - The floats that a cast reads or computes ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_TARGETS_ASCEND_SOURCE_H
#define QUANTIR_LIB_TARGETS_ASCEND_SOURCE_H

#include "Panels.h"
#include "quantir/Dialect/Ops.h"

namespace quantir::ascend {

/// Tiles of a float tensor, from memory or else from the operands of its
/// `producer`, a `quant.rms_norm` or a `quant.swiglu`.
class Source {
public:
  /// What a step must read. `producer` may be null.
  static llvm::SmallVector<mlir::Value> getTensors(mlir::Value tensor,
                                                   mlir::Operation *producer);

  /// `sum` is the memref for a norm's second result.
  Source(Emitter &e, const StepArguments &arguments, mlir::Value tensor,
         mlir::Operation *producer, mlir::Value sum);

  bool isComputed() const { return producer != nullptr; }
  Blocks getBlocks(const Format &format) const;
  /// Gives all the panels of a norm's row to one core, which measures it first.
  void forEachPanel(const PanelTiling &tiling,
                    llvm::function_ref<void(const Panel &)> body);
  /// f32s that the tensor's type holds, and zeros past the end of a block.
  Expr load(const PanelTiling &tiling, const Panel &part) const;
  /// The same of a producer, before they are rounded.
  Expr compute(const PanelTiling &tiling, const Panel &part) const;

  RowShape shape;

private:
  struct Place;

  bool isFolded(const PanelTiling &tiling) const;
  bool holdsRows(const PanelTiling &tiling) const;
  Place locate(const PanelTiling &tiling, const Panel &part) const;
  Expr readSums(const Place &place, bool stores) const;
  Expr measure(Place place, bool storesSums) const;
  Expr normalize(const PanelTiling &tiling, const Place &place) const;
  Expr activate(const Place &place) const;

  Emitter &e;
  const StepArguments &arguments;
  mlir::Value tensor;
  mlir::Operation *producer;
  mlir::Value sum;
  /// Those of the rows that `forEachPanel` is at, if it has measured them.
  Expr factors;
};

} // namespace quantir::ascend

#endif // QUANTIR_LIB_TARGETS_ASCEND_SOURCE_H
