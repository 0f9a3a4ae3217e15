//===- Names.cpp - Names that C functions cannot have ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Stages.h"

#include <dlfcn.h>

using namespace mlir;
using namespace quantir;

std::optional<SystemLibraries> quantir::findSystemLibraries() {
  // libm depends on libc, so one handle finds the symbols of both.
  static void *const handle = dlopen("libm.so.6", RTLD_LAZY);
  Dl_info c;
  Dl_info math;
  if (!handle || !dladdr(dlsym(handle, "qsort"), &c) ||
      !dladdr(dlsym(handle, "cbrt"), &math))
    return std::nullopt;
  return SystemLibraries{handle, c.dli_fname, math.dli_fname};
}

/// What already has `name`, or nothing.
static StringRef findOwner(ModuleOp module, const std::string &name) {
  std::optional<SystemLibraries> system = findSystemLibraries();
  if (system && dlsym(system->handle, name.c_str()))
    return "the C library";
  StringRef rest = name;
  if (rest.starts_with("__") || rest.starts_with("llvm."))
    return "the compiler";
  if (rest.consume_front("quantir") && !rest.empty() && llvm::isUpper(rest[0]))
    return "QuantIR's runtime";
  return module.lookupSymbol(name) ? "another function or global" : "";
}

LogicalResult quantir::checkNames(ModuleOp module, const EntryPoint &entry,
                                  Location location) {
  for (StringRef suffix : kEntrySuffixes) {
    std::string name = entry.name + suffix.str();
    if (StringRef owner = findOwner(module, name); !owner.empty())
      return emitError(location)
             << "@" << entry.name << " would export '" << name
             << "', but that name belongs to " << owner << "; rename it";
  }
  return success();
}
