//===- Engine.c - From a checkpoint to checked results --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Reference.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <math.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

extern char **environ;

enum { kTokens = 5 };

static char scratch[] = "/tmp/quantir-engine-XXXXXX";
static char irPath[64], reportPath[64], libraryPath[64], headerPath[64];

static void removeScratch(void) {
  const char *paths[] = {irPath, reportPath, libraryPath, headerPath, scratch};
  for (size_t i = 0; i < sizeof paths / sizeof *paths; ++i)
    remove(paths[i]);
}

/// Runs a program from PATH. Its output goes to the file `output`, if given.
static void run(const char *output, const char *const *command) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  if (output)
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, output,
                                     O_WRONLY | O_CREAT, 0600);
  pid_t child = 0;
  int status = 0;
  if (posix_spawnp(&child, command[0], &actions, NULL, (char *const *)command,
                   environ) != 0)
    fail("cannot run %s; is it on PATH?", command[0]);
  if (waitpid(child, &status, 0) != child || status != 0)
    fail("%s failed", command[0]);
  posix_spawn_file_actions_destroy(&actions);
}

static void compile(const char *folder, const char *name) {
  if (!mkdtemp(scratch))
    fail("cannot create %s", scratch);
  snprintf(irPath, sizeof irPath, "%s/layer.mlir", scratch);
  snprintf(reportPath, sizeof reportPath, "%s/layer.json", scratch);
  snprintf(libraryPath, sizeof libraryPath, "%s/layer.so", scratch);
  snprintf(headerPath, sizeof headerPath, "%s/layer.h", scratch);
  atexit(removeScratch);
  run(reportPath, (const char *[]){"quant-import", folder, "--layer", name,
                                   "--emit=json", NULL});
  run(irPath, (const char *[]){"quant-import", folder, "--layer", name,
                               "--emit=mlir", NULL});
  run(NULL, (const char *[]){"quant-compile", irPath, "--emit=library", "-o",
                             libraryPath, NULL});
}

static void *findFunction(void *library, const Layer *layer,
                          const char *suffix) {
  char name[200];
  snprintf(name, sizeof name, "%s%s", layer->function, suffix);
  void *function = dlsym(library, name);
  if (!function)
    fail("the library has no %s", name);
  return function;
}

static void check(void *library, const Layer *layer, int status) {
  const char *(*describe)(int) =
      findFunction(library, layer, "_status_message");
  if (status != 0)
    fail("%s", describe(status));
}

static void *allocate(void *library, const Layer *layer, const char *suffix) {
  int (*getSize)(int64_t, size_t *) = findFunction(library, layer, suffix);
  size_t bytes = 0;
  check(library, layer, getSize(kTokens, &bytes));
  return malloc(bytes);
}

/// An engine that is built with the header calls the function directly.
static int prepare(void *function, const Layer *layer, void *prepared) {
  // The weights, the prepared block, and the stream; spare pointers are not
  // read.
  void *p[kMostTensors + 2] = {0};
  for (int i = 0; i < layer->count; ++i)
    p[i] = layer->tensors[i].data;
  p[layer->count] = prepared;
  int (*call)(int64_t, void *, void *, void *, void *, void *, void *, void *,
              void *) = function;
  return call(kTokens, p[0], p[1], p[2], p[3], p[4], p[5], p[6], p[7]);
}

static void runLayer(const Layer *layer, const uint16_t *x, uint16_t *y) {
  void *library = dlopen(libraryPath, RTLD_NOW);
  if (!library)
    fail("%s", dlerror());
  void *prepared = allocate(library, layer, "_prepared_size");
  void *workspace = allocate(library, layer, "_workspace_size");
  // This runs once, and the next for each batch.
  check(library, layer,
        prepare(findFunction(library, layer, "_prepare"), layer, prepared));
  int (*call)(int64_t, const void *, void *, const void *, void *, void *) =
      findFunction(library, layer, "");
  check(library, layer, call(kTokens, x, y, prepared, workspace, NULL));
  free(workspace);
  free(prepared);
}

/// In the 2-norm, and relative to the reference.
static double measureError(const Layer *layer, bool isEven, const uint16_t *x,
                           const uint16_t *y) {
  double *wanted = calloc(layer->outputs, sizeof *wanted);
  double error = 0, size = 0;
  for (int token = 0; token < kTokens; ++token) {
    computeRow(layer, isEven, x + token * layer->inputs, wanted);
    for (int64_t i = 0; i < layer->outputs; ++i) {
      error += pow(fromBF16(y[token * layer->outputs + i]) - wanted[i], 2);
      size += pow(wanted[i], 2);
    }
  }
  free(wanted);
  return sqrt(error / size);
}

int main(int argc, char **argv) {
  if (argc != 3)
    fail("usage: %s CHECKPOINT LAYER", argv[0]);
  compile(argv[1], argv[2]);
  char *report = readText(reportPath), *ir = readText(irPath);
  Layer layer = loadLayer(argv[1], report);
  if (strncmp(layer.function, "mxfp4_w4a4", 10) != 0 ||
      !strstr(report, "\"dtype\":\"bf16\""))
    fail("this example checks only MXFP4 layers of bf16 models, not %s",
         layer.function);

  uint16_t *x = calloc(kTokens * layer.inputs, sizeof *x);
  uint16_t *y = calloc(kTokens * layer.outputs, sizeof *y);
  for (int64_t i = 0; i < kTokens * layer.inputs; ++i)
    x[i] = toBF16(sin((double)(i * i)) * (double)(1 + i / 32 % 3));
  runLayer(&layer, x, y);

  double error = measureError(&layer, strstr(ir, "rule = even") != NULL, x, y);
  bool passed = error <= 0x1p-8;
  printf("%s on %d tensors: relative error %.2g, %s\n", layer.function,
         layer.count, error, passed ? "within a rounding of bf16" : "FAILED");
  free(x);
  free(y);
  free(ir);
  free(report);
  return passed ? 0 : 1;
}
