//===- Ascend.h - An Ascend chip, simulated on the host -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_SIMULATOR_ASCEND_H
#define QUANTIR_SIMULATOR_ASCEND_H

#include "quantir/Simulator/Device.h"

namespace quantir::sim {

/// The bytes that one launch moved from and to one allocation.
struct Traffic {
  const void *allocation = nullptr;
  int64_t read = 0;
  /// Counts a byte once, however often it is read.
  int64_t distinct = 0;
  int64_t written = 0;
};

/// The work of one launch.
struct Counts {
  std::string kernel;
  int64_t blocks = 0;
  std::vector<Traffic> traffic;
  int64_t cubeTiles = 0;
  /// What those tiles hold when they are full.
  int64_t multiplyAdds = 0;
  /// Tiles that one unit makes and the other reads.
  int64_t bytesToCube = 0;
  int64_t bytesFromCube = 0;
};

/// Interprets AscendNPU-IR, given as text with the vendor's ops in generic
/// form. A launch has `grid[0]` blocks, and an argument for each parameter but
/// those that Triton-Ascend's signature adds. That of a memref is its address.
class AscendDevice : public Device {
public:
  /// `chip` is `ascend910b` or `ascend950`. `seed` decides the order of blocks.
  static llvm::Expected<std::unique_ptr<AscendDevice>>
  create(llvm::StringRef chip, uint64_t seed = 0);

  /// Of the launches since the last call.
  virtual std::vector<Counts> takeCounts() = 0;
};

} // namespace quantir::sim

#endif // QUANTIR_SIMULATOR_ASCEND_H
