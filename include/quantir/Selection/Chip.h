//===- Chip.h - The table of targets --------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_SELECTION_CHIP_H
#define QUANTIR_SELECTION_CHIP_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

namespace quantir {

enum class Family : uint8_t { Reference, Linalg, CPU, NVIDIA, AMD, Ascend };

struct Chip {
  llvm::StringRef name;
  Family family;
  /// Card names, separated by spaces.
  llvm::StringRef aliases = "";
  /// What LLVM's back end is given.
  llvm::StringRef triple = "";
  llvm::StringRef processor = "";
  llvm::StringRef features = "";
  /// Threads in a warp or wave.
  unsigned waveSize = 0;
  /// The most shared memory that one workgroup can have.
  unsigned sharedBytes = 0;
  /// The multiprocessors of its best-known card, which work is split for.
  unsigned processors = 0;

  bool isGPU() const { return waveSize != 0; }
  /// False for the two targets that take the primitives as they are.
  bool usesKernels() const {
    return family != Family::Reference && family != Family::Linalg;
  }
  bool hasF64() const { return family != Family::Ascend; }
  /// Whether `features` turns `feature` on.
  bool has(llvm::StringRef feature) const;
  /// Whether this machine's processor can run the chip's code.
  bool runsOnHost() const;
};

llvm::ArrayRef<Chip> allChips();

/// The best CPU row that this machine runs, which is what `cpu` names.
const Chip &getHostChip();

/// Resolves a target or card name, in any letter case.
llvm::Expected<const Chip &> lookupChip(llvm::StringRef name);

} // namespace quantir

#endif // QUANTIR_SELECTION_CHIP_H
