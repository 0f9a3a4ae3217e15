//===- Differentiate.cpp - Appends the backward pass to a function --------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tape.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Transforms/RegionUtils.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"
#include "quantir/Passes.h"
#include "quantir/Transforms/Decompose.h"
#include "llvm/ADT/TypeSwitch.h"

namespace quantir {
#define GEN_PASS_DEF_DIFFERENTIATEPASS
#include "quantir/Passes.h.inc"
} // namespace quantir

using namespace mlir;
using namespace quantir;
using namespace quantir::training;

void Tape::accumulate(TensorBuilder &b, Value value, Value gradient) {
  if (!isActive(value))
    return;
  Type element = typeOf(value).getElementType();
  Value &sum = gradients[value];
  if (sum)
    gradient = b.map({sum, gradient}, b.empty(b.sizes(sum), element),
                     [&](ValueRange, ValueRange in) {
                       return b.castFloat(Expr(b, in[0]).toFloat() +
                                              Expr(b, in[1]).toFloat(),
                                          element);
                     });
  sum = b.castShape(b.castFloats(gradient, element), value.getType());
}

Value Tape::addArgument(Phase &phase, const Twine &name, Type type) {
  Value argument = function.front().addArgument(type, function.getLoc());
  phase.arguments.push_back({name.str(), argument});
  return argument;
}

static bool hasFloats(Value value) {
  return isa<FloatType>(getElementTypeOrSelf(value));
}

static LogicalResult pull(TensorBuilder &b, Tape &tape, Operation *base,
                          Value gradient) {
  auto passOn = [&](Value pulled) {
    tape.accumulate(b, base->getOperand(0), pulled);
    return success();
  };
  return TypeSwitch<Operation *, LogicalResult>(base)
      .Case([&](FakeQuantOp op) {
        Quantized floats{op.getFormatAttr().getValue(), op.getInput(),
                         op.getScale(), op.getZeroPoint(), op.getOuterScale()};
        if (failed(checkFakeQuant(op, "the input", floats)))
          return failure();
        return passOn(
            pullFakeQuant(b, tape, floats, gradient, /*learns=*/true));
      })
      .Case([&](tensor::CastOp) { return passOn(gradient); })
      .Case([&](tensor::ExpandShapeOp op) {
        return passOn(tensor::CollapseShapeOp::create(
            b, gradient, op.getReassociationIndices()));
      })
      .Case([&](tensor::CollapseShapeOp op) {
        return passOn(tensor::ExpandShapeOp::create(
            b, op.getSrcType(), gradient, op.getReassociationIndices(),
            b.sizes(op.getSrc())));
      })
      .Case([&](linalg::LinalgOp op) {
        return pullElementwise(b, tape, op, gradient);
      })
      .Case([](func::CallOp op) {
        return op.emitOpError("has no gradient; run --inline first");
      })
      .Default([](Operation *op) {
        return op->emitOpError(
            "has no gradient; those that have one are quant.linear, "
            "quant.fake_quant, reshapes, elementwise ops and sums");
      });
}

/// Whether `op` reads numbers, and not just sizes, of an active value.
static bool readsActive(const Tape &tape, Operation *op) {
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  bool isFound = llvm::any_of(op->getOpOperands(), [&](OpOperand &operand) {
    return tape.isActive(operand.get()) &&
           (!structured || structured.payloadUsesValueFromOperand(&operand));
  });
  visitUsedValuesDefinedAbove(op->getRegions(), [&](OpOperand *use) {
    isFound |= tape.isActive(use->get());
  });
  return isFound;
}

static bool isShard(func::FuncOp function) {
  for (ArrayAttr all :
       {function.getAllArgAttrs(), function.getAllResultAttrs()})
    if (all &&
        llvm::any_of(all.getAsRange<DictionaryAttr>(), [](DictionaryAttr one) {
          return one.contains(kSliceAttrName) || one.contains(kPartialAttrName);
        }))
      return true;
  return false;
}

namespace {
struct DifferentiatePass
    : quantir::impl::DifferentiatePassBase<DifferentiatePass> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<QuantIRDialect>();
    getDecomposeDialects(registry);
  }

  LogicalResult differentiate(func::FuncOp function);

  void runOnOperation() override {
    for (func::FuncOp function :
         llvm::to_vector(getOperation().getOps<func::FuncOp>()))
      if (function.isPublic() && !function.isExternal() &&
          failed(differentiate(function)))
        return signalPassFailure();
  }
};

/// An op of the forward pass; a layer has made way for its pullback.
struct Step {
  Operation *op;
  Pullback pullback = nullptr;
};
} // namespace

static FailureOr<SmallVector<Step>> runForward(Tape &tape) {
  SmallVector<Step> steps;
  unsigned layers = 0;
  for (Operation &original :
       llvm::make_early_inc_range(tape.function.front().without_terminator())) {
    Step step{&original};
    bool isActive = readsActive(tape, step.op);
    if (auto layer = dyn_cast<LinearOp>(step.op)) {
      auto recipe = SymbolTable::lookupNearestSymbolFrom<RecipeOp>(
          layer, layer.getRecipeAttr());
      Value result;
      FailureOr<Pullback> pullback =
          recordLinear(tape, layer, recipe.getRecipeAttr().getValue(),
                       "layer" + std::to_string(layers++), result);
      if (failed(pullback))
        return failure();
      layer.getResult().replaceAllUsesWith(result);
      layer.erase();
      step = {result.getDefiningOp(), *pullback};
    }
    if (!isActive)
      continue;
    tape.active.insert_range(
        llvm::make_filter_range(step.op->getResults(), hasFloats));
    steps.push_back(step);
  }
  return steps;
}

static LogicalResult runBackward(Tape &tape, ArrayRef<Step> steps) {
  Operation *end = tape.function.front().getTerminator();
  TensorBuilder b(end);
  for (auto [index, result] : llvm::enumerate(end->getOperands()))
    if (tape.isActive(result)) {
      if (!isa<RankedTensorType>(result.getType()) ||
          !getFloatElement(getElementTypeOrSelf(result)))
        return end->emitOpError()
               << "gives " << result.getType()
               << ", but only tensors of f32, bf16 or f16 have a gradient";
      std::string name = "result" + std::to_string(index);
      Value gradient =
          tape.addArgument(tape.backward, "grad." + name, result.getType());
      for (int64_t dimension : llvm::seq<int64_t>(rankOf(result)))
        b.assertEqual(b.size(gradient, dimension), b.size(result, dimension),
                      "grad." + name + " must have the shape of " + name);
      tape.accumulate(b, result, gradient);
    }
  for (const Step &step : llvm::reverse(steps))
    for (Value result : step.op->getResults())
      if (Value gradient = tape.gradients.lookup(result)) {
        b.setLoc(step.op->getLoc());
        if (step.pullback)
          step.pullback(b, gradient);
        else if (failed(pull(b, tape, step.op, gradient)))
          return failure();
      }
  return success();
}

LogicalResult DifferentiatePass::differentiate(func::FuncOp function) {
  if (!function.getBody().hasOneBlock() ||
      !SymbolTable::symbolKnownUseEmpty(function, getOperation()))
    return function.emitError(
        "a function that is called, or has several blocks, "
        "cannot be differentiated; inline it first");
  if (isShard(function))
    return function.emitError(
        "a shard cannot be differentiated, since nothing would say which "
        "gradients need a sum across ranks");
  for (unsigned index : constants)
    if (index >= function.getNumArguments())
      return function.emitError()
             << "constant is " << index << ", but @" << function.getName()
             << " has " << function.getNumArguments() << " arguments";
  RewritePatternSet patterns(&getContext());
  linalg::populateElementwiseToLinalgConversionPatterns(patterns);
  walkAndApplyPatterns(function, std::move(patterns));

  Tape tape(function, scalesGradients);
  auto arguments = llvm::to_vector(function.getArguments());
  for (auto [index, argument] : llvm::enumerate(arguments)) {
    tape.forward.arguments.push_back({"arg" + std::to_string(index), argument});
    if (isa<RankedTensorType>(argument.getType()) &&
        getFloatElement(getElementTypeOrSelf(argument)) &&
        !llvm::is_contained(constants, index))
      tape.active.insert(argument);
  }
  FailureOr<SmallVector<Step>> steps = runForward(tape);
  if (failed(steps))
    return failure();
  Operation *end = function.front().getTerminator();
  TensorBuilder b(end);
  Operation *boundary =
      UnrealizedConversionCastOp::create(b, TypeRange(), ValueRange());
  if (failed(runBackward(tape, *steps)))
    return failure();

  // Results come before the new state.
  SmallVector<Named> results, gradients;
  for (auto [index, result] : llvm::enumerate(end->getOperands()))
    results.push_back({"result" + std::to_string(index), result});
  for (auto [index, argument] : llvm::enumerate(arguments))
    if (Value gradient = tape.gradients.lookup(argument))
      gradients.push_back({"grad.arg" + std::to_string(index), gradient});
  if (gradients.empty())
    return function.emitError()
           << "no result of @" << function.getName()
           << " depends on an argument that can have a gradient";
  tape.forward.results.insert(tape.forward.results.begin(), results.begin(),
                              results.end());
  tape.backward.results.insert(tape.backward.results.begin(), gradients.begin(),
                               gradients.end());
  return emitFunctions(tape, boundary, joint);
}
