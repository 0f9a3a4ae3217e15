//===- Binding.cpp - From an op to its tensors ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Binding.h"

#include "mlir/IR/TypeUtilities.h"
#include "quantir/Reference/Interpreter.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using llvm::Error;

std::optional<quantir::DataType> quantir::dataTypeOf(Type elementType) {
  using enum DataType;
  Builder types(elementType.getContext());
  if (auto integer = dyn_cast<IntegerType>(elementType);
      integer && integer.isSigned())
    elementType = types.getIntegerType(integer.getWidth());
  auto unsignedType = [&](unsigned bits) {
    return types.getIntegerType(bits, /*isSigned=*/false);
  };
  const std::initializer_list<std::pair<Type, DataType>> table = {
      {types.getI1Type(), Bool},
      {types.getI8Type(), I8},
      {types.getI16Type(), I16},
      {types.getI32Type(), I32},
      {types.getI64Type(), I64},
      {types.getIndexType(), I64},
      {unsignedType(8), U8},
      {unsignedType(16), U16},
      {unsignedType(32), U32},
      {unsignedType(64), U64},
      {types.getType<Float8E4M3FNType>(), F8E4M3},
      {types.getType<Float8E5M2Type>(), F8E5M2},
      {types.getType<Float8E4M3FNUZType>(), F8E4M3FNUZ},
      {types.getType<Float8E5M2FNUZType>(), F8E5M2FNUZ},
      {types.getType<Float8E8M0FNUType>(), F8E8M0},
      {types.getBF16Type(), BF16},
      {types.getF16Type(), F16},
      {types.getF32Type(), F32},
      {types.getF64Type(), F64}};
  for (auto [type, dataType] : table)
    if (type == elementType)
      return dataType;
  return std::nullopt;
}

namespace quantir::reference {

static bool fits(const Tensor &tensor, Type type) {
  std::optional<DataType> wanted = dataTypeOf(getElementTypeOrSelf(type));
  if (!tensor || !wanted)
    return false;
  // Codes are read as bytes, whatever their 8-bit type is called.
  bool areBytes = sizeOf(*wanted) == 1 && sizeOf(tensor.getType()) == 1;
  auto shaped = dyn_cast<ShapedType>(type);
  return (areBytes || tensor.getType() == *wanted) &&
         succeeded(verifyCompatibleShape(tensor.getShape(),
                                         shaped ? shaped.getShape()
                                                : ArrayRef<int64_t>()));
}

Error checkTensors(StringRef kind, TypeRange types, Tensors tensors) {
  if (types.size() != tensors.size())
    return llvm::createStringError(llvm::formatv(
        "expected {0} {1}s, but got {2}", types.size(), kind, tensors.size()));
  for (auto [index, type, tensor] : llvm::enumerate(types, tensors))
    if (!fits(tensor, type))
      return llvm::createStringError(llvm::formatv(
          "{0} #{1} holds {2} in shape {3}, but must be {4}", kind, index,
          nameOf(tensor.getType()), describe(tensor.getShape()), type));
  return Error::success();
}

Error checkTensors(Operation *op, Tensors operands, Tensors results) {
  if (Error error = checkTensors("operand", op->getOperandTypes(), operands))
    return error;
  return checkTensors("result", op->getResultTypes(), results);
}

Error inOp(Operation *op, Error error) {
  if (!error)
    return error;
  return llvm::createStringError(op->getName().getStringRef() + ": " +
                                 toString(std::move(error)));
}

static int64_t valueOf(const Tensor &index) {
  return llvm::support::endian::read<int64_t>(index.getData(),
                                              llvm::endianness::native);
}

static Shape withColumns(const Tensor &values, int64_t columns) {
  Shape shape(values.getShape());
  shape.back() = columns;
  return shape;
}

template <typename Op>
static Quantization bindStored(Op op, Tensors operands) {
  auto in = named(op, operands);
  return {in.getInput(),
          {op.getFormat().getValue(), Shape(in.getInput().getShape()), Tensor(),
           in.getScale(), in.getZeroPoint(), in.getOuterScale()},
          static_cast<bool>(in.getScale()),
          static_cast<bool>(in.getOuterScale())};
}

Quantization bindOp(QuantizeOp op, Tensors operands, Tensors results) {
  Quantization cast = bindStored(op, operands);
  QuantizedTensor &output = cast.output;
  cast.clipRatio = named(op, operands).getClipRatio();
  output.values = results.front();
  if (output.format.scale && !cast.storesScale)
    output.scale = results[1];
  if (output.format.outer != OuterScale::None && !cast.storesOuterScale)
    output.outerScale = results.back();
  return cast;
}

Quantization bindOp(FakeQuantOp op, Tensors operands) {
  return bindStored(op, operands);
}

QuantizedTensor bindOp(DequantizeOp op, Tensors operands) {
  auto in = named(op, operands);
  int64_t k = in.getK() ? valueOf(in.getK()) : op.getType().getShape().back();
  if (ShapedType::isDynamic(k))
    k = in.getValues().getShape().back();
  return {op.getFormat().getValue(),
          withColumns(in.getValues(), k),
          in.getValues(),
          in.getScale(),
          in.getZeroPoint(),
          in.getOuterScale()};
}

KroneckerQuant bindOp(KroneckerQuantOp op, Tensors operands, Tensors results) {
  auto in = named(op, operands);
  QuantizedTensor output{op.getFormat().getValue(),
                         Shape(in.getInput().getShape()), results[0],
                         results[1]};
  return {{.input = in.getInput(),
           .output = output,
           .clipRatio = in.getClipRatio()},
          in.getLeft(),
          in.getRight()};
}

template <typename Op>
static Product bindProduct(Op op, Tensors operands, const Tensor &givenK,
                           const Tensor &alpha) {
  auto in = named(op, operands);
  const Format &lhs = op.getLhsFormat().getValue();
  const Format &rhs = op.getRhsFormat().getValue();
  int64_t k = in.getLhs().getShape().back();
  if (lhs.info().bits == 4 && rhs.info().bits != 4)
    k = in.getRhs().getShape().back();
  else if (lhs.info().bits == 4)
    k = givenK ? valueOf(givenK) : 2 * k;
  return {{lhs, withColumns(in.getLhs(), k), in.getLhs(), in.getLhsScale(),
           in.getLhsZeroPoint(), in.getLhsOuterScale()},
          {rhs, withColumns(in.getRhs(), k), in.getRhs(), in.getRhsScale(),
           in.getRhsZeroPoint(), in.getRhsOuterScale()},
          alpha,
          in.getBias()};
}

Product bindOp(ScaledMMOp op, Tensors operands) {
  auto in = named(op, operands);
  return bindProduct(op, operands, in.getK(), in.getAlpha());
}

Product bindOp(GroupedScaledMMOp op, Tensors operands) {
  return bindProduct(op, operands, {}, {});
}

} // namespace quantir::reference
