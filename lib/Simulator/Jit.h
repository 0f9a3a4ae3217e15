//===- Jit.h - Compiles retargeted kernels for the host -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_SIMULATOR_JIT_H
#define QUANTIR_LIB_SIMULATOR_JIT_H

#include "llvm/Support/Error.h"

#include <memory>

namespace llvm {
class LLVMContext;
class Module;
namespace orc {
class LLJIT;
class ThreadSafeContext;
} // namespace orc
} // namespace llvm

namespace quantir::sim {

class Jit {
public:
  using Entry = void (*)(void **);

  static llvm::Expected<std::unique_ptr<Jit>> create();
  ~Jit();

  /// Reads and verifies text or bitcode.
  llvm::Expected<std::unique_ptr<llvm::Module>> parse(llvm::StringRef ir);
  /// Takes the kernels of a module from `parse`, once it has been retargeted.
  llvm::Error add(const llvm::Module &module);
  /// Compiles a kernel when it is first asked for.
  llvm::Expected<Entry> getEntry(llvm::StringRef kernel);

private:
  explicit Jit(std::unique_ptr<llvm::orc::LLJIT> engine);
  llvm::Error addModule(std::unique_ptr<llvm::Module> module);

  llvm::LLVMContext *context;
  std::unique_ptr<llvm::orc::ThreadSafeContext> contextOwner;
  std::unique_ptr<llvm::orc::LLJIT> engine;
  /// The causes that the engine gives apart from its errors.
  std::string diagnostics;
};

} // namespace quantir::sim

#endif // QUANTIR_LIB_SIMULATOR_JIT_H
