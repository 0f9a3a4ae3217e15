//===- Weights.cpp - Tells weights from activations -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Weights.h"

#include "Contraction.h"
#include "FixedValues.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "quantir/Dialect/Ops.h"

using namespace mlir;
using namespace quantir;
using linalg::LinalgOp;

/// The tensors whose contents `op` reads.
static SmallVector<Value> getTensorsRead(Operation *op) {
  SmallVector<Value> inputs = getInputs(op);
  if (auto structured = dyn_cast<LinalgOp>(op))
    for (OpOperand &init : structured.getDpsInitsMutable())
      if (!structured.payloadUsesValueFromOperand(&init))
        inputs[init.getOperandNumber()] = nullptr;
  llvm::erase_if(inputs, [](Value input) {
    return !input || !isa<TensorType>(input.getType());
  });
  return inputs;
}

/// Adds the constants of `function`, and what it computes from weights.
static void propagate(func::FuncOp function, DenseSet<Value> &weights) {
  // Tensors made of scalars alone: no weights, but they may join one.
  DenseSet<Value> blanks;
  auto isWeight = [&](Value value) { return weights.contains(value); };
  auto isWeightOrBlank = [&](Value value) {
    return isWeight(value) || blanks.contains(value);
  };
  function.walk([&](Operation *op) {
    if (llvm::none_of(op->getResultTypes(), llvm::IsaPred<TensorType>) ||
        !isMemoryEffectFree(op))
      return;
    SmallVector<Value> read = getTensorsRead(op);
    if (!llvm::all_of(read, isWeightOrBlank))
      return;
    bool hasWeight =
        op->hasTrait<OpTrait::ConstantLike>() || llvm::any_of(read, isWeight);
    (hasWeight ? weights : blanks).insert_range(op->getResults());
  });
}

Weights::Weights(ModuleOp module, SymbolTableCollection &symbolTables)
    : symbolTables(symbolTables) {
  SymbolUserMap users(symbolTables, module);
  for (func::FuncOp function : module.getOps<func::FuncOp>())
    analyze(function, users);
}

void Weights::analyze(func::FuncOp function, const SymbolUserMap &users) {
  // A recursive call finds this entry empty, and so passes no weights.
  if (!functions.try_emplace(function).second || function.isExternal())
    return;
  ArrayRef<Operation *> calls = users.getUsers(function);
  auto alwaysGetsWeight = [&](unsigned index) {
    return function.isPrivate() && !calls.empty() &&
           llvm::all_of(calls, [&](Operation *call) {
             auto caller = call->getParentOfType<func::FuncOp>();
             if (!caller || !isa<func::CallOp>(call))
               return false;
             analyze(caller, users);
             return contains(caller, call->getOperand(index));
           });
  };

  InFunction found;
  for (auto [index, argument] : llvm::enumerate(function.getArguments()))
    if (function.getArgAttr(index, kWeightAttrName) || alwaysGetsWeight(index))
      found.values.insert(argument);
  found.any = !found.values.empty();
  propagate(function, found.values);

  auto isWeight = [&](Value value) { return found.values.contains(value); };
  function.walk([&](Operation *op) {
    if (auto layer = dyn_cast<LinearOp>(op)) {
      found.any |= isWeight(layer.getWeight());
      oldLayerWeights.insert(layer.getWeight());
    }
    if (auto product = dyn_cast<LinalgOp>(op);
        product && isContraction(product))
      found.any |= llvm::any_of(product.getDpsInputs(), isWeight);
  });
  functions[function] = std::move(found);
}

bool Weights::contains(func::FuncOp function, Value value) const {
  return functions.at(function).values.contains(value);
}

bool Weights::hasAny(func::FuncOp function) const {
  return functions.at(function).any;
}

void Weights::replace(func::FuncOp function, Value value, Value replacement) {
  if (contains(function, value))
    functions[function].values.insert(replacement);
}

bool Weights::servesOnlyAsWeight(OpOperand &use) {
  Operation *user = use.getOwner();
  if (auto layer = dyn_cast<LinearOp>(user))
    return &use == &layer.getWeightMutable() &&
           !oldLayerWeights.contains(use.get());
  if (auto call = dyn_cast<func::CallOp>(user)) {
    auto callee = symbolTables.lookupNearestSymbolFrom<func::FuncOp>(
        call, call.getCalleeAttr());
    return !callee.isExternal() &&
           servesOnlyAsWeight(callee.getArgument(use.getOperandNumber()));
  }
  bool passesOn = isRearrangement(user) ||
                  isa<tensor::CastOp, tensor::CollapseShapeOp,
                      tensor::ExpandShapeOp, tensor::ExtractSliceOp>(user);
  return passesOn && use.getOperandNumber() == 0 &&
         user->getNumResults() == 1 && servesOnlyAsWeight(user->getResult(0));
}

bool Weights::servesOnlyAsWeight(Value value) {
  if (auto [known, isNew] = servesOnly.try_emplace(value, false); !isNew)
    return known->second;
  auto uses = llvm::make_filter_range(value.getUses(), [](OpOperand &use) {
    return !isa<tensor::DimOp>(use.getOwner());
  });
  bool serves = !uses.empty() && llvm::all_of(uses, [&](OpOperand &use) {
    return servesOnlyAsWeight(use);
  });
  return servesOnly[value] = serves;
}
