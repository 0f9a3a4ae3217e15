//===- Callbacks.cpp - Calls from compiled code into this process ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// A callback gets an array of words. Each value adds an index, or the address
// of a tensor followed by its dimensions.

#include "Callbacks.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "quantir/Codegen/Emitter.h"
#include "quantir/Dialect/Ops.h"
#include "quantir/Pipelines/Compile.h"
#include "quantir/Reference/Interpreter.h"
#include "quantir/Transforms/Fusion.h"

using namespace mlir;
using namespace quantir;

constexpr int64_t kWord = sizeof(int64_t);

SmallVector<Operation *> quantir::getPrimitives(ModuleOp module) {
  SmallVector<Operation *> ops;
  module.walk([&](Operation *op) {
    if (isPrimitive(op))
      ops.push_back(op);
  });
  return ops;
}

OwningOpRef<ModuleOp> quantir::isolate(Operation *op) {
  OwningOpRef<ModuleOp> module = ModuleOp::create(op->getLoc());
  auto builder =
      ImplicitLocOpBuilder::atBlockEnd(op->getLoc(), module->getBody());
  auto function = func::FuncOp::create(
      builder, "isolated",
      builder.getFunctionType(op->getOperandTypes(), op->getResultTypes()));
  builder.setInsertionPointToEnd(function.addEntryBlock());
  Operation *copy = builder.clone(*op);
  copy->setOperands(function.getArguments());
  func::ReturnOp::create(builder, copy->getResults());
  return module;
}

void Callbacks::dispatch(void *callback, int64_t *words) {
  auto &[owner, handler, types, numOperands] =
      *static_cast<Callback *>(callback);
  SmallVector<Tensor> values;
  for (Type type : types) {
    auto tensor = dyn_cast<RankedTensorType>(type);
    if (!tensor) {
      values.push_back(Tensor::view(DataType::I64, {}, words++));
      continue;
    }
    values.push_back(Tensor::view(*dataTypeOf(tensor.getElementType()),
                                  ArrayRef(words + 1, tensor.getRank()),
                                  llvm::bit_cast<void *>(*words)));
    words += 1 + tensor.getRank();
    if (owner->fetch && !owner->failure)
      if (llvm::Error error =
              owner->fetch(values.back()).moveInto(values.back()))
        owner->failure = llvm::toString(std::move(error));
  }
  if (owner->failure)
    return;
  MutableArrayRef<Tensor> all = values;
  if (llvm::Error error =
          handler(all.take_front(numOperands), all.drop_front(numOperands)))
    owner->failure = llvm::toString(std::move(error));
}

llvm::Error Callbacks::takeError() {
  std::optional<std::string> message = std::exchange(failure, std::nullopt);
  return message ? llvm::createStringError(*message) : llvm::Error::success();
}

static Type getBufferType(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor ? MemRefType::get(tensor.getShape(), tensor.getElementType())
                : type;
}

static Expr packWords(Emitter &e, ValueRange values) {
  Exprs words;
  for (Value value : values) {
    if (value.getType().isIndex()) {
      words.push_back(e.size(value));
      continue;
    }
    if (isa<TensorType>(value.getType()))
      value = bufferization::ToBufferOp::create(
          e, getBufferType(value.getType()), value, /*read_only=*/true);
    words.push_back(e.address(value));
    for (int64_t dimension :
         llvm::seq(cast<MemRefType>(value.getType()).getRank()))
      words.push_back(e.dim(value, dimension));
  }
  Expr array = e.stack(std::ssize(words) * kWord);
  for (auto [index, word] : llvm::enumerate(words))
    e.store(word, array + static_cast<int64_t>(index) * kWord);
  return array;
}

FlatSymbolRefAttr Callbacks::define(Operation *op, ValueRange operands,
                                    ValueRange results, bool takesTensors,
                                    Handler handler) {
  op->getContext()
      ->loadDialect<arith::ArithDialect, bufferization::BufferizationDialect,
                    LLVM::LLVMDialect, memref::MemRefDialect, QuantIRDialect,
                    tensor::TensorDialect>();
  auto types = llvm::to_vector(operands.getTypes());
  llvm::append_range(types, results.getTypes());
  const Callback &callback =
      callbacks.emplace_back(this, std::move(handler), types, operands.size());
  if (!takesTensors)
    llvm::transform(types, types.begin(), getBufferType);

  auto module = op->getParentOfType<ModuleOp>();
  Emitter e(op->getLoc(), op->getContext());
  e.setInsertionPointToEnd(module.getBody());
  auto dispatcher = module.lookupSymbol<LLVM::LLVMFuncOp>(kDispatchName);
  if (!dispatcher)
    dispatcher = LLVM::LLVMFuncOp::create(
        e, kDispatchName,
        LLVM::LLVMFunctionType::get(
            e.getType<LLVM::LLVMVoidType>(),
            {e.getI64Type(), e.getType<LLVM::LLVMPointerType>()}));

  auto function = func::FuncOp::create(
      e, "quantir.callback" + std::to_string(callbacks.size()),
      e.getFunctionType(types, {}));
  function.setPrivate();
  e.setInsertionPointToEnd(function.addEntryBlock());
  Value arguments[] = {e.i64(llvm::bit_cast<int64_t>(&callback)),
                       packWords(e, function.getArguments())};
  LLVM::CallOp::create(e, dispatcher, arguments);
  func::ReturnOp::create(e);
  return SymbolRefAttr::get(function);
}

/// Replaces `op` by a kernel, which can be hoisted as any other.
void Callbacks::interpret(Operation *op) {
  Operation *copy =
      getPrimitives(*interpreted.emplace_back(isolate(op))).front();
  FlatSymbolRefAttr callee =
      define(op, op->getOperands(), op->getResults(), /*takesTensors=*/false,
             [copy](auto operands, auto results) {
               return quantir::interpret(copy, operands, results);
             });

  ImplicitLocOpBuilder builder(op->getLoc(), op);
  ReifiedRankedShapedTypeDims shapes;
  (void)reifyResultShapes(builder, op, shapes);
  SmallVector<Value> outputs;
  for (auto [result, shape] : llvm::zip_equal(op->getResults(), shapes)) {
    auto type = cast<RankedTensorType>(result.getType());
    SmallVector<Value> sizes;
    for (auto [dimension, size] : llvm::enumerate(shape))
      if (type.isDynamicDim(dimension))
        sizes.push_back(
            getValueOrCreateConstantIndexOp(builder, op->getLoc(), size));
    outputs.push_back(tensor::EmptyOp::create(builder, type, sizes));
  }
  op->replaceAllUsesWith(KernelOp::create(builder, op->getResultTypes(), callee,
                                          op->getOperands(), outputs));
  op->erase();
}

void Callbacks::interpretPrimitives(ModuleOp module) {
  for (Operation *op : getPrimitives(module))
    interpret(op);
}

void Callbacks::probe(Operation *op, Handler handler) {
  auto values = llvm::to_vector(op->getOperands());
  auto results = llvm::to_vector_of<Value>(op->getResults());
  if (auto cast = dyn_cast<QuantizeOp>(op))
    if (Operation *producer = getFusedProducer(cast)) {
      values = producer->getOperands();
      llvm::append_range(values, op->getOperands().drop_front());
      llvm::append_range(results, producer->getResults().drop_front());
    }
  FlatSymbolRefAttr callee =
      define(op, values, results, /*takesTensors=*/true, std::move(handler));
  llvm::append_range(values, results);
  OpBuilder builder(op->getContext());
  builder.setInsertionPointAfter(op);
  func::CallOp::create(builder, op->getLoc(), callee, TypeRange(), values);
}
