//===- ApplyRecipe.cpp - Turns float products into layers -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Contraction.h"
#include "FixedValues.h"
#include "IgnoreList.h"
#include "ProductToLayer.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Quant/IR/Quant.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "quantir/Passes.h"

namespace quantir {
#define GEN_PASS_DEF_APPLYRECIPEPASS
#include "quantir/Passes.h.inc"
} // namespace quantir

using namespace mlir;
using namespace quantir;
using linalg::LinalgOp;

namespace {

/// Finds the `quant.recipe` for a name or an attribute, or declares it.
class Declarations {
public:
  explicit Declarations(ModuleOp module);

  /// What `request` means. Errors are reported at `loc`.
  RecipeAttr resolve(Attribute request, Location loc);
  RecipeOp declare(Attribute request, RecipeAttr recipe);

private:
  ModuleOp module;
  SymbolTable symbols;
  DenseMap<Attribute, RecipeOp> declared;
  /// New recipes go in front of this, in the order of their first use.
  Block::iterator insertionPoint;
};

/// The tensors of a function that are weights. Unlike FixedValues it ignores
/// indices, so a slice of a weight is one wherever it starts.
struct Weights {
  explicit Weights(func::FuncOp function);

  DenseSet<Value> values;
  /// Whether an argument is marked or a product has a weight.
  bool any = false;
};

struct ApplyRecipePass : quantir::impl::ApplyRecipePassBase<ApplyRecipePass> {
  using ApplyRecipePassBase::ApplyRecipePassBase;

  void runOnOperation() override {
    if (failed(apply(getOperation())))
      signalPassFailure();
  }

  LogicalResult apply(ModuleOp module);
  LogicalResult apply(func::FuncOp function, const IgnoreList &ignored,
                      Declarations &declarations, StoredArguments &arguments);
};

} // namespace

Declarations::Declarations(ModuleOp module)
    : module(module), symbols(module),
      insertionPoint(module.getBody()->begin()) {
  for (RecipeOp op : module.getOps<RecipeOp>())
    declared.try_emplace(op.getRecipeAttr(), op);
}

RecipeAttr Declarations::resolve(Attribute request, Location loc) {
  if (auto recipe = dyn_cast<RecipeAttr>(request))
    return recipe;
  if (auto symbol = dyn_cast<FlatSymbolRefAttr>(request)) {
    if (auto op = symbols.lookup<RecipeOp>(symbol.getAttr()))
      return op.getRecipeAttr();
    emitError(loc) << symbol << " is not a quant.recipe";
    return {};
  }
  auto name = dyn_cast<StringAttr>(request);
  if (!name) {
    emitError(loc) << kRecipeAttrName
                   << " must be a recipe, a name or a symbol, but is "
                   << request;
    return {};
  }
  MLIRContext *context = module.getContext();
  llvm::Expected<Recipe> recipe =
      context->getLoadedDialect<QuantIRDialect>()->getRecipes().lookup(name);
  if (recipe)
    return RecipeAttr::get(context, *recipe);
  std::string reason = toString(recipe.takeError());
  if (auto op = symbols.lookup<RecipeOp>(name))
    return op.getRecipeAttr();
  emitError(loc, reason);
  return {};
}

RecipeOp Declarations::declare(Attribute request, RecipeAttr recipe) {
  if (auto symbol = dyn_cast<FlatSymbolRefAttr>(request))
    return symbols.lookup<RecipeOp>(symbol.getAttr());
  RecipeOp &op = declared[recipe];
  if (!op) {
    std::string name = recipe.getValue().name;
    llvm::replace(name, '-', '_');
    OpBuilder builder(module.getContext());
    op = RecipeOp::create(builder, module.getLoc(),
                          builder.getStringAttr(name.empty() ? "recipe" : name),
                          recipe);
    symbols.insert(op, insertionPoint);
  }
  return op;
}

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

Weights::Weights(func::FuncOp function) {
  for (auto [index, argument] : llvm::enumerate(function.getArguments()))
    if (function.getArgAttr(index, kWeightAttrName))
      values.insert(argument);
  any = !values.empty();

  // Tensors made of scalars alone: no weights, but they may join one.
  DenseSet<Value> blanks;
  auto isWeight = [&](Value value) { return values.contains(value); };
  auto isFixed = [&](Value value) {
    return isWeight(value) || blanks.contains(value);
  };
  function.walk([&](Operation *op) {
    if (auto product = dyn_cast<LinalgOp>(op);
        product && isContraction(product))
      any |= llvm::any_of(product.getDpsInputs(), isWeight);
    if (auto layer = dyn_cast<LinearOp>(op))
      any |= isWeight(layer.getWeight());
    if (llvm::none_of(op->getResultTypes(), llvm::IsaPred<TensorType>) ||
        !isMemoryEffectFree(op))
      return;
    SmallVector<Value> read = getTensorsRead(op);
    if (!llvm::all_of(read, isFixed))
      return;
    bool hasWeight =
        op->hasTrait<OpTrait::ConstantLike>() || llvm::any_of(read, isWeight);
    (hasWeight ? values : blanks).insert_range(op->getResults());
  });
}

/// Whether the contents of `value` reach a layer's weight and nothing else.
static bool servesOnlyAsWeight(Value value) {
  bool serves = false;
  for (OpOperand &use : value.getUses()) {
    Operation *user = use.getOwner();
    if (isa<tensor::DimOp>(user))
      continue;
    auto layer = dyn_cast<LinearOp>(user);
    bool passesOn = use.getOperandNumber() == 0 && user->getNumResults() == 1 &&
                    (isRearrangement(user) ||
                     isa<tensor::CastOp, tensor::CollapseShapeOp,
                         tensor::ExpandShapeOp, tensor::ExtractSliceOp>(user));
    serves = layer ? &use == &layer.getWeightMutable()
                   : passesOn && servesOnlyAsWeight(user->getResult(0));
    if (!serves)
      return false;
  }
  return serves;
}

/// Erases `ops`, and whatever only they used.
static void eraseWithOperands(ArrayRef<Operation *> ops) {
  llvm::SetVector<Operation *> worklist(llvm::from_range, ops);
  while (!worklist.empty()) {
    Operation *op = worklist.pop_back_val();
    if (!isOpTriviallyDead(op))
      continue;
    for (Value input : getInputs(op))
      if (Operation *producer = input.getDefiningOp())
        worklist.insert(producer);
    for (Region &region : op->getRegions())
      region.walk([&](Operation *nested) { worklist.remove(nested); });
    op->erase();
  }
}

/// Why `op` stays as it is, or an empty string.
static std::string findReasonToSkip(LinalgOp op, func::FuncOp function,
                                    const IgnoreList &ignored,
                                    const Weights &weights) {
  if (auto pattern = ignored.match(function.getName(), op.getLoc()))
    return ("it is ignored by the pattern '" + *pattern + "'").str();
  if (!isContraction(op))
    return "it is not a product";
  if (std::string obstacle = findObstacle(op); !obstacle.empty())
    return obstacle;
  if (op->getParentWithTrait<OpTrait::IsIsolatedFromAbove>() != function)
    return "it is isolated from its function";
  auto isWeight = [&](Value value) { return weights.values.contains(value); };
  if (weights.any && !op->hasAttr(kRecipeAttrName) &&
      llvm::none_of(op.getDpsInputs(), isWeight))
    return "neither operand is a weight";
  return {};
}

LogicalResult ApplyRecipePass::apply(func::FuncOp function,
                                     const IgnoreList &ignored,
                                     Declarations &declarations,
                                     StoredArguments &arguments) {
  Weights weights(function);
  SmallVector<LinalgOp> products;
  function.walk([&](LinalgOp op) {
    if (op->hasAttr(kRecipeAttrName) || (!recipe.empty() && isContraction(op)))
      products.push_back(op);
  });

  SmallVector<Operation *> replaced;
  for (LinalgOp op : products) {
    Attribute own = op->getAttr(kRecipeAttrName);
    Attribute request = own ? own : StringAttr::get(&getContext(), recipe);
    RecipeAttr chosen = declarations.resolve(request, op.getLoc());
    if (!chosen)
      return failure();
    if (std::string reason = findReasonToSkip(op, function, ignored, weights);
        !reason.empty()) {
      emitRemark(op.getLoc())
          << op->getName() << " is not quantized: " << reason;
      continue;
    }
    bool isOnLeft = weights.values.contains(op->getOperand(0)) &&
                    !weights.values.contains(op->getOperand(1));
    Value result = op->getResult(0);
    FailureOr<Value> replacement = emitLayer(
        op, isOnLeft ? 0 : 1, declarations.declare(request, chosen), arguments);
    if (failed(replacement))
      return failure();
    if (weights.values.contains(result))
      weights.values.insert(*replacement);
    result.replaceAllUsesWith(*replacement);
    replaced.push_back(op);
  }
  eraseWithOperands(replaced);

  if (!weights.any && !replaced.empty())
    for (BlockArgument argument : function.getArguments())
      if (servesOnlyAsWeight(argument))
        arguments.markAsWeight(argument);
  return success();
}

LogicalResult ApplyRecipePass::apply(ModuleOp module) {
  if (!getContext().getLoadedDialect<QuantIRDialect>())
    return emitError(module.getLoc(),
                     "quantir::registerDialects was not called "
                     "on this context's registry");
  IgnoreList ignored;
  for (const std::string &pattern : ignore)
    if (llvm::Error error = ignored.add(pattern))
      return emitError(module.getLoc(), toString(std::move(error)));
  Declarations declarations(module);
  if (!recipe.empty() &&
      !declarations.resolve(StringAttr::get(&getContext(), recipe),
                            module.getLoc()))
    return failure();

  StoredArguments arguments;
  for (func::FuncOp function : module.getOps<func::FuncOp>())
    if (failed(apply(function, ignored, declarations, arguments)))
      return failure();
  if (failed(arguments.finish(module)))
    return failure();
  for (ModuleOp nested : module.getOps<ModuleOp>())
    if (failed(apply(nested)))
      return failure();
  return success();
}
