//===- Leftovers.cpp - Simple kernels for the ops around ours -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Launch.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"
#include "quantir/Targets/DeviceCode.h"

using namespace mlir;
using namespace quantir;

static bool canPassToDevice(Value value) {
  if (auto type = dyn_cast<MemRefType>(value.getType()))
    return type.isStrided() && !type.getMemorySpace();
  return value.getType().isIntOrIndexOrFloat() ||
         matchPattern(value, m_Constant());
}

static LogicalResult verifyConvertible(linalg::LinalgOp op) {
  SetVector<Value> used(op->operand_begin(), op->operand_end());
  getUsedValuesDefinedAbove(op->getRegions(), used);
  for (Value value : used)
    if (!canPassToDevice(value))
      return op.emitOpError()
             << "uses a value of type " << value.getType()
             << ", but a GPU kernel takes only strided memrefs and scalars";

  WalkResult result = op->walk([](Operation *inner) -> WalkResult {
    if (isa<SymbolUserOpInterface>(inner))
      return inner->emitOpError(
          "refers to a symbol of the host, which a GPU kernel cannot reach");
    return WalkResult::advance();
  });
  return failure(result.wasInterrupted());
}

/// Whether no two iterations of `loop` write the same element.
static bool isIndependent(linalg::LinalgOp op, unsigned loop) {
  AffineExpr index = getAffineDimExpr(loop, op.getContext());
  return op.getIteratorTypesArray()[loop] == utils::IteratorType::parallel &&
         llvm::all_of(op.getDpsInitsMutable(), [&](OpOperand &output) {
           return llvm::is_contained(
               op.getMatchingIndexingMap(&output).getResults(), index);
         });
}

/// Emits the op as a loop nest in which each independent loop runs only this
/// thread's iteration.
static void convertToKernel(linalg::LinalgOp op, SymbolTable &symbols,
                            const Chip &chip) {
  Emitter e(op.getLoc(), op);
  SmallVector<std::pair<unsigned, Expr>> extents;
  Expr count = e.i64(1);
  for (auto [loop, range] : llvm::enumerate(op.createLoopRanges(e, e.getLoc())))
    if (isIndependent(op, loop)) {
      extents.emplace_back(loop, e.size(range.size));
      count = count * extents.back().second;
    }

  device::Launcher launcher(e, symbols, chip, op->getDialect()->getNamespace());
  launcher.forEach(op->getName().stripDialect(), count, [&](Expr rest) {
    SmallVector<std::tuple<unsigned, Value, Value>> bounds;
    for (auto [loop, extent] : llvm::reverse(extents)) {
      Expr index = rest % extent;
      bounds.emplace_back(loop, e.index(index), e.index(index + 1));
      rest = rest / extent;
    }
    auto copy = cast<linalg::LinalgOp>(e.clone(*op));
    IRRewriter rewriter(copy);
    FailureOr<linalg::LinalgLoops> loops =
        linalg::linalgOpToLoops(rewriter, copy);
    assert(succeeded(loops) && "an op on buffers always has loops");
    for (auto [loop, lower, upper] : bounds) {
      auto forOp = cast<scf::ForOp>((*loops)[loop]);
      forOp.setLowerBound(lower);
      forOp.setUpperBound(upper);
    }
    copy.erase();
  });
  op.erase();
}

static bool touchesMemRef(Operation *op) {
  auto interface = dyn_cast<MemoryEffectOpInterface>(op);
  if (!interface ||
      llvm::none_of(op->getOperandTypes(), llvm::IsaPred<BaseMemRefType>))
    return false;
  return interface.hasEffect<MemoryEffects::Read>() ||
         interface.hasEffect<MemoryEffects::Write>();
}

LogicalResult quantir::convertLeftoversToKernels(ModuleOp module,
                                                 const Chip &chip) {
  module.getContext()
      ->loadDialect<affine::AffineDialect, gpu::GPUDialect,
                    linalg::LinalgDialect, LLVM::LLVMDialect, NVVM::NVVMDialect,
                    ROCDL::ROCDLDialect, scf::SCFDialect>();

  SmallVector<linalg::LinalgOp> leftovers;
  auto visit = [&](Operation *op) -> WalkResult {
    if (isa_and_present<gpu::GPUDialect>(op->getDialect()))
      return WalkResult::skip();
    if (auto copy = dyn_cast<memref::CopyOp>(op);
        copy && isa<MemRefType>(copy.getSource().getType()) &&
        isa<MemRefType>(copy.getTarget().getType())) {
      OpBuilder builder(copy);
      op = linalg::makeMemRefCopyOp(builder, copy.getLoc(), copy.getSource(),
                                    copy.getTarget());
      copy.erase();
    }
    if (auto structured = dyn_cast<linalg::LinalgOp>(op)) {
      leftovers.push_back(structured);
      return failed(verifyConvertible(structured)) ? WalkResult::interrupt()
                                                   : WalkResult::skip();
    }
    if (touchesMemRef(op))
      return op->emitOpError()
             << "would touch the memory of " << chip.name
             << " from the host; only structured linalg ops and copies become "
                "kernels";
    return WalkResult::advance();
  };
  if (module.walk<WalkOrder::PreOrder>(visit).wasInterrupted())
    return failure();

  SymbolTable symbols(module);
  for (linalg::LinalgOp op : leftovers)
    convertToKernel(op, symbols, chip);
  return success();
}
