//===- Reference.c - An MXFP4 layer in plain C ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Reference.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { kBlock = 32 };

uint16_t toBF16(double value) {
  float narrow = (float)value;
  uint32_t bits = 0;
  memcpy(&bits, &narrow, sizeof bits);
  return (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

double fromBF16(uint16_t bits) {
  uint32_t wide = (uint32_t)bits << 16;
  float value = 0;
  memcpy(&value, &wide, sizeof value);
  return value;
}

static double get(const Tensor *tensor, int64_t index) {
  if (strcmp(tensor->type, "BF16") == 0)
    return fromBF16(((const uint16_t *)tensor->data)[index]);
  if (strcmp(tensor->type, "F32") != 0)
    fail("%s is %s, but this example reads only BF16 and F32", tensor->role,
         tensor->type);
  return ((const float *)tensor->data)[index];
}

/// Multiplies each run of `x`, whose elements lie `stride` apart, by `factor`.
static void transform(double *x, int64_t size, const Tensor *factor,
                      int64_t stride) {
  int64_t side = factor->rows;
  double *sums = calloc(size, sizeof *sums);
  for (int64_t i = 0; i < size; ++i) {
    int64_t column = i / stride % side;
    for (int64_t row = 0; row < side; ++row)
      sums[i] +=
          x[i + (row - column) * stride] * get(factor, row * side + column);
  }
  for (int64_t i = 0; i < size; ++i)
    x[i] = fromBF16(toBF16(sums[i]));
  free(sums);
}

static void quantizeBlock(double *x, int64_t size, double clipRatio,
                          bool isEven) {
  double amax = 0;
  for (int64_t i = 0; i < size; ++i)
    amax = fmax(amax, fabs(x[i]));
  int exponent = 0;
  double fraction = frexpf((float)(amax * clipRatio), &exponent);
  double scale = ldexp(1, exponent - 3 + (isEven && fraction >= 0.875));
  for (int64_t i = 0; i < size; ++i) {
    double scaled = fmin(fabs(x[i]) / scale, 6);
    double step = scaled < 2 ? 0.5 : scaled < 4 ? 1 : 2;
    x[i] = copysign(rint(scaled / step) * step * scale, x[i]);
  }
}

static double getWeight(const uint8_t *codes, const uint8_t *scales,
                        int64_t index) {
  static const double kMagnitudes[] = {0, 0.5, 1, 1.5, 2, 3, 4, 6};
  unsigned code = codes[index / 2] >> index % 2 * 4;
  double magnitude = ldexp(kMagnitudes[code & 7], scales[index / kBlock] - 127);
  return code & 8 ? -magnitude : magnitude;
}

void computeRow(const Layer *layer, bool isEven, const uint16_t *input,
                double *result) {
  int64_t size = layer->inputs;
  double *x = calloc(size, sizeof *x);
  for (int64_t i = 0; i < size; ++i)
    x[i] = fromBF16(input[i]);
  const Tensor *right = findTensor(layer, "right");
  if (right) {
    transform(x, size, right, 1);
    transform(x, size, findTensor(layer, "left"), right->rows);
  }
  const Tensor *clipRatio = findTensor(layer, "clip_ratio");
  for (int64_t i = 0; i + kBlock <= size; i += kBlock)
    quantizeBlock(x + i, kBlock, clipRatio ? get(clipRatio, 0) : 1, isEven);

  const Tensor *bias = findTensor(layer, "bias");
  const uint8_t *codes = findTensor(layer, "weight")->data;
  const uint8_t *scales = findTensor(layer, "weight_scale")->data;
  for (int64_t row = 0; row < layer->outputs; ++row) {
    result[row] = bias ? get(bias, row) : 0;
    for (int64_t i = 0; i < size; ++i)
      result[row] += x[i] * getWeight(codes, scales, row * size + i);
  }
  free(x);
}
