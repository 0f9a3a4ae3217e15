//===- aarch64_main.c - Runs a layer without libc -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// Reads x and w from standard input and writes y, so that QEMU needs no
// sysroot.

#include <stddef.h>
#include <stdint.h>

enum { M = 9, N = 68, K = 600, Read = 63, Write = 64, Exit = 93 };

// NOLINTBEGIN(readability-identifier-naming): these names are not ours.
int layer_prepared_size(int64_t m, size_t *bytes);
int layer_prepare(int64_t m, const float *w, void *prepared, void *stream);
int layer_workspace_size(int64_t m, size_t *bytes);
int layer(int64_t m, const float *x, float *y, const void *prepared,
          void *workspace, void *stream);

void *aligned_alloc(size_t alignment, size_t bytes) {
  static _Alignas(64) char heap[1 << 22];
  static size_t used;
  void *block = heap + used;
  used += (bytes + 63) / 64 * 64;
  return used <= sizeof heap ? block : NULL;
}
void *malloc(size_t bytes) { return aligned_alloc(64, bytes); }
void free(void *block) {}

void *memset(void *target, int byte, size_t count) {
  for (size_t i = 0; i < count; ++i)
    ((char *)target)[i] = (char)byte;
  return target;
}
void *memcpy(void *target, const void *source, size_t count) {
  for (size_t i = 0; i < count; ++i)
    ((char *)target)[i] = ((const char *)source)[i];
  return target;
}

int64_t quantirThreadCount(void) { return 1; }
void quantirParallelFor(int64_t count, void (*task)(void *, int64_t),
                        void *context) {
  for (int64_t i = 0; i < count; ++i)
    task(context, i);
}

static long call(long number, long first, void *data, long size) {
  register long x8 __asm__("x8") = number;
  register long x0 __asm__("x0") = first;
  register void *x1 __asm__("x1") = data;
  register long x2 __asm__("x2") = size;
  __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2) : "memory");
  return x0;
}

static void require(int condition) {
  if (!condition)
    call(Exit, 1, NULL, 0);
}

static void transfer(long number, long file, void *data, long size) {
  for (long done = 0, moved = 0; done < size; done += moved) {
    moved = call(number, file, (char *)data + done, size - done);
    require(moved > 0);
  }
}

void _start(void) {
  static _Alignas(16) float x[M * K], w[K * N], y[M * N];
  transfer(Read, 0, x, sizeof x);
  transfer(Read, 0, w, sizeof w);

  size_t preparedBytes = 0, workspaceBytes = 0;
  require(!layer_prepared_size(M, &preparedBytes));
  require(!layer_workspace_size(M, &workspaceBytes));
  void *prepared = malloc(preparedBytes), *workspace = malloc(workspaceBytes);
  require(!layer_prepare(M, w, prepared, NULL));
  // One row takes the streaming path, and the rest the tiled one.
  require(!layer(1, x, y, prepared, workspace, NULL));
  require(!layer(M - 1, x + K, y + N, prepared, workspace, NULL));
  transfer(Write, 1, y, sizeof y);
  call(Exit, 0, NULL, 0);
}
// NOLINTEND(readability-identifier-naming)
