//===- Elementwise.cpp - The gradients of linalg's maps and sums ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tape.h"
#include "mlir/Analysis/SliceAnalysis.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

#include <numbers>

using namespace mlir;
using namespace quantir;
using namespace quantir::training;

namespace {
/// One scalar op in f32: its operands, its result, and that result's gradient.
struct Point {
  Expr x, y, result, gradient;

  Exprs choose(Expr isFirst) const {
    return {select(isFirst, gradient, gradient.like(0)),
            select(isFirst, gradient.like(0), gradient)};
  }
};

struct Rule {
  StringLiteral op;
  /// The gradient of each operand; null where there is none.
  Exprs (*pull)(const Point &);
};
} // namespace

static Exprs pullErf(const Point &p) {
  ImplicitLocOpBuilder &b = p.x.getBuilder();
  Expr bell(b, math::ExpOp::create(b, Value(0 - p.x * p.x)));
  return {p.gradient * bell * (2 * std::numbers::inv_sqrtpi)};
}

// At a tie the second operand is taken, so max(x, 0) has no slope at 0.
constexpr Rule kRules[] = {
    {"arith.addf",
     [](const Point &p) -> Exprs { return {p.gradient, p.gradient}; }},
    {"arith.subf",
     [](const Point &p) -> Exprs { return {p.gradient, 0 - p.gradient}; }},
    {"arith.mulf",
     [](const Point &p) -> Exprs {
       return {p.gradient * p.y, p.gradient * p.x};
     }},
    {"arith.divf",
     [](const Point &p) -> Exprs {
       return {p.gradient / p.y, (0 - p.gradient) * p.result / p.y};
     }},
    {"arith.negf", [](const Point &p) -> Exprs { return {0 - p.gradient}; }},
    {"arith.extf", [](const Point &p) -> Exprs { return {p.gradient}; }},
    {"arith.truncf", [](const Point &p) -> Exprs { return {p.gradient}; }},
    {"arith.maximumf", [](const Point &p) { return p.choose(p.x > p.y); }},
    {"arith.maxnumf", [](const Point &p) { return p.choose(p.x > p.y); }},
    {"arith.minimumf", [](const Point &p) { return p.choose(p.x < p.y); }},
    {"arith.minnumf", [](const Point &p) { return p.choose(p.x < p.y); }},
    {"arith.select",
     [](const Point &p) -> Exprs {
       Exprs sides = p.choose(p.x);
       return {{}, sides[0], sides[1]};
     }},
    {"math.exp",
     [](const Point &p) -> Exprs { return {p.gradient * p.result}; }},
    {"math.tanh",
     [](const Point &p) -> Exprs {
       return {p.gradient * (1 - p.result * p.result)};
     }},
    {"math.erf", pullErf},
};

static const Rule *findRule(Operation &op) {
  const Rule *rule = llvm::find_if(kRules, [&](const Rule &one) {
    return one.op == op.getName().getStringRef();
  });
  return rule == std::end(kRules) ? nullptr : rule;
}

static bool givesFloat(Operation &op) {
  return op.getNumOperands() != 0 &&
         llvm::any_of(op.getResultTypes(), llvm::IsaPred<FloatType>);
}

/// Runs `body` on `values`, and gives the gradient of its argument `wanted`.
static Expr pullBody(TensorBuilder &b, Block &body, IRMapping &values,
                     Value wanted, Expr gradient) {
  for (Operation &op : body.without_terminator())
    b.clone(op, values);
  auto get = [&](ValueRange range, size_t index) {
    Expr value(b, index < range.size() ? values.lookupOrDefault(range[index])
                                       : Value());
    return value && isa<FloatType>(value.getType()) ? value.toFloat() : value;
  };
  DenseMap<Value, Expr> gradients = {
      {body.getTerminator()->getOperand(0), gradient}};
  for (Operation &op : llvm::reverse(body.without_terminator())) {
    Expr own = givesFloat(op) ? gradients.lookup(op.getResult(0)) : Expr();
    if (!own)
      continue;
    ValueRange in = op.getOperands();
    for (auto [operand, term] : llvm::zip_equal(
             in, findRule(op)->pull(
                     {get(in, 0), get(in, 1), get(op.getResults(), 0), own})))
      if (Expr &sum = gradients[operand]; term)
        sum = sum ? sum + term : term;
  }
  return gradients.lookup(wanted) ? gradients.lookup(wanted) : gradient.like(0);
}

/// The forward pass would have to save them. One that bounds a loop stays.
static void dropUnreadInputs(linalg::GenericOp op) {
  for (unsigned index :
       llvm::reverse(llvm::seq<unsigned>(1, op.getNumDpsInputs()))) {
    SmallVector<AffineMap> maps = op.getIndexingMapsArray();
    maps.erase(maps.begin() + index);
    if (!op.getBlock()->getArgument(index).use_empty() ||
        !inversePermutation(concatAffineMaps(maps, op.getContext())))
      continue;
    op.getBlock()->eraseArgument(index);
    op.getInputsMutable().erase(index);
    op.setIndexingMapsAttr(Builder(op).getAffineMapArrayAttr(maps));
  }
}

/// Whether `op` only adds to its output, wherever it reduces.
static bool isMapOrSum(linalg::LinalgOp op) {
  SmallVector<Operation *> combiners;
  return op.getNumReductionLoops() == 0 ||
         (matchReduction(op.getRegionOutputArgs(), 0, combiners) &&
          combiners.size() == 1 && isa<arith::AddFOp>(combiners[0]));
}

static LogicalResult checkOp(linalg::LinalgOp op) {
  auto refuse = [&] { return op->emitOpError("has no gradient: "); };
  if (op.getNumDpsInits() != 1 || op.hasIndexSemantics() || !isMapOrSum(op))
    return refuse() << "it must be elementwise or a sum, with one result and "
                       "no linalg.index";
  for (OpOperand &operand : op->getOpOperands()) {
    AffineMap map = op.getMatchingIndexingMap(&operand);
    bool isPlain = map.isProjectedPermutation(/*allowZeroInResults=*/true);
    for (auto [index, size] :
         llvm::zip_equal(map.getResults(), op.getShape(&operand)))
      isPlain &= isa<AffineDimExpr>(index) || size == 1;
    if (!isPlain || getElementTypeOrSelf(operand.get()).isF64())
      return refuse() << "operand " << operand.getOperandNumber()
                      << " must have at most 32 bits, and each of its "
                         "dimensions a loop or a size of 1";
  }
  for (Operation &nested : *op.getBlock())
    if (givesFloat(nested) && !findRule(nested))
      return nested.emitOpError("has no gradient; those that have one are ")
             << llvm::join(llvm::map_range(kRules,
                                           [](const Rule &rule) {
                                             return StringRef(rule.op);
                                           }),
                           ", ");
  return success();
}

namespace {
/// A tensor as an op's loops see it: without the sizes of 1 that no loop has.
struct View {
  View(TensorBuilder &b, Value tensor, ArrayRef<AffineExpr> indices,
       Value element)
      : tensor(tensor), element(element), indexed{tensor, {}} {
    groups.emplace_back();
    for (auto [dimension, index] : llvm::enumerate(indices)) {
      if (auto loop = dyn_cast<AffineDimExpr>(index)) {
        if (!indexed.loops.empty())
          groups.emplace_back();
        indexed.loops.push_back(loop.getPosition());
      }
      groups.back().push_back(static_cast<int64_t>(dimension));
    }
    groups.truncate(indexed.loops.size());
    if (groups.size() < indices.size())
      indexed.tensor = tensor::CollapseShapeOp::create(b, tensor, groups);
  }

  Value restore(TensorBuilder &b, Value seen) const {
    return indexed.tensor == tensor ? seen
                                    : b.expand(seen, groups, b.sizes(tensor));
  }

  Value tensor;
  /// What the op's body calls one of its elements.
  Value element;
  Indexed indexed;
  SmallVector<ReassociationIndices> groups;
};
} // namespace

/// All tensors that the body reads. A scalar that needs a gradient must come
/// from a tensor of rank 0, and the others go into `scalars`.
static FailureOr<SmallVector<View, 0>> findReads(TensorBuilder &b,
                                                 const Tape &tape,
                                                 linalg::LinalgOp op,
                                                 IRMapping &scalars) {
  SmallVector<View, 0> reads;
  bool isKnown = true;
  auto addScalar = [&](Value scalar, Value element) {
    auto extract = scalar.getDefiningOp<tensor::ExtractOp>();
    if (!tape.isActive(scalar))
      scalars.map(element, scalar);
    else if (extract && extract.getIndices().empty())
      reads.emplace_back(b, extract.getTensor(), ArrayRef<AffineExpr>(),
                         element);
    else
      isKnown = false;
  };
  for (OpOperand &operand : op->getOpOperands()) {
    Value element = op.getMatchingBlockArgument(&operand);
    if (op.isScalar(&operand))
      addScalar(operand.get(), element);
    else if (!element.use_empty() || op.getNumReductionLoops() != 0)
      reads.emplace_back(b, operand.get(),
                         op.getMatchingIndexingMap(&operand).getResults(),
                         element);
  }
  llvm::SetVector<Value> captured;
  getUsedValuesDefinedAbove(op->getRegions(), captured);
  for (Value value : captured)
    addScalar(value, value);
  if (!isKnown)
    return op->emitOpError(
        "has no gradient: it gathers elements of a tensor that needs one");
  return reads;
}

LogicalResult training::pullElementwise(TensorBuilder &b, Tape &tape,
                                        linalg::LinalgOp op, Value gradient) {
  IRMapping scalars;
  if (failed(checkOp(op)))
    return failure();
  FailureOr<SmallVector<View, 0>> reads = findReads(b, tape, op, scalars);
  if (failed(reads))
    return failure();
  OpOperand *start = op.getDpsInitOperand(0);
  SmallVector<Indexed> inputs = {
      View(b, gradient, op.getMatchingIndexingMap(start).getResults(), Value())
          .indexed};
  for (const View &read : *reads)
    inputs.push_back(read.indexed);

  for (const View &read : *reads) {
    if (!tape.isActive(read.tensor))
      continue;
    if (op.getNumReductionLoops() != 0 &&
        read.element == op.getMatchingBlockArgument(start)) {
      tape.accumulate(b, read.tensor, gradient);
      continue;
    }
    // A broadcast operand sums its terms.
    bool isSum = read.indexed.loops.size() != op.getNumLoops();
    Type element =
        isSum ? b.getF32Type() : typeOf(read.tensor).getElementType();
    Value output = b.empty(b.sizes(read.indexed.tensor), element);
    auto body = [&](ValueRange, ValueRange in) -> Value {
      IRMapping values = scalars;
      for (auto [other, value] : llvm::zip(*reads, in.drop_front()))
        values.map(other.element, value);
      Expr term = pullBody(b, *op.getBlock(), values, read.element,
                           Expr(b, in[0]).toFloat());
      return isSum ? term + Expr(b, in.back()) : b.castFloat(term, element);
    };
    Value pulled = b.generic(
        inputs, {isSum ? b.clear(output) : output, read.indexed.loops}, body);
    dropUnreadInputs(pulled.getDefiningOp<linalg::GenericOp>());
    tape.accumulate(b, read.tensor, read.restore(b, pulled));
  }
  return success();
}
