//===- Hip.cpp - libamdhip64.so, on AMD's headers -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Front.h"

#define __HIP_PLATFORM_AMD__
#include <hip/hip_runtime_api.h>

using namespace quantir::standin;
using Status = hipError_t;

#define CHECK(name, cuda, hip, parameters) CHECK_CALL(hip, parameters)
namespace checks {
// The header overloads it for C++.
constexpr auto hipMallocAsync =
    static_cast<hipError_t (*)(void **, size_t, hipStream_t)>(::hipMallocAsync);
QUANTIR_COMMON_CALLS(CHECK)
} // namespace checks

CHECK_VALUE(0, hipSuccess)
CHECK_VALUE(0, hipEventDefault)
CHECK_VALUE(GpuOutOfMemory, hipErrorOutOfMemory)
CHECK_VALUE(GpuCaptureModeRelaxed, hipStreamCaptureModeRelaxed)
CHECK_VALUE(HipAttributeProcessors, hipDeviceAttributeMultiprocessorCount)

static constexpr StatusRow<Status> kStatuses[] = {
    ROW(Success, hipSuccess, "no error"),
    ROW(InvalidValue, hipErrorInvalidValue, "invalid argument"),
    ROW(OutOfMemory, hipErrorOutOfMemory, "out of memory"),
    ROW(NotInitialized, hipErrorNotInitialized, "not initialized"),
    ROW(NoDevice, hipErrorNoDevice, "no device"),
    ROW(InvalidContext, hipErrorInvalidContext, "invalid context"),
    ROW(InvalidHandle, hipErrorInvalidHandle, "invalid handle"),
    ROW(InvalidImage, hipErrorInvalidImage, "invalid image"),
    ROW(NoBinary, hipErrorNoBinaryForGpu, "no binary for this device"),
    ROW(NotFound, hipErrorNotFound, "no such symbol"),
    ROW(NotSupported, hipErrorNotSupported, "not supported"),
    ROW(LaunchFailed, hipErrorLaunchFailure, "launch failure"),
    ROW(CaptureUnsupported, hipErrorStreamCaptureUnsupported,
        "not permitted in a capture"),
    ROW(CaptureInvalidated, hipErrorStreamCaptureInvalidated,
        "the capture has failed"),
    ROW(CaptureImplicit, hipErrorStreamCaptureImplicit,
        "depends on a capturing stream"),
};

hipError_t hipDrvGetErrorName(hipError_t status, const char **name) {
  DESCRIBE(status, name, name, hipErrorInvalidValue);
}
hipError_t hipDrvGetErrorString(hipError_t status, const char **text) {
  DESCRIBE(status, text, text, hipErrorInvalidValue);
}
hipError_t hipInit(unsigned flags) {
  FORWARD(flags == 0 ? initialize() : Result::InvalidValue);
}

/// A thread that has chosen no device has the first.
static Result getOrChooseDevice(int *device) {
  Context *context = nullptr;
  if (getContext(&context) == Result::Success && !context &&
      getPrimaryContext(&context, 0) == Result::Success)
    standInSetContext(context);
  return getDevice(device);
}
hipError_t hipGetDevice(int *device) { FORWARD(getOrChooseDevice(device)); }
hipError_t hipDeviceGetName(char *name, int size, hipDevice_t device) {
  FORWARD(getName(name, size, device));
}
hipError_t hipDeviceGetAttribute(int *value, hipDeviceAttribute_t attribute,
                                 int device) {
  FORWARD(attribute == hipDeviceAttributeMultiprocessorCount
              ? countProcessors(value, device)
              : Result::NotSupported);
}

hipError_t hipThreadExchangeStreamCaptureMode(hipStreamCaptureMode *mode) {
  FORWARD(exchangeCaptureMode(mode, hipStreamCaptureModeRelaxed));
}
hipError_t hipModuleLoadData(hipModule_t *module, const void *image) {
  FORWARD(loadModule(as<Module **>(module), image));
}
hipError_t hipModuleUnload(hipModule_t module) {
  FORWARD(unloadModule(as<Module *>(module)));
}
hipError_t hipModuleGetFunction(hipFunction_t *function, hipModule_t module,
                                const char *name) {
  FORWARD(getFunction(as<Function **>(function), as<Module *>(module), name));
}

hipError_t hipMallocAsync(void **memory, size_t bytes, hipStream_t stream) {
  FORWARD(allocate(memory, bytes, as<Stream *>(stream)));
}
hipError_t hipFreeAsync(void *memory, hipStream_t stream) {
  FORWARD(release(memory, as<Stream *>(stream)));
}
hipError_t hipMemcpyHtoDAsync(hipDeviceptr_t to, const void *from, size_t bytes,
                              hipStream_t stream) {
  FORWARD(copyIn(to, from, bytes, as<Stream *>(stream)));
}
hipError_t hipMemcpyDtoHAsync(void *to, hipDeviceptr_t from, size_t bytes,
                              hipStream_t stream) {
  FORWARD(copyOut(to, from, bytes, as<Stream *>(stream)));
}
hipError_t hipStreamSynchronize(hipStream_t stream) {
  FORWARD(standInSynchronize(as<Stream *>(stream)));
}

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned gridX,
                                 unsigned gridY, unsigned gridZ,
                                 unsigned blockX, unsigned blockY,
                                 unsigned blockZ, unsigned shared,
                                 hipStream_t stream, void **arguments,
                                 void **extra) {
  Launch sizes = {{gridX, gridY, gridZ},
                  {blockX, blockY, blockZ},
                  shared,
                  arguments,
                  false};
  // The header: the threads along an axis must stay below 2^32.
  bool isValid = !extra;
  for (int axis = 0; axis < 3; ++axis)
    isValid &= uint64_t{sizes.grid[axis]} * sizes.block[axis] <= UINT32_MAX;
  FORWARD(isValid
              ? launch(as<Function *>(function), sizes, as<Stream *>(stream))
              : Result::InvalidValue);
}

hipError_t hipEventCreateWithFlags(hipEvent_t *event, unsigned flags) {
  FORWARD(flags == hipEventDefault ? createEvent(as<Event **>(event))
                                   : Result::NotSupported);
}
hipError_t hipEventDestroy(hipEvent_t event) {
  FORWARD(destroyEvent(as<Event *>(event)));
}
hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) {
  FORWARD(recordEvent(as<Event *>(event), as<Stream *>(stream)));
}
hipError_t hipEventElapsedTime(float *milliseconds, hipEvent_t start,
                               hipEvent_t end) {
  FORWARD(getElapsed(milliseconds, as<Event *>(start), as<Event *>(end)));
}
