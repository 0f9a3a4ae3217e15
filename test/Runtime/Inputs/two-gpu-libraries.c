//===- two-gpu-libraries.c - One stream for both --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "libblend.h"
#include "liblayer.h"

#include <stdio.h>

void *standInCreateContext(int device);
void standInSetContext(void *context);
void *standInAllocate(size_t bytes);
unsigned char standInSynchronize(void *stream);

#define CHECK(function, call)                                                  \
  if ((status = (call)))                                                       \
  return puts(function##_status_message(status)), 1

int main(void) {
  int status;
  size_t prepared, workspace;
  // The stand-in's memory can be reached from the host.
  standInSetContext(standInCreateContext(0));
  float *x = standInAllocate(272 * sizeof(float));
  float *weight = standInAllocate(136 * 272 * sizeof(float));
  float *middle = standInAllocate(136 * sizeof(float));
  float *y = standInAllocate(136 * sizeof(float));
  for (int index = 0; index < 136 * 272; ++index)
    weight[index] = index % 272 == 0 ? 127 : index / 272 % 5;
  for (int index = 0; index < 272; ++index)
    x[index] = index == 0 ? 127 : 1;

  CHECK(layer, layer_prepared_size(1, &prepared));
  CHECK(layer, layer_workspace_size(1, &workspace));
  void *block = standInAllocate(prepared);
  CHECK(layer, layer_prepare(1, weight, block, NULL));
  CHECK(layer, layer(1, x, middle, block, standInAllocate(workspace), NULL));

  CHECK(blend, blend_prepared_size(34, &prepared));
  CHECK(blend, blend_workspace_size(34, &workspace));
  block = standInAllocate(prepared);
  CHECK(blend, blend_prepare(34, x + 4, block, NULL));
  CHECK(blend, blend(34, middle, y, block, standInAllocate(workspace), NULL));

  if (standInSynchronize(NULL))
    return 1;
  for (int index = 0; index < 136; ++index)
    printf("%.0f\n", y[index]);
  return 0;
}
