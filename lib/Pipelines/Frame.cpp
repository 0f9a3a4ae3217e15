//===- Frame.cpp - Runs the halves in the caller's memory -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Frame.h"
#include "Statuses.h"
#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Interfaces/DataLayoutInterfaces.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace quantir;

/// No size or buffer is larger, so sums and padding cannot overflow.
constexpr int64_t kMaxBytes = int64_t{1} << 48;

int64_t quantir::getElementBytes(ShapedType type) {
  return llvm::PowerOf2Ceil(DataLayout().getTypeSize(type.getElementType()));
}

Exprs quantir::takeShape(Emitter &emitter, ShapedType type,
                         ArrayRef<Expr> &dims) {
  return llvm::map_to_vector(type.getShape(), [&](int64_t size) {
    return ShapedType::isStatic(size) ? emitter.i64(size)
                                      : dims.consume_front();
  });
}

/// The last op of its block that may touch the memory of `alloc`.
static Operation *findLastUse(memref::AllocOp alloc) {
  Operation *last = alloc;
  llvm::SetVector<Value> aliases;
  aliases.insert(alloc);
  for (size_t next = 0; next < aliases.size(); ++next) {
    bool isAddress = !isa<BaseMemRefType>(aliases[next].getType());
    for (Operation *user : aliases[next].getUsers()) {
      if (isa<memref::DimOp>(user))
        continue;
      Operation *top = alloc->getBlock()->findAncestorOpInBlock(*user);
      if (last->isBeforeInBlock(top))
        last = top;
      bool givesAddress =
          isAddress || isa<memref::ExtractAlignedPointerAsIndexOp>(user);
      for (Operation *op : {user, top})
        for (Value result : op->getResults())
          if (givesAddress || isa<BaseMemRefType>(result.getType()))
            aliases.insert(result);
    }
  }
  return last;
}

namespace {
/// The temporaries of one half. A later one takes the place of a dead one that
/// is certain to be large enough.
class Slots {
public:
  Expr place(memref::AllocOp alloc, function_ref<Expr()> cutNew) {
    Slot *best = nullptr;
    for (Slot &slot : slots)
      if (slot.lastUse->isBeforeInBlock(alloc) && holds(slot.first, alloc) &&
          (!best || holds(best->first, slot.first)))
        best = &slot;
    if (!best)
      best = &slots.emplace_back(Slot{alloc, cutNew(), nullptr});
    best->lastUse = findLastUse(alloc);
    return best->address;
  }

private:
  struct Slot {
    memref::AllocOp first;
    Expr address;
    Operation *lastUse;
  };

  static double staticBytes(MemRefType type) {
    auto bytes = static_cast<double>(getElementBytes(type));
    for (int64_t size : type.getShape())
      bytes *= ShapedType::isStatic(size) ? static_cast<double>(size) : 1;
    return bytes;
  }
  static bool holds(memref::AllocOp large, memref::AllocOp small) {
    return llvm::equal(large.getDynamicSizes(), small.getDynamicSizes()) &&
           staticBytes(large.getType()) >= staticBytes(small.getType());
  }

  SmallVector<Slot> slots;
};
} // namespace

FrameEmitter::FrameEmitter(Emitter &emitter, Halves halves, Frame frame)
    : e(emitter), halves(std::move(halves)), frame(std::move(frame)) {
  used.fill(e.i64(0));
}

Expr FrameEmitter::countBytes(ShapedType type, ArrayRef<Expr> shape,
                              bool check) {
  Expr bytes = e.i64(getElementBytes(type));
  for (Expr size : shape) {
    if (check) {
      require(e, (size >= 0) & (size <= kMaxBytes), Status::BadSize);
      require(e, size <= kMaxBytes / max(bytes, 1), Status::BadSize);
    }
    bytes = bytes * size;
  }
  return bytes;
}

Expr FrameEmitter::cut(Arena arena, Expr bytes) {
  Expr address = frame.arenas[arena] + used[arena];
  used[arena] = used[arena] + ceilDiv(bytes, frame.alignment) * frame.alignment;
  return address;
}

Value FrameEmitter::view(Expr address, MemRefType type, ArrayRef<Expr> shape) {
  Location location = e.getLoc();
  auto descriptor = MemRefDescriptor::poison(
      e, location, LLVMTypeConverter(e.getContext()).convertType(type));
  descriptor.setAllocatedPtr(e, location, address);
  descriptor.setAlignedPtr(e, location, address);
  descriptor.setOffset(e, location, e.i64(0));
  Expr stride = e.i64(1);
  for (int64_t dimension : llvm::reverse(llvm::seq(type.getRank()))) {
    descriptor.setSize(e, location, dimension, shape[dimension]);
    descriptor.setStride(e, location, dimension, stride);
    stride = stride * shape[dimension];
  }
  return UnrealizedConversionCastOp::create(e, type, Value(descriptor))
      .getResult(0);
}

void FrameEmitter::bindArguments(bool check) {
  ArrayRef<Expr> dims = frame.dims;
  ArrayRef<BlockArgument> weights = halves.prepare.getArguments();
  ArrayRef<BlockArgument> inputs = halves.run.getArguments();
  for (auto [argument, address] :
       llvm::zip_equal(halves.entry.arguments, frame.arguments)) {
    Value value = (argument.isWeight ? weights : inputs).consume_front();
    auto type = cast<MemRefType>(value.getType());
    Exprs shape = takeShape(e, type, dims);
    countBytes(type, shape, check);
    mapping.map(value, view(address, type, shape));
  }
}

/// Whether everything that `op` uses has been copied.
bool FrameEmitter::isKnown(Operation *op) const {
  llvm::SetVector<Value> uses(op->operand_begin(), op->operand_end());
  getUsedValuesDefinedAbove(op->getRegions(), uses);
  return llvm::all_of(uses, [&](Value use) { return mapping.contains(use); });
}

LogicalResult FrameEmitter::emitHalf(func::FuncOp half, Keep keep) {
  bool isRun = half == halves.run;
  bool check = keep == Keep::SizesAndChecks;
  SmallVector<Value> results = llvm::map_to_vector(
      half.front().getTerminator()->getOperands(), getWholeBuffer);
  Slots slots;
  for (Operation &op : half.front().without_terminator()) {
    auto alloc = dyn_cast<memref::AllocOp>(op);
    if (!alloc) {
      if (isKnown(&op) &&
          (keep == Keep::Everything || isMemoryEffectFree(&op) ||
           (check && isa<cf::AssertOp>(op))))
        e.clone(op, mapping);
      continue;
    }
    if (!isKnown(alloc))
      return emitError(alloc.getLoc(),
                       "the size of this tensor depends on tensor data, but "
                       "must follow from the arguments' shapes");
    Exprs sizes = llvm::map_to_vector(alloc.getDynamicSizes(), [&](Value size) {
      return e.size(mapping.lookup(size));
    });
    ArrayRef<Expr> rest = sizes;
    Exprs shape = takeShape(e, alloc.getType(), rest);
    Expr bytes = countBytes(alloc.getType(), shape, check);

    Expr address;
    if (Value *result = llvm::find(results, alloc.getResult());
        result != results.end())
      address = isRun ? frame.results[result - results.begin()]
                      : cut(Arena::Prepared, bytes);
    else
      address = slots.place(alloc, [&] {
        return cut(isRun ? Arena::Workspace : Arena::Scratch, bytes);
      });
    mapping.map(alloc.getResult(), view(address, alloc.getType(), shape));
  }

  for (Value result : half.front().getTerminator()->getOperands())
    if (!mapping.contains(result))
      return emitError(result.getLoc(),
                       "this size depends on tensor data, but must follow from "
                       "the arguments' shapes");
  return success();
}

LogicalResult FrameEmitter::emit(Keep ofPrepare, Keep ofRun) {
  bindArguments(/*check=*/ofPrepare == Keep::SizesAndChecks);
  if (failed(emitHalf(halves.prepare, ofPrepare)))
    return failure();
  ValueRange prepared = halves.prepare.front().getTerminator()->getOperands();
  for (auto [argument, value] : llvm::zip_equal(
           halves.run.getArguments().take_back(prepared.size()), prepared))
    mapping.map(argument, mapping.lookup(value));
  return emitHalf(halves.run, ofRun);
}

Exprs FrameEmitter::getResultSizes() {
  Exprs sizes;
  for (Value result : halves.run.front().getTerminator()->getOperands())
    for (int64_t dimension :
         llvm::seq(cast<MemRefType>(result.getType()).getRank()))
      sizes.push_back(e.dim(mapping.lookup(result), dimension));
  return sizes;
}
