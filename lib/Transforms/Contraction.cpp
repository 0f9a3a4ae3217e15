//===- Contraction.cpp - Recognizes products in linalg --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Contraction.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"
#include "quantir/Dialect/Layout.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace quantir;
using linalg::LinalgOp;

/// Marks a dimension of size 1 that a broadcast stretches.
static constexpr unsigned kNoLoop = ~0U;

Loops quantir::getLoops(LinalgOp op, unsigned index) {
  AffineMap map = op.getMatchingIndexingMap(&op->getOpOperand(index));
  return llvm::map_to_vector(llvm::seq(map.getNumResults()),
                             [&](unsigned i) { return map.getDimPosition(i); });
}

static bool hasEncoding(Value tensor) {
  return static_cast<bool>(typeOf(tensor).getEncoding());
}

template <typename... Casts>
static Value skipCasts(Value value) {
  while (isa_and_present<Casts...>(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return value;
}

static Value skipFloatCasts(Value value) {
  return skipCasts<arith::ExtFOp, arith::TruncFOp>(value);
}

static Value getYielded(Block &body) {
  return skipFloatCasts(body.getTerminator()->getOperand(0));
}

bool quantir::isContraction(LinalgOp op) {
  if (op.getNumReductionLoops() == 0)
    return false;
  // Upstream knows a multiplication and an addition only as two ops.
  return linalg::isaContractionOpInterface(op) ||
         (op.getNumDpsInputs() == 2 && op.getNumDpsInits() == 1 &&
          op.hasOnlyProjectedPermutations() &&
          getYielded(*op.getBlock()).getDefiningOp<math::FmaOp>());
}

/// Upstream lets any unary op into a contraction's body; we allow float casts.
static bool onlyMultipliesAndAdds(Block &body) {
  auto usesArguments = [&](Value lhs, Value rhs, Value accumulator) {
    std::array factors = {skipFloatCasts(lhs), skipFloatCasts(rhs)};
    return llvm::is_contained(factors, body.getArgument(0)) &&
           llvm::is_contained(factors, body.getArgument(1)) &&
           skipFloatCasts(accumulator) == body.getArgument(2);
  };
  if (auto fused = getYielded(body).getDefiningOp<math::FmaOp>())
    return usesArguments(fused.getA(), fused.getB(), fused.getC());

  auto sum = getYielded(body).getDefiningOp<arith::AddFOp>();
  if (!sum)
    return false;
  Value term = skipFloatCasts(sum.getLhs());
  Value accumulator = skipFloatCasts(sum.getRhs());
  if (term == body.getArgument(2))
    std::swap(term, accumulator);
  auto product = term.getDefiningOp<arith::MulFOp>();
  return product &&
         usesArguments(product.getLhs(), product.getRhs(), accumulator);
}

std::string quantir::findObstacle(LinalgOp op) {
  if (!llvm::all_of(op->getOperandTypes(), llvm::IsaPred<RankedTensorType>))
    return llvm::any_of(op->getOperandTypes(), llvm::IsaPred<MemRefType>)
               ? "its operands are memrefs, not tensors"
               : "an operand is not a tensor";
  for (Type type : op->getOperandTypes())
    if (Type element = getElementTypeOrSelf(type); !getFloatElement(element))
      return llvm::formatv("it has {0} elements, not f32, bf16 or f16",
                           element);
  if (llvm::any_of(op->getOperands(), hasEncoding))
    return "an operand has an encoding";
  if (!onlyMultipliesAndAdds(*op.getBlock()))
    return "its body does more than multiply and add";
  if (!op.hasOnlyProjectedPermutations())
    return "its indexing maps do more than transpose and broadcast";

  for (auto [loop, iterator] : llvm::enumerate(op.getIteratorTypesArray())) {
    auto has = [&](unsigned operand) {
      return llvm::is_contained(getLoops(op, operand), loop);
    };
    bool isReduction = iterator == utils::IteratorType::reduction;
    if (isReduction == has(2) || (isReduction && !(has(0) && has(1))))
      return llvm::formatv("its loop d{0} is neither a dimension of the result "
                           "nor a sum over both operands",
                           loop);
  }
  return {};
}

bool quantir::isRearrangement(Operation *op) {
  if (isa<arith::ExtFOp>(op))
    return true;
  auto copy = dyn_cast<LinalgOp>(op);
  if (!copy || copy.getNumDpsInputs() != 1 || copy.getNumDpsInits() != 1 ||
      !isa<RankedTensorType>(op->getOperand(0).getType()))
    return false;
  SmallVector<AffineMap> maps = copy.getIndexingMapsArray();
  Block &body = *copy.getBlock();
  return maps[0].isProjectedPermutation(/*allowZeroInResults=*/true) &&
         maps[1].isPermutation() &&
         skipCasts<arith::ExtFOp>(body.getTerminator()->getOperand(0)) ==
             body.getArgument(0);
}

/// The tensor that `view` is a rearrangement of.
static std::optional<Indexed> traceOnce(const Indexed &view) {
  Operation *op = view.tensor.getDefiningOp();
  if (!op || !isRearrangement(op))
    return std::nullopt;
  Indexed source{op->getOperand(0), view.loops};
  if (!getFloatElement(typeOf(source.tensor).getElementType()) ||
      hasEncoding(source.tensor))
    return std::nullopt;
  auto copy = dyn_cast<LinalgOp>(op);
  if (!copy)
    return source;

  SmallVector<AffineMap> maps = copy.getIndexingMapsArray();
  source.loops.clear();
  for (auto [index, size] : llvm::zip_equal(maps[0].getResults(),
                                            typeOf(source.tensor).getShape())) {
    std::optional<unsigned> dimension = maps[1].getResultPosition(index);
    if (!dimension && size != 1)
      return std::nullopt;
    source.loops.push_back(dimension ? view.loops[*dimension] : kNoLoop);
  }
  return source;
}

/// Drops the dimensions of size 1 that follow no loop, as in the broadcast of
/// [1, K, N] to [B, K, N].
static Indexed squeeze(TensorBuilder &b, const Indexed &view) {
  if (!llvm::is_contained(view.loops, kNoLoop))
    return view;
  Loops loops;
  SmallVector<ReassociationIndices> groups(1);
  for (auto [dimension, loop] : llvm::enumerate(view.loops)) {
    if (loop != kNoLoop && !loops.empty())
      groups.emplace_back();
    if (loop != kNoLoop)
      loops.push_back(loop);
    groups.back().push_back(static_cast<int64_t>(dimension));
  }
  groups.resize(loops.size());
  return {b.emit<tensor::CollapseShapeOp>(view.tensor, groups), loops};
}

Indexed quantir::traceOperand(LinalgOp op, unsigned index,
                              ArrayRef<unsigned> required) {
  Indexed view{op->getOperand(index), getLoops(op, index)};
  while (std::optional<Indexed> source = traceOnce(view)) {
    auto isKept = [&](unsigned loop) {
      return llvm::is_contained(source->loops, loop);
    };
    if (!llvm::all_of(required, isKept))
      break;
    view = *source;
  }
  TensorBuilder b(op);
  return squeeze(b, view);
}
