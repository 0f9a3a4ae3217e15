//===- Cuda.c - NVIDIA's driver -------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Vendor.h"

/// What a kernel may have without asking.
enum { DefaultSharedBytes = 48 << 10 };

/// A thread without a context gets the first device's, as it does from CUDA's
/// own runtime.
static bool findContext(QuantirQueue *queue, unsigned long long *id) {
  void *context = NULL;
  int device = 0;
  if (!CALL(queue, getContext, &context))
    return false;
  if (!context && !(CALL(queue, findDevice, &device, 0) &&
                    CALL(queue, retainContext, &context, device) &&
                    CALL(queue, setContext, context)))
    return false;
  // A later context may get the same handle, but never the same id.
  return CALL(queue, getContextId, context, id);
}

static void encode(QuantirQueue *queue, void *descriptor,
                   const QuantirTileMap *map) {
  uint32_t box[QuantirMaxTileRank];
  uint32_t steps[QuantirMaxTileRank];
  for (int64_t axis = 0; axis < map->rank; ++axis) {
    box[axis] = map->box[axis];
    steps[axis] = 1;
  }
  static const uint8_t swizzles[] = {[0] = CudaSwizzleNone,
                                     [32] = CudaSwizzle32,
                                     [64] = CudaSwizzle64,
                                     [128] = CudaSwizzle128};
  CALL(queue, encode, descriptor, (int)map->dataType, map->rank, map->base,
       map->sizes, map->strides, box, steps, CudaInterleaveNone,
       swizzles[map->swizzleBytes], CudaL2Promotion256, CudaFillZeros);
}

static bool allowShared(QuantirQueue *queue, Function *function,
                        const char *name, unsigned bytes) {
  if (bytes <= DefaultSharedBytes || bytes <= function->sharedBytes)
    return true;
  // Under the lock the limit only grows.
  pthread_mutex_lock(&getVendor(queue)->lock);
  if (bytes > function->sharedBytes &&
      CALL_FOR(queue, name, setAttribute, function->handle,
               CudaFunctionMaxDynamicShared, (int)bytes))
    function->sharedBytes = bytes;
  pthread_mutex_unlock(&getVendor(queue)->lock);
  return !queue->failure;
}

static void launch(QuantirQueue *queue, const QuantirLaunch *launch,
                   void **arguments) {
  Function *function = getFunction(queue, launch);
  const char *name = queue->program->kernels[launch->kernel];
  if (!allowShared(queue, function, name, launch->dynamicSharedBytes))
    return;
  if (!launch->isDependent) {
    quantirVendorLaunch(queue, launch, arguments);
    return;
  }
  CudaLaunchAttribute overlap = {CudaLaunchProgrammaticSerialization, {1}};
  CudaLaunchConfig config = {
      .grid = {launch->grid[0], launch->grid[1], launch->grid[2]},
      .block = {launch->block[0], launch->block[1], launch->block[2]},
      .sharedBytes = launch->dynamicSharedBytes,
      .stream = queue->stream,
      .attributes = &overlap,
      .attributeCount = 1};
  CALL_FOR(queue, name, launchWith, &config, function->handle, arguments, NULL);
}

#define SYMBOL(name, cuda, hip, parameters) .name = #cuda,

static Vendor cuda = {.name = "CUDA",
                      .files = {"libcuda.so.1"},
                      .symbols = {QUANTIR_ALL_CALLS(SYMBOL)},
                      .processorsAttribute = CudaAttributeProcessors,
                      .findContext = findContext,
                      .lock = PTHREAD_MUTEX_INITIALIZER};

const QuantirDriver quantirCuda = {QUANTIR_VENDOR_FUNCTIONS, .self = &cuda,
                                   .encode = encode, .launch = launch};
