//===- Vendor.h - What a family of GPUs supplies --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_TARGETS_GPU_VENDOR_H
#define QUANTIR_TARGETS_GPU_VENDOR_H

#include "quantir/Selection/Kernel.h"
#include "quantir/Targets/GPU/MatrixInstruction.h"

namespace quantir::device {

struct Narrowing;

/// The fragments that a wave needs of one operand for one step along K.
struct FragmentRead {
  SharedTile tile;
  const FragmentLayout &layout;
  /// Of an element, as `layout` counts them.
  int64_t bits;
  Expr lane;
  /// Where the first fragment starts.
  Expr row;
  Expr byte;
  /// How many there are, and the rows of each.
  int64_t count;
  int64_t rows;
};

/// Reads fragments of any layout with plain loads.
Exprs loadFragments(Emitter &e, const FragmentRead &read);

struct Vendor {
  /// Starts the names of its kernels.
  llvm::StringRef name;
  Family family;
  llvm::SmallVector<MatrixInstruction, 0> instructions;
  /// Those that beat the portable ones, best first.
  llvm::SmallVector<Widening, 0> widenings = {};
  llvm::ArrayRef<Narrowing> narrowings = {};
  /// For 8-bit scales.
  ScaleLayout scaleLayout;
  int64_t bankBytes;
  Exprs (*readFragments)(Emitter &, const FragmentRead &) = loadFragments;
  /// Keeps the assembler from overlapping a stage's runs until they spill.
  void (*separateRuns)(Emitter &) = nullptr;
};

const Vendor &getNVIDIA();
const Vendor &getAMD();

/// Adds a product kernel for each of the vendor's instructions, and the casts.
/// The kernels refer to `vendor`, which must outlive them.
void addVendorKernels(KernelRegistry &registry, const Vendor &vendor);

} // namespace quantir::device

#endif // QUANTIR_TARGETS_GPU_VENDOR_H
