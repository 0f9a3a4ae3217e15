//===- Harness.h - One primitive, with tensors to run on ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_TEST_REFERENCE_HARNESS_H
#define QUANTIR_TEST_REFERENCE_HARNESS_H

#include "mlir/Dialect/Quant/IR/Quant.h"
#include "mlir/IR/BuiltinOps.h"
#include "quantir/Dialect/Ops.h"
#include "quantir/Reference/Interpreter.h"

#include <gtest/gtest.h>

#include <random>

namespace quantir::test {

using Shape = llvm::ArrayRef<int64_t>;

inline testing::AssertionResult contains(llvm::StringRef text,
                                         llvm::StringRef part) {
  return testing::AssertionResult(text.contains(part))
         << "'" << text.str() << "' should contain '" << part.str() << "'";
}

/// Builds ops whose operands are zeroed tensors with dynamic sizes.
class Harness : public testing::Test {
protected:
  Harness() {
    mlir::DialectRegistry registry;
    registerDialects(registry);
    context.appendDialectRegistry(registry);
    context.loadDialect<mlir::quant::QuantDialect>();
    builder.setInsertionPointToEnd(&block);
  }

  static Tensor allocate(mlir::ShapedType type) {
    return llvm::cantFail(
        Tensor::create(*dataTypeOf(type.getElementType()), type.getShape()));
  }

  mlir::Type typeOf(Element element) {
    return getStorageType(&context, element);
  }
  mlir::RankedTensorType typeOf(Element element, Shape shape) {
    return mlir::RankedTensorType::get(shape, typeOf(element));
  }
  FormatAttr attr(const Format &format) {
    return FormatAttr::get(&context, format);
  }

  static mlir::Type relaxed(mlir::ShapedType type) {
    return type.clone(
        llvm::SmallVector<int64_t>(type.getRank(), mlir::ShapedType::kDynamic));
  }
  mlir::Value argument(mlir::Type type, const Tensor &tensor) {
    mlir::Value value = block.addArgument(type, builder.getLoc());
    tensors[value] = tensor;
    return value;
  }
  mlir::Value argument(mlir::ShapedType type) {
    return argument(relaxed(type), allocate(type));
  }
  mlir::Value index(int64_t number) {
    Tensor tensor = llvm::cantFail(Tensor::create(DataType::I64, {}));
    tensor.set(0, number);
    return argument(builder.getIndexType(), tensor);
  }
  Quantized quantized(const Format &format, Shape shape) {
    Quantized parts{
        format, argument(getValuesType(&context, format, shape)), {}, {}, {}};
    if (format.scale)
      parts.scale = argument(getScaleType(&context, format, shape));
    if (format.zeroPoint)
      parts.zeroPoint = argument(getZeroPointType(&context, format, shape));
    if (format.outer != OuterScale::None)
      parts.outerScale = argument(getOuterScaleType(&context, format, shape));
    return parts;
  }

  /// Makes `created` the op under test.
  void use(mlir::Operation *created, llvm::ArrayRef<mlir::ShapedType> types) {
    op = created;
    EXPECT_TRUE(succeeded(op->getName().verifyInvariants(op)));
    results = llvm::map_to_vector(types, allocate);
  }

  /// [m, k] x [n, k], with alpha and a bias.
  ScaledMMOp product(const Format &lhsFormat, const Format &rhsFormat,
                     int64_t m, int64_t n, int64_t k,
                     Element output = Element::F32) {
    Quantized lhs = quantized(lhsFormat, {m, k});
    Quantized rhs = quantized(rhsFormat, {n, k});
    bool takesK = lhsFormat.info().bits == 4 && rhsFormat.info().bits == 4;
    mlir::ShapedType type = typeOf(output, {m, n});
    auto created = ScaledMMOp::create(
        builder, relaxed(type), lhs.values, attr(lhsFormat), lhs.scale,
        lhs.zeroPoint, lhs.outerScale, rhs.values, attr(rhsFormat), rhs.scale,
        rhs.zeroPoint, rhs.outerScale, argument(typeOf(Element::F32, {})),
        argument(typeOf(Element::BF16, {n})), takesK ? index(k) : nullptr);
    use(created, {type});
    return created;
  }

  KroneckerQuantOp kronecker(const Format &format, Element type, int64_t rows,
                             int64_t left, int64_t right) {
    auto factor = [&](int64_t size) {
      mlir::ShapedType square = typeOf(type, {size, size});
      return argument(square, allocate(square));
    };
    std::array shape = {rows, left * right};
    mlir::ShapedType values = getValuesType(&context, format, shape);
    mlir::ShapedType scale = getScaleType(&context, format, shape);
    auto created = KroneckerQuantOp::create(
        builder, relaxed(values), relaxed(scale), argument(typeOf(type, shape)),
        factor(left), factor(right), attr(format), nullptr);
    use(created, {values, scale});
    return created;
  }

  llvm::SmallVector<Tensor> operands() {
    return llvm::map_to_vector(
        op->getOperands(), [&](mlir::Value value) { return tensors[value]; });
  }
  /// The error, if any.
  std::string run() { return toString(interpret(op, operands(), results)); }
  Comparison judge(bool exact = false) {
    return llvm::cantFail(
        compare(op, operands(), results, exact, accumulation));
  }
  void fillExact() {
    llvm::SmallVector<Tensor> all = operands();
    llvm::cantFail(fillExactOperands(op, all, random(), accumulation));
  }

  /// Sets each element to a seeded number from `low` to `high`.
  void fill(mlir::Value value, double low, double high) {
    Tensor tensor = tensors.lookup(value);
    for (int64_t i = 0; i < tensor.getNumElements(); ++i)
      tensor.set(i, low + (high - low) * random() * 0x1p-32);
  }

  mlir::MLIRContext context{mlir::MLIRContext::Threading::DISABLED};
  mlir::Block block;
  mlir::ImplicitLocOpBuilder builder{mlir::UnknownLoc::get(&context), &context};
  llvm::DenseMap<mlir::Value, Tensor> tensors;
  mlir::Operation *op = nullptr;
  llvm::SmallVector<Tensor> results;
  Accumulation accumulation = Accumulation::Full;
  std::mt19937 random{1};
};

} // namespace quantir::test

#endif // QUANTIR_TEST_REFERENCE_HARNESS_H
