//===- Threads.cpp - Calls of the runtime's parallel-for ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Threads.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::cpu;

/// Enough tasks to even out a slow thread, and few enough for long streams.
constexpr int64_t kTasksPerThread = 8;
/// Less work than this is not worth handing to another thread.
constexpr int64_t kLeastTaskCost = 1 << 15;

Expr Threads::callRuntime(StringRef name, Type result,
                          ArrayRef<Value> arguments) {
  auto callee = symbols.lookup<LLVM::LLVMFuncOp>(name);
  if (!callee) {
    OpBuilder detached(e.getContext());
    auto types = llvm::to_vector(TypeRange(ValueRange(arguments)));
    callee = LLVM::LLVMFuncOp::create(
        detached, e.getLoc(), name, LLVM::LLVMFunctionType::get(result, types));
    symbols.insert(callee);
  }
  auto call = LLVM::CallOp::create(e, callee, arguments);
  return call.getNumResults() ? e.wrap(call.getResult()) : Expr();
}

/// Makes `task` self-contained. It reads what it used from outside, which is
/// returned, from the struct behind its first argument.
static SmallVector<Value> capture(Emitter &e, LLVM::LLVMFuncOp task) {
  llvm::MapVector<Value, SmallVector<OpOperand *>> outside;
  task.walk([&](Operation *op) {
    for (OpOperand &use : op->getOpOperands())
      if (!task.getBody().isAncestor(use.get().getParentRegion()))
        outside[use.get()].push_back(&use);
  });

  OpBuilder::InsertionGuard guard(e);
  e.setInsertionPointToStart(&task.getBody().front());
  SmallVector<Value> captured;
  IRMapping inside;
  for (Value value : llvm::make_first_range(outside)) {
    Operation *source = value.getDefiningOp();
    if (source && source->hasTrait<OpTrait::ConstantLike>())
      e.clone(*source, inside);
    else
      captured.push_back(value);
  }
  auto type = LLVM::LLVMStructType::getLiteral(
      e.getContext(), llvm::to_vector(TypeRange(ValueRange(captured))));
  Value fields = e.load(type, e.wrap(task.getArgument(0)), 8);
  for (auto [index, value] : llvm::enumerate(captured))
    inside.map(value, LLVM::ExtractValueOp::create(e, fields, index).getRes());

  for (auto &[value, uses] : outside)
    for (OpOperand *use : uses)
      use->set(inside.lookup(value));
  return captured;
}

void Threads::runTasks(Expr count, function_ref<void(Expr)> body) {
  Type pointer = e.getType<LLVM::LLVMPointerType>();
  Type none = e.getType<LLVM::LLVMVoidType>();
  auto caller =
      e.getInsertionBlock()->getParent()->getParentOfType<func::FuncOp>();

  OpBuilder detached(e.getContext());
  auto task = LLVM::LLVMFuncOp::create(
      detached, e.getLoc(), (caller.getName() + "_task").str(),
      LLVM::LLVMFunctionType::get(none, {pointer, e.getI64Type()}),
      LLVM::Linkage::Internal);
  task.setPrivate();
  symbols.insert(task);
  {
    OpBuilder::InsertionGuard guard(e);
    e.setInsertionPointToStart(task.addEntryBlock(detached));
    body(e.wrap(task.getArgument(1)));
    LLVM::ReturnOp::create(e, ValueRange());
  }

  SmallVector<Value> captured = capture(e, task);
  auto type = LLVM::LLVMStructType::getLiteral(
      e.getContext(), llvm::to_vector(TypeRange(ValueRange(captured))));
  Value fields = LLVM::PoisonOp::create(e, type);
  for (auto [index, value] : llvm::enumerate(captured))
    fields = LLVM::InsertValueOp::create(e, fields, value, index);
  // No field is wider than a 64-byte vector.
  Expr context = e.stack(64 * llvm::size(captured));
  e.store(e.wrap(fields), context, 8);
  callRuntime("quantirParallelFor", none,
              {count, LLVM::AddressOfOp::create(e, task), context});
}

void Threads::runRanges(Expr count, Expr length,
                        function_ref<void(Expr, Expr)> body) {
  runTasks(ceilDiv(count, length), [&](Expr task) {
    Expr begin = task * length;
    body(begin, min(begin + length, count));
  });
}

static Expr getLeastLength(Expr cost) {
  return ceilDiv(kLeastTaskCost, max(cost, 1));
}

void Threads::forRanges(Expr count, Expr cost,
                        function_ref<void(Expr, Expr)> body) {
  Expr threads = callRuntime("quantirThreadCount", e.getI64Type(), {});
  Expr share = ceilDiv(count, threads * kTasksPerThread);
  runRanges(count, max(share, getLeastLength(cost)), body);
}

void Threads::forEach(Expr count, Expr cost, function_ref<void(Expr)> body) {
  forRanges(count, cost,
            [&](Expr begin, Expr end) { e.loop(begin, end, 1, body); });
}

void Threads::forEachUneven(Expr count, Expr cost,
                            function_ref<void(Expr)> body) {
  runRanges(count, getLeastLength(cost),
            [&](Expr begin, Expr end) { e.loop(begin, end, 1, body); });
}
