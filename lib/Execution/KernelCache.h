//===- KernelCache.h - Kernels that executables share ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_EXECUTION_KERNELCACHE_H
#define QUANTIR_LIB_EXECUTION_KERNELCACHE_H

#include "quantir/Execution/Executable.h"
#include "quantir/Simulator/Device.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/ExecutionEngine/Orc/Shared/ExecutorAddress.h"

namespace quantir {

/// A check builds each kernel up to three times: to run it, to probe it, and
/// for exact sums. Through this, only the first build compiles it.
class KernelCache {
public:
  /// Where the kernels are, by their code: on the simulator, or in a JIT.
  llvm::StringMap<std::string> names;
  llvm::StringMap<llvm::orc::ExecutorAddr> addresses;

  std::shared_ptr<sim::Device> simulator;
  /// The names of all that `simulator` has.
  llvm::StringSet<> loaded;
  std::vector<std::shared_ptr<llvm::orc::LLJIT>> jits;
};

} // namespace quantir

#endif // QUANTIR_LIB_EXECUTION_KERNELCACHE_H
