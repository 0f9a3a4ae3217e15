//===- Driver.c - How host code reaches a GPU -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantir/Runtime/Driver.h"

#include <stddef.h>

void *quantirDeviceAllocate(QuantirQueue *queue, int64_t bytes) {
  const QuantirDriver *driver = queue->driver;
  void *memory = NULL;
  return driver->allocate(driver->self, bytes, &memory) == 0 ? memory : NULL;
}

void quantirDeviceFree(QuantirQueue *queue, void *memory) {
  queue->driver->free(queue->driver->self, memory, queue->stream);
}

void quantirDeviceCopyIn(QuantirQueue *queue, void *device, const void *host,
                         int64_t bytes) {
  const QuantirDriver *driver = queue->driver;
  if (queue->failed || bytes == 0)
    return;
  queue->failed =
      driver->copyIn(driver->self, device, host, bytes, queue->stream);
}

void quantirDeviceLaunch(QuantirQueue *queue, const char *kernel,
                         const QuantirLaunch *launch, void **arguments) {
  const QuantirDriver *driver = queue->driver;
  const int64_t *grid = launch->grid;
  if (queue->failed || grid[0] == 0 || grid[1] == 0 || grid[2] == 0)
    return;
  queue->failed =
      driver->launch(driver->self, kernel, launch, arguments, queue->stream);
}
