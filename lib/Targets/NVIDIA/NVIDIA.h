//===- NVIDIA.h - What NVIDIA's kernels share -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_TARGETS_NVIDIA_NVIDIA_H
#define QUANTIR_LIB_TARGETS_NVIDIA_NVIDIA_H

#include "quantir/Targets/GPU/Stage.h"
#include "quantir/Targets/GPU/Vendor.h"

namespace quantir::device::nvidia {

/// Calls an intrinsic that gives `count` registers of `type`.
Exprs callForRegisters(Emitter &e, llvm::StringRef name, mlir::Type type,
                       int64_t count, llvm::ArrayRef<Expr> operands);

/// Reads fragments of mma.sync's layouts with ldmatrix.
Exprs readMatrices(Emitter &e, const FragmentRead &read);

/// A warp's 16 rows of `a`, with 32 bytes each, and its 16 x 8 results. wgmma
/// has the same.
FragmentLayout makeLayoutOfA(int64_t bits);
FragmentLayout makeLayoutOfResult();

/// Rings that TMA fills, around mma.sync and around wgmma.
extern const MainLoop kWarpLoop;
extern const MainLoop kWgmmaLoop;

llvm::SmallVector<MatrixInstruction, 0> makeMmaSyncInstructions();
llvm::SmallVector<MatrixInstruction, 0> makeWgmmaInstructions();
llvm::SmallVector<MatrixInstruction, 0> makeTcgen05Instructions();
llvm::SmallVector<Widening, 0> makeWidenings();

} // namespace quantir::device::nvidia

#endif // QUANTIR_LIB_TARGETS_NVIDIA_NVIDIA_H
