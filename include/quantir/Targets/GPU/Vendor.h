//===- Vendor.h - What a GPU family supplies ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_TARGETS_GPU_VENDOR_H
#define QUANTIR_TARGETS_GPU_VENDOR_H

#include "quantir/Selection/Kernel.h"
#include "quantir/Targets/GPU/MatrixInstruction.h"

namespace quantir::device {

/// Rows of an operand in shared memory. The 16-byte chunks of a row are
/// permuted so that one column of neighbouring rows falls into distinct banks.
struct SharedTile {
  Expr base;
  int64_t rowBytes;
  /// The width of all banks together.
  int64_t bankBytes;

  Expr getAddress(Expr row, Expr byte) const;
  /// The tile from `rows` on, a multiple of bankBytes / 16. A constant distance
  /// then costs no register.
  SharedTile dropRows(int64_t rows) const;
};

/// The fragments that a wave needs of one operand for one step along K.
struct FragmentRead {
  SharedTile tile;
  const MatrixInstruction::Operand &operand;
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
/// A vector of the scalars `lanes`.
Expr makeVector(Emitter &e, llvm::ArrayRef<Expr> lanes);

/// Copies from global to shared memory that pass by the registers.
struct AsyncCopy {
  /// Copies 4 or 16 aligned bytes, or writes zeros unless `inBounds`.
  void (*start)(Emitter &, Expr shared, Expr global, int64_t bytes,
                Expr inBounds);
  /// Closes a group of copies.
  void (*commit)(Emitter &);
  /// Waits until at most the last `pending` groups are under way.
  void (*wait)(Emitter &, int64_t pending);
};

/// The share of a product that one workgroup computes.
struct Tiling {
  int64_t rows;
  int64_t columns;
  /// The grid of waves that split it.
  int64_t waveRows;
  int64_t waveColumns;
  /// The bytes of each row in one stage, and the stages in shared memory.
  int64_t stageBytes;
  int64_t stages;
};

struct Vendor {
  /// Starts the names of its kernels.
  llvm::StringRef name;
  Family family;
  llvm::SmallVector<MatrixInstruction, 0> instructions;
  /// For products of up to `maxSmallRows` rows, and for the others.
  int64_t maxSmallRows = 64;
  Tiling small;
  Tiling large;
  int64_t bankBytes;
  /// Without it, copies wait in registers while a stage is multiplied.
  std::optional<AsyncCopy> asyncCopy = std::nullopt;
  Exprs (*readFragments)(Emitter &, const FragmentRead &) = loadFragments;
};

const Vendor &getNVIDIA();
const Vendor &getAMD();

/// Adds a product kernel for each of the vendor's instructions, and the casts.
/// The kernels refer to `vendor`, which must outlive them.
void addVendorKernels(KernelRegistry &registry, const Vendor &vendor);

} // namespace quantir::device

#endif // QUANTIR_TARGETS_GPU_VENDOR_H
