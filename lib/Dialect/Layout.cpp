//===- Layout.cpp - The public layout of quantized tensors ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantir/Dialect/Layout.h"

#include "Shapes.h"

using namespace mlir;

namespace quantir {

Type getStorageType(MLIRContext *context, Element element) {
  Builder builder(context);
  switch (element) {
  case Element::BF16:
    return builder.getBF16Type();
  case Element::FP16:
    return builder.getF16Type();
  case Element::F32:
    return builder.getF32Type();
  default:
    return builder.getI8Type();
  }
}

std::optional<Element> getFloatElement(Type type) {
  for (Element element : {Element::BF16, Element::FP16, Element::F32})
    if (type == getStorageType(type.getContext(), element))
      return element;
  return std::nullopt;
}

Shape getValuesShape(const Format &format, Shape logical) {
  if (isPacked(format))
    logical.back() = logical.back().blocks(2);
  return logical;
}

Shape getScaleShape(const Format &format, Shape logical) {
  if (format.isPerTensor())
    return {};
  logical.back() = logical.back().blocks(format.blockColumns);
  if (logical.size() > 1) {
    Extent &rows = logical[logical.size() - 2];
    rows = rows.blocks(format.blockRows);
  }
  return logical;
}

Shape getOuterScaleShape(const Format &format, Shape logical) {
  if (format.outer != OuterScale::Row)
    return {};
  logical.back() = 1;
  return logical;
}

static RankedTensorType getPartType(MLIRContext *context, const Shape &shape,
                                    Element element) {
  return RankedTensorType::get(getStaticShape(shape),
                               getStorageType(context, element));
}

RankedTensorType getValuesType(MLIRContext *context, const Format &format,
                               ArrayRef<int64_t> shape) {
  return getPartType(context, getValuesShape(format, Shape(shape)),
                     format.element);
}

RankedTensorType getScaleType(MLIRContext *context, const Format &format,
                              ArrayRef<int64_t> shape) {
  assert(format.scale && "the format has no scale");
  return getPartType(context, getScaleShape(format, Shape(shape)),
                     *format.scale);
}

RankedTensorType getZeroPointType(MLIRContext *context, const Format &format,
                                  ArrayRef<int64_t> shape) {
  return getPartType(context, getScaleShape(format, Shape(shape)),
                     Element::INT8);
}

RankedTensorType getOuterScaleType(MLIRContext *context, const Format &format,
                                   ArrayRef<int64_t> shape) {
  return getPartType(context, getOuterScaleShape(format, Shape(shape)),
                     Element::F32);
}

} // namespace quantir
