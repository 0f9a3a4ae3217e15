//===- Quantize.h - What the casts share ----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_TARGETS_ASCEND_QUANTIZE_H
#define QUANTIR_LIB_TARGETS_ASCEND_QUANTIZE_H

#include "Source.h"

namespace quantir::ascend {

using Magnitude = Expr (*)(Expr);

/// The largest of a tile's `magnitudes` under each scale.
Expr reduceToScales(const PanelTiling &tiling, Expr magnitudes);
Expr getZeroScales(const PanelTiling &tiling);

/// The largest `magnitude` under each scale of a panel, or `largest`.
Expr findLargest(const Source &source, const PanelTiling &tiling,
                 const Panel &panel, Magnitude magnitude, Expr largest);

/// `zeroPoint` and `multiplier` have the scales' shape, or are null. If
/// `isPadded`, `numbers` has zeros past the end of a row.
void storeCast(const PanelTiling &tiling, const Panel &part,
               const Quantized &output, Expr numbers, Expr multiplier,
               Expr zeroPoint, bool isStored, bool isPadded);

// For a tensor's amax, each core leaves its own in `partials`, and a second
// launch finishes. That needs neither atomics nor zeroed memory.

mlir::Value emptyPartials(KernelBuilder &builder);
/// Those of the cores among which `count` pieces of work are shared.
Window getPartials(Launcher &launcher, mlir::Value partials, Expr count);

/// Gives each core its share of `count` pieces. `visit` takes one, and raises
/// the amax in a tile of one element.
void shareSearch(Core &core, const Window &found, Expr count,
                 llvm::function_ref<Expr(Expr index, Expr largest)> visit);

/// Reads nothing if the f32 in the memref `unless` is above zero.
Window searchTensor(Launcher &launcher, llvm::StringRef name,
                    const Source &source, Magnitude magnitude,
                    mlir::Value partials, mlir::Value unless = {});

/// Stores what `choose`, if given, makes of the largest that was `found`.
void finishAmax(
    Launcher &launcher, llvm::StringRef name, const Window &found,
    mlir::Value result, Element element = Element::F32,
    llvm::function_ref<Expr(const PanelTiling &, Expr)> choose = nullptr);

} // namespace quantir::ascend

#endif // QUANTIR_LIB_TARGETS_ASCEND_QUANTIZE_H
