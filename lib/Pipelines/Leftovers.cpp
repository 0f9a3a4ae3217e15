//===- Leftovers.cpp - Loops for the ops around the kernels ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// These ops run on the calling thread. Only matrix products and gathers are
// arranged for speed, and every sum keeps its order.

#include "Stages.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/Passes.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace quantir;

/// A tile of results that stays in the first-level cache.
constexpr int64_t kTileRows = 16;
constexpr int64_t kTileRowBytes = 2048;

/// The loops of a product's result, from its first dimension to its last. Empty
/// for any other op.
static SmallVector<unsigned> getResultLoops(linalg::LinalgOp op) {
  if (!linalg::isaContractionOpInterface(op))
    return {};
  AffineMap map = op.getMatchingIndexingMap(op.getDpsInitOperand(0));
  if (map.getNumResults() != op.getNumParallelLoops())
    return {};
  return llvm::map_to_vector(
      llvm::seq(map.getNumResults()),
      [&](unsigned result) { return map.getDimPosition(result); });
}

static FailureOr<linalg::GenericOp> generalize(RewriterBase &rewriter,
                                               linalg::LinalgOp op) {
  if (auto generic = dyn_cast<linalg::GenericOp>(*op))
    return generic;
  return linalg::generalizeNamedOp(rewriter, op);
}

/// Transposes `input` so that it is contiguous along `loop`, if it varies
/// there.
static void moveLoopLast(linalg::GenericOp op, OpOperand &input,
                         unsigned loop) {
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  AffineMap &map = maps[input.getOperandNumber()];
  std::optional<unsigned> position =
      map.getResultPosition(builder.getAffineDimExpr(loop));
  if (!position || *position + 1 == map.getNumResults())
    return;

  auto order = llvm::to_vector(llvm::seq<int64_t>(map.getNumResults()));
  llvm::erase(order, *position);
  order.push_back(*position);
  Value empty = tensor::EmptyOp::create(
      builder,
      applyPermutation(tensor::getMixedSizes(builder, op.getLoc(), input.get()),
                       order),
      getElementTypeOrSelf(input.get()));
  input.set(linalg::TransposeOp::create(builder, input.get(), empty, order)
                ->getResult(0));
  map = AffineMap::getPermutationMap(order, op.getContext()).compose(map);
  op.setIndexingMapsAttr(builder.getAffineMapArrayAttr(maps));
}

void quantir::alignProductOperands(func::FuncOp function) {
  function.getContext()->loadDialect<tensor::TensorDialect>();
  SmallVector<linalg::LinalgOp> ops;
  function.walk([&](linalg::LinalgOp op) { ops.push_back(op); });
  for (linalg::LinalgOp op : ops) {
    SmallVector<unsigned> loops = getResultLoops(op);
    if (loops.empty() || !op.hasPureTensorSemantics())
      continue;
    IRRewriter rewriter(op);
    if (FailureOr<linalg::GenericOp> product = generalize(rewriter, op);
        succeeded(product))
      for (OpOperand *input : product->getDpsInputOperands())
        moveLoopLast(*product, *input, loops.back());
  }
}

/// Adds each step of the sum to a whole tile, so that LLVM can vectorize rows.
static void tileProduct(linalg::GenericOp op) {
  SmallVector<unsigned> result = getResultLoops(op);
  if (result.empty())
    return;
  size_t numInner = std::min<size_t>(result.size(), 2);
  auto order = llvm::to_vector(ArrayRef(result).drop_back(numInner));
  op.getReductionDims(order);
  llvm::append_range(order, ArrayRef(result).take_back(numInner));

  SmallVector<int64_t> tile(order.size(), 0);
  tile.back() = kTileRowBytes /
                getElementBytes(cast<ShapedType>(op.getOutputs()[0].getType()));
  if (numInner == 2)
    tile[tile.size() - 2] = kTileRows;
  IRRewriter rewriter(op);
  if (succeeded(linalg::interchangeGenericOp(rewriter, op, order)) &&
      succeeded(linalg::tileLinalgOp(
          rewriter, op, linalg::LinalgTilingOptions().setTileSizes(tile))))
    rewriter.eraseOp(op);
}

/// Moves squares, so that both sides use all of each cache line.
static void tileTranspose(linalg::TransposeOp op) {
  ArrayRef<int64_t> order = op.getPermutation();
  if (order.empty())
    return;
  SmallVector<int64_t> tile(order.size(), 0);
  tile.back() = kTileRows;
  tile[llvm::max_element(order) - order.begin()] = kTileRows;
  IRRewriter rewriter(op);
  if (succeeded(linalg::tileLinalgOp(
          rewriter, op, linalg::LinalgTilingOptions().setTileSizes(tile))))
    rewriter.eraseOp(op);
}

/// The indices of a gather are data, so they are checked as they come.
static void guardGather(memref::LoadOp load) {
  if (!load->getParentOfType<linalg::LinalgOp>() || load.getIndices().empty())
    return;
  Emitter e(load.getLoc(), load);
  for (auto [dimension, value] : llvm::enumerate(load.getIndices())) {
    Expr index = e.size(value);
    cf::AssertOp::create(
        e, (index >= 0) & (index < e.dim(load.getMemRef(), dimension)),
        "tensor.extract: an index lies outside the tensor");
  }
}

/// Reads and checks the indices of a gather once for each row that shares them,
/// so that LLVM can vectorize the row. It cannot see that no store changes
/// them.
static void lowerGather(linalg::GenericOp op) {
  auto onlyReads = [](Operation &nested) {
    return isa<memref::LoadOp, cf::AssertOp>(nested) ||
           (isPure(&nested) && nested.getNumRegions() == 0);
  };
  // The innermost loop must be known to run.
  if (op.getOps<memref::LoadOp>().empty() || op.getNumLoops() == 0 ||
      op.getStaticLoopRanges().back() <= 0 ||
      !llvm::all_of(op.getOps(), onlyReads))
    return;
  IRRewriter rewriter(op);
  FailureOr<linalg::LinalgLoops> loops = linalg::linalgOpToLoops(rewriter, op);
  if (failed(loops))
    return;
  auto row = cast<scf::ForOp>(loops->back());
  auto isOutside = [&](Value v) { return row.isDefinedOutsideOfLoop(v); };
  for (Operation &nested :
       llvm::make_early_inc_range(row.getBody()->without_terminator())) {
    auto load = dyn_cast<memref::LoadOp>(nested);
    bool changes =
        load && llvm::is_contained(op.getOutputs(), load.getMemRef());
    if (!changes && onlyReads(nested) &&
        llvm::all_of(nested.getOperands(), isOutside))
      nested.moveBefore(row);
  }
  op.erase();
}

/// Upstream's lowering of a strided copy calls a library that we do not link.
static void expandStridedCopy(memref::CopyOp copy) {
  auto isDense = [](Value memref) {
    auto type = dyn_cast<MemRefType>(memref.getType());
    return !type || type.getLayout().isIdentity();
  };
  if (isDense(copy.getSource()) && isDense(copy.getTarget()))
    return;
  OpBuilder builder(copy);
  linalg::makeMemRefCopyOp(builder, copy.getLoc(), copy.getSource(),
                           copy.getTarget());
  copy.erase();
}

LogicalResult quantir::lowerLeftovers(func::FuncOp function) {
  function.getContext()
      ->loadDialect<affine::AffineDialect, linalg::LinalgDialect,
                    scf::SCFDialect>();
  function.walk(guardGather);
  function.walk(expandStridedCopy);
  function.walk(tileProduct);
  function.walk(tileTranspose);
  function.walk(lowerGather);
  return runPasses(function, [](OpPassManager &passes) {
    passes.addPass(createConvertLinalgToLoopsPass());
    // LLVM would round each bf16 result in a library call.
    passes.addPass(math::createMathExtendToSupportedTypes());
    passes.addPass(arith::createArithEmulateUnsupportedFloats({{"bf16"}}));
  });
}
