//===- Fuse.cpp - Marks the primitives that take in neighbours ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Dominance.h"
#include "quantir/Passes.h"
#include "quantir/Transforms/Fusion.h"
#include "quantir/Transforms/TensorBuilder.h"

namespace quantir {
#define GEN_PASS_DEF_FUSEPASS
#include "quantir/Passes.h.inc"
} // namespace quantir

using namespace mlir;
using namespace quantir;

/// The op that could join `op`, wherever the two stand.
static Operation *findProducer(QuantizeOp op) {
  const Format &format = op.getFormatAttr().getValue();
  bool spansRows = (format.scale && !op.getScale() && format.blockRows != 1) ||
                   (format.outer != OuterScale::None && !op.getOuterScale());
  Operation *producer = op.getInput().getDefiningOp();
  if (spansRows || !isa_and_present<RmsNormOp, SwigluOp>(producer) ||
      producer->getResult(0) != op.getInput() ||
      producer->getBlock() != op->getBlock())
    return nullptr;
  return producer;
}

Operation *quantir::getFusedProducer(QuantizeOp op) {
  Operation *producer =
      op->hasAttr(kFusedAttrName) ? findProducer(op) : nullptr;
  if (!producer)
    return nullptr;
  // The sum only comes to be where `op` stands.
  for (Value sum : producer->getResults().drop_front())
    for (Operation *user : sum.getUsers())
      if (!op->isBeforeInBlock(op->getBlock()->findAncestorOpInBlock(*user)))
        return nullptr;
  return producer;
}

SmallVector<Operation *> quantir::getFusedOps(Operation *op) {
  if (auto cast = dyn_cast<QuantizeOp>(op))
    if (Operation *producer = getFusedProducer(cast))
      return {producer};
  return llvm::to_vector(FusedEpilogue(op).getOps());
}

/// Moves `op` in front of every other reader of `producer`, if it can be.
static void moveUp(QuantizeOp op, Operation *producer) {
  Operation *first = op;
  for (Operation *user : producer->getUsers())
    if (Operation *reader = op->getBlock()->findAncestorOpInBlock(*user);
        reader->isBeforeInBlock(first))
      first = reader;
  DominanceInfo dominance;
  if (first != op && llvm::all_of(op->getOperands(), [&](Value operand) {
        return dominance.properlyDominates(operand, first);
      }))
    op->moveBefore(first);
}

/// A reader of a tensor's size would keep the tensor alive.
static void resolveSizesFrom(Operation *op) {
  constexpr size_t kMostOps = 32;
  llvm::SetVector<Operation *> ops;
  ops.insert(op);
  for (size_t next = 0; next < std::min(ops.size(), kMostOps); ++next)
    for (Operation *user : ops[next]->getUsers())
      if (isa<DestinationStyleOpInterface>(user))
        ops.insert(user);
  llvm::for_each(llvm::reverse(ops), resolveSizes);
}

namespace {
struct FusePass : quantir::impl::FusePassBase<FusePass> {
  using Base::Base;

  void runOnOperation() override {
    SmallVector<Operation *> ops;
    getOperation().walk([&](Operation *op) {
      if (isa<QuantizeOp>(op) || (epilogues && isa<ScaledMMOp>(op)))
        ops.push_back(op);
    });
    DenseSet<Operation *> taken;
    for (Operation *op : ops) {
      if (auto cast = dyn_cast<QuantizeOp>(op)) {
        Operation *producer = findProducer(cast);
        if (!producer)
          continue;
        resolveSizes(producer);
        if (!cast.getInput().hasOneUse())
          continue;
        moveUp(cast, producer);
      } else {
        resolveSizesFrom(op);
      }
      op->setAttr(kFusedAttrName, UnitAttr::get(&getContext()));
      SmallVector<Operation *> fused = getFusedOps(op);
      if (fused.empty() || llvm::any_of(fused, [&](Operation *other) {
            return taken.contains(other);
          }))
        op->removeAttr(kFusedAttrName);
      else
        taken.insert_range(fused);
    }
  }
};
} // namespace
