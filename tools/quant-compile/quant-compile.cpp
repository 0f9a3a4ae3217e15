//===- quant-compile.cpp - The compiler driver ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantir/Pipelines/Artifacts.h"
#include "quantir/Pipelines/Files.h"
#include "quantir/Pipelines/Tool.h"
#include "llvm/Support/Path.h"

using namespace llvm;
using namespace quantir;

static Error compileTo(const std::string &path, Artifact kind,
                       mlir::ModuleOp module, CompileOptions options) {
  bool isText = kind == Artifact::LLVM || kind == Artifact::Assembly;
  if (path == "-" && !isText)
    return createStringError("'-o -' is for text: add --emit=llvm or "
                             "--emit=asm, or name a file");
  if (kind == Artifact::Library && getHeaderPath(path) == path)
    return createStringError("the library cannot be called '" + path +
                             "', which is its header's name");
  if (path == "-" && options.explanation)
    options.explanation = &errs();
  FailureOr<Program> program = compile(module, options);
  if (failed(program))
    return make_error<Diagnosed>();

  SmallVector<OutputFile> files = {{path, ""}};
  if (Error error = emitArtifact(*program, kind).moveInto(files[0].contents))
    return error;
  if (kind == Artifact::Library) {
    OutputFile &header = files.emplace_back(getHeaderPath(path), "");
    if (Error error = emitHeader(*program, sys::path::stem(header.path))
                          .moveInto(header.contents))
      return error;
  }
  return writeFiles(files);
}

int main(int argc, char **argv) {
  Tool tool("Compiles quantized layers for a chip\n");
  cl::opt<std::string> output("o", cl::Required, cl::value_desc("file"),
                              cl::desc("The output, or - for text"),
                              cl::cat(tool.getCategory()));
  cl::opt<Artifact> emit(
      "emit", cl::desc("What to write (default: as the extension says)"),
      cl::values(clEnumValN(Artifact::LLVM, "llvm", "LLVM IR"),
                 clEnumValN(Artifact::Assembly, "asm", "Assembly or PTX"),
                 clEnumValN(Artifact::Binary, "binary",
                            "An object file, cubin or code object"),
                 clEnumValN(Artifact::Library, "library",
                            "A shared library, and a C header beside it")),
      cl::cat(tool.getCategory()));
  return tool.run(argc, argv, [&](mlir::ModuleOp module, CompileOptions flags) {
    if (Error error = tool.checkOutput(output))
      return error;
    Artifact kind = emit.getNumOccurrences() ? emit : inferArtifact(output);
    return compileTo(output, kind, module, std::move(flags));
  });
}
