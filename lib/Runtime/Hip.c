//===- Hip.c - AMD's driver -----------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Vendor.h"

/// A module belongs to the device that was current when it was loaded.
static bool findContext(QuantirQueue *queue, unsigned long long *context) {
  int device = 0;
  bool found = CALL(queue, getDevice, &device);
  *context = device;
  return found;
}

static void encode(QuantirQueue *queue, void *descriptor,
                   const QuantirTileMap *map) {
  quantirDeviceFail(queue, "%s has no TMA", queue->program->chip);
}

#define SYMBOL(name, cuda, hip, parameters) .name = #hip,

static Vendor hip = {
    .name = "HIP",
    .files = {"libamdhip64.so", "libamdhip64.so.7", "libamdhip64.so.6"},
    .symbols = {QUANTIR_COMMON_CALLS(SYMBOL)},
    .processorsAttribute = HipAttributeProcessors,
    .findContext = findContext,
    .lock = PTHREAD_MUTEX_INITIALIZER};

const QuantirDriver quantirHip = {QUANTIR_VENDOR_FUNCTIONS, .self = &hip,
                                  .encode = encode,
                                  .launch = quantirVendorLaunch};
