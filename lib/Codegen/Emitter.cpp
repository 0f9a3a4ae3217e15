//===- Emitter.cpp - Constants, memory and control flow -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantir/Codegen/Emitter.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

using namespace mlir;
using namespace quantir;

static SmallVector<Value> unwrap(ArrayRef<Expr> exprs) {
  return {exprs.begin(), exprs.end()};
}

static Exprs wrapAll(Emitter &emitter, ValueRange values) {
  return llvm::map_to_vector(values, [&](Value v) { return emitter.wrap(v); });
}

Expr Emitter::i32(int64_t number) {
  return wrap(arith::ConstantOp::create(
      *this, getI32IntegerAttr(static_cast<int32_t>(number))));
}
Expr Emitter::i64(int64_t number) {
  return wrap(arith::ConstantOp::create(*this, getI64IntegerAttr(number)));
}
Expr Emitter::f32(double number) {
  return wrap(
      arith::ConstantOp::create(*this, getFloatAttr(getF32Type(), number)));
}
Expr Emitter::zero(Type type) {
  return wrap(arith::ConstantOp::create(*this, getZeroAttr(type)));
}

Expr Emitter::integers(ArrayRef<int64_t> numbers, unsigned bits) {
  auto values = llvm::map_to_vector(
      numbers, [&](int64_t n) { return APInt(64, n).sextOrTrunc(bits); });
  auto type = cast<VectorType>(intType(bits, llvm::size(numbers)));
  return wrap(
      arith::ConstantOp::create(*this, DenseElementsAttr::get(type, values)));
}

Expr Emitter::floats(ArrayRef<float> numbers) {
  return wrap(arith::ConstantOp::create(*this, getF32VectorAttr(numbers)));
}

Expr Emitter::iota(int64_t lanes) {
  return integers(llvm::to_vector(llvm::seq(lanes)), 32);
}

Type Emitter::vectorOf(int64_t lanes, Type element) {
  return lanes ? VectorType::get(lanes, element) : element;
}
Type Emitter::intType(unsigned bits, int64_t lanes) {
  return vectorOf(lanes, getIntegerType(bits));
}
Type Emitter::floatType(int64_t lanes) { return vectorOf(lanes, getF32Type()); }

Expr Emitter::size(OpFoldResult index) {
  if (std::optional<int64_t> constant = getConstantIntValue(index))
    return i64(*constant);
  return wrap(
      createOrFold<arith::IndexCastOp>(getI64Type(), cast<Value>(index)));
}

Value Emitter::index(Expr size) {
  return createOrFold<arith::IndexCastOp>(getIndexType(), Value(size));
}

Expr Emitter::dim(Value shaped, int64_t dimension) {
  auto type = cast<ShapedType>(shaped.getType());
  if (dimension < 0)
    dimension += type.getRank();
  if (!type.isDynamicDim(dimension))
    return i64(type.getDimSize(dimension));
  return size(isa<TensorType>(type)
                  ? createOrFold<tensor::DimOp>(shaped, dimension)
                  : createOrFold<memref::DimOp>(shaped, dimension));
}

Expr Emitter::address(Value memref) {
  if (!memref)
    return {};
  Value base = memref::ExtractAlignedPointerAsIndexOp::create(*this, memref);
  return wrap(LLVM::IntToPtrOp::create(*this, getType<LLVM::LLVMPointerType>(),
                                       Value(size(base))));
}

Expr Emitter::load(Type type, Expr pointer, unsigned alignment) {
  return wrap(LLVM::LoadOp::create(*this, type, pointer, alignment));
}

void Emitter::store(Expr value, Expr pointer, unsigned alignment) {
  LLVM::StoreOp::create(*this, value, pointer, alignment);
}

/// Runs `whole` if `count` covers the vector, and otherwise `part` with a mask.
/// Most chips have no masked access of narrow lanes, so the branch pays.
static Exprs splitByCount(Emitter &e, int64_t lanes, Expr count,
                          function_ref<Exprs()> whole,
                          function_ref<Exprs(Value)> part) {
  return e.choose(count >= lanes, whole,
                  [&] { return part(e.iota(lanes) < max(count, 0).sext(32)); });
}

Expr Emitter::loadFirst(Type vectorType, Expr pointer, Expr count) {
  return splitByCount(
      *this, cast<VectorType>(vectorType).getNumElements(), count,
      [&]() -> Exprs { return {load(vectorType, pointer)}; },
      [&](Value mask) -> Exprs {
        return {wrap(LLVM::MaskedLoadOp::create(*this, vectorType, pointer,
                                                mask, zero(vectorType), 1))};
      })[0];
}

void Emitter::storeFirst(Expr vector, Expr pointer, Expr count) {
  splitByCount(
      *this, vector.getLanes(), count,
      [&] {
        store(vector, pointer);
        return Exprs();
      },
      [&](Value mask) {
        // LLVM 22 for AVX-512 forgets a truncation if it finds that the mask
        // has one lane, and stores four bytes.
        when(
            eq(count, 1), [&] { store(vector.lane(0), pointer); },
            [&] {
              LLVM::MaskedStoreOp::create(*this, vector, pointer, mask, 1);
            });
        return Exprs();
      });
}

Expr Emitter::stack(int64_t bytes) {
  InsertionGuard guard(*this);
  Operation *parent = getInsertionBlock()->getParentOp();
  while (!isa<FunctionOpInterface>(parent))
    parent = parent->getParentOp();
  setInsertionPointToStart(&parent->getRegion(0).front());
  return wrap(LLVM::AllocaOp::create(*this, getType<LLVM::LLVMPointerType>(),
                                     getI8Type(), i64(bytes), 64));
}

Expr Emitter::intrinsic(StringRef name, Type result, ArrayRef<Expr> operands) {
  if (!result) {
    LLVM::CallIntrinsicOp::create(*this, getStringAttr(name), unwrap(operands));
    return {};
  }
  return wrap(LLVM::CallIntrinsicOp::create(*this, result, getStringAttr(name),
                                            unwrap(operands))
                  .getResult(0));
}

Exprs Emitter::loop(Expr begin, Expr end, int64_t step, ArrayRef<Expr> values,
                    function_ref<Exprs(Expr, ArrayRef<Expr>)> body) {
  std::optional<int64_t> first = begin.getConstant(), last = end.getConstant();
  if (first && last && *last - *first <= step)
    return *last > *first ? body(begin, values) : Exprs(values);

  auto op =
      scf::ForOp::create(*this, begin, end, begin.like(step), unwrap(values),
                         [](OpBuilder &, Location, Value, ValueRange) {});
  InsertionGuard guard(*this);
  setInsertionPointToStart(op.getBody());
  Exprs next =
      body(wrap(op.getInductionVar()), wrapAll(*this, op.getRegionIterArgs()));
  scf::YieldOp::create(*this, unwrap(next));
  return wrapAll(*this, op.getResults());
}

void Emitter::loop(Expr begin, Expr end, int64_t step,
                   function_ref<void(Expr)> body) {
  loop(begin, end, step, {}, [&](Expr i, ArrayRef<Expr>) {
    body(i);
    return Exprs();
  });
}

void Emitter::repeat(Expr count, function_ref<void(Expr)> body) {
  loop(count.like(0), count, 1, body);
}

void Emitter::when(Expr condition, function_ref<void()> then,
                   function_ref<void()> otherwise) {
  auto branch = [](function_ref<void()> body) {
    if (body)
      body();
    return Exprs();
  };
  choose(
      condition, [&] { return branch(then); },
      [&] { return branch(otherwise); });
}

Exprs Emitter::choose(Expr condition, function_ref<Exprs()> then,
                      function_ref<Exprs()> otherwise) {
  if (std::optional<int64_t> known = condition.getConstant())
    return *known ? then() : otherwise();

  // The result types are known only once a branch is built, so a stand-in
  // holds the branches until then.
  auto standIn =
      scf::IfOp::create(*this, TypeRange(), condition,
                        /*addThenBlock=*/true, /*addElseBlock=*/true);
  for (auto [block, body] : {std::pair(standIn.thenBlock(), then),
                             std::pair(standIn.elseBlock(), otherwise)}) {
    InsertionGuard guard(*this);
    setInsertionPointToStart(block);
    SmallVector<Value> results = unwrap(body());
    scf::YieldOp::create(*this, results);
  }
  auto op = scf::IfOp::create(*this, standIn.thenYield().getOperandTypes(),
                              condition, false, false);
  op.getThenRegion().takeBody(standIn.getThenRegion());
  op.getElseRegion().takeBody(standIn.getElseRegion());
  standIn.erase();
  return wrapAll(*this, op.getResults());
}
