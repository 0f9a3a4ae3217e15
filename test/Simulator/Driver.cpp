//===- Driver.cpp - Runs one kernel on the simulator ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// An argument is a 32-bit integer, or a file that is copied into device memory
// and written back after the launch.

#include "quantir/Simulator/Device.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/WithColor.h"

using namespace llvm;
using namespace quantir::sim;

static cl::opt<std::string> input(cl::Positional, cl::Required,
                                  cl::desc("<LLVM IR>"));
static cl::list<std::string> arguments(cl::Positional,
                                       cl::desc("<integer or file>..."));
static cl::opt<std::string> chip("chip", cl::Required);
static cl::opt<std::string> kernel("kernel", cl::Required);
static cl::list<unsigned> grid("grid", cl::CommaSeparated);
static cl::list<unsigned> block("block", cl::CommaSeparated);
static cl::opt<unsigned> shared("shared", cl::desc("Dynamic shared bytes"));
static cl::opt<uint64_t> seed("seed");

namespace {
struct Argument {
  int32_t integer = 0;
  void *data = nullptr;
  size_t size = 0;
};
} // namespace

static Expected<std::unique_ptr<MemoryBuffer>> readFile(StringRef path) {
  auto file = MemoryBuffer::getFile(path);
  if (!file)
    return createFileError(path, file.getError());
  return std::move(*file);
}

static Error prepare(Device &device, StringRef text, Argument &argument) {
  if (to_integer(text, argument.integer))
    return Error::success();
  auto file = readFile(text);
  if (!file)
    return file.takeError();
  argument.size = (*file)->getBufferSize();
  if (Error error = device.allocate(argument.size).moveInto(argument.data))
    return error;
  copy((*file)->getBuffer(), static_cast<char *>(argument.data));
  return Error::success();
}

static Error writeBack(StringRef path, const Argument &argument) {
  return writeToOutput(path, [&](raw_ostream &stream) {
    stream.write(static_cast<char *>(argument.data), argument.size);
    return Error::success();
  });
}

static Error run() {
  std::unique_ptr<Device> device;
  if (Error error = Device::create(chip, seed).moveInto(device))
    return error;
  auto ir = readFile(input);
  if (!ir)
    return ir.takeError();
  if (Error error = device->load((*ir)->getBuffer()))
    return error;

  std::vector<Argument> values(arguments.size());
  std::vector<void *> pointers;
  for (auto [text, value] : zip(arguments, values)) {
    if (Error error = prepare(*device, text, value))
      return error;
    pointers.push_back(value.data ? static_cast<void *>(&value.data)
                                  : &value.integer);
  }
  Launch launch{.dynamicSharedBytes = shared, .arguments = pointers.data()};
  copy(ArrayRef<unsigned>(grid).take_front(3), launch.grid.begin());
  copy(ArrayRef<unsigned>(block).take_front(3), launch.block.begin());
  if (Error error = device->launch(kernel, launch))
    return error;

  for (auto [path, value] : zip(arguments, values))
    if (value.data)
      if (Error error = writeBack(path, value))
        return error;
  return Error::success();
}

int main(int argc, char **argv) {
  InitLLVM init(argc, argv);
  cl::ParseCommandLineOptions(argc, argv, "Runs one kernel on the simulator\n");
  if (Error error = run()) {
    WithColor::error() << toString(std::move(error)) << "\n";
    return 1;
  }
  return 0;
}
