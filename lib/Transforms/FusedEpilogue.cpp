//===- FusedEpilogue.cpp - Elementwise ops in a product's kernel ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "quantir/Codegen/RowMath.h"
#include "quantir/Codegen/Tensors.h"
#include "quantir/Transforms/Fusion.h"
#include "quantir/Transforms/TensorBuilder.h"

using namespace mlir;
using namespace quantir;
using linalg::LinalgOp;

/// The body is repeated for each sum that a thread holds.
constexpr size_t kMaxBodyOps = 32;
constexpr size_t kMaxInputs = 4;

static bool isFloat(Type type) {
  return getFloatElement(getElementTypeOrSelf(type)).has_value();
}

static bool isSupported(Operation &op) {
  using namespace arith;
  auto hasType = [](Type type) { return isFloat(type) || type.isInteger(1); };
  auto isAtHand = [&](Value operand) {
    return operand.getParentBlock() == op.getBlock() ||
           matchPattern(operand, m_Constant());
  };
  return isa<linalg::YieldOp, ConstantOp, AddFOp, SubFOp, MulFOp, DivFOp,
             NegFOp, ExtFOp, TruncFOp, MaximumFOp, MinimumFOp, MaxNumFOp,
             MinNumFOp, CmpFOp, SelectOp, math::AbsFOp, math::ExpOp,
             math::LogOp, math::SqrtOp, math::RsqrtOp, math::TanhOp,
             math::ErfOp>(op) &&
         !op.hasAttr("roundingmode") &&
         llvm::all_of(op.getOperandTypes(), hasType) &&
         llvm::all_of(op.getResultTypes(), hasType) &&
         llvm::all_of(op.getOperands(), isAtHand);
}

/// Whether `op` writes one result in the order of its loops, all parallel.
static bool isMap(LinalgOp op) {
  return op && op.hasPureTensorSemantics() && op.getNumDpsInits() == 1 &&
         op.getMatchingIndexingMap(op.getDpsInitOperand(0)).isIdentity();
}

/// Reads through broadcasts and casts.
static std::optional<FusedEpilogue::Input> findInput(Value tensor,
                                                     AffineMap map) {
  if (!isa<RankedTensorType>(tensor.getType()) || !isFloat(tensor.getType()))
    return std::nullopt;
  if (auto source = tensor.getDefiningOp<LinalgOp>();
      isMap(source) && source.getNumDpsInputs() == 1 &&
      source.getBlock()->getTerminator()->getOperand(0) ==
          source.getBlock()->getArgument(0)) {
    OpOperand *own = source.getDpsInputOperand(0);
    if (auto found = findInput(own->get(),
                               source.getMatchingIndexingMap(own).compose(map)))
      return found;
  }
  SmallVector<unsigned> loops;
  for (auto [index, size] :
       llvm::zip_equal(map.getResults(), typeOf(tensor).getShape())) {
    if (auto loop = dyn_cast<AffineDimExpr>(index))
      loops.push_back(loop.getPosition());
    else if (size != 1)
      return std::nullopt;
  }
  unsigned last = map.getNumDims() - 1;
  bool hasColumns = !loops.empty() && loops.back() == last;
  if (hasColumns)
    loops.pop_back();
  if (!loops.empty() && loops != loopRange(0, last))
    return std::nullopt;
  return FusedEpilogue::Input{tensor, !loops.empty(), hasColumns};
}

bool FusedEpilogue::isInside(Value tensor) const {
  return tensor == product || llvm::is_contained(ops, tensor.getDefiningOp());
}

bool FusedEpilogue::add(Operation *op) {
  auto map = dyn_cast<LinalgOp>(op);
  if (!isMap(map) || !llvm::all_of(*map.getBlock(), isSupported))
    return false;
  for (OpOperand &operand : op->getOpOperands()) {
    AffineMap indices = map.getMatchingIndexingMap(&operand);
    if (isInside(operand.get())) {
      if (!indices.isIdentity())
        return false;
    } else if (map.payloadUsesValueFromOperand(&operand)) {
      std::optional<Input> input = findInput(operand.get(), indices);
      if (!input || isInside(input->tensor))
        return false;
      sources[&operand] = llvm::find(inputs, *input) - inputs.begin();
      if (sources[&operand] == inputs.size())
        inputs.push_back(*input);
    }
  }
  ops.push_back(op);
  size_t length = 0;
  for (Operation *member : ops)
    length += member->getRegion(0).front().getOperations().size() - 1;
  return length <= kMaxBodyOps && inputs.size() <= kMaxInputs;
}

FusedEpilogue::FusedEpilogue(Operation *op) {
  if (!isa<ScaledMMOp>(op) || !op->hasAttr(kFusedAttrName))
    return;
  // The longest run of readers that leaves just one tensor behind.
  FusedEpilogue trial;
  trial.product = op->getResult(0);
  auto readers = llvm::to_vector(op->getUsers());
  auto isLocal = [&](Operation *reader) {
    return reader->getBlock() == op->getBlock();
  };
  while (!readers.empty() && llvm::all_of(readers, isLocal)) {
    Operation *next =
        *llvm::min_element(readers, [](Operation *a, Operation *b) {
          return a->isBeforeInBlock(b);
        });
    if (!trial.add(next))
      return;
    llvm::erase(readers, next);
    if (readers.empty() && isFloat(next->getResult(0).getType()))
      *this = trial;
    llvm::append_range(readers, next->getUsers());
  }
}

SmallVector<Value> FusedEpilogue::getTensors() const {
  return llvm::map_to_vector(inputs,
                             [](const Input &input) { return input.tensor; });
}

/// `op` on f32 values in the shape of `model`, rounded as its type says.
static Expr evaluate(Operation &op, ArrayRef<Value> operands, Expr model) {
  ImplicitLocOpBuilder &builder = model.getBuilder();
  Type type = op.getResult(0).getType();
  Expr result;
  if (isa<arith::ExtFOp, arith::TruncFOp>(op)) {
    result = {builder, operands[0]};
  } else {
    Type wide = isFloat(type) ? model.getType() : eq(model, model).getType();
    result = {builder, builder
                           .create(op.getLoc(), op.getName().getIdentifier(),
                                   operands, wide, op.getAttrs())
                           ->getResult(0)};
  }
  bool isExact =
      !isFloat(type) || isa<arith::SelectOp, arith::NegFOp, math::AbsFOp>(op);
  return isExact ? result : emitRoundThrough(*getFloatElement(type), result);
}

Expr FusedEpilogue::apply(Expr results, ArrayRef<Expr> elements) const {
  if (empty())
    return results;
  DenseMap<Value, Expr> values;
  values[product] = emitRoundThrough(getElementOf(product), results);
  auto lookup = [&](Value value) -> Value {
    if (APFloat number(0.0); matchPattern(value, m_ConstantFloat(&number)))
      return results.like(number.convertToDouble());
    if (APInt truth; matchPattern(value, m_ConstantInt(&truth)))
      return eq(results, results).like(truth.getSExtValue());
    return values.at(value);
  };
  for (Operation *op : ops) {
    auto map = cast<LinalgOp>(op);
    for (OpOperand &operand : op->getOpOperands())
      if (map.payloadUsesValueFromOperand(&operand)) {
        Expr element =
            isInside(operand.get())
                ? values.at(operand.get())
                : elements[sources.at(&operand)].splat(results.getLanes());
        values[map.getMatchingBlockArgument(&operand)] = element;
      }
    for (Operation &nested : *map.getBlock()) {
      auto operands = llvm::map_to_vector(nested.getOperands(), lookup);
      if (isa<linalg::YieldOp>(nested))
        values[op->getResult(0)] = {results.getBuilder(), operands[0]};
      else if (!isa<arith::ConstantOp>(nested))
        values[nested.getResult(0)] = evaluate(nested, operands, results);
    }
  }
  return values.at(ops.back()->getResult(0));
}

std::string FusedEpilogue::getKey() const {
  std::string key;
  llvm::raw_string_ostream stream(key);
  for (const Input &input : inputs)
    stream << input.hasRows << input.hasColumns;
  // Values are numbered as they first appear.
  DenseMap<Value, size_t> numbers;
  auto mention = [&](Value value) {
    Attribute constant;
    (void)matchPattern(value, m_Constant(&constant));
    stream << ' ' << numbers.try_emplace(value, numbers.size()).first->second
           << value.getType().getAsOpaquePointer()
           << (isa<TensorType>(value.getType())
                   ? nullptr
                   : constant.getAsOpaquePointer());
  };
  for (Operation *op : ops) {
    for (OpOperand &operand : op->getOpOperands())
      if (auto source = sources.find(&operand); source != sources.end())
        stream << " input" << source->second;
      else
        mention(operand.get());
    llvm::for_each(op->getRegion(0).getArguments(), mention);
    op->walk([&](Operation *nested) {
      stream << ' ' << nested->getName()
             << nested->getAttrDictionary().getAsOpaquePointer();
      if (nested != op)
        llvm::for_each(nested->getOperands(), mention);
      llvm::for_each(nested->getResults(), mention);
    });
  }
  return key;
}
