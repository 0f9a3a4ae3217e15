//===- Math.cpp - Functions that the vector unit lacks --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tiles.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "quantir/Targets/Leftovers.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::ascend;

void ascend::expandMath(Block &body) {
  RewritePatternSet patterns(body.getParent()->getContext());
  device::populateMathExpansions(patterns,
                                 {"math.exp", "math.log", "math.rsqrt"});
  // Whatever did not converge is reported later.
  (void)applyOpPatternsGreedily(
      llvm::to_vector(llvm::make_pointer_range(body.without_terminator())),
      std::move(patterns),
      GreedyRewriteConfig().setStrictness(
          GreedyRewriteStrictness::ExistingAndNewOps));
}

// Upstream's approximations take no tensors, so they get a scalar stand-in.
Expr ascend::expandMath(Emitter &e, Operation *op) {
  Type f32 = e.getF32Type();
  OwningOpRef<func::FuncOp> function =
      func::FuncOp::create(e.getLoc(), "lane", e.getFunctionType(f32, f32));
  Block &body = *function->addEntryBlock();
  auto scalar = ImplicitLocOpBuilder::atBlockEnd(e.getLoc(), &body);
  Operation *standIn = scalar.create(e.getLoc(), op->getName().getIdentifier(),
                                     body.getArguments(), f32, op->getAttrs());
  func::ReturnOp::create(scalar, standIn->getResults());
  expandMath(body);

  auto tile = cast<RankedTensorType>(op->getResult(0).getType());
  IRMapping values;
  values.map(body.getArgument(0), op->getOperand(0));
  for (Operation &step : body.without_terminator()) {
    Value copy = e.clone(step, values)->getResult(0);
    Type type = tile.clone(copy.getType());
    if (matchPattern(copy, m_Constant()))
      values.map(step.getResult(0),
                 e.createOrFold<tensor::SplatOp>(type, copy, ValueRange()));
    else
      copy.setType(type);
  }
  return e.wrap(values.lookup(body.getTerminator()->getOperand(0)));
}
