//===- Reference.h - An MXFP4 layer in plain C ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_EXAMPLES_ENGINE_REFERENCE_H
#define QUANTIR_EXAMPLES_ENGINE_REFERENCE_H

#include "Checkpoint.h"

#include <stdbool.h>

uint16_t toBF16(double value);
double fromBF16(uint16_t bits);

/// One row of the result, under the scale rule `even` or else `floor`.
void computeRow(const Layer *layer, bool isEven, const uint16_t *input,
                double *result);

#endif // QUANTIR_EXAMPLES_ENGINE_REFERENCE_H
