//===- VendorCalls.h - What we use of CUDA and HIP ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_RUNTIME_VENDORCALLS_H
#define QUANTIR_LIB_RUNTIME_VENDORCALLS_H

// Declared here so that building needs neither. The stand-in drivers of the
// tests compare all of it with the vendors' own headers.

#include <stddef.h>
#include <stdint.h>

// NOLINTBEGIN(modernize-use-using,performance-enum-size): also a C header.
/// Alike for both vendors.
enum { GpuOutOfMemory = 2, GpuCaptureModeRelaxed = 2 };

enum {
  CudaAttributeProcessors = 16,
  CudaFunctionMaxDynamicShared = 8,
  CudaLaunchProgrammaticSerialization = 6,
  CudaInterleaveNone = 0,
  CudaSwizzleNone = 0,
  CudaSwizzle32 = 1,
  CudaSwizzle64 = 2,
  CudaSwizzle128 = 3,
  CudaL2Promotion256 = 3,
  CudaFillZeros = 0,
};

enum { HipAttributeProcessors = 63 };

typedef struct CudaLaunchAttribute {
  int id;
  union {
    int flag;
    uint64_t room[8];
  } value;
} CudaLaunchAttribute;

typedef struct CudaLaunchConfig {
  unsigned grid[3];
  unsigned block[3];
  unsigned sharedBytes;
  void *stream;
  CudaLaunchAttribute *attributes;
  unsigned attributeCount;
} CudaLaunchConfig;
// NOLINTEND(modernize-use-using,performance-enum-size)

// clang-format off

/// X(our name, CUDA's, HIP's, parameters). Every call returns a status.
#define QUANTIR_COMMON_CALLS(X)                                                \
  X(init, cuInit, hipInit, (unsigned))                                         \
  X(getErrorName, cuGetErrorName, hipDrvGetErrorName, (int, const char **))    \
  X(getErrorText, cuGetErrorString, hipDrvGetErrorString,                      \
    (int, const char **))                                                      \
  X(getDevice, cuCtxGetDevice, hipGetDevice, (int *))                          \
  X(getName, cuDeviceGetName, hipDeviceGetName, (char *, int, int))            \
  X(getAttribute, cuDeviceGetAttribute, hipDeviceGetAttribute,                 \
    (int *, int, int))                                                         \
  X(exchangeCaptureMode, cuThreadExchangeStreamCaptureMode,                    \
    hipThreadExchangeStreamCaptureMode, (int *))                               \
  X(loadModule, cuModuleLoadData, hipModuleLoadData, (void **, const void *))  \
  X(unloadModule, cuModuleUnload, hipModuleUnload, (void *))                   \
  X(getFunction, cuModuleGetFunction, hipModuleGetFunction,                    \
    (void **, void *, const char *))                                           \
  X(allocate, cuMemAllocAsync, hipMallocAsync, (void **, size_t, void *))      \
  X(free, cuMemFreeAsync, hipFreeAsync, (void *, void *))                      \
  X(copyIn, cuMemcpyHtoDAsync_v2, hipMemcpyHtoDAsync,                          \
    (void *, const void *, size_t, void *))                                    \
  X(copyOut, cuMemcpyDtoHAsync_v2, hipMemcpyDtoHAsync,                         \
    (void *, const void *, size_t, void *))                                    \
  X(synchronize, cuStreamSynchronize, hipStreamSynchronize, (void *))          \
  X(createEvent, cuEventCreate, hipEventCreateWithFlags, (void **, unsigned))  \
  X(destroyEvent, cuEventDestroy_v2, hipEventDestroy, (void *))                \
  X(recordEvent, cuEventRecord, hipEventRecord, (void *, void *))              \
  X(getElapsed, cuEventElapsedTime, hipEventElapsedTime,                       \
    (float *, void *, void *))                                                 \
  X(launch, cuLaunchKernel, hipModuleLaunchKernel,                             \
    (void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,       \
     unsigned, void *, void **, void **))

/// The same, for what only CUDA needs.
#define QUANTIR_CUDA_CALLS(X)                                                  \
  X(getContext, cuCtxGetCurrent, , (void **))                                  \
  X(setContext, cuCtxSetCurrent, , (void *))                                   \
  X(getContextId, cuCtxGetId, , (void *, unsigned long long *))                \
  X(findDevice, cuDeviceGet, , (int *, int))                                   \
  X(retainContext, cuDevicePrimaryCtxRetain, , (void **, int))                 \
  X(setAttribute, cuFuncSetAttribute, , (void *, int, int))                    \
  X(launchWith, cuLaunchKernelEx, ,                                            \
    (const CudaLaunchConfig *, void *, void **, void **))                      \
  X(encode, cuTensorMapEncodeTiled, ,                                          \
    (void *, int, uint32_t, void *, const uint64_t *, const uint64_t *,        \
     const uint32_t *, const uint32_t *, int, int, int, int))

// clang-format on

#endif // QUANTIR_LIB_RUNTIME_VENDORCALLS_H
