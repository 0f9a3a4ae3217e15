//===- Buffers.cpp - What a device function keeps on its core -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "quantir/Targets/Ascend/Builder.h"
#include "quantir/Targets/Ascend/Dialects.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::ascend;

constexpr int64_t kKiB = 1024;

// From the vendor's NPUTargetSpec.td.
static constexpr Spec kSpecs[] = {
    {"ascend910b",
     "Ascend910B1",
     "",
     24,
     48,
     {512 * kKiB, 64 * kKiB, 64 * kKiB, 128 * kKiB, 192 * kKiB},
     false},
    {"ascend950",
     "Ascend950PR_9579",
     "-a5",
     28,
     56,
     {512 * kKiB, 64 * kKiB, 64 * kKiB, 256 * kKiB, 248 * kKiB},
     true},
};

const Spec &ascend::getSpec(const Chip &chip) {
  return *llvm::find_if(
      kSpecs, [&](const Spec &spec) { return spec.chip == chip.name; });
}

/// Every row starts at a multiple of this.
constexpr int64_t kRowAlignment = 32;
/// For the small scratch buffers that the vendor's passes add, and the gaps
/// that its planner leaves.
constexpr int64_t kReservedUB = 16 * kKiB;

/// Overlapped turns keep two tiles of sums, and two of the factors for them.
constexpr int64_t kPipelinedTiles = 4;

/// Zero for anything but a tile.
static int64_t countBytes(Value value) {
  auto type = dyn_cast<RankedTensorType>(value.getType());
  if (!type || !type.hasStaticShape() || type.getRank() == 0 ||
      !type.getElementType().isIntOrFloat() || type.getNumElements() == 0)
    return 0;
  int64_t columns = type.getShape().back();
  int64_t row =
      llvm::divideCeilSigned(columns * type.getElementTypeBitWidth(), 8);
  return type.getNumElements() / columns *
         llvm::alignToPowerOf2(row, kRowAlignment);
}

static bool isCube(Operation *op) {
  return isa_and_nonnull<hivm::MmadL1Op, hivm::MmadMxL1Op>(op);
}

static bool isView(Operation *op) {
  return isa_and_nonnull<hivm::BitcastOp, tensor::ExtractSliceOp,
                         tensor::ExpandShapeOp, tensor::CollapseShapeOp>(op);
}

/// Whether `value` comes from the cube unit, perhaps out of a loop.
static bool isSum(Value value) {
  if (auto loop = value.getDefiningOp<scf::ForOp>()) {
    unsigned index = cast<OpResult>(value).getResultNumber();
    Region &body = loop->getRegion(0);
    return !body.empty() && !body.front().empty() &&
           index < body.front().back().getNumOperands() &&
           isCube(body.front().back().getOperand(index).getDefiningOp());
  }
  return isCube(value.getDefiningOp());
}

/// Whether a product takes a tile that the vector unit made just before it.
/// ascend950 then overlaps the turns of the loop around them.
static bool isBetweenVectorOps(Operation *op) {
  return isCube(op) && llvm::any_of(op->getOperands(), [](Value operand) {
           Operation *source = operand.getDefiningOp();
           return source && isa<TensorType>(operand.getType()) &&
                  !isa<bufferization::ToTensorOp, tensor::EmptyOp>(source);
         });
}

static int64_t countCopies(Value tile) {
  for (Operation *user : tile.getUsers())
    if (auto copies = user->getAttrOfType<IntegerAttr>(kCopiesAttrName))
      return copies.getValue().getSExtValue();
  return 1;
}

namespace {
/// Finds the fullest moment of each buffer from the lifetimes of the tiles.
class Census {
public:
  Census(func::FuncOp function, const Spec &spec)
      : spec(spec), function(function) {
    int64_t clock = 0;
    number(function, clock);
    changes.resize(clock + 2);
    function.walk([&](Operation *op) {
      if (!isView(op) && !isa<tensor::EmptyOp>(op))
        llvm::for_each(op->getResults(), [&](Value tile) { add(op, tile); });
    });
  }

  Buffers getPeak() const {
    Buffers peak = staging, held;
    for (const Buffers &change : changes)
      for (auto buffer : {&Buffers::l1, &Buffers::l0c, &Buffers::ub})
        peak.*buffer = std::max(peak.*buffer, held.*buffer += change.*buffer);
    peak.ub += kReservedUB;
    return peak;
  }

private:
  /// Both ends are included.
  struct Span {
    int64_t first;
    int64_t last;
  };
  struct Uses {
    int64_t last = 0;
    bool onCube = false;
    bool onVector = false;
  };

  void number(Operation *op, int64_t &clock) {
    int64_t first = clock++;
    for (Region &region : op->getRegions())
      for (Operation &inner : region.getOps())
        number(&inner, clock);
    spans[op] = {first, clock++};
  }

  void collect(Value tile, Block *home, Uses &uses) const {
    for (Operation *user : tile.getUsers()) {
      if (isView(user))
        for (Value view : user->getResults())
          collect(view, home, uses);
      else if (!isa<scf::YieldOp, annotation::MarkOp>(user))
        (isCube(user) ? uses.onCube : uses.onVector) = true;
      // A use inside a loop lasts for all of it.
      Operation *outer = home->findAncestorOpInBlock(*user);
      if (!outer)
        continue;
      bool mayOverwrite = outer == user && worksInPlace(user, tile);
      uses.last = std::max(uses.last, mayOverwrite ? spans.at(outer).first
                                                   : spans.at(outer).last);
    }
  }

  /// Lane for lane, a result can replace an operand that is no longer needed.
  static bool worksInPlace(Operation *op, Value operand) {
    if (isa<scf::ForOp>(op))
      return true;
    return op->hasTrait<OpTrait::AttrSizedOperandSegments>() && !isCube(op) &&
           op->getNumResults() == 1 &&
           countBytes(op->getResult(0)) == countBytes(operand);
  }

  void hold(int64_t Buffers::*buffer, Span span, int64_t bytes) {
    changes[span.first].*buffer += bytes;
    changes[span.last + 1].*buffer -= bytes;
  }

  void add(Operation *op, Value tile) {
    int64_t bytes = countBytes(tile);
    if (bytes == 0)
      return;
    Uses uses;
    collect(tile, op->getBlock(), uses);
    Span made = spans.at(op);
    Span life = {made.first + 1, std::max(uses.last, made.last)};
    if (isSum(tile)) {
      if (isCube(op))
        hold(&Buffers::l0c, made, bytes);
      if (uses.onVector)
        hold(&Buffers::ub, {made.last, life.last}, bytes);
      if (isCube(op))
        stage(op);
      if (spec.isA5 && uses.onVector && isBetweenVectorOps(op))
        hold(&Buffers::ub, spans.at(op->getParentOp()),
             kPipelinedTiles * bytes);
      return;
    }

    // Rotating buffers are in use throughout their loop.
    int64_t copies = countCopies(tile);
    if (auto loop = op->getParentOfType<scf::ForOp>(); loop && copies > 1)
      life = spans.at(loop);
    if (spec.isA5 && isa<hivm::VBrcOp>(op) && op->getNumOperands() != 0 &&
        !isa<ShapedType>(op->getOperand(0).getType()))
      life = spans.at(function); // Its passes fill constant tiles early.
    if (uses.onCube)
      hold(&Buffers::l1, life, bytes * copies);
    bool isLoaded = isa<bufferization::ToTensorOp>(op);
    if (uses.onVector || !isLoaded)
      hold(&Buffers::ub, life, bytes * copies);
    // ascend950 makes the fractals in UB, and fills two places in L1 in turn.
    if (spec.isA5 && uses.onCube && !isLoaded) {
      hold(&Buffers::ub, life, bytes);
      hold(&Buffers::l1, life, bytes);
    }
    // It also makes a constant tile of each shift's count.
    if (spec.isA5 && isa<hivm::VShLOp, hivm::VShROp>(op) &&
        op->getNumOperands() > 1 &&
        shifts.insert({op->getOperand(1), tile.getType()}).second)
      hold(&Buffers::ub, spans.at(function), bytes);
    hold(&Buffers::ub, made, countScratch(op, bytes));
  }

  /// From the vendor's ExtraBufferAllocations.cpp. `bytes` are the result's.
  int64_t countScratch(Operation *op, int64_t bytes) const {
    // ascend910b spreads each lane of a source over a line of its own.
    if (isa<hivm::VInterleaveOp>(op))
      return spec.isA5 ? bytes : 5 * bytes;
    if (isa<hivm::VReduceOp, hivm::VTransposeOp>(op) &&
        op->getNumOperands() != 0)
      return std::max(bytes, countBytes(op->getOperand(0)));
    return 0;
  }

  /// The vendor's library moves K to L0A and L0B in pieces of at least 64
  /// bytes, through two halves in turn.
  void stage(Operation *product) {
    constexpr int64_t kBytesPerLine = int64_t{2} * 64;
    auto sums = cast<ShapedType>(product->getResult(0).getType()).getShape();
    staging.l0a = std::max(staging.l0a, sums.front() * kBytesPerLine);
    staging.l0b = std::max(staging.l0b, sums.back() * kBytesPerLine);
  }

  const Spec &spec;
  func::FuncOp function;
  DenseMap<Operation *, Span> spans;
  DenseSet<std::pair<Value, Type>> shifts;
  SmallVector<Buffers> changes;
  Buffers staging;
};
} // namespace

llvm::Error ascend::checkBuffers(func::FuncOp function, const Spec &spec) {
  Buffers needed = Census(function, spec).getPeak();
  for (auto [name, buffer] :
       {std::pair("L1", &Buffers::l1), std::pair("L0A", &Buffers::l0a),
        std::pair("L0B", &Buffers::l0b), std::pair("L0C", &Buffers::l0c),
        std::pair("UB", &Buffers::ub)})
    if (needed.*buffer > spec.buffers.*buffer)
      return llvm::createStringError(llvm::formatv(
          "the tiles of @{0} need {1} bytes of {2}, but {3} has {4}",
          function.getName(), needed.*buffer, name, spec.chip,
          spec.buffers.*buffer));
  return llvm::Error::success();
}
