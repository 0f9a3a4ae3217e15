//===- Checkpoint.c - Finds the tensors that quant-import names -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Checkpoint.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void fail(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  fputs("error: ", stderr);
  vfprintf(stderr, format, arguments);
  fputs("\n", stderr);
  va_end(arguments);
  exit(1);
}

/// With `size` below zero it reads to the end.
static char *readPart(const char *path, int64_t offset, int64_t size) {
  FILE *file = fopen(path, "rb");
  if (!file || fseek(file, 0, SEEK_END) != 0)
    fail("cannot read %s", path);
  if (size < 0)
    size = ftell(file) - offset;
  char *bytes = calloc(size + 1, 1);
  if (!bytes || fseek(file, offset, SEEK_SET) != 0 ||
      fread(bytes, 1, size, file) != (size_t)size)
    fail("cannot read %" PRId64 " bytes of %s", size, path);
  fclose(file);
  return bytes;
}

char *readText(const char *path) { return readPart(path, 0, -1); }

/// The start of the first value of `key`. A real engine has a JSON library.
static const char *findValue(const char *json, const char *key) {
  char quoted[1100];
  snprintf(quoted, sizeof quoted, "\"%s\"", key);
  const char *found = strstr(json, quoted);
  if (!found)
    fail("found no %s", quoted);
  found += strlen(quoted);
  return found + strspn(found, ": \"[");
}

static void copyString(char *to, int room, const char *json, const char *key) {
  const char *value = findValue(json, key);
  snprintf(to, room, "%.*s", (int)strcspn(value, "\""), value);
}

static void readPair(const char *json, const char *key, int64_t *first,
                     int64_t *second) {
  char *end = NULL;
  *first = strtoll(findValue(json, key), &end, 10);
  *second = strtoll(end + 1, NULL, 10);
}

// quant-import has checked the header's shapes and offsets.
static void loadTensor(const char *path, const char *name, Tensor *tensor) {
  int64_t *length = (int64_t *)readPart(path, 0, 8);
  char *header = readPart(path, 8, *length);
  const char *entry = findValue(header, name);
  int64_t columns = 0, begin = 0, end = 0;
  copyString(tensor->type, sizeof tensor->type, entry, "dtype");
  readPair(entry, "shape", &tensor->rows, &columns);
  readPair(entry, "data_offsets", &begin, &end);
  tensor->data = readPart(path, 8 + *length + begin, end - begin);
  free(header);
  free(length);
}

Layer loadLayer(const char *folder, const char *report) {
  Layer layer = {0};
  const char *json = strstr(report, "\"layers\":[\n");
  copyString(layer.function, sizeof layer.function, json, "function");
  readPair(json, "shape", &layer.outputs, &layer.inputs);
  // The first argument is the input, and the others name their files.
  json = findValue(json, "role");
  while ((json = strstr(json + 1, "{\"role\""))) {
    if (layer.count == kMostTensors)
      fail("the layer has more than %d tensors", kMostTensors);
    Tensor *tensor = &layer.tensors[layer.count++];
    char name[1025], file[256], path[4400];
    copyString(tensor->role, sizeof tensor->role, json, "role");
    copyString(name, sizeof name, json, "tensor");
    copyString(file, sizeof file, json, "file");
    snprintf(path, sizeof path, "%s/%s", folder, file);
    loadTensor(path, name, tensor);
  }
  return layer;
}

const Tensor *findTensor(const Layer *layer, const char *role) {
  for (int i = 0; i < layer->count; ++i)
    if (strcmp(layer->tensors[i].role, role) == 0)
      return &layer->tensors[i];
  return NULL;
}
