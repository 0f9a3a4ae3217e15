//===- QuantToLinalg.cpp - Primitives to upstream tensor ops --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Lowerings.h"
#include "quantir/Passes.h"
#include "quantir/Transforms/Decompose.h"
#include "llvm/ADT/TypeSwitch.h"

namespace quantir {
#define GEN_PASS_DEF_CONVERTQUANTTOLINALGPASS
#include "quantir/Passes.h.inc"
} // namespace quantir

using namespace mlir;
using namespace quantir;
using namespace quantir::to_linalg;

static LogicalResult lowerPrimitive(Operation *op) {
  TensorBuilder b(op);
  emitShapeAssertions(b, op);
  ReifiedRankedShapedTypeDims shapes;
  if (failed(reifyResultShapes(b, op, shapes)))
    return op->emitOpError("has results whose shapes cannot be computed");
  SmallVector<Value> outputs;
  for (auto [result, shape] : llvm::zip_equal(op->getResults(), shapes))
    outputs.push_back(b.empty(shape, typeOf(result).getElementType()));

  Results lowered =
      TypeSwitch<Operation *, Results>(op)
          .Case<QuantizeOp, DequantizeOp, KroneckerQuantOp, ScaledMMOp,
                GroupedScaledMMOp, SortByExpertOp, RmsNormOp, SwigluOp,
                CacheWriteOp, AttentionOp, AmaxOp, QuantizeBothOp>(
              [&](auto primitive) { return lower(b, primitive, outputs); });
  for (auto [result, value] : llvm::zip_equal(op->getResults(), lowered))
    result.replaceAllUsesWith(b.castShape(value, result.getType()));
  op->erase();
  return success();
}

namespace {
struct ConvertQuantToLinalgPass
    : quantir::impl::ConvertQuantToLinalgPassBase<ConvertQuantToLinalgPass> {
  // The lowerings need no others.
  void getDependentDialects(DialectRegistry &registry) const override {
    getDecomposeDialects(registry);
  }

  void runOnOperation() override {
    if (failed(decompose(getOperation())))
      return signalPassFailure();
    // Every valid primitive lowers, and upstream's ops in the dialect stay.
    WalkResult walk = getOperation().walk([](Operation *op) -> WalkResult {
      return isPrimitive(op) ? lowerPrimitive(op) : success();
    });
    if (walk.wasInterrupted())
      signalPassFailure();
  }
};
} // namespace
