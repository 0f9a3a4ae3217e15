//===- Checkpoint.h - Finds the tensors that quant-import names -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_EXAMPLES_ENGINE_CHECKPOINT_H
#define QUANTIR_EXAMPLES_ENGINE_CHECKPOINT_H

#include <stdint.h>

typedef struct {
  /// As `quant-import --emit=json` spells it.
  char role[32];
  /// As safetensors spells it, such as "BF16".
  char type[16];
  int64_t rows;
  /// A copy, since a file need not align it.
  void *data;
} Tensor;

enum { kMostTensors = 6 };

typedef struct {
  char function[128];
  int64_t outputs;
  int64_t inputs;
  int count;
  Tensor tensors[kMostTensors];
} Layer;

/// Prints the message, and exits.
_Noreturn void fail(const char *format, ...);

/// A file's bytes, and then a zero.
char *readText(const char *path);

/// Loads the one layer of `report`, which is JSON from `quant-import`.
Layer loadLayer(const char *folder, const char *report);

/// Null if the layer has no such tensor.
const Tensor *findTensor(const Layer *layer, const char *role);

#endif // QUANTIR_EXAMPLES_ENGINE_CHECKPOINT_H
