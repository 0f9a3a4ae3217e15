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
#include "llvm/Support/Process.h"
#include "llvm/Support/Program.h"
#include "llvm/Support/Regex.h"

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
  return runFilter(*compiler, {target, "--enable-triton-kernel-compile"}, text,
                   "mlir");
}
