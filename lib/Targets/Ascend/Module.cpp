//===- Module.cpp - From a gpu.module to AscendNPU-IR ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantir/Targets/Ascend/Module.h"

#include "quantir/Codegen/Backend.h"
#include "quantir/Dialect/Dialect.h"
#include "quantir/Targets/Ascend/Builder.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Object/ArchiveWriter.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Program.h"
#include "llvm/Support/Regex.h"
#include "llvm/Support/StringSaver.h"

using namespace mlir;
using namespace quantir;

std::string ascend::printModule(gpu::GPUModuleOp module) {
  OwningOpRef<ModuleOp> plain = ModuleOp::create(module.getLoc());
  for (auto function : module.getOps<func::FuncOp>()) {
    func::FuncOp copy = function.clone();
    copy->removeAttr(gpu::GPUDialect::getKernelFuncAttrName());
    copy->removeAttr(kTargetAttrName);
    plain->push_back(copy);
  }
  std::string printed;
  llvm::raw_string_ostream stream(printed);
  plain->print(stream, OpPrintingFlags().assumeVerified());

  // This op's syntax changed after MLIR 19, but its generic form did not.
  llvm::Regex toTensor(
      "bufferization\\.to_tensor (.*) restrict writable : (.*) to (.*)");
  std::string text;
  for (StringRef line : llvm::split(StringRef(printed).rtrim(), '\n')) {
    text += line.contains("to_tensor")
                ? toTensor.sub(R"("bufferization.to_tensor"(\1) )"
                               R"(<{restrict, writable}> : (\2) -> \3)",
                               line)
                : line.str();
    text += '\n';
  }
  return text;
}

/// bishengir-compile takes one kernel at a time.
static SmallVector<StringRef> splitFunctions(StringRef module) {
  constexpr llvm::StringLiteral kStart = "\n  func.func @";
  constexpr llvm::StringLiteral kEnd = "\n  }\n";
  SmallVector<StringRef> functions;
  for (size_t start = module.find(kStart); start != StringRef::npos;
       start = module.find(kStart, start + 1))
    functions.push_back(
        module.slice(start + 1, module.find(kEnd, start) + kEnd.size()));
  return functions;
}

/// Looks where bishengir-compile does.
static bool isInstalled(StringRef program) {
  std::optional<std::string> folder =
      llvm::sys::Process::GetEnv("BISHENG_INSTALL_PATH");
  return (folder && llvm::sys::findProgramByName(program, {*folder})) ||
         llvm::sys::findProgramByName(program);
}

llvm::Expected<std::string> ascend::emitBinary(StringRef text,
                                               const Chip &chip) {
  const Spec &spec = getSpec(chip);
  std::string backEnd = ("hivmc" + spec.toolSuffix).str();
  if (!isInstalled(backEnd))
    return llvm::createStringError(
        "a binary for " + chip.name + " needs " + backEnd +
        ", which comes with Huawei's CANN toolkit and is not on PATH; "
        "--emit=asm gives AscendNPU-IR without it");

  std::string name = ("bishengir-compile" + spec.toolSuffix).str();
  llvm::ErrorOr<std::string> onPath = llvm::sys::findProgramByName(name);
  std::optional<std::string> compiler =
      onPath ? *onPath : findInWheels("ascendnpuir/bin/" + name);
  if (!compiler)
    return llvm::createStringError("cannot find " + name + " on PATH or in " +
                                   getPythonEnvironment() +
                                   "; it comes with the ascendnpu-ir wheel");

  std::string target = ("--target=" + spec.device).str();
  SmallVector<StringRef> flags = {target, "--enable-triton-kernel-compile"};
  // This toolchain drops our marks from the tiles that it moves to L1.
  if (!spec.isA5)
    flags.append({"--enable-auto-multi-buffer=true",
                  "--limit-auto-multi-buffer-buffer=only-cube",
                  "--limit-auto-multi-buffer-only-for-local-buffer=true"});
  SmallVector<llvm::NewArchiveMember> members;
  llvm::BumpPtrAllocator memory;
  for (StringRef function : splitFunctions(text)) {
    StringRef symbol = function.split('@').second.split('(').first;
    llvm::Expected<std::string> object =
        runFilter(*compiler, flags, function, "mlir");
    if (!object)
      return llvm::createStringError("cannot compile @" + symbol + ": " +
                                     toString(object.takeError()));
    llvm::StringSaver saver(memory);
    members.emplace_back(
        llvm::MemoryBufferRef(saver.save(*object), saver.save(symbol + ".o")));
  }
  auto archive = llvm::writeArchiveToBuffer(
      members, llvm::SymtabWritingMode::NoSymtab, llvm::object::Archive::K_GNU,
      /*Deterministic=*/true, /*Thin=*/false);
  if (!archive)
    return archive.takeError();
  return (*archive)->getBuffer().str();
}
