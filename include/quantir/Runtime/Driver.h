//===- Driver.h - How host code reaches a GPU -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_RUNTIME_DRIVER_H
#define QUANTIR_RUNTIME_DRIVER_H

#include <stdint.h> // NOLINT(modernize-deprecated-headers): also a C header.

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTBEGIN(modernize-use-using): also a C header.
typedef struct QuantirLaunch {
  int64_t grid[3];
  int64_t block[3];
  int64_t dynamicSharedBytes;
} QuantirLaunch;

/// One kind of device. Host code refers to its table as `quantirDriver`. The
/// functions that return an int give 0 on success.
typedef struct QuantirDriver {
  void *self;
  int (*allocate)(void *self, int64_t bytes, void **memory);
  /// Takes effect after the work that is already in `stream`.
  void (*free)(void *self, void *memory, void *stream);
  int (*copyIn)(void *self, void *device, const void *host, int64_t bytes,
                void *stream);
  /// `arguments` points to each of the kernel's parameters.
  int (*launch)(void *self, const char *kernel, const QuantirLaunch *launch,
                void **arguments, void *stream);
  /// Why the last call failed.
  const char *(*errorMessage)(void *self);
} QuantirDriver;

/// The work of one call of an entry point. After a failure it takes no more.
typedef struct QuantirQueue {
  const QuantirDriver *driver;
  void *stream;
  int64_t failed;
} QuantirQueue;
// NOLINTEND(modernize-use-using)

/// Null if the device has no room.
void *quantirDeviceAllocate(QuantirQueue *queue, int64_t bytes);
void quantirDeviceFree(QuantirQueue *queue, void *memory);
void quantirDeviceCopyIn(QuantirQueue *queue, void *device, const void *host,
                         int64_t bytes);
/// Does nothing for an empty grid.
void quantirDeviceLaunch(QuantirQueue *queue, const char *kernel,
                         const QuantirLaunch *launch, void **arguments);

#ifdef __cplusplus
}
#endif

#endif // QUANTIR_RUNTIME_DRIVER_H
