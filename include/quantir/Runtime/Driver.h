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

// NOLINTBEGIN(modernize-use-using,modernize-avoid-c-arrays): also a C header.
// NOLINTBEGIN(performance-enum-size)
typedef struct QuantirDriver QuantirDriver;

/// A module's device code. Host code refers to it as `quantirProgram`.
typedef struct QuantirProgram {
  const QuantirDriver *driver;
  const char *chip;
  /// A cubin or code object.
  const void *image;
  /// The names of its kernels, and then null.
  const char *const *kernels;
  /// The driver's own; null at first.
  void *state;
} QuantirProgram;

enum { QuantirDeviceFailed = 1, QuantirDeviceFull = 2 };

/// The work of one call of an entry point. After a failure it takes no more.
typedef struct QuantirQueue {
  QuantirProgram *program;
  void *stream;
  /// Zero, or the first failure.
  int64_t failure;
  /// Of the device that runs the call.
  int64_t processors;
  const char *deviceName;
  /// The program, as that device has it.
  void *loaded;
} QuantirQueue;

typedef struct QuantirLaunch {
  int64_t grid[3];
  int64_t block[3];
  int64_t dynamicSharedBytes;
  /// An index into the program's kernels.
  int64_t kernel;
  /// Whether it may start before the kernel ahead of it has ended.
  int64_t isDependent;
} QuantirLaunch;

enum { QuantirMaxTileRank = 5, QuantirDescriptorBytes = 128 };

/// Values of `CUtensorMapDataType`.
enum {
  QuantirTileBytes = 0,
  QuantirTileHalves = 1,
  QuantirTileWords = 2,
  QuantirTilePaddedNibbles = 14,
};

/// A tensor that TMA copies in boxes, the innermost dimension first.
typedef struct QuantirTileMap {
  void *base;
  int64_t dataType;
  /// 0, 32, 64 or 128.
  int64_t swizzleBytes;
  int64_t rank;
  uint64_t sizes[QuantirMaxTileRank];
  /// In bytes, of every dimension but the first.
  uint64_t strides[QuantirMaxTileRank];
  uint64_t box[QuantirMaxTileRank];
} QuantirTileMap;

/// One kind of device. Its functions work in the order of the queue's stream,
/// and report through `quantirDeviceFail`.
struct QuantirDriver {
  const void *self;
  /// Finds this thread's device, loads the program there if it has an image,
  /// and fills in the rest of the queue.
  void (*open)(QuantirQueue *queue);
  void *(*allocate)(QuantirQueue *queue, int64_t bytes);
  void (*free)(QuantirQueue *queue, void *memory);
  void (*copyIn)(QuantirQueue *queue, void *device, const void *host,
                 int64_t bytes);
  void (*encode)(QuantirQueue *queue, void *descriptor,
                 const QuantirTileMap *map);
  void (*launch)(QuantirQueue *queue, const QuantirLaunch *launch,
                 void **arguments);

  // Emitted code does not use the rest.
  void (*copyOut)(QuantirQueue *queue, void *host, const void *device,
                  int64_t bytes);
  void (*synchronize)(QuantirQueue *queue);
  /// The seconds that the device takes over what `work` puts into the stream.
  double (*time)(QuantirQueue *queue, void (*work)(void *), void *context);
  /// Releases what `open` loaded, once no work is left.
  void (*unload)(QuantirProgram *program);
};
// NOLINTEND(performance-enum-size)
// NOLINTEND(modernize-use-using,modernize-avoid-c-arrays)

/// Each loads its vendor's driver on first use.
extern const QuantirDriver quantirCuda;
extern const QuantirDriver quantirHip;

void quantirDeviceOpen(QuantirQueue *queue, QuantirProgram *program,
                       void *stream);
/// Null for no bytes, and after a failure.
void *quantirDeviceAllocate(QuantirQueue *queue, int64_t bytes);
void quantirDeviceFree(QuantirQueue *queue, void *memory);
void quantirDeviceCopyIn(QuantirQueue *queue, void *device, const void *host,
                         int64_t bytes);
/// `descriptor` is aligned to 64 bytes. An empty tensor gets zeros.
void quantirDeviceEncode(QuantirQueue *queue, void *descriptor,
                         const QuantirTileMap *map);
/// `arguments` points to each of the kernel's parameters. Does nothing for an
/// empty grid.
void quantirDeviceLaunch(QuantirQueue *queue, const QuantirLaunch *launch,
                         void **arguments);

/// Records the queue's first failure, and its message for this thread.
__attribute__((format(printf, 2, 3))) void
quantirDeviceFail(QuantirQueue *queue, const char *format, ...);
/// The message of this thread's last failure.
const char *quantirDeviceMessage(void);

#ifdef __cplusplus
}
#endif

#endif // QUANTIR_RUNTIME_DRIVER_H
