//===- Cuda.cpp - libcuda.so.1, on NVIDIA's header ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Front.h"

#include <cuda.h>

using namespace quantir::standin;
using Status = CUresult;

#define CHECK(name, cuda, hip, parameters) CHECK_CALL(cuda, parameters)
QUANTIR_COMMON_CALLS(CHECK)
QUANTIR_CUDA_CALLS(CHECK)

CHECK_VALUE(0, CUDA_SUCCESS)
CHECK_VALUE(0, CU_EVENT_DEFAULT)
CHECK_VALUE(GpuOutOfMemory, CUDA_ERROR_OUT_OF_MEMORY)
CHECK_VALUE(GpuCaptureModeRelaxed, CU_STREAM_CAPTURE_MODE_RELAXED)
CHECK_VALUE(CudaAttributeProcessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)
CHECK_VALUE(CudaFunctionMaxDynamicShared,
            CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)
CHECK_VALUE(CudaLaunchProgrammaticSerialization,
            CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)
CHECK_VALUE(CudaInterleaveNone, CU_TENSOR_MAP_INTERLEAVE_NONE)
CHECK_VALUE(CudaSwizzleNone, CU_TENSOR_MAP_SWIZZLE_NONE)
CHECK_VALUE(CudaSwizzle32, CU_TENSOR_MAP_SWIZZLE_32B)
CHECK_VALUE(CudaSwizzle64, CU_TENSOR_MAP_SWIZZLE_64B)
CHECK_VALUE(CudaSwizzle128, CU_TENSOR_MAP_SWIZZLE_128B)
CHECK_VALUE(CudaL2Promotion256, CU_TENSOR_MAP_L2_PROMOTION_L2_256B)
CHECK_VALUE(CudaFillZeros, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE)
CHECK_VALUE(QuantirTileBytes, CU_TENSOR_MAP_DATA_TYPE_UINT8)
CHECK_VALUE(QuantirTileHalves, CU_TENSOR_MAP_DATA_TYPE_UINT16)
CHECK_VALUE(QuantirTileWords, CU_TENSOR_MAP_DATA_TYPE_UINT32)
CHECK_VALUE(QuantirTilePaddedNibbles, CU_TENSOR_MAP_DATA_TYPE_16U4_ALIGN16B)
CHECK_VALUE(QuantirDescriptorBytes, sizeof(CUtensorMap))

#define CHECK_FIELD(ours, field, theirs, other)                                \
  CHECK_VALUE(offsetof(ours, field), offsetof(theirs, other))                  \
  CHECK_VALUE(sizeof(ours{}.field), sizeof(theirs{}.other))
CHECK_VALUE(sizeof(CudaLaunchAttribute), sizeof(CUlaunchAttribute))
CHECK_FIELD(CudaLaunchAttribute, id, CUlaunchAttribute, id)
CHECK_FIELD(CudaLaunchAttribute, value.flag, CUlaunchAttribute,
            value.programmaticStreamSerializationAllowed)
CHECK_FIELD(CudaLaunchConfig, grid[0], CUlaunchConfig, gridDimX)
CHECK_FIELD(CudaLaunchConfig, grid[2], CUlaunchConfig, gridDimZ)
CHECK_FIELD(CudaLaunchConfig, block[0], CUlaunchConfig, blockDimX)
CHECK_FIELD(CudaLaunchConfig, block[2], CUlaunchConfig, blockDimZ)
CHECK_FIELD(CudaLaunchConfig, sharedBytes, CUlaunchConfig, sharedMemBytes)
CHECK_FIELD(CudaLaunchConfig, stream, CUlaunchConfig, hStream)
CHECK_FIELD(CudaLaunchConfig, attributes, CUlaunchConfig, attrs)
CHECK_FIELD(CudaLaunchConfig, attributeCount, CUlaunchConfig, numAttrs)

static constexpr StatusRow<Status> kStatuses[] = {
    ROW(Success, CUDA_SUCCESS, "no error"),
    ROW(InvalidValue, CUDA_ERROR_INVALID_VALUE, "invalid argument"),
    ROW(OutOfMemory, CUDA_ERROR_OUT_OF_MEMORY, "out of memory"),
    ROW(NotInitialized, CUDA_ERROR_NOT_INITIALIZED, "not initialized"),
    ROW(NoDevice, CUDA_ERROR_NO_DEVICE, "no device"),
    ROW(InvalidContext, CUDA_ERROR_INVALID_CONTEXT, "invalid context"),
    ROW(InvalidHandle, CUDA_ERROR_INVALID_HANDLE, "invalid handle"),
    ROW(InvalidImage, CUDA_ERROR_INVALID_IMAGE, "invalid image"),
    ROW(NoBinary, CUDA_ERROR_NO_BINARY_FOR_GPU, "no binary for this device"),
    ROW(NotFound, CUDA_ERROR_NOT_FOUND, "no such symbol"),
    ROW(NotSupported, CUDA_ERROR_NOT_SUPPORTED, "not supported"),
    ROW(LaunchFailed, CUDA_ERROR_LAUNCH_FAILED, "launch failure"),
    ROW(CaptureUnsupported, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
        "not permitted in a capture"),
    ROW(CaptureInvalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED,
        "the capture has failed"),
    ROW(CaptureImplicit, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
        "depends on a capturing stream"),
};

CUresult cuGetErrorName(CUresult status, const char **name) {
  DESCRIBE(status, name, name, CUDA_ERROR_INVALID_VALUE);
}
CUresult cuGetErrorString(CUresult status, const char **text) {
  DESCRIBE(status, text, text, CUDA_ERROR_INVALID_VALUE);
}
CUresult cuInit(unsigned flags) {
  FORWARD(flags == 0 ? initialize() : Result::InvalidValue);
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
  *device = ordinal;
  FORWARD(checkDevice(ordinal));
}
CUresult cuDeviceGetName(char *name, int size, CUdevice device) {
  FORWARD(getName(name, size, device));
}
CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute,
                              CUdevice device) {
  FORWARD(attribute == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT
              ? countProcessors(value, device)
              : Result::NotSupported);
}
CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
  FORWARD(getPrimaryContext(as<Context **>(context), device));
}
CUresult cuCtxGetCurrent(CUcontext *context) {
  FORWARD(getContext(as<Context **>(context)));
}
CUresult cuCtxSetCurrent(CUcontext context) {
  FORWARD((standInSetContext(as<Context *>(context)), Result::Success));
}
CUresult cuCtxGetId(CUcontext context, unsigned long long *id) {
  FORWARD(getContextId(as<Context *>(context), id));
}
CUresult cuCtxGetDevice(CUdevice *device) { FORWARD(getDevice(device)); }

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
  FORWARD(exchangeCaptureMode(mode, CU_STREAM_CAPTURE_MODE_RELAXED));
}
CUresult cuModuleLoadData(CUmodule *module, const void *image) {
  FORWARD(loadModule(as<Module **>(module), image));
}
CUresult cuModuleUnload(CUmodule module) {
  FORWARD(unloadModule(as<Module *>(module)));
}
CUresult cuModuleGetFunction(CUfunction *function, CUmodule module,
                             const char *name) {
  FORWARD(getFunction(as<Function **>(function), as<Module *>(module), name));
}
CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute,
                            int value) {
  FORWARD(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
              ? allowShared(as<Function *>(function), value)
              : Result::NotSupported);
}

CUresult cuTensorMapEncodeTiled(
    CUtensorMap *descriptor, CUtensorMapDataType type, cuuint32_t rank,
    void *base, const cuuint64_t *sizes, const cuuint64_t *strides,
    const cuuint32_t *box, const cuuint32_t *steps,
    CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
    CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
  // The simulator has no model of the other choices.
  bool isPlain = interleave == CU_TENSOR_MAP_INTERLEAVE_NONE &&
                 fill == CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE &&
                 swizzle <= CU_TENSOR_MAP_SWIZZLE_128B &&
                 promotion <= CU_TENSOR_MAP_L2_PROMOTION_L2_256B;
  for (cuuint32_t axis = 0; axis < rank; ++axis)
    isPlain &= steps[axis] == 1;
  uint32_t swizzleBytes = swizzle == CU_TENSOR_MAP_SWIZZLE_128B  ? 128
                          : swizzle == CU_TENSOR_MAP_SWIZZLE_64B ? 64
                          : swizzle == CU_TENSOR_MAP_SWIZZLE_32B ? 32
                                                                 : 0;
  FORWARD(isPlain ? encode(descriptor, {type, rank, base, sizes, strides, box,
                                        swizzleBytes})
                  : Result::NotSupported);
}

CUresult cuMemAllocAsync(CUdeviceptr *memory, size_t bytes, CUstream stream) {
  FORWARD(allocate(as<void **>(memory), bytes, as<Stream *>(stream)));
}
CUresult cuMemFreeAsync(CUdeviceptr memory, CUstream stream) {
  FORWARD(release(as<void *>(memory), as<Stream *>(stream)));
}
CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t bytes,
                           CUstream stream) {
  FORWARD(copyIn(as<void *>(to), from, bytes, as<Stream *>(stream)));
}
CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t bytes,
                           CUstream stream) {
  FORWARD(copyOut(to, as<void *>(from), bytes, as<Stream *>(stream)));
}
CUresult cuStreamSynchronize(CUstream stream) {
  FORWARD(standInSynchronize(as<Stream *>(stream)));
}

static Result launchWith(const CUlaunchConfig &config, CUfunction function,
                         void **arguments, void **extra) {
  Launch sizes = {{config.gridDimX, config.gridDimY, config.gridDimZ},
                  {config.blockDimX, config.blockDimY, config.blockDimZ},
                  config.sharedMemBytes,
                  arguments,
                  false};
  for (unsigned index = 0; index < config.numAttrs; ++index) {
    const CUlaunchAttribute &attribute = config.attrs[index];
    if (attribute.id != CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)
      return Result::NotSupported;
    sizes.isDependent = attribute.value.programmaticStreamSerializationAllowed;
  }
  if (extra || config.blockDimZ > 64)
    return Result::InvalidValue;
  return launch(as<Function *>(function), sizes, as<Stream *>(config.hStream));
}
CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function,
                          void **arguments, void **extra) {
  FORWARD(launchWith(*config, function, arguments, extra));
}
CUresult cuLaunchKernel(CUfunction function, unsigned gridX, unsigned gridY,
                        unsigned gridZ, unsigned blockX, unsigned blockY,
                        unsigned blockZ, unsigned shared, CUstream stream,
                        void **arguments, void **extra) {
  FORWARD(launchWith(
      {gridX, gridY, gridZ, blockX, blockY, blockZ, shared, stream, nullptr, 0},
      function, arguments, extra));
}

CUresult cuEventCreate(CUevent *event, unsigned flags) {
  FORWARD(flags == CU_EVENT_DEFAULT ? createEvent(as<Event **>(event))
                                    : Result::NotSupported);
}
CUresult cuEventDestroy(CUevent event) {
  FORWARD(destroyEvent(as<Event *>(event)));
}
CUresult cuEventRecord(CUevent event, CUstream stream) {
  FORWARD(recordEvent(as<Event *>(event), as<Stream *>(stream)));
}

// The first version, which drivers older than the header have too.
#undef cuEventElapsedTime
extern "C" CUresult cuEventElapsedTime(float *milliseconds, CUevent start,
                                       CUevent end) {
  FORWARD(getElapsed(milliseconds, as<Event *>(start), as<Event *>(end)));
}
