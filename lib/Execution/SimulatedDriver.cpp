//===- SimulatedDriver.cpp - The simulator behind the table ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "SimulatedDriver.h"

#include <cstring>

using namespace llvm;
using namespace quantir;

static SimulatedDriver &get(void *self) {
  return *static_cast<SimulatedDriver *>(self);
}

SimulatedDriver::SimulatedDriver()
    : table{
          .self = this,
          .allocate =
              [](void *self, int64_t bytes, void **memory) {
                return get(self).record(
                    get(self).device->allocate(bytes).moveInto(*memory));
              },
          .free = [](void *self, void *memory,
                     void *) { get(self).device->free(memory); },
          .copyIn =
              [](void *, void *device, const void *host, int64_t bytes,
                 void *) {
                std::memcpy(device, host, bytes);
                return 0;
              },
          .launch =
              [](void *self, const char *kernel, const QuantirLaunch *sizes,
                 void **arguments, void *) {
                return get(self).record(
                    get(self).launch(kernel, *sizes, arguments));
              },
          .errorMessage = [](void *self) { return get(self).message.c_str(); },
      } {}

Expected<std::unique_ptr<SimulatedDriver>>
SimulatedDriver::create(const Chip &chip, const Module &kernels) {
  std::unique_ptr<SimulatedDriver> driver(new SimulatedDriver);
  if (Error error =
          sim::Device::create(chip.processor).moveInto(driver->device))
    return error;
  std::string text;
  raw_string_ostream(text) << kernels;
  if (Error error = driver->device->load(text))
    return error;
  return driver;
}

int SimulatedDriver::record(Error error) {
  if (!error)
    return 0;
  message = toString(std::move(error));
  return 1;
}

Error SimulatedDriver::launch(const char *kernel, const QuantirLaunch &sizes,
                              void **arguments) {
  sim::Launch launch;
  for (size_t axis = 0; axis < launch.grid.size(); ++axis) {
    if (!isUInt<32>(sizes.grid[axis]))
      return createStringError("the grid of %s is too large", kernel);
    launch.grid[axis] = sizes.grid[axis];
    launch.block[axis] = sizes.block[axis];
  }
  launch.dynamicSharedBytes = sizes.dynamicSharedBytes;
  launch.arguments = arguments;
  return device->launch(kernel, launch);
}
