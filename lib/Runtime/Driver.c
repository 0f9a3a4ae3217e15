//===- Driver.c - How host code reaches a GPU -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantir/Runtime/Driver.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void quantirDeviceOpen(QuantirQueue *queue, QuantirProgram *program,
                       void *stream) {
  *queue = (QuantirQueue){.program = program, .stream = stream};
  program->driver->open(queue);
}

void *quantirDeviceAllocate(QuantirQueue *queue, int64_t bytes) {
  if (queue->failure || bytes == 0)
    return NULL;
  return queue->program->driver->allocate(queue, bytes);
}

void quantirDeviceFree(QuantirQueue *queue, void *memory) {
  if (memory)
    queue->program->driver->free(queue, memory);
}

void quantirDeviceCopyIn(QuantirQueue *queue, void *device, const void *host,
                         int64_t bytes) {
  if (!queue->failure && bytes != 0)
    queue->program->driver->copyIn(queue, device, host, bytes);
}

void quantirDeviceEncode(QuantirQueue *queue, void *descriptor,
                         const QuantirTileMap *map) {
  memset(descriptor, 0, QuantirDescriptorBytes);
  for (int64_t axis = 0; axis < map->rank; ++axis)
    if (map->sizes[axis] == 0)
      return;
  if (!queue->failure && map->base)
    queue->program->driver->encode(queue, descriptor, map);
}

void quantirDeviceLaunch(QuantirQueue *queue, const QuantirLaunch *launch,
                         void **arguments) {
  const int64_t *grid = launch->grid;
  if (queue->failure || grid[0] == 0 || grid[1] == 0 || grid[2] == 0)
    return;
  uint64_t sizes = (uint64_t)launch->dynamicSharedBytes;
  for (int axis = 0; axis < 3; ++axis)
    sizes |= (uint64_t)(grid[axis] | launch->block[axis]);
  if (sizes > UINT32_MAX)
    quantirDeviceFail(queue, "a size in the launch of %s passes 32 bits",
                      queue->program->kernels[launch->kernel]);
  else
    queue->program->driver->launch(queue, launch, arguments);
}

// A key, because a _Thread_local would make libraries depend on ld.so.
static pthread_key_t messageKey;
static int hasMessageKey;

static void createMessageKey(void) {
  hasMessageKey = pthread_key_create(&messageKey, free) == 0;
}

static char *getMessage(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, createMessageKey);
  return hasMessageKey ? pthread_getspecific(messageKey) : NULL;
}

void quantirDeviceFail(QuantirQueue *queue, const char *format, ...) {
  if (queue->failure)
    return;
  queue->failure = QuantirDeviceFailed;
  char *message = NULL;
  va_list arguments;
  va_start(arguments, format);
  if (vasprintf(&message, format, arguments) < 0)
    message = NULL;
  va_end(arguments);
  char *earlier = getMessage();
  int isKept = hasMessageKey && pthread_setspecific(messageKey, message) == 0;
  free(isKept ? earlier : message);
}

const char *quantirDeviceMessage(void) {
  const char *message = getMessage();
  return message ? message : "the device reported an error";
}
