//===- Elementwise.cpp - The gradients of elementwise linalg ops ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tape.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/IRMapping.h"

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

/// The forward pass would have to save them. The gradient bounds every loop.
static void dropUnreadInputs(linalg::GenericOp op) {
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  for (unsigned index :
       llvm::reverse(llvm::seq<unsigned>(1, op.getNumDpsInputs())))
    if (op.getBlock()->getArgument(index).use_empty()) {
      op.getBlock()->eraseArgument(index);
      op.getInputsMutable().erase(index);
      maps.erase(maps.begin() + index);
    }
  op.setIndexingMapsAttr(Builder(op).getAffineMapArrayAttr(maps));
}

LogicalResult training::pullElementwise(TensorBuilder &b, Tape &tape,
                                        linalg::LinalgOp op, Value gradient) {
  auto isPlain = [&](OpOperand &operand) {
    return isa<RankedTensorType>(operand.get().getType()) &&
           !getElementTypeOrSelf(operand.get()).isF64() &&
           op.getMatchingIndexingMap(&operand).isProjectedPermutation();
  };
  if (op.getNumDpsInits() != 1 || op.getNumReductionLoops() != 0 ||
      op.hasIndexSemantics() || !llvm::all_of(op->getOpOperands(), isPlain))
    return op->emitOpError("has no gradient: it must be elementwise over "
                           "tensors of up to 32 bits");
  for (Operation &nested : *op.getBlock())
    if (givesFloat(nested) && !findRule(nested))
      return nested.emitOpError("has no gradient; those that have one are ")
             << llvm::join(llvm::map_range(kRules,
                                           [](const Rule &rule) {
                                             return StringRef(rule.op);
                                           }),
                           ", ");

  auto getLoops = [&](OpOperand &operand) {
    return llvm::map_to_vector(op.getMatchingIndexingMap(&operand).getResults(),
                               [](AffineExpr loop) {
                                 return cast<AffineDimExpr>(loop).getPosition();
                               });
  };
  SmallVector<Indexed> inputs = {
      {gradient, getLoops(*op.getDpsInitOperand(0))}};
  SmallVector<OpOperand *> read;
  for (OpOperand &operand : op->getOpOperands())
    if (op.payloadUsesValueFromOperand(&operand)) {
      read.push_back(&operand);
      inputs.push_back({operand.get(), getLoops(operand)});
    }
  for (OpOperand *operand : read) {
    if (!tape.isActive(operand->get()))
      continue;
    // A broadcast operand sums its terms.
    bool isSum = rankOf(operand->get()) != op.getNumLoops();
    Type element =
        isSum ? b.getF32Type() : typeOf(operand->get()).getElementType();
    Value output = b.empty(b.sizes(operand->get()), element);
    auto body = [&](ValueRange, ValueRange in) -> Value {
      IRMapping values;
      for (auto [other, value] : llvm::zip(read, in.drop_front()))
        values.map(op.getMatchingBlockArgument(other), value);
      Expr term = pullBody(b, *op.getBlock(), values,
                           op.getMatchingBlockArgument(operand),
                           Expr(b, in[0]).toFloat());
      return isSum ? term + Expr(b, in.back()) : b.castFloat(term, element);
    };
    Value pulled = b.generic(
        inputs, {isSum ? b.clear(output) : output, getLoops(*operand)}, body);
    dropUnreadInputs(pulled.getDefiningOp<linalg::GenericOp>());
    tape.accumulate(b, operand->get(), pulled);
  }
  return success();
}
