//===- Artifacts.cpp - What a program is written as -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantir/Pipelines/Artifacts.h"
#include "Stages.h"
#include "quantir/Codegen/Backend.h"
#include "quantir/Pipelines/Files.h"
#include "quantir/Targets/DeviceCode.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/TargetParser/Triple.h"

using namespace llvm;
using namespace quantir;

/// libQuantIRRuntime.a, so that linking needs nothing from the build tree.
// NOLINTNEXTLINE(modernize-avoid-c-arrays): the file decides its length.
static constexpr uint8_t kRuntimeArchive[] = {
#include "RuntimeArchive.inc"
};

/// Drops the version from "libfoo.so.1.2".
static StringRef withoutVersion(StringRef path) {
  StringRef stem = path.rtrim(".0123456789");
  return stem.ends_with(".so") ? stem : path;
}

Artifact quantir::inferArtifact(StringRef path) {
  return StringSwitch<Artifact>(sys::path::extension(withoutVersion(path)))
      .Case(".ll", Artifact::LLVM)
      .Cases({".s", ".asm", ".ptx", ".amdgcn"}, Artifact::Assembly)
      .Case(".so", Artifact::Library)
      .Default(Artifact::Binary);
}

std::string quantir::getHeaderPath(StringRef libraryPath) {
  SmallString<128> path = withoutVersion(libraryPath);
  sys::path::replace_extension(path, "h");
  return std::string(path);
}

static Expected<std::string> linkLibrary(StringRef object) {
  Expected<std::string> linker = findLLVMProgram("ld.lld");
  if (!linker)
    return linker.takeError();
  std::optional<SystemLibraries> system = findSystemLibraries();
  if (!system)
    return createStringError("cannot find libc.so.6 and libm.so.6 to link to");

  SmallString<128> folder;
  if (std::error_code code = sys::fs::createUniqueDirectory("quantir", folder))
    return createStringError("cannot create a temporary folder: " +
                             code.message());
  scope_exit cleanUp(
      [&] { std::ignore = sys::fs::remove_directories(folder); });
  std::string code = (folder + "/code.o").str();
  std::string runtime = (folder + "/runtime.a").str();
  std::string library = (folder + "/library.so").str();
  if (Error error =
          writeFiles({{code, object.str()},
                      {runtime, toStringRef(ArrayRef(kRuntimeArchive)).str()}}))
    return error;
  if (Error error = runProgram(
          *linker, {"-shared", "--no-undefined", "--eh-frame-hdr", "--build-id",
                    "-z", "now", "-o", library, code, runtime, "--as-needed",
                    system->math, system->c}))
    return error;
  ErrorOr<std::unique_ptr<MemoryBuffer>> bytes = MemoryBuffer::getFile(library);
  if (!bytes)
    return createFileError(library, bytes.getError());
  return (*bytes)->getBuffer().str();
}

static Expected<std::string> emitLibrary(Program &program) {
  const Chip &chip = *program.chip;
  if (chip.isGPU())
    return createStringError("a library for " + chip.name +
                             " cannot be emitted yet; --emit=llvm, asm or "
                             "binary gives its device code");
  if (Triple(program.hostChip->triple).getArch() !=
      Triple(getHostChip().triple).getArch())
    return createStringError("a library for " + chip.name +
                             " can only be linked on such a machine; "
                             "--emit=binary gives an object file");
  Expected<std::string> object =
      emitCode(*program.host, *program.hostChip, CodeGenFileType::ObjectFile);
  return object ? linkLibrary(*object) : object.takeError();
}

Expected<std::string> quantir::emitArtifact(Program &program, Artifact kind) {
  if (kind == Artifact::Library)
    return emitLibrary(program);
  Module &module = program.device ? *program.device : *program.host;
  if (kind == Artifact::LLVM) {
    std::string text;
    raw_string_ostream(text) << module;
    return text;
  }
  bool isText = kind == Artifact::Assembly;
  if (program.device)
    return isText ? emitDeviceAssembly(module, *program.chip)
                  : emitDeviceBinary(module, *program.chip);
  return emitCode(module, *program.hostChip,
                  isText ? CodeGenFileType::AssemblyFile
                         : CodeGenFileType::ObjectFile);
}
