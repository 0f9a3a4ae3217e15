//===- Functions.cpp - Cuts a step into its functions ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tape.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::training;

using Ops = SmallVector<Operation *>;

static SmallVector<Value> getValues(ArrayRef<Named> named) {
  return llvm::map_to_vector(named, [](const Named &one) { return one.value; });
}

static void visitInputs(Operation *op, function_ref<void(Value)> visit) {
  llvm::for_each(op->getOperands(), visit);
  visitUsedValuesDefinedAbove(op->getRegions(),
                              [&](OpOperand *use) { visit(use->get()); });
}

/// Those of `ops` that have effects or lead to `live`, to which their inputs
/// are added.
static Ops keepLive(ArrayRef<Operation *> ops, llvm::SetVector<Value> &live,
                    bool keepsEffects = true) {
  Ops kept;
  for (Operation *op : llvm::reverse(ops))
    if ((keepsEffects && !wouldOpBeTriviallyDead(op)) ||
        llvm::any_of(op->getResults(),
                     [&](Value result) { return live.contains(result); })) {
      kept.push_back(op);
      visitInputs(op, [&](Value input) { live.insert(input); });
    }
  return llvm::to_vector(llvm::reverse(kept));
}

/// An argument that stands for an index is a tensor of that many empty rows.
static Type getPassedType(Value value) {
  if (!value.getType().isIndex() || isa<BlockArgument>(value))
    return value.getType();
  return RankedTensorType::get({ShapedType::kDynamic, 0},
                               IntegerType::get(value.getContext(), 8));
}

static LogicalResult createFunction(Tape &tape, StringRef suffix,
                                    const Phase &phase,
                                    ArrayRef<Operation *> ops,
                                    size_t firstSaved = SIZE_MAX) {
  func::FuncOp model = tape.function;
  std::string name = (model.getName() + suffix).str();
  if (SymbolTable::lookupSymbolIn(model->getParentOp(), name))
    return model.emitError()
           << "cannot add @" << name << ", since the module has that symbol";
  TensorBuilder b(model);
  SmallVector<Value> arguments = getValues(phase.arguments),
                     results = getValues(phase.results);
  auto function = func::FuncOp::create(
      b, name,
      b.getFunctionType(llvm::map_to_vector(arguments, getPassedType), {}));

  b.setInsertionPointToEnd(function.addEntryBlock());
  IRMapping copies;
  for (auto [value, argument] :
       llvm::zip_equal(arguments, function.getArguments()))
    copies.map(value, value.getType() == argument.getType()
                          ? argument
                          : b.index(b.size(argument, 0)));
  llvm::SetVector<Value> live(llvm::from_range, results);
  for (Operation *op : keepLive(ops, live))
    b.clone(*op, copies);
  for (auto [index, result] : llvm::enumerate(results)) {
    result = copies.lookup(result);
    if (index >= firstSaved && result.getType().isIndex())
      result = b.empty({result, b.getIndexAttr(0)}, b.getI8Type());
  }
  func::ReturnOp::create(b, results);
  function.setType(
      b.getFunctionType(function.getArgumentTypes(), ValueRange(results)));

  for (auto [index, argument] : llvm::enumerate(phase.arguments)) {
    function.setArgAttr(index, kNameAttrName, b.getStringAttr(argument.name));
    // Only a weight that is not trained can be prepared once.
    auto own = dyn_cast<BlockArgument>(argument.value);
    if (own && own.getArgNumber() < model.getNumArguments() &&
        !tape.gradients.contains(own) &&
        model.getArgAttr(own.getArgNumber(), kWeightAttrName))
      function.setArgAttr(index, kWeightAttrName, b.getUnitAttr());
  }
  for (auto [index, result] : llvm::enumerate(phase.results))
    function.setResultAttr(index, kNameAttrName, b.getStringAttr(result.name));
  return success();
}

/// Whether the backward pass had better compute it again than be given it.
static bool isCheap(Operation *op) {
  return op->hasTrait<OpTrait::ConstantLike>() ||
         isa<tensor::EmptyOp, tensor::CastOp, tensor::CollapseShapeOp,
             tensor::ExpandShapeOp, linalg::FillOp>(op);
}

/// Reading a size must not be the reason to keep a tensor, so the forward pass
/// reads those of its own.
static void hoistSizes(const Tape &tape, Operation *boundary) {
  auto isEarly = [&](Value value) {
    Operation *op = value.getDefiningOp();
    return op ? op->isBeforeInBlock(boundary)
              : llvm::is_contained(getValues(tape.forward.arguments), value);
  };
  for (Operation *op :
       llvm::to_vector(llvm::make_pointer_range(llvm::make_range(
           std::next(boundary->getIterator()), boundary->getBlock()->end()))))
    if (isa<tensor::DimOp, arith::ConstantOp>(op) &&
        llvm::all_of(op->getOperands(), isEarly))
      op->moveBefore(boundary);
}

static SmallVector<Named> getLiveArguments(const Tape &tape,
                                           const llvm::SetVector<Value> &live) {
  return llvm::filter_to_vector(tape.forward.arguments, [&](const Named &one) {
    return live.contains(one.value);
  });
}

/// Puts in front of `late` what it repeats of `early`, and has the forward pass
/// hand over the rest.
static void handOver(Tape &tape, ArrayRef<Operation *> early, Ops &late) {
  llvm::SetVector<Value> live(llvm::from_range,
                              getValues(tape.backward.results));
  late = keepLive(late, live);
  Ops repeated = keepLive(llvm::filter_to_vector(early, isCheap), live);
  late.insert(late.begin(), repeated.begin(), repeated.end());

  SmallVector<Named> given = getLiveArguments(tape, live);
  unsigned count = 0;
  for (Operation *op : early)
    for (Value value : op->getResults())
      if (!isCheap(op) && live.contains(value))
        tape.forward.results.push_back(given.emplace_back(
            Named{"saved" + std::to_string(count++), value}));
  tape.backward.arguments.insert(tape.backward.arguments.begin(), given.begin(),
                                 given.end());
}

LogicalResult training::emitFunctions(Tape &tape, Operation *boundary,
                                      bool isJoint) {
  func::FuncOp function = tape.function;
  Ops early, late;
  hoistSizes(tape, boundary);
  for (Operation &op : function.front().without_terminator())
    if (&op != boundary)
      (op.isBeforeInBlock(boundary) ? early : late).push_back(&op);

  if (isJoint) {
    llvm::append_range(tape.forward.arguments, tape.backward.arguments);
    llvm::append_range(tape.forward.results, tape.backward.results);
    llvm::append_range(early, late);
    if (failed(createFunction(tape, "_step", tape.forward, early)))
      return failure();
  } else {
    llvm::SetVector<Value> live(llvm::from_range, getValues(tape.exports));
    Ops exporting = keepLive(early, live, /*keepsEffects=*/false);
    size_t firstSaved = tape.forward.results.size();
    handOver(tape, early, late);
    if (failed(createFunction(tape, "_forward", tape.forward, early,
                              firstSaved)) ||
        failed(createFunction(tape, "_backward", tape.backward, late)) ||
        (!tape.exports.empty() &&
         failed(createFunction(tape, "_export",
                               {getLiveArguments(tape, live), tape.exports},
                               exporting))))
      return failure();
  }
  function.erase();
  return success();
}
