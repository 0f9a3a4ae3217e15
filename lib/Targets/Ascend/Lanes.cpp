//===- Lanes.cpp - Scalar arithmetic on every lane of a tile --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tiles.h"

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

// Upstream's approximations take no tensors, so they meet the scalars first.
Expr ascend::mapLanes(Core &core, ArrayRef<Expr> tiles,
                      function_ref<Expr(ArrayRef<Expr>)> compute) {
  Emitter &e = core.e;
  Type f32 = e.getF32Type();
  OwningOpRef<func::FuncOp> function = func::FuncOp::create(
      e.getLoc(), "lane",
      e.getFunctionType(SmallVector<Type>(tiles.size(), f32), f32));
  Block &body = *function->addEntryBlock();
  Emitter scalar(e.getLoc(), &body, body.end());
  Value result = compute(llvm::map_to_vector(
      body.getArguments(), [&](Value lane) { return scalar.wrap(lane); }));
  func::ReturnOp::create(scalar, result);
  expandMath(body);

  TileShape shape = TileShape::of(tiles.front());
  IRMapping values;
  for (auto [lane, tile] : llvm::zip_equal(body.getArguments(), tiles))
    values.map(lane, Value(tile));
  for (Operation &op : body.without_terminator()) {
    Value copy = e.clone(op, values)->getResult(0);
    if (matchPattern(copy, m_Constant()))
      values.map(op.getResult(0), Value(broadcast(core, e.wrap(copy), shape)));
    else
      copy.setType(shape.typeOf(copy.getType()));
  }
  return e.wrap(values.lookup(body.getTerminator()->getOperand(0)));
}
