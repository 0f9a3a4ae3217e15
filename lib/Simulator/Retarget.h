//===- Retarget.h - From a GPU's LLVM IR to the host's --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_SIMULATOR_RETARGET_H
#define QUANTIR_LIB_SIMULATOR_RETARGET_H

#include "Machine.h"
#include "llvm/IR/IRBuilder.h"

namespace quantir::sim {

/// Rewrites a module so that each kernel is a host function of the same name,
/// `void(void **arguments)`, and no other function has a body. The code refers
/// to what this adds to `sites` and `global`. The kernels have no entry yet.
llvm::Expected<std::vector<Kernel>> retarget(llvm::Module &module,
                                             Target target,
                                             std::deque<Site> &sites,
                                             GlobalMemory &global);

// The steps of `retarget`, which all run under the GPU's data layout.

/// Moves the variables of the global address spaces into `global`.
llvm::Error placeGlobals(llvm::Module &module, GlobalMemory &global);
/// Gives an offset to each shared and private variable that a kernel uses.
llvm::Error placeVariables(llvm::Function &function, Kernel &kernel);
/// Makes pointers integers in effect, checks accesses and calls models.
llvm::Error lowerInstructions(llvm::Function &function, Target target,
                              std::deque<Site> &sites);

/// Calls a function of this process. Its parameters must all be 64 bits wide,
/// so that no ABI needs them extended.
template <typename Result, typename... Parameters>
llvm::Value *callHost(llvm::IRBuilderBase &builder,
                      Result (*function)(Parameters...),
                      llvm::ArrayRef<llvm::Value *> arguments) {
  static_assert(((sizeof(Parameters) == 8) && ...));
  assert(arguments.size() == sizeof...(Parameters) && "wrong argument count");
  llvm::SmallVector<llvm::Type *> types;
  for (llvm::Value *argument : arguments)
    types.push_back(argument->getType());
  llvm::Type *result = builder.getInt64Ty();
  if (std::is_void_v<Result>)
    result = builder.getVoidTy();
  llvm::Value *callee = builder.CreateIntToPtr(
      builder.getInt64(reinterpret_cast<uint64_t>(function)),
      builder.getPtrTy());
  return builder.CreateCall(llvm::FunctionType::get(result, types, false),
                            callee, arguments);
}

} // namespace quantir::sim

#endif // QUANTIR_LIB_SIMULATOR_RETARGET_H
