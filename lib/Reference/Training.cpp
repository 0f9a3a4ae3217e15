//===- Training.cpp - The casts of a training step ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Blocks.h"

#include <cmath>

using llvm::Error;

namespace quantir::reference {

static double findAmax(const Tensor &input, bool isFinite) {
  double amax = 0;
  for (int64_t index : llvm::seq(input.getNumElements())) {
    double magnitude = std::abs(input.get(index));
    if (std::isnan(magnitude) && !isFinite)
      return magnitude;
    if (std::isfinite(magnitude) || !isFinite)
      amax = std::max(amax, magnitude);
  }
  return amax;
}

Error run(AmaxOp op, Tensors operands, Tensors results) {
  Tensor unless = named(op, operands).getUnless();
  Tensor(results[0])
      .set(0, unless && unless.get(0) > 0
                  ? 0
                  : findAmax(operands[0], op.getFinite()));
  return Error::success();
}

Error run(QuantizeBothOp op, Tensors operands, Tensors results) {
  auto in = named(op, operands);
  Tensor input = in.getInput();
  int64_t rows = input.getShape()[0];
  int64_t columns = input.getShape()[1];
  Tensor transposed;
  if (Error error =
          Tensor::create(input.getType(), {columns, rows}).moveInto(transposed))
    return error;
  for (int64_t index : llvm::seq(input.getNumElements()))
    storeBits(transposed, index % columns * rows + index / columns,
              loadBits(input, index));

  for (const Tensor &floats : {input, transposed}) {
    Quantization cast{floats,
                      {op.getFormat().getValue(),
                       Shape(floats.getShape()),
                       results.consume_front(),
                       in.getScale(),
                       {},
                       in.getOuterScale()},
                      static_cast<bool>(in.getScale()),
                      /*storesOuterScale=*/true};
    if (!cast.storesScale)
      cast.output.scale = results.consume_front();
    if (Error error = cast.checkShapes())
      return error;
    cast.run();
  }
  if (op.getAmax())
    Tensor(results.front()).set(0, findAmax(input, /*isFinite=*/false));
  return Error::success();
}

} // namespace quantir::reference
