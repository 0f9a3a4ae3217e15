//===- Shapes.cpp - Sizes that may be dynamic -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Shapes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

#include <numeric>

using namespace mlir;

namespace quantir {

Extent Extent::ofDim(Value tensor, int64_t dim) {
  Extent extent(typeOf(tensor).getDimSize(dim));
  if (!extent.isStatic()) {
    extent.source = tensor;
    extent.dim = dim;
  }
  return extent;
}

Extent Extent::ofIndex(Value index) {
  Extent extent(getConstantIntValue(index).value_or(ShapedType::kDynamic));
  if (!extent.isStatic())
    extent.source = index;
  return extent;
}

Extent Extent::times(int64_t count) const {
  assert(divisor == 1 && "rounding up does not commute with multiplying");
  if (isStatic())
    return count * size;
  Extent product = *this;
  product.factor *= count;
  return product;
}

Extent Extent::blocks(int64_t block) const {
  if (block == Format::kAll)
    return 1;
  if (isStatic())
    return llvm::divideCeilSigned(size, block);
  Extent count = *this;
  int64_t common = std::gcd(factor, block);
  count.factor /= common;
  count.divisor *= block / common;
  return count;
}

OpFoldResult Extent::reify(OpBuilder &builder, Location loc) const {
  if (isStatic())
    return builder.getIndexAttr(size);
  return materialize(builder, loc);
}

Value Extent::materialize(OpBuilder &builder, Location loc) const {
  assert(isKnown() && "this size has no source");
  auto constant = [&](int64_t number) -> Value {
    return arith::ConstantIndexOp::create(builder, loc, number);
  };
  if (isStatic())
    return constant(size);

  Value value = source;
  if (!value.getType().isIndex())
    value = tensor::DimOp::create(builder, loc, source, dim);
  if (factor != 1)
    value = arith::MulIOp::create(builder, loc, value, constant(factor));
  if (divisor != 1) {
    // Spelt out, since `arith.ceildivui` has no direct lowering to LLVM.
    value = arith::AddIOp::create(builder, loc, value, constant(divisor - 1));
    value = arith::DivUIOp::create(builder, loc, value, constant(divisor));
  }
  return value;
}

Shape shapeOf(Value tensor) {
  Shape shape;
  for (int64_t dim : llvm::seq(rankOf(tensor)))
    shape.push_back(Extent::ofDim(tensor, dim));
  return shape;
}

SmallVector<int64_t> getStaticShape(const Shape &shape) {
  return llvm::map_to_vector(
      shape, [](const Extent &extent) { return extent.getStatic(); });
}

SmallVector<SmallVector<OpFoldResult>>
reifyShapes(OpBuilder &builder, Operation *op, ArrayRef<Shape> shapes) {
  SmallVector<SmallVector<OpFoldResult>> reified;
  for (auto [result, shape] : llvm::zip_equal(op->getResults(), shapes)) {
    SmallVector<OpFoldResult> &sizes = reified.emplace_back();
    for (auto [size, extent] :
         llvm::zip_equal(typeOf(result).getShape(), shape)) {
      if (ShapedType::isStatic(size))
        sizes.push_back(builder.getIndexAttr(size));
      else
        sizes.push_back(extent.materialize(builder, op->getLoc()));
    }
  }
  return reified;
}

} // namespace quantir
