//===- Casts.h - Quantizing and dequantizing tensors ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_REFERENCE_CASTS_H
#define QUANTIR_LIB_REFERENCE_CASTS_H

#include "QuantizedTensor.h"

namespace quantir::reference {

/// A tensor of floats, and the quantized tensor that it is to become.
struct Quantization {
  Tensor input;
  QuantizedTensor output;
  /// These parts of `output` are given, and are read instead of written.
  bool storesScale = false;
  bool storesOuterScale = false;
  Tensor clipRatio = {};

  float getClipRatio() const {
    return clipRatio ? static_cast<float>(clipRatio.get(0)) : 1;
  }
  llvm::Error checkShapes() const;
  void run() const;
};

/// `result` has the shape that `input` stands for.
void dequantize(const QuantizedTensor &input, Tensor result);

} // namespace quantir::reference

#endif // QUANTIR_LIB_REFERENCE_CASTS_H
