//===- two-libraries.c - A program without LLVM ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// The tensors hold numbers that quantize exactly, so plain loops give the
// results.

#include "libdense.h"
#include "libnarrow.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition)                                                       \
  do {                                                                         \
    if (!(condition)) {                                                        \
      fprintf(stderr, "line %d: %s\n", __LINE__, #condition);                  \
      exit(1);                                                                 \
    }                                                                          \
  } while (0)

enum { M = 65, N = 520, K = 256, kCallers = 4, kDirt = 0xA5, kGuard = 64 };

// glibc lets a program replace its allocator, for its libraries too.
static atomic_int allocations;
void *__libc_malloc(size_t);
void *__libc_calloc(size_t, size_t);
void *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t);
void *malloc(size_t bytes) { return ++allocations, __libc_malloc(bytes); }
void *calloc(size_t count, size_t bytes) {
  return ++allocations, __libc_calloc(count, bytes);
}
void *realloc(void *old, size_t bytes) {
  return ++allocations, __libc_realloc(old, bytes);
}
void *aligned_alloc(size_t alignment, size_t bytes) {
  return ++allocations, __libc_memalign(alignment, bytes);
}

/// Dirty memory between guards, `shift` bytes past a cache line.
static void *makeBlock(size_t bytes, size_t shift) {
  size_t total = bytes + shift + 2 * kGuard;
  return (char *)memset(aligned_alloc(64, total), kDirt, total) + kGuard +
         shift;
}

static int isDirty(const void *memory, size_t bytes) {
  for (size_t i = 0; i < bytes; ++i)
    if (((const unsigned char *)memory)[i] != kDirt)
      return 0;
  return 1;
}

static int guardsHold(const void *block, size_t bytes) {
  return isDirty((const char *)block - kGuard, kGuard) &&
         isDirty((const char *)block + bytes, kGuard);
}

typedef struct {
  int (*preparedSize)(int64_t, size_t *);
  int (*prepare)(int64_t, const float *, void *, void *);
  int (*workspaceSize)(int64_t, size_t *);
  int (*run)(int64_t, const float *, float *, const void *, void *, void *);
  /// A code's value; every 32nd is the largest.
  float (*code)(int);
  float *x;
  float *expected;
  void *prepared;
} Layer;

static float int8Code(int i) { return i % 32 ? (i * 37 % 201) - 100 : 127; }

static float e2m1Code(int i) {
  static const float values[] = {0, 0.5F, -1, 1.5F, -2, 3, -4};
  return i % 32 ? values[i * 5 % 7] : 6;
}

static void setUp(Layer *layer) {
  float *weight = makeBlock(sizeof(float) * N * K, 16);
  layer->x = makeBlock(sizeof(float) * M * K, 48);
  layer->expected = calloc(M * N, sizeof(float));
  for (int i = 0; i < N * K; ++i)
    weight[i] = layer->code(i) / (1 << (i / K % 5));
  for (int i = 0; i < M * K; ++i)
    layer->x[i] = layer->code(i + 96) * (1 << (i / K % 3));
  for (int i = 0; i < M * N; ++i)
    for (int k = 0; k < K; ++k)
      layer->expected[i] += layer->x[i / N * K + k] * weight[i % N * K + k];

  size_t bytes = 0;
  CHECK(layer->preparedSize(0, &bytes) == 0);
  void *first = makeBlock(bytes, 16);
  CHECK(layer->prepare(0, weight, first, NULL) == 0);
  CHECK(guardsHold(first, bytes));
  // Neither the weight nor the block's first place is needed again.
  layer->prepared = memcpy(makeBlock(bytes, 32), first, bytes);
  memset(first, kDirt, bytes);
  memset(weight, kDirt, sizeof(float) * N * K);
}

/// Gives the number of allocations during the call.
static int runRows(const Layer *layer, int rows) {
  size_t bytes = 0;
  size_t resultBytes = sizeof(float) * rows * N;
  CHECK(layer->workspaceSize(rows, &bytes) == 0);
  void *workspace = makeBlock(bytes, 16);
  float *y = makeBlock(resultBytes, 16);
  int before = allocations;
  CHECK(layer->run(rows, layer->x, y, layer->prepared, workspace, NULL) == 0);
  int during = allocations - before;
  for (int i = 0; i < rows * N; ++i)
    CHECK(y[i] == layer->expected[i]);
  CHECK(guardsHold(workspace, bytes) && guardsHold(y, resultBytes));
  return during;
}

static Layer layers[] = {
    {dense_prepared_size, dense_prepare, dense_workspace_size, dense, int8Code},
    {narrow_prepared_size, narrow_prepare, narrow_workspace_size, narrow,
     e2m1Code},
};

static void *call(void *unused) {
  for (int rows = 1; rows <= M; rows += 8)
    for (int i = 0; i < 2; ++i)
      runRows(&layers[i], rows);
  return NULL;
}

static void backwards(void *calls, int64_t count, QuantirTask task,
                      void *context) {
  ++*(int *)calls;
  while (count-- > 0)
    task(context, count);
}

static int countThreads(void) {
  FILE *status = fopen("/proc/self/status", "r");
  char line[256];
  int threads = 0;
  while (fgets(line, sizeof(line), status))
    sscanf(line, "Threads: %d", &threads);
  fclose(status);
  return threads;
}

static void checkStatuses(void) {
  size_t bytes = 0;
  CHECK(dense_workspace_size(M, &bytes) == 0);
  char *workspace = makeBlock(bytes, 0);
  float *y = makeBlock(sizeof(float) * M * N, 0);
  const float *x = layers[0].x;
  const void *prepared = layers[0].prepared;
  const int statuses[] = {
      dense(M, NULL, y, prepared, workspace, NULL),
      dense(M, x, NULL, prepared, workspace, NULL),
      dense(M, x, y, NULL, workspace, NULL),
      dense(M, x, y, prepared, NULL, NULL),
      dense_prepare(0, NULL, workspace, NULL),
      dense_workspace_size(M, NULL),
      dense(M, x + 1, y, prepared, workspace, NULL),
      dense(M, x, y, prepared, workspace + 8, NULL),
      dense(-1, x, y, prepared, workspace, NULL),
      dense(INT64_MAX / 2, x, y, prepared, workspace, NULL),
      dense_workspace_size(INT64_C(1) << 40, &bytes),
      dense(M, x, y, workspace, workspace, NULL),
      dense(M, x, y, layers[1].prepared, workspace, NULL),
      dense(0, NULL, NULL, prepared, workspace, NULL),
      1000,
  };
  for (size_t i = 0; i < sizeof(statuses) / sizeof(*statuses); ++i)
    printf("%d: %s\n", statuses[i], dense_status_message(statuses[i]));
  CHECK(isDirty(y, sizeof(float) * M * N) && isDirty(workspace, bytes));

  int64_t shape[2];
  CHECK(dense_result_shape(7, shape) == 0 && shape[0] == 7 && shape[1] == N);
}

int main(void) {
  for (int i = 0; i < 2; ++i)
    setUp(&layers[i]);
  for (int i = 0; i < 2; ++i)
    CHECK(runRows(&layers[i], M) == 0 && runRows(&layers[i], 1) == 0);
  printf("threads: %d\n", countThreads());

  pthread_t callers[kCallers];
  for (int i = 0; i < kCallers; ++i)
    CHECK(pthread_create(&callers[i], NULL, call, NULL) == 0);
  for (int i = 0; i < kCallers; ++i)
    pthread_join(callers[i], NULL);

  for (int i = 0; i < 2; ++i) {
    int calls = 0;
    quantirSetParallelFor(backwards, &calls, 5);
    runRows(&layers[i], M);
    CHECK(calls > 0);
  }
  quantirSetParallelFor(NULL, NULL, 0);

  checkStatuses();
  return 0;
}
