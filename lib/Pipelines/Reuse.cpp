//===- Reuse.cpp - Leaves out kernels that are already compiled -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Stages.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;
using namespace quantir;

/// Of a block's shared memory, on every GPU.
constexpr unsigned kSharedSpace = 3;

/// Whether two programs' copies of a symbol can stand for each other.
static bool isStateless(Operation *symbol) {
  if (auto global = dyn_cast_if_present<LLVM::GlobalOp>(symbol))
    return global.getConstant() || global.getAddrSpace() == kSharedSpace;
  auto function = dyn_cast_if_present<FunctionOpInterface>(symbol);
  return function && function.isExternal();
}

/// All that decides a kernel's code, or nothing if more than its text does.
static std::string describeCode(Operation *kernel, const SymbolTable &symbols) {
  llvm::SetVector<Operation *> parts;
  parts.insert(kernel);
  std::optional<SymbolTable::UseRange> uses =
      SymbolTable::getSymbolUses(kernel);
  if (!uses)
    return "";
  for (const SymbolTable::SymbolUse &use : *uses) {
    Operation *symbol = symbols.lookup(use.getSymbolRef().getRootReference());
    if (!isStateless(symbol))
      return "";
    parts.insert(symbol);
  }

  // Names are numbered in the order of generation.
  StringAttr name = SymbolTable::getSymbolName(kernel);
  SymbolTable::setSymbolName(kernel, "kernel");
  std::string code;
  llvm::raw_string_ostream stream(code);
  for (Operation *part : parts)
    part->print(stream, OpPrintingFlags().printGenericOpForm().useLocalScope());
  SymbolTable::setSymbolName(kernel, name);
  return code;
}

/// Notes the code of `kernel` in `program`, and says whether it is compiled.
static bool isReused(Operation *kernel, const SymbolTable &symbols,
                     KernelFilter isCompiled, Program &program) {
  std::string code = describeCode(kernel, symbols);
  if (code.empty())
    return false;
  return isCompiled(program.codes[SymbolTable::getSymbolName(kernel)] =
                        std::move(code));
}

void quantir::dropCompiledKernels(gpu::GPUModuleOp module,
                                  KernelFilter isCompiled, Program &program) {
  SymbolTable symbols(module);
  for (const std::string &name : program.kernels)
    if (Operation *kernel = symbols.lookup(name);
        isReused(kernel, symbols, isCompiled, program))
      symbols.erase(kernel);
}

// A task is only ever called through its address, so LLVM compiles it the same
// whatever else the module holds.
void quantir::dropCompiledTasks(ModuleOp module, KernelFilter isCompiled,
                                Program &program) {
  SymbolTable symbols(module);
  llvm::SetVector<LLVM::LLVMFuncOp> tasks;
  module.walk([&](LLVM::AddressOfOp op) {
    auto task = symbols.lookup<LLVM::LLVMFuncOp>(op.getGlobalName());
    if (task && !task.isExternal())
      tasks.insert(task);
  });
  for (LLVM::LLVMFuncOp task : tasks) {
    if (isReused(task, symbols, isCompiled, program))
      task.eraseBody();
    task.setLinkage(LLVM::Linkage::External);
  }
}
