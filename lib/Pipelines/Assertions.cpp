//===- Assertions.cpp - Checks of dynamic shapes --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// Upstream's run-time verification guards its checks with branches and prints
// whole ops. These are flat, so they can run before anything is written.

#include "Stages.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "quantir/Dialect/Ops.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace quantir;
using llvm::formatv;

namespace {
class Checker {
public:
  explicit Checker(Operation *op) : op(op), e(op->getLoc(), op) {}

  void run() {
    llvm::TypeSwitch<Operation *>(op)
        .Case<linalg::LinalgOp, tensor::CastOp, tensor::ConcatOp,
              tensor::ExpandShapeOp, tensor::ExtractSliceOp,
              tensor::InsertSliceOp, scf::ForOp>(
            [&](auto typed) { check(typed); })
        .Case([&](tensor::ExtractOp extract) {
          checkIndices(extract.getTensor(), extract.getIndices());
        })
        .Case([&](tensor::InsertOp insert) {
          checkIndices(insert.getDest(), insert.getIndices());
        })
        .Case<arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp,
              arith::CeilDivSIOp, arith::CeilDivUIOp, arith::FloorDivSIOp>(
            [&](auto division) {
              if (division.getType().isIndex())
                require(ne(e.size(division.getRhs()), 0),
                        "the divisor must not be zero");
            });
  }

private:
  void require(Expr condition, const Twine &rule) {
    if (condition.getConstant().value_or(0) == 0)
      cf::AssertOp::create(e, condition,
                           (op->getName().getStringRef() + ": " + rule).str());
  }
  void requireEqual(Expr found, Expr wanted, const Twine &rule) {
    require(eq(found, wanted), rule);
  }
  Expr dim(Value shaped, int64_t dimension) { return e.dim(shaped, dimension); }

  void check(linalg::LinalgOp structured);
  void check(tensor::CastOp cast);
  void check(tensor::ConcatOp concat);
  void check(tensor::ExpandShapeOp expand);
  void check(tensor::ExtractSliceOp slice) {
    checkSlice(slice, slice.getSource());
  }
  void check(tensor::InsertSliceOp slice);
  void check(scf::ForOp loop);
  void checkSlice(OffsetSizeAndStrideOpInterface slice, Value whole);
  void checkIndices(Value tensor, ValueRange indices);

  Operation *op;
  Emitter e;
};
} // namespace

void Checker::check(linalg::LinalgOp structured) {
  if (!structured.hasDynamicShape())
    return;
  struct Extent {
    Expr size;
    std::string source;
  };
  SmallVector<Extent> loops(structured.getNumLoops());
  SmallVector<std::pair<AffineExpr, Extent>> windows;
  for (OpOperand &operand : op->getOpOperands()) {
    AffineMap map = structured.getMatchingIndexingMap(&operand);
    for (auto [dimension, index] : llvm::enumerate(map.getResults())) {
      Extent extent = {dim(operand.get(), dimension),
                       formatv("dimension {0} of operand {1}", dimension,
                               operand.getOperandNumber())};
      auto loop = dyn_cast<AffineDimExpr>(index);
      if (!loop)
        windows.emplace_back(index, extent);
      else if (Extent &first = loops[loop.getPosition()]; first.size)
        requireEqual(extent.size, first.size,
                     extent.source + " must equal " + first.source);
      else
        first = extent;
    }
  }
  if (windows.empty())
    return;

  Expr isEmpty = ne(e.i64(0), 0);
  SmallVector<OpFoldResult> last;
  for (const Extent &loop : loops) {
    isEmpty = isEmpty | eq(loop.size, 0);
    last.push_back(e.index(loop.size - 1));
  }
  for (auto &[index, extent] : windows) {
    Expr reach = e.size(affine::makeComposedFoldedAffineApply(
        e, e.getLoc(), AffineMap::get(last.size(), 0, index), last));
    require(isEmpty | ((reach >= 0) & (reach < extent.size)),
            extent.source + " is too small for the indices that reach it");
  }
}

void Checker::check(tensor::CastOp cast) {
  auto type = dyn_cast<RankedTensorType>(cast.getType());
  if (!type || !cast.getSource().getType().hasRank())
    return;
  for (auto [dimension, size] : llvm::enumerate(type.getShape()))
    if (ShapedType::isStatic(size))
      requireEqual(dim(cast.getSource(), dimension), e.i64(size),
                   formatv("dimension {0} must be {1}", dimension, size));
}

void Checker::check(tensor::ConcatOp concat) {
  for (int64_t dimension : llvm::seq(concat.getRank())) {
    bool joined = dimension == static_cast<int64_t>(concat.getDim());
    Expr size = dim(concat.getInputs().front(), dimension);
    for (Value input : concat.getInputs().drop_front()) {
      if (joined)
        size = size + dim(input, dimension);
      else
        requireEqual(
            dim(input, dimension), size,
            formatv("dimension {0} must be the same in all inputs", dimension));
    }
    if (int64_t fixed = concat.getResultType().getDimSize(dimension);
        ShapedType::isStatic(fixed))
      requireEqual(size, e.i64(fixed),
                   formatv("dimension {0} must come to {1}", dimension, fixed));
  }
}

void Checker::check(tensor::ExpandShapeOp expand) {
  SmallVector<OpFoldResult> sizes = expand.getMixedOutputShape();
  for (auto [dimension, group] :
       llvm::enumerate(expand.getReassociationIndices())) {
    Expr product = e.i64(1);
    for (int64_t part : group) {
      require(e.size(sizes[part]) >= 0, "a size must not be negative");
      product = product * e.size(sizes[part]);
    }
    requireEqual(dim(expand.getSrc(), dimension), product,
                 formatv("dimension {0} must equal the product of its parts",
                         dimension));
  }
}

void Checker::check(tensor::InsertSliceOp slice) {
  checkSlice(slice, slice.getDest());
  llvm::SmallBitVector dropped = slice.getDroppedDims();
  int64_t dimension = 0;
  for (auto [index, size] : llvm::enumerate(slice.getMixedSizes())) {
    if (dropped.test(index))
      continue;
    requireEqual(dim(slice.getSource(), dimension), e.size(size),
                 formatv("dimension {0} of the source must equal the slice's",
                         dimension));
    ++dimension;
  }
}

void Checker::check(scf::ForOp loop) {
  e.setInsertionPoint(loop.getBody()->getTerminator());
  for (auto [first, next] :
       llvm::zip_equal(loop.getInitArgs(), loop.getYieldedValues()))
    if (auto type = dyn_cast<RankedTensorType>(first.getType()))
      for (int64_t dimension : llvm::seq(type.getRank()))
        requireEqual(dim(next, dimension), dim(first, dimension),
                     "a tensor must keep its shape between iterations");
}

void Checker::checkSlice(OffsetSizeAndStrideOpInterface slice, Value whole) {
  for (auto [dimension, offset, count, stride] :
       llvm::enumerate(slice.getMixedOffsets(), slice.getMixedSizes(),
                       slice.getMixedStrides())) {
    Expr first = e.size(offset);
    Expr size = e.size(count);
    Expr last = first + (size - 1) * e.size(stride);
    require(eq(size, 0) | ((size > 0) & (min(first, last) >= 0) &
                           (max(first, last) < dim(whole, dimension))),
            formatv("the slice must lie within dimension {0}", dimension));
  }
}

void Checker::checkIndices(Value tensor, ValueRange indices) {
  for (auto [dimension, value] : llvm::enumerate(indices)) {
    Expr index = e.size(value);
    require((index >= 0) & (index < dim(tensor, dimension)),
            formatv("index {0} must lie within its dimension", dimension));
  }
}

void quantir::assertShapes(func::FuncOp function) {
  function.getContext()
      ->loadDialect<affine::AffineDialect, arith::ArithDialect,
                    cf::ControlFlowDialect>();
  SmallVector<Operation *> ops;
  function.walk<WalkOrder::PreOrder>([&](Operation *op) {
    ops.push_back(op);
    // The bodies of other ops must stay free of effects.
    return isa<func::FuncOp, scf::ForOp, scf::IfOp, scf::WhileOp>(op)
               ? WalkResult::advance()
               : WalkResult::skip();
  });
  for (Operation *op : ops) {
    OpBuilder builder(op);
    if (isPrimitive(op))
      emitShapeAssertions(builder, op);
    else
      Checker(op).run();
  }
}
