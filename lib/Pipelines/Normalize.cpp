//===- Normalize.cpp - Entry functions in one shape -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Stages.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "quantir/Dialect/Dialect.h"
#include "quantir/Reference/Interpreter.h"
#include "quantir/Transforms/TypedViews.h"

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
      if (!isPassable(type) && !(kind == "argument" && isTypedView(type)))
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

/// Gives a reshape sizes that are values, instead of a tensor's contents.
static void exposeSizes(tensor::ReshapeOp reshape) {
  auto source = dyn_cast<RankedTensorType>(reshape.getSource().getType());
  auto result = dyn_cast<RankedTensorType>(reshape.getType());
  if (!source || !result)
    return;
  Emitter e(reshape.getLoc(), reshape);
  auto allOf = [](RankedTensorType type) {
    auto dimensions = llvm::to_vector_of<int64_t, 2>(llvm::seq(type.getRank()));
    return SmallVector<ReassociationIndices>(type.getRank() != 0, dimensions);
  };
  auto flatten = [](RankedTensorType type) {
    return type.clone(type.hasStaticShape() ? type.getNumElements()
                                            : ShapedType::kDynamic);
  };
  Value flat = reshape.getSource();
  if (source.getRank() == 0)
    flat =
        tensor::ExpandShapeOp::create(e, flatten(source), flat, allOf(source));
  else
    flat = tensor::CollapseShapeOp::create(e, flat, allOf(source));
  flat = tensor::CastOp::create(e, flatten(result), flat);

  SmallVector<OpFoldResult> sizes;
  for (auto [dimension, size] : llvm::enumerate(result.getShape())) {
    if (ShapedType::isStatic(size)) {
      sizes.push_back(e.getIndexAttr(size));
      continue;
    }
    Value stored = tensor::ExtractOp::create(e, reshape.getShape(),
                                             e.index(e.i64(dimension)));
    sizes.push_back(getValueOrCreateCastToIndexLike(e, e.getLoc(),
                                                    e.getIndexType(), stored));
  }
  if (result.getRank() == 0)
    flat = tensor::CollapseShapeOp::create(e, flat, allOf(result));
  else
    flat = tensor::ExpandShapeOp::create(e, result, flat, allOf(result), sizes);
  reshape.replaceAllUsesWith(flat);
  reshape.erase();
}

/// A sum that starts from `tensor.empty` would start from the dirt in the
/// workspace. Its producer means zeros, and a recipe takes it so.
static void startFromZero(linalg::LinalgOp op) {
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  for (OpOperand &start : op.getDpsInitsMutable()) {
    TypedAttr zero = builder.getZeroAttr(getElementTypeOrSelf(start.get()));
    if (zero && start.get().getDefiningOp<tensor::EmptyOp>() &&
        op.payloadUsesValueFromOperand(&start))
      start.set(linalg::FillOp::create(
                    builder, Value(arith::ConstantOp::create(builder, zero)),
                    start.get())
                    .getResult(0));
  }
}

LogicalResult quantir::normalizeEntries(ModuleOp module) {
  module.getContext()
      ->loadDialect<arith::ArithDialect, cf::ControlFlowDialect,
                    linalg::LinalgDialect, tensor::TensorDialect>();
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
    packTypedViewsAndArguments(function);
    passScalarsAsTensors(function);
    decomposeAggregates(function);
    function.walk(exposeSizes);
    function.walk(startFromZero);
  }
  return success();
}
