//===- Vendor.h - A vendor's driver, loaded at run time -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_RUNTIME_VENDOR_H
#define QUANTIR_LIB_RUNTIME_VENDOR_H

#include "VendorCalls.h"
#include "quantir/Runtime/Driver.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

// NOLINTBEGIN(bugprone-macro-parentheses): declarators.
#define QUANTIR_NAME_FIELD(name, cuda, hip, parameters) const char *name;
#define QUANTIR_CALL_FIELD(name, cuda, hip, parameters) int(*name) parameters;
// NOLINTEND(bugprone-macro-parentheses)
#define QUANTIR_ALL_CALLS(X) QUANTIR_COMMON_CALLS(X) QUANTIR_CUDA_CALLS(X)

typedef struct Function {
  void *handle;
  /// The dynamic shared memory that it has opted in to.
  atomic_uint sharedBytes;
} Function;

/// A program in one context.
typedef struct Loaded {
  struct Loaded *next;
  unsigned long long context;
  void *module;
  int processors;
  char deviceName[256];
  Function functions[];
} Loaded;

typedef struct Vendor {
  const char *name;
  /// What its library may be called, and then null.
  const char *files[4];
  /// Null for the calls that it lacks.
  struct {
    QUANTIR_ALL_CALLS(QUANTIR_NAME_FIELD)
  } symbols;
  int processorsAttribute;
  /// Identifies what a module that this thread loads belongs to.
  bool (*findContext)(QuantirQueue *queue, unsigned long long *context);

  /// Guards the loading of the driver and of programs.
  pthread_mutex_t lock;
  atomic_bool isReady;
  struct {
    QUANTIR_ALL_CALLS(QUANTIR_CALL_FIELD)
  } calls;
} Vendor;

static inline Vendor *getVendor(const QuantirQueue *queue) {
  return (Vendor *)queue->program->driver->self;
}

static inline Function *getFunction(const QuantirQueue *queue,
                                    const QuantirLaunch *launch) {
  return &((Loaded *)queue->loaded)->functions[launch->kernel];
}

/// Whether `status` is success. Otherwise the queue fails with the driver's
/// text. `subject` is what the call was about, or null.
bool quantirVendorCheck(QuantirQueue *queue, const char *symbol,
                        const char *subject, int status);

/// Makes a call of the driver, and checks it.
#define CALL_FOR(queue, subject, name, ...)                                    \
  quantirVendorCheck(queue, getVendor(queue)->symbols.name, subject,           \
                     getVendor(queue)->calls.name(__VA_ARGS__))
#define CALL(queue, name, ...) CALL_FOR(queue, NULL, name, __VA_ARGS__)

void quantirVendorOpen(QuantirQueue *queue);
void *quantirVendorAllocate(QuantirQueue *queue, int64_t bytes);
void quantirVendorFree(QuantirQueue *queue, void *memory);
void quantirVendorCopyIn(QuantirQueue *queue, void *device, const void *host,
                         int64_t bytes);
void quantirVendorLaunch(QuantirQueue *queue, const QuantirLaunch *launch,
                         void **arguments);
void quantirVendorCopyOut(QuantirQueue *queue, void *host, const void *device,
                          int64_t bytes);
void quantirVendorSynchronize(QuantirQueue *queue);
double quantirVendorTime(QuantirQueue *queue, void (*work)(void *),
                         void *context);
void quantirVendorUnload(QuantirProgram *program);

/// The fields of a `QuantirDriver` that all vendors share.
#define QUANTIR_VENDOR_FUNCTIONS                                               \
  .open = quantirVendorOpen, .allocate = quantirVendorAllocate,                \
  .free = quantirVendorFree, .copyIn = quantirVendorCopyIn,                    \
  .copyOut = quantirVendorCopyOut, .synchronize = quantirVendorSynchronize,    \
  .time = quantirVendorTime, .unload = quantirVendorUnload

#endif // QUANTIR_LIB_RUNTIME_VENDOR_H
