//===- AMD.h - What the AMD kernels share ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_TARGETS_AMD_AMD_H
#define QUANTIR_LIB_TARGETS_AMD_AMD_H

#include "quantir/Targets/GPU/Stage.h"

namespace quantir::device::amd {

/// What a main loop must know of a chip besides its instructions.
struct Core {
  llvm::StringRef chip;
  /// The most bytes that a lane loads straight into LDS; 0 if it cannot.
  int64_t directBytes;
  /// The L2 caches that workgroups are dealt to.
  int64_t chiplets;
  /// The last word of a descriptor for raw, range-checked bytes.
  int64_t bufferFlags;

  /// Weights otherwise go to registers, and leave LDS to the input.
  bool keepsWeightsInLDS() const { return directBytes == 16; }
};

const Core &getCore(const Chip &chip);

/// The rows of every instruction here, and of a band of shuffled weights.
constexpr int64_t kRows = 16;

llvm::SmallVector<MatrixInstruction, 0> makeInstructions();
llvm::SmallVector<Widening, 0> makeWidenings();
llvm::SmallVector<Tiling> chooseTilings(const Method &method, const Chip &chip);

/// A stage in which the planes come first, each in whole loads of a wave, and
/// all in equally many for every wave.
StageLayout layOutStage(const Method &method, const Tiling &tiling,
                        const Chip &chip);

/// Keeps LLVM from moving instructions across this point.
void pin(Emitter &e);

extern const MainLoop kMainLoop;

} // namespace quantir::device::amd

#endif // QUANTIR_LIB_TARGETS_AMD_AMD_H
