//===- Decompose.cpp - Layers to primitives -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantir/Transforms/Decompose.h"

#include "Inverse.h"
#include "Layers.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "quantir/Codegen/Numerics.h"
#include "quantir/Dialect/Ops.h"
#include "quantir/Passes.h"
#include "quantir/Transforms/TypedViews.h"
#include "llvm/ADT/TypeSwitch.h"

namespace quantir {
#define GEN_PASS_DEF_DECOMPOSEPASS
#include "quantir/Passes.h.inc"
} // namespace quantir

using namespace mlir;
using namespace quantir;

static bool isPacked(const Format &format) { return format.info().bits == 4; }

Expr quantir::roundZeroPoint(const Format &format, Expr zeroPoint) {
  return emitDecode(
      format.element,
      emitEncode(format.element, Rounding::NearestEven, zeroPoint));
}

/// Quantizes `floats.values` under the stored scales that come with them.
static QuantizeOp quantize(TensorBuilder &b, const Quantized &floats,
                           Value clipRatio = {}) {
  Value zeroPoint = floats.zeroPoint;
  if (zeroPoint && typeOf(zeroPoint).getElementType().isF32())
    zeroPoint = b.map(
        zeroPoint, b.empty(b.sizes(zeroPoint), b.getI8Type()),
        [&](ValueRange, ValueRange in) -> Value {
          return roundZeroPoint(floats.format, {b, in[0]}).toInt().zext(8);
        });
  return QuantizeOp::create(b, floats.values, getAttr(b, floats.format),
                            floats.scale, zeroPoint, floats.outerScale,
                            clipRatio);
}

Quantized quantir::quantizeIfNeeded(TensorBuilder &b, const Quantized &floats,
                                    Value clipRatio) {
  Type element = typeOf(floats.values).getElementType();
  if (getFloatElement(element) == floats.format.element)
    return floats;
  return quantize(b, floats, clipRatio).getQuantized();
}

Format quantir::getInputFormat(LinearOp op, const Recipe &recipe) {
  if (recipe.inputs)
    return *recipe.inputs;
  bool isHalf = op.getInput().getType().getElementType().isF16();
  return {.element = isHalf ? Element::FP16 : Element::BF16};
}

static Quantized emitInputs(TensorBuilder &b, LinearOp op,
                            const Recipe &recipe) {
  Format format = getInputFormat(op, recipe);
  if (recipe.transform == Transform::Kronecker)
    return KroneckerQuantOp::create(b, op.getInput(), op.getLeft(),
                                    op.getRight(), getAttr(b, format),
                                    op.getClipRatio())
        .getQuantized();
  return quantizeIfNeeded(b,
                          {format, op.getInput(), op.getInputScale(),
                           op.getInputZeroPoint(), op.getInputOuterScale()},
                          op.getClipRatio());
}

/// With P = kron(left, right), x W^T = (x P) (W P^-T)^T, and the inverse of a
/// Kronecker product is the product of the inverses.
static Quantized emitTransformedWeight(TensorBuilder &b, LinearOp op,
                                       const Format &format, bool hasF64) {
  FloatType type = hasF64 ? FloatType(b.getF64Type()) : b.getF32Type();
  Value left = emitInverseTranspose(b, op.getLeft(), type);
  Value right = emitInverseTranspose(b, op.getRight(), type);
  return KroneckerQuantOp::create(b, b.widen(op.getWeight()), left, right,
                                  getAttr(b, format), /*clip_ratio=*/Value())
      .getQuantized();
}

static Quantized emitWeight(TensorBuilder &b, LinearOp op, const Recipe &recipe,
                            bool hasF64) {
  Quantized weight{recipe.weight, op.getWeight(), op.getWeightScale(),
                   op.getWeightZeroPoint(), op.getWeightOuterScale()};
  if (op.hasQuantizedWeight())
    return weight;
  if (recipe.transform == Transform::Kronecker)
    return emitTransformedWeight(b, op, recipe.weight, hasF64);
  return quantizeIfNeeded(b, weight);
}

Value quantir::emitK(TensorBuilder &b, LinearOp op, const Recipe &recipe) {
  bool packsInputs = isPacked(getInputFormat(op, recipe));
  bool packsWeight = isPacked(recipe.weight);
  if (!packsInputs && !packsWeight)
    return {};

  OpFoldResult k;
  if (recipe.transform == Transform::Kronecker) {
    // kronecker_quant checks its input against the factors.
    k = b.getIndexAttr(op.getLeft().getType().getDimSize(0) *
                       op.getRight().getType().getDimSize(0));
  } else if (packsWeight && op.hasQuantizedWeight()) {
    if (packsInputs)
      k = b.size(op.getInput(), -1);
  } else {
    k = b.size(op.getInput(), -1);
    OpFoldResult weightK = b.size(op.getWeight(), -1);
    b.assertEqual(k, weightK,
                  "quant.linear: input and weight must have the same K");
    // Steps that read only the weight and K can then be hoisted.
    if (isa<Value>(k))
      k = weightK;
  }
  if (!packsInputs || !packsWeight)
    return {};
  std::optional<int64_t> known = getConstantIntValue(k);
  return known && *known % 2 == 0 ? Value() : b.index(k);
}

static Value decomposeLinear(LinearOp op, const Recipe &recipe, bool hasF64) {
  TensorBuilder b(op);
  Value k = emitK(b, op, recipe);
  Quantized lhs = emitInputs(b, op, recipe);
  Quantized rhs = emitWeight(b, op, recipe, hasF64);
  auto product =
      ScaledMMOp::create(b, op.getType(), lhs.values, getAttr(b, lhs.format),
                         lhs.scale, lhs.zeroPoint, lhs.outerScale, rhs.values,
                         getAttr(b, rhs.format), rhs.scale, rhs.zeroPoint,
                         rhs.outerScale, /*alpha=*/Value(), op.getBias(), k);
  if (Attribute kernel = op->getDiscardableAttr(kKernelAttrName))
    product->setDiscardableAttr(kKernelAttrName, kernel);
  return product;
}

static Value decomposeFakeQuant(FakeQuantOp op) {
  TensorBuilder b(op);
  const Format &format = op.getFormatAttr().getValue();
  Quantized parts = quantize(b, {format, op.getInput(), op.getScale(),
                                 op.getZeroPoint(), op.getOuterScale()})
                        .getQuantized();
  Value k;
  if (isPacked(format) && ShapedType::isDynamic(op.getType().getShape().back()))
    k = b.index(b.size(op.getInput(), -1));
  return DequantizeOp::create(b, op.getType(), parts.values, op.getFormatAttr(),
                              parts.scale, parts.zeroPoint, parts.outerScale,
                              k);
}

static void dropUnusedRecipes(ModuleOp module) {
  SmallVector<RecipeOp> recipes;
  module.walk([&](RecipeOp op) { recipes.push_back(op); });
  if (recipes.empty())
    return;
  // SymbolTable's own search gives up at an unregistered op with a region.
  DenseSet<StringAttr> named;
  AttrTypeWalker walker;
  walker.addWalk(
      [&](SymbolRefAttr symbol) { named.insert(symbol.getLeafReference()); });
  module.walk([&](Operation *op) { walker.walk(op->getAttrDictionary()); });
  for (RecipeOp recipe : recipes)
    if (!named.contains(recipe.getSymNameAttr()))
      recipe.erase();
}

void quantir::getDecomposeDialects(DialectRegistry &registry) {
  registry.insert<arith::ArithDialect, cf::ControlFlowDialect,
                  linalg::LinalgDialect, math::MathDialect, scf::SCFDialect,
                  tensor::TensorDialect>();
}

LogicalResult quantir::decompose(ModuleOp module, bool hasF64) {
  // Inside a pass these are loaded already, and nothing more may be.
  DialectRegistry registry;
  getDecomposeDialects(registry);
  for (StringRef name : registry.getDialectNames())
    if (!module.getContext()->getLoadedDialect(name))
      registry.getDialectAllocator(name)(module.getContext());

  packTypedViews(module);
  SymbolTableCollection symbolTables;
  WalkResult walk = module.walk([&](Operation *op) -> WalkResult {
    const Recipe *recipe = nullptr;
    if (isa<LinearOp, MoeOp>(op)) {
      auto name = op->getAttrOfType<FlatSymbolRefAttr>("recipe");
      auto found = symbolTables.lookupNearestSymbolFrom<RecipeOp>(op, name);
      if (!found)
        return op->emitOpError() << name << " is not a quant.recipe";
      recipe = &found.getRecipeAttr().getValue();
    }
    using Results = SmallVector<Value>;
    Results results =
        TypeSwitch<Operation *, Results>(op)
            .Case([&](LinearOp layer) -> Results {
              return {decomposeLinear(layer, *recipe, hasF64)};
            })
            .Case([&](MoeOp layer) -> Results {
              return {decomposeMoe(layer, *recipe)};
            })
            .Case([](FakeQuantOp cast) -> Results {
              return {decomposeFakeQuant(cast)};
            })
            .Case([](RepackOp repack) -> Results {
              return {decomposeRepack(repack)};
            })
            .Case([](RouteOp route) { return decomposeRoute(route); })
            .Default(Results());
    if (!results.empty()) {
      op->replaceAllUsesWith(results);
      op->erase();
    }
    return WalkResult::advance();
  });
  if (walk.wasInterrupted())
    return failure();
  dropUnusedRecipes(module);
  return success();
}

namespace {
struct DecomposePass : quantir::impl::DecomposePassBase<DecomposePass> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    getDecomposeDialects(registry);
  }

  void runOnOperation() override {
    if (failed(decompose(getOperation(), hasF64)))
      signalPassFailure();
  }
};
} // namespace
