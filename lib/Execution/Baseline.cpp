//===- Baseline.cpp - The float function to compare with ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Linalg/Passes.h"
#include "quantir/Dialect/Dialect.h"
#include "quantir/Execution/Check.h"

using namespace mlir;
using namespace quantir;

static bool isHalfProduct(linalg::LinalgOp op) {
  if (!op.hasPureTensorSemantics() || !linalg::isaContractionOpInterface(op))
    return false;
  Type result = getElementTypeOrSelf(op->getResult(0));
  return (result.isBF16() || result.isF16()) &&
         llvm::all_of(op->getOperandTypes(),
                      [](Type type) {
                        return isa<FloatType>(getElementTypeOrSelf(type));
                      }) &&
         llvm::all_of(op.getBlock()->without_terminator(), [](Operation &step) {
           return isa<arith::AddFOp, arith::MulFOp, arith::ExtFOp,
                      arith::TruncFOp>(step);
         });
}

static void accumulateInF32(linalg::LinalgOp op) {
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  Type f32 = builder.getF32Type();
  Value start = op.getDpsInits().front();
  auto type = cast<RankedTensorType>(start.getType());
  Value wide = arith::ExtFOp::create(builder, type.clone(f32), start);
  auto product = linalg::GenericOp::create(
      builder, wide.getType(), op.getDpsInputs(), wide,
      op.getIndexingMapsArray(), op.getIteratorTypesArray(),
      [&](OpBuilder &body, Location location, ValueRange values) {
        auto widen = [&](Value value) {
          return convertScalarToDtype(body, location, value, f32, false);
        };
        Value term = arith::MulFOp::create(body, location, widen(values[0]),
                                           widen(values[1]));
        Value sum = arith::AddFOp::create(body, location, values[2], term);
        linalg::YieldOp::create(body, location, sum);
      });
  op->replaceAllUsesWith(
      arith::TruncFOp::create(builder, type, product.getResult(0)));
  op->erase();
}

LogicalResult quantir::lowerToFloatBaseline(ModuleOp module) {
  module.walk([](linalg::LinalgOp op) { op->removeAttr(kRecipeAttrName); });
  CompileOptions options;
  options.lower.target = "reference";
  if (failed(lowerToPrimitives(module, options)))
    return failure();

  module.walk([](linalg::LinalgOp op) {
    if (isHalfProduct(op))
      accumulateInF32(op);
  });
  PassManager passes(module.getContext());
  passes.addPass(createConvertElementwiseToLinalgPass());
  return passes.run(module);
}
