//===- Modules.cpp - Binaries, and the IR behind them ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "State.h"
#include "llvm/IR/Module.h"
#include "llvm/IRReader/IRReader.h"
#include "llvm/Object/ELFObjectFile.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/SourceMgr.h"

using namespace llvm;

namespace quantir::standin {

/// The dumped binary that `image` is a copy of.
static std::unique_ptr<MemoryBuffer> findBinary(const char *image) {
  std::string folder = sys::Process::GetEnv("QUANTIR_DUMP_DEVICE").value_or("");
  std::error_code error;
  for (sys::fs::directory_iterator file(folder, error), end;
       !error && file != end; file.increment(error)) {
    auto binary = MemoryBuffer::getFile(file->path());
    if (!binary)
      continue;
    // It stops at the first difference, and so inside a shorter image.
    StringRef bytes = (*binary)->getBuffer();
    if (!bytes.empty() &&
        std::mismatch(bytes.begin(), bytes.end(), image).first == bytes.end())
      return std::move(*binary);
  }
  return nullptr;
}

static Function describe(const llvm::Function &kernel) {
  Function function;
  function.contextId = getCurrent()->id;
  function.simulatedName = kernel.getName();
  function.sharedBytes = getChip().defaultSharedBytes;
  for (const Argument &parameter : kernel.args())
    function.parameterBytes.push_back(kernel.getDataLayout().getTypeAllocSize(
        parameter.hasByValAttr() ? parameter.getParamByValType()
                                 : parameter.getType()));
  if (auto *wait =
          kernel.getParent()->getFunction("llvm.nvvm.griddepcontrol.wait"))
    function.waitsForGrid = any_of(wait->users(), [&](const User *user) {
      return cast<Instruction>(user)->getFunction() == &kernel;
    });
  return function;
}

Result loadModule(Module **result, const void *image) {
  if (Result status = checkUnsafeCall(); status != Result::Success)
    return status;
  std::unique_ptr<MemoryBuffer> binary =
      findBinary(static_cast<const char *>(image));
  if (!binary)
    return refuse(Result::InvalidImage, "the compiler made no such binary");
  auto elf = cantFail(object::ObjectFile::createELFObjectFile(*binary));
  if (elf->tryGetCPUName().value_or("").rtrim('a') != getChip().name.rtrim('a'))
    return Result::NoBinary;

  SmallString<128> path = binary->getBufferIdentifier();
  sys::path::replace_extension(path, "ll");
  LLVMContext context;
  SMDiagnostic diagnostic;
  std::unique_ptr<llvm::Module> ir = parseIRFile(path, diagnostic, context);
  if (!ir)
    return refuse(Result::InvalidImage, diagnostic.getMessage());

  // One simulator holds all modules, so their kernels get names of their own.
  State &state = getState();
  Module &module = state.modules.emplace_back();
  for (const object::SymbolRef &symbol : elf->symbols()) {
    StringRef name = cantFail(symbol.getName());
    llvm::Function *kernel = ir->getFunction(name);
    if (!kernel || kernel->isDeclaration())
      continue;
    kernel->setName("m" + Twine(state.modules.size()) + "_" + name);
    module.functions[name] = describe(*kernel);
  }
  std::string text;
  raw_string_ostream(text) << *ir;
  if (Error error = getSimulator().load(text))
    return refuse(Result::InvalidImage, toString(std::move(error)));
  ++state.resources;
  *result = &module;
  return Result::Success;
}

Result unloadModule(Module *module) {
  for (auto &function : module->functions)
    function.second.contextId = 0;
  --getState().resources;
  return Result::Success;
}

Result getFunction(Function **function, Module *module, const char *name) {
  // Under lazy loading this is what loads the kernel.
  if (Result status = checkUnsafeCall(); status != Result::Success)
    return status;
  auto found = module->functions.find(name);
  if (found == module->functions.end())
    return Result::NotFound;
  *function = &found->second;
  return Result::Success;
}

Result allowShared(Function *function, int bytes) {
  if (!getCurrent())
    return Result::InvalidContext;
  if (bytes < 0 || std::cmp_greater(bytes, getChip().sharedBytes))
    return refuse(Result::InvalidValue, "the chip has less shared memory");
  function->sharedBytes = bytes;
  return Result::Success;
}

Result encode(void *descriptor, const TileMap &map) {
  if (!getCurrent())
    return Result::InvalidContext;
  if (!getChip().isHopperOrLater)
    return Result::NotSupported;
  if (!isAddrAligned(Align(64), descriptor) || map.rank == 0 || map.rank > 5)
    return refuse(Result::InvalidValue, "bad descriptor address or rank");
  sim::TensorMap tensor;
  tensor.dataType = map.dataType;
  tensor.base = map.base;
  tensor.sizes.assign(map.sizes, map.sizes + map.rank);
  tensor.strides.assign(map.strides, map.strides + map.rank - 1);
  tensor.box.assign(map.box, map.box + map.rank);
  tensor.swizzleBytes = map.swizzleBytes;
  if (Error error = sim::encodeTensorMap(tensor, descriptor))
    return refuse(Result::InvalidValue, toString(std::move(error)));
  return Result::Success;
}

} // namespace quantir::standin
