//===- Normalize.cpp - Entry functions in one shape -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Stages.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "quantir/Dialect/Dialect.h"
#include "quantir/Reference/Interpreter.h"

using namespace mlir;
using namespace quantir;

static bool isPassable(Type type) {
  if (auto tensor = dyn_cast<RankedTensorType>(type))
    return !tensor.getEncoding() && dataTypeOf(tensor.getElementType());
  return dataTypeOf(type).has_value();
}

static LogicalResult checkSignature(func::FuncOp function) {
  auto check = [&](StringRef kind, TypeRange types) -> LogicalResult {
    for (auto [index, type] : llvm::enumerate(types))
      if (!isPassable(type))
        return emitError(function.getLoc())
               << kind << " " << index << " of @" << function.getName()
               << " is " << type
               << ", but must be a ranked tensor or a scalar of i1, or of an "
                  "integer or float of 8, 16, 32 or 64 bits";
    return success();
  };
  return failure(failed(check("argument", function.getArgumentTypes())) ||
                 failed(check("result", function.getResultTypes())));
}

/// Generated kernels, which work on memrefs, stay functions of their own.
static bool isKernelFunction(func::FuncOp function) {
  return !function.isExternal() &&
         llvm::any_of(function.getArgumentTypes(), llvm::IsaPred<MemRefType>);
}

static void inlineCall(func::CallOp call, func::FuncOp callee) {
  OpBuilder builder(call);
  IRMapping mapping;
  mapping.map(callee.getArguments(), call.getOperands());
  for (Operation &op : callee.front().without_terminator())
    builder.clone(op, mapping);
  for (auto [result, value] : llvm::zip_equal(
           call.getResults(), callee.front().getTerminator()->getOperands()))
    result.replaceAllUsesWith(mapping.lookup(value));
  call.erase();
}

/// `callers` holds the functions whose calls are being inlined.
static LogicalResult inlineCalls(func::FuncOp function, SymbolTable &symbols,
                                 SmallVector<func::FuncOp> &callers) {
  if (function.isExternal())
    return emitError(function.getLoc())
           << "@" << function.getName() << " is used, but has no body";
  if (!function.getBody().hasOneBlock())
    return emitError(function.getLoc())
           << "@" << function.getName()
           << " has several blocks; write its control flow with scf ops";
  if (llvm::is_contained(callers, function))
    return emitError(function.getLoc())
           << "@" << function.getName()
           << " is recursive, so its workspace has no fixed size";

  callers.push_back(function);
  WalkResult result = function.walk([&](func::CallOp call) {
    auto callee = symbols.lookup<func::FuncOp>(call.getCallee());
    if (isKernelFunction(callee))
      return WalkResult::advance();
    if (failed(inlineCalls(callee, symbols, callers)))
      return WalkResult::interrupt();
    inlineCall(call, callee);
    return WalkResult::advance();
  });
  callers.pop_back();
  return failure(result.wasInterrupted());
}

static void passScalarsAsTensors(func::FuncOp function) {
  Block &body = function.front();
  auto builder = ImplicitLocOpBuilder::atBlockBegin(function.getLoc(), &body);
  for (BlockArgument argument : body.getArguments()) {
    if (isa<TensorType>(argument.getType()))
      continue;
    argument.setType(RankedTensorType::get({}, argument.getType()));
    auto scalar = tensor::ExtractOp::create(builder, argument, ValueRange());
    argument.replaceAllUsesExcept(scalar, scalar);
  }
  Operation *terminator = body.getTerminator();
  builder.setInsertionPoint(terminator);
  for (OpOperand &result : terminator->getOpOperands())
    if (Type type = result.get().getType(); !isa<TensorType>(type))
      result.set(tensor::FromElementsOp::create(
          builder, RankedTensorType::get({}, type), result.get()));
  function.setType(builder.getFunctionType(body.getArgumentTypes(),
                                           terminator->getOperandTypes()));
}

/// Softmax and its like have no loops of their own.
static void decomposeAggregates(func::FuncOp function) {
  function.walk([](linalg::AggregatedOpInterface op) {
    IRRewriter rewriter(op);
    FailureOr<SmallVector<Value>> results = op.decomposeOperation(rewriter);
    if (succeeded(results))
      rewriter.replaceOp(op, *results);
  });
}

LogicalResult quantir::normalizeEntries(ModuleOp module) {
  module.getContext()->loadDialect<tensor::TensorDialect>();
  SmallVector<func::FuncOp> entries = getEntryFunctions(module);
  if (entries.empty())
    return emitError(module.getLoc(), "the module has no public function");

  SymbolTable symbols(module);
  SmallVector<func::FuncOp> callers;
  for (func::FuncOp function : entries) {
    if (failed(checkSignature(function)) ||
        failed(inlineCalls(function, symbols, callers)))
      return failure();
    // The halves of an earlier `--quant-hoist-weights` were just inlined.
    function->removeAttr(kPrepareAttrName);
    function->removeAttr(kRunAttrName);
  }
  for (func::FuncOp function : entries) {
    passScalarsAsTensors(function);
    decomposeAggregates(function);
  }
  return success();
}
