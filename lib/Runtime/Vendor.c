//===- Vendor.c - A vendor's driver, loaded at run time -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Vendor.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

bool quantirVendorCheck(QuantirQueue *queue, const char *symbol,
                        const char *subject, int status) {
  if (status == 0)
    return true;
  if (queue->failure)
    return false;
  const char *name = NULL;
  const char *text = NULL;
  getVendor(queue)->calls.getErrorName(status, &name);
  getVendor(queue)->calls.getErrorText(status, &text);
  quantirDeviceFail(queue, "%s failed%s%s: %s (%s, %d)", symbol,
                    subject ? " for " : "", subject ? subject : "",
                    text ? text : "unknown error", name ? name : "no name",
                    status);
  if (status == GpuOutOfMemory)
    queue->failure = QuantirDeviceFull;
  return false;
}

static void *openLibrary(QuantirQueue *queue) {
  const Vendor *vendor = getVendor(queue);
  char reason[512] = "";
  // The caller's streams belong to the copy that the process already has.
  for (int mayLoad = 0; mayLoad < 2; ++mayLoad)
    for (const char *const *file = vendor->files; *file; ++file) {
      void *library = dlopen(*file, RTLD_LAZY | (mayLoad ? 0 : RTLD_NOLOAD));
      if (library)
        return library;
      const char *error = dlerror();
      if (mayLoad && file == vendor->files && error)
        snprintf(reason, sizeof reason, "%s", error);
    }
  quantirDeviceFail(queue, "cannot load the %s driver: %s", vendor->name,
                    reason);
  return NULL;
}

static void *findSymbol(QuantirQueue *queue, void *library, const char *name) {
  void *address = name ? dlsym(library, name) : NULL;
  if (name && !address)
    quantirDeviceFail(queue, "the %s driver is too old: it lacks %s",
                      getVendor(queue)->name, name);
  return address;
}

static void loadDriver(QuantirQueue *queue) {
  Vendor *vendor = getVendor(queue);
  void *library = openLibrary(queue);
  if (!library)
    return;
#define RESOLVE(name, cuda, hip, parameters)                                   \
  vendor->calls.name = findSymbol(queue, library, vendor->symbols.name);
  QUANTIR_ALL_CALLS(RESOLVE)
#undef RESOLVE
  vendor->isReady = !queue->failure && CALL(queue, init, 0);
}

/// The list only grows at its head, so it is read without the lock.
static Loaded *findLoaded(QuantirProgram *program, unsigned long long context) {
  Loaded *loaded = __atomic_load_n(&program->state, __ATOMIC_ACQUIRE);
  while (loaded && loaded->context != context)
    loaded = loaded->next;
  return loaded;
}

/// Asks for every kernel now, so that no launch has to load one.
static void loadModule(QuantirQueue *queue, Loaded *loaded) {
  const QuantirProgram *program = queue->program;
  char subject[sizeof loaded->deviceName + 64];
  snprintf(subject, sizeof subject, "%s code on %s", program->chip,
           loaded->deviceName);
  if (!CALL_FOR(queue, subject, loadModule, &loaded->module, program->image))
    return;
  Function *function = loaded->functions;
  for (const char *const *name = program->kernels; *name; ++name, ++function)
    if (!CALL_FOR(queue, subject, getFunction, &function->handle,
                  loaded->module, *name)) {
      CALL(queue, unloadModule, loaded->module);
      return;
    }
}

static Loaded *loadProgram(QuantirQueue *queue, unsigned long long context) {
  QuantirProgram *program = queue->program;
  size_t count = 0;
  while (program->kernels[count])
    ++count;
  Loaded *loaded = calloc(1, sizeof(Loaded) + count * sizeof(Function));
  if (!loaded) {
    quantirDeviceFail(queue, "the host is out of memory");
    return NULL;
  }
  // Loading puts nothing into a stream, but may allocate, which any other
  // mode forbids while a graph is being captured.
  int mode = GpuCaptureModeRelaxed;
  int device = 0;
  if (CALL(queue, getDevice, &device) &&
      CALL(queue, getName, loaded->deviceName, sizeof loaded->deviceName - 1,
           device) &&
      CALL(queue, getAttribute, &loaded->processors,
           getVendor(queue)->processorsAttribute, device) &&
      program->image && CALL(queue, exchangeCaptureMode, &mode)) {
    loadModule(queue, loaded);
    CALL(queue, exchangeCaptureMode, &mode);
  }
  if (queue->failure) {
    free(loaded);
    return NULL;
  }
  loaded->context = context;
  loaded->next = program->state;
  __atomic_store_n(&program->state, loaded, __ATOMIC_RELEASE);
  return loaded;
}

void quantirVendorOpen(QuantirQueue *queue) {
  Vendor *vendor = getVendor(queue);
  if (!vendor->isReady) {
    pthread_mutex_lock(&vendor->lock);
    if (!vendor->isReady)
      loadDriver(queue);
    pthread_mutex_unlock(&vendor->lock);
  }
  unsigned long long context = 0;
  if (queue->failure || !vendor->findContext(queue, &context))
    return;
  Loaded *loaded = findLoaded(queue->program, context);
  if (!loaded) {
    pthread_mutex_lock(&vendor->lock);
    loaded = findLoaded(queue->program, context);
    if (!loaded)
      loaded = loadProgram(queue, context);
    pthread_mutex_unlock(&vendor->lock);
  }
  if (!loaded)
    return;
  queue->loaded = loaded;
  queue->processors = loaded->processors;
  queue->deviceName = loaded->deviceName;
}

void quantirVendorUnload(QuantirProgram *program) {
  const Vendor *vendor = program->driver->self;
  for (Loaded *loaded; (loaded = program->state); free(loaded)) {
    program->state = loaded->next;
    if (loaded->module)
      vendor->calls.unloadModule(loaded->module);
  }
}

void *quantirVendorAllocate(QuantirQueue *queue, int64_t bytes) {
  void *memory = NULL;
  return CALL(queue, allocate, &memory, bytes, queue->stream) ? memory : NULL;
}

void quantirVendorFree(QuantirQueue *queue, void *memory) {
  CALL(queue, free, memory, queue->stream);
}

void quantirVendorCopyIn(QuantirQueue *queue, void *device, const void *host,
                         int64_t bytes) {
  CALL(queue, copyIn, device, host, bytes, queue->stream);
}

void quantirVendorCopyOut(QuantirQueue *queue, void *host, const void *device,
                          int64_t bytes) {
  CALL(queue, copyOut, host, device, bytes, queue->stream);
}

void quantirVendorLaunch(QuantirQueue *queue, const QuantirLaunch *launch,
                         void **arguments) {
  const int64_t *grid = launch->grid;
  const int64_t *block = launch->block;
  CALL_FOR(queue, queue->program->kernels[launch->kernel], launch,
           getFunction(queue, launch)->handle, grid[0], grid[1], grid[2],
           block[0], block[1], block[2], launch->dynamicSharedBytes,
           queue->stream, arguments, NULL);
}

void quantirVendorSynchronize(QuantirQueue *queue) {
  CALL(queue, synchronize, queue->stream);
}

double quantirVendorTime(QuantirQueue *queue, void (*work)(void *),
                         void *context) {
  void *start = NULL;
  void *end = NULL;
  float milliseconds = 0;
  if (CALL(queue, createEvent, &start, 0) &&
      CALL(queue, createEvent, &end, 0) &&
      CALL(queue, recordEvent, start, queue->stream)) {
    work(context);
    if (CALL(queue, recordEvent, end, queue->stream) &&
        CALL(queue, synchronize, queue->stream))
      CALL(queue, getElapsed, &milliseconds, start, end);
  }
  if (start)
    CALL(queue, destroyEvent, start);
  if (end)
    CALL(queue, destroyEvent, end);
  return milliseconds * 1e-3;
}
