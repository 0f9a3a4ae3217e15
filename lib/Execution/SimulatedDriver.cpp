//===- SimulatedDriver.cpp - The simulator behind the table ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Gpu.h"
#include "quantir/Simulator/Device.h"

#include <cstring>

using namespace llvm;
using namespace quantir;

/// Few enough that a persistent kernel's loop turns on small shapes.
constexpr int64_t kProcessors = 3;

static sim::Device &getDevice(QuantirQueue *queue) {
  return *static_cast<sim::Device *>(queue->program->state);
}

static void check(QuantirQueue *queue, Error error) {
  if (error)
    quantirDeviceFail(queue, "%s", toString(std::move(error)).c_str());
}

static void *allocate(QuantirQueue *queue, int64_t bytes) {
  void *memory = nullptr;
  check(queue, getDevice(queue).allocate(bytes).moveInto(memory));
  if (!memory)
    queue->failure = QuantirDeviceFull;
  return memory;
}

static void copy(QuantirQueue *, void *to, const void *from, int64_t bytes) {
  std::memcpy(to, from, bytes);
}

static void encode(QuantirQueue *queue, void *descriptor,
                   const QuantirTileMap *map) {
  sim::TensorMap tensor;
  tensor.dataType = map->dataType;
  tensor.base = map->base;
  tensor.sizes.assign(map->sizes, map->sizes + map->rank);
  tensor.strides.assign(map->strides, map->strides + map->rank - 1);
  tensor.box.assign(map->box, map->box + map->rank);
  tensor.swizzleBytes = map->swizzleBytes;
  check(queue, sim::encodeTensorMap(tensor, descriptor));
}

static void launch(QuantirQueue *queue, const QuantirLaunch *given,
                   void **arguments) {
  sim::Launch sizes;
  llvm::copy(given->grid, sizes.grid.begin());
  llvm::copy(given->block, sizes.block.begin());
  sizes.dynamicSharedBytes = given->dynamicSharedBytes;
  sizes.arguments = arguments;
  check(queue,
        getDevice(queue).launch(queue->program->kernels[given->kernel], sizes));
}

const QuantirDriver quantir::kSimulatedDriver = {
    .self = nullptr,
    .open =
        [](QuantirQueue *queue) {
          queue->processors = kProcessors;
          queue->deviceName = "the simulator";
        },
    .allocate = allocate,
    .free = [](QuantirQueue *queue,
               void *memory) { getDevice(queue).free(memory); },
    .copyIn = ::copy,
    .encode = encode,
    .launch = launch,
    .copyOut = ::copy,
    .synchronize = [](QuantirQueue *) {},
    .time =
        [](QuantirQueue *queue, void (*)(void *), void *) {
          quantirDeviceFail(queue, "the simulator has no clock");
          return 0.0;
        },
    .unload = [](QuantirProgram *) {},
};
