//===- Expr.cpp - Operators that emit arithmetic --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "quantir/Codegen/Emitter.h"

using namespace mlir;
using namespace quantir;

Type Expr::getElementType() const { return getElementTypeOrSelf(getType()); }

int64_t Expr::getLanes() const {
  auto type = dyn_cast<ShapedType>(getType());
  return type ? type.getNumElements() : 0;
}

std::optional<int64_t> Expr::getConstant() const {
  return getLanes() ? std::nullopt : getConstantIntValue(value);
}

static bool isFloat(Expr x) { return isa<FloatType>(x.getElementType()); }
static bool isPointer(Expr x) {
  return isa<LLVM::LLVMPointerType>(x.getType());
}

template <typename Op, typename... Args>
static Expr emit(ImplicitLocOpBuilder &builder, Args... args) {
  return {builder, builder.createOrFold<Op>(args...)};
}

static Expr constant(ImplicitLocOpBuilder &builder, Type type,
                     TypedAttr element) {
  if (auto shaped = dyn_cast<ShapedType>(type))
    element = DenseElementsAttr::get(shaped, Attribute(element));
  return {builder, arith::ConstantOp::create(builder, element)};
}

Expr Expr::like(int64_t number) const {
  if (isPointer(*this))
    return constant(*builder, builder->getI64Type(),
                    builder->getI64IntegerAttr(number));
  if (isFloat(*this))
    return like(static_cast<double>(number));
  Type element = getElementType();
  unsigned bits = element.isIndex() ? 64 : element.getIntOrFloatBitWidth();
  return constant(
      *builder, getType(),
      builder->getIntegerAttr(element, APInt(64, number).sextOrTrunc(bits)));
}

Expr Expr::like(double number) const {
  return constant(*builder, getType(),
                  builder->getFloatAttr(getElementType(), number));
}

/// The type of `x`, with other elements.
static Type retype(Expr x, Type element) {
  auto shaped = dyn_cast<ShapedType>(x.getType());
  return shaped ? shaped.clone(element) : element;
}

/// `x`, in the shape of `model` if it is a scalar.
static Expr spread(Expr x, Expr model) {
  if (x.getLanes() != 0 || !isa<TensorType>(model.getType()))
    return x.splat(std::max(x.getLanes(), model.getLanes()));
  return emit<tensor::SplatOp>(x.getBuilder(), retype(model, x.getType()),
                               Value(x));
}

template <typename Extend>
static Expr resize(Expr x, unsigned bits) {
  ImplicitLocOpBuilder &builder = x.getBuilder();
  unsigned present = x.getElementType().getIntOrFloatBitWidth();
  Type type = retype(x, builder.getIntegerType(bits));
  if (bits == present)
    return x;
  return bits < present ? emit<arith::TruncIOp>(builder, type, Value(x))
                        : emit<Extend>(builder, type, Value(x));
}

Expr Expr::zext(unsigned bits) const {
  return resize<arith::ExtUIOp>(*this, bits);
}
Expr Expr::sext(unsigned bits) const {
  return resize<arith::ExtSIOp>(*this, bits);
}

Expr Expr::toFloat() const {
  Type type = retype(*this, builder->getF32Type());
  if (getType() == type)
    return *this;
  return isFloat(*this) ? emit<arith::ExtFOp>(*builder, type, value)
                        : emit<arith::SIToFPOp>(*builder, type, value);
}

Expr Expr::toInt() const {
  return emit<arith::FPToSIOp>(*builder, retype(*this, builder->getI32Type()),
                               value);
}

Expr Expr::bitcast(Type elementType) const {
  int64_t from = getElementType().getIntOrFloatBitWidth();
  int64_t to = elementType.getIntOrFloatBitWidth();
  if (getElementType() == elementType)
    return *this;
  if (from == to)
    return emit<arith::BitcastOp>(*builder, retype(*this, elementType), value);
  int64_t lanes = std::max<int64_t>(getLanes(), 1) * from / to;
  return emit<LLVM::BitcastOp>(*builder, Emitter::vectorOf(lanes, elementType),
                               value);
}

Expr Expr::asInt(unsigned bits) const {
  return bitcast(builder->getIntegerType(bits));
}
Expr Expr::asFloat() const { return bitcast(builder->getF32Type()); }

Expr Expr::splat(int64_t lanes) const {
  if (lanes == getLanes())
    return *this;
  return emit<vector::BroadcastOp>(
      *builder, Emitter::vectorOf(lanes, getElementType()), value);
}

Expr Expr::lane(int64_t index) const {
  return {*builder, vector::ExtractOp::create(*builder, value, index)};
}

Expr Expr::shuffle(Expr other, ArrayRef<int64_t> lanes) const {
  return {*builder, vector::ShuffleOp::create(*builder, value, other, lanes)};
}

Expr Expr::slice(int64_t first, int64_t count, int64_t stride) const {
  SmallVector<int64_t> lanes;
  for (int64_t i = 0; i < count; ++i)
    lanes.push_back(first + i * stride);
  return shuffle(*this, lanes);
}

/// Emits `IntOp` or `FloatOp`, with a scalar side spread over the other.
template <typename IntOp, typename FloatOp = IntOp>
static Expr binary(Expr lhs, Expr rhs) {
  assert(lhs.getElementType() == rhs.getElementType() && "mixed types");
  Value a = spread(lhs, rhs), b = spread(rhs, lhs);
  return isFloat(lhs) ? emit<FloatOp>(lhs.getBuilder(), a, b)
                      : emit<IntOp>(lhs.getBuilder(), a, b);
}

static Expr compare(arith::CmpIPredicate ofInts, arith::CmpFPredicate ofFloats,
                    Expr lhs, Expr rhs) {
  assert(lhs.getElementType() == rhs.getElementType() && "mixed types");
  Value a = spread(lhs, rhs), b = spread(rhs, lhs);
  return isFloat(lhs) ? emit<arith::CmpFOp>(lhs.getBuilder(), ofFloats, a, b)
                      : emit<arith::CmpIOp>(lhs.getBuilder(), ofInts, a, b);
}

namespace quantir {

Expr operator+(Expr lhs, Expr rhs) {
  if (!isPointer(lhs))
    return binary<arith::AddIOp, arith::AddFOp>(lhs, rhs);
  ImplicitLocOpBuilder &builder = lhs.getBuilder();
  return {builder,
          LLVM::GEPOp::create(builder, lhs.getType(), builder.getI8Type(), lhs,
                              ValueRange{Value(rhs)})};
}
Expr operator-(Expr lhs, Expr rhs) {
  return binary<arith::SubIOp, arith::SubFOp>(lhs, rhs);
}
Expr operator*(Expr lhs, Expr rhs) {
  return binary<arith::MulIOp, arith::MulFOp>(lhs, rhs);
}
Expr operator/(Expr lhs, Expr rhs) {
  return binary<arith::DivSIOp, arith::DivFOp>(lhs, rhs);
}
Expr operator%(Expr lhs, Expr rhs) { return binary<arith::RemSIOp>(lhs, rhs); }
Expr operator&(Expr lhs, Expr rhs) { return binary<arith::AndIOp>(lhs, rhs); }
Expr operator|(Expr lhs, Expr rhs) { return binary<arith::OrIOp>(lhs, rhs); }
Expr operator^(Expr lhs, Expr rhs) { return binary<arith::XOrIOp>(lhs, rhs); }
Expr operator<<(Expr lhs, Expr rhs) { return binary<arith::ShLIOp>(lhs, rhs); }
Expr operator>>(Expr lhs, Expr rhs) { return binary<arith::ShRUIOp>(lhs, rhs); }
Expr ashr(Expr lhs, Expr rhs) { return binary<arith::ShRSIOp>(lhs, rhs); }

Expr operator<(Expr lhs, Expr rhs) {
  return compare(arith::CmpIPredicate::slt, arith::CmpFPredicate::OLT, lhs,
                 rhs);
}
Expr operator<=(Expr lhs, Expr rhs) {
  return compare(arith::CmpIPredicate::sle, arith::CmpFPredicate::OLE, lhs,
                 rhs);
}
Expr operator>(Expr lhs, Expr rhs) { return rhs < lhs; }
Expr operator>=(Expr lhs, Expr rhs) { return rhs <= lhs; }
Expr eq(Expr lhs, Expr rhs) {
  return compare(arith::CmpIPredicate::eq, arith::CmpFPredicate::OEQ, lhs, rhs);
}
Expr ne(Expr lhs, Expr rhs) {
  return compare(arith::CmpIPredicate::ne, arith::CmpFPredicate::UNE, lhs, rhs);
}

Expr min(Expr lhs, Expr rhs) {
  return isFloat(lhs) ? select(lhs < rhs, lhs, rhs)
                      : binary<arith::MinSIOp>(lhs, rhs);
}
Expr max(Expr lhs, Expr rhs) {
  return isFloat(lhs) ? select(lhs > rhs, lhs, rhs)
                      : binary<arith::MaxSIOp>(lhs, rhs);
}
Expr ceilDiv(Expr lhs, Expr rhs) {
  return binary<arith::DivUIOp>(lhs + (rhs - 1), rhs);
}

Expr select(Expr condition, Expr whenTrue, Expr whenFalse) {
  Expr model = condition;
  for (Expr side : {whenTrue, whenFalse})
    if (side.getLanes() != 0)
      model = side;
  // Sequenced, so that the IR does not depend on the order of evaluation.
  Value a = spread(whenTrue, model), b = spread(whenFalse, model);
  return emit<arith::SelectOp>(condition.getBuilder(), Value(condition), a, b);
}

Expr mulAdd(Expr a, Expr b, Expr c) {
  int64_t lanes = std::max({a.getLanes(), b.getLanes(), c.getLanes()});
  Value x = a.splat(lanes), y = b.splat(lanes), z = c.splat(lanes);
  return {a.getBuilder(), LLVM::FMulAddOp::create(a.getBuilder(), x, y, z)};
}

Expr squareRoot(Expr value) {
  return emit<math::SqrtOp>(value.getBuilder(), Value(value));
}

Expr reduceAdd(Expr vector) {
  return emit<vector::ReductionOp>(vector.getBuilder(),
                                   vector::CombiningKind::ADD, Value(vector));
}
Expr reduceMax(Expr vector) {
  return emit<vector::ReductionOp>(vector.getBuilder(),
                                   vector::CombiningKind::MAXSI, Value(vector));
}

} // namespace quantir
