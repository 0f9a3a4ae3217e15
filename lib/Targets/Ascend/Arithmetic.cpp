//===- Arithmetic.cpp - Upstream arithmetic as vector ops -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// Only ops that both chips run as vector instructions come out of here: their
// lanes are i32, f32 or masks. The vendor's tools would take more, but turn
// them into scalar loops or into calls that its library lacks.

#include "Tiles.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/InferIntRangeInterface.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::ascend;
using hivm::CompareMode;
using hivm::RoundMode;

/// How many ops back the range of an integer is traced.
constexpr int kRangeDepth = 6;

static Type withElement(Type tile, Type element) {
  return cast<RankedTensorType>(tile).clone(element);
}

/// Emits an elementwise op whose result has the type `tile`.
template <typename Op, typename... Attributes>
static Expr emit(ImplicitLocOpBuilder &builder, Type tile,
                 ArrayRef<Value> sources, Attributes... attributes) {
  Value empty = tensor::EmptyOp::create(builder, tile, ValueRange());
  return {builder,
          Op::create(builder, tile, sources, empty, Value(), attributes...)};
}

/// The next type on a way of casts that both chips have.
static Type getNextType(Builder &builder, Type from, Type to) {
  if (from.isInteger(8))
    return builder.getF16Type();
  if (from.isF32())
    return to.isInteger(8)    ? builder.getF16Type()
           : to.isInteger(16) ? Type(builder.getI32Type())
                              : to;
  bool isDirect = from.isF16() ? to.isInteger(8) || to.isInteger(32)
                               : from.isInteger(32) && to.isInteger(16);
  return isDirect ? to : builder.getF32Type();
}

static Expr emitCast(Expr tile, Type element, RoundMode mode) {
  return emit<hivm::VCastOp>(tile.getBuilder(),
                             withElement(tile.getType(), element), Value(tile),
                             mode, hivm::Sign::Signed);
}

Expr ascend::convert(Expr tile, Type element, RoundMode mode) {
  if (auto widening = Value(tile).getDefiningOp<arith::ExtFOp>();
      widening && getElementTypeOrSelf(widening.getIn()) == element)
    return {tile.getBuilder(), widening.getIn()};
  bool mayHaveFraction = tile.getElementType().isFloat();
  while (tile.getElementType() != element) {
    Type from = tile.getElementType();
    Type next = getNextType(tile.getBuilder(), from, element);
    // The way through f16 must not round first.
    if (mayHaveFraction && from.isF32() && element.isInteger(8))
      tile = emitCast(tile, from, mode);
    bool rounds = from.isFloat() && next.isInteger();
    tile = emitCast(tile, next, rounds ? mode : RoundMode::Rint);
  }
  return tile;
}

static ConstantIntRanges getRange(Value value, int depth = kRangeDepth) {
  auto range = ConstantIntRanges::maxRange(
      ConstantIntRanges::getStorageBitwidth(value.getType()));
  auto op = value.getDefiningOp<InferIntRangeInterface>();
  if (!op || depth == 0 || !llvm::all_of(op->getOperands(), [](Value operand) {
        return getElementTypeOrSelf(operand).isInteger();
      }))
    return range;
  op.inferResultRanges(
      llvm::map_to_vector(
          op->getOperands(),
          [&](Value operand) { return getRange(operand, depth - 1); }),
      [&](Value, const ConstantIntRanges &inferred) { range = inferred; });
  return range;
}

static std::optional<int64_t> getSplatInteger(Value tile) {
  APInt number;
  if (!matchPattern(tile, m_ConstantInt(&number)))
    return std::nullopt;
  return number.getSExtValue();
}

static bool isMask(Value tile) {
  return getElementTypeOrSelf(tile).isInteger(1);
}

namespace {
/// Rewrites one op. Each rule gives vector ops or simpler upstream ones, which
/// are rewritten in turn. Users go first, so operands are still as written.
class Lowering {
public:
  using Rule = Expr (Lowering::*)();

  Lowering(Operation *op, const Spec &spec)
      : e(op->getLoc(), op), op(op), type(op->getResult(0).getType()),
        element(getElementTypeOrSelf(type)), spec(spec) {}

  static Rule findRule(Operation *op);
  Value run(Rule rule) {
    return (this->*(isNarrow() ? &Lowering::widen : rule))();
  }

private:
  Expr operand(unsigned index) { return e.wrap(op->getOperand(index)); }
  /// The scalar in every lane of `tile`, or else `tile`.
  Value preferScalar(Value tile);
  Expr fill(Value scalar, Type tile) {
    return e.wrap(tensor::SplatOp::create(e, tile, scalar, ValueRange()));
  }
  Expr invert(Expr bits) {
    return emit<hivm::VNotOp>(e, bits.getType(), Value(bits));
  }
  Expr compare(CompareMode mode, Value lhs, Value rhs);

  bool isNarrow() const;
  Expr widen();

  template <typename Op>
  Expr onTiles() {
    return emit<Op>(e, type, llvm::to_vector(op->getOperands()));
  }
  template <typename Op>
  Expr withScalar() {
    Value lhs = operand(0), rhs = operand(1);
    if (op->hasTrait<OpTrait::IsCommutative>() &&
        lhs.getDefiningOp<tensor::SplatOp>())
      std::swap(lhs, rhs);
    return emit<Op>(e, type, {lhs, preferScalar(rhs)});
  }
  template <RoundMode Mode>
  Expr round() {
    return emitCast(operand(0), element, Mode);
  }
  template <typename Op>
  Expr ignoreNan() {
    Expr a = operand(0), b = operand(1);
    Expr both = e.wrap(Op::create(e, Value(a), Value(b)));
    return select(eq(a, a), select(eq(b, b), both, a), b);
  }
  Expr splat();
  Expr bitcast() {
    return e.wrap(hivm::BitcastOp::create(e, type, operand(0)));
  }
  Expr changeType();
  Expr divide() {
    // Without `isHP`, ascend950 does not round the quotient correctly.
    return emit<hivm::VDivOp>(e, type, {operand(0), operand(1)},
                              spec.isA5 ? e.getBoolAttr(true) : BoolAttr());
  }
  Expr negate() { return operand(0) * -1.0; }
  Expr absolute() { return max(operand(0), operand(0) * -1); }
  Expr inverseRoot() {
    return 1.0 / e.wrap(math::SqrtOp::create(e, Value(operand(0))));
  }
  Expr approximate() { return expandMath(e, op); }
  Expr multiplyAdd() { return operand(0) * operand(1) + operand(2); }
  Expr copySign() {
    return (emitSignless(operand(0)) | (operand(1).asInt() & INT32_MIN))
        .asFloat();
  }
  static Expr emitSignless(Expr number) { return number.asInt() & INT32_MAX; }
  Expr bitAnd();
  Expr bitXor();
  Expr shift();
  Expr compareIntegers();
  Expr compareFloats();
  Expr choose();

  Emitter e;
  Operation *op;
  Type type;
  Type element;
  const Spec &spec;
};
} // namespace

Lowering::Rule Lowering::findRule(Operation *op) {
  using L = Lowering;
  static const llvm::StringMap<Rule> rules = {
      {"arith.addf", &L::withScalar<hivm::VAddOp>},
      {"arith.addi", &L::withScalar<hivm::VAddOp>},
      {"arith.andi", &L::bitAnd},
      {"arith.bitcast", &L::bitcast},
      {"arith.cmpf", &L::compareFloats},
      {"arith.cmpi", &L::compareIntegers},
      {"arith.constant", &L::splat},
      {"arith.divf", &L::divide},
      {"arith.extf", &L::changeType},
      {"arith.extsi", &L::changeType},
      {"arith.extui", &L::changeType},
      {"arith.fptosi", &L::changeType},
      {"arith.maximumf", &L::withScalar<hivm::VMaxOp>},
      {"arith.maxnumf", &L::ignoreNan<arith::MaximumFOp>},
      {"arith.maxsi", &L::withScalar<hivm::VMaxOp>},
      {"arith.minimumf", &L::withScalar<hivm::VMinOp>},
      {"arith.minnumf", &L::ignoreNan<arith::MinimumFOp>},
      {"arith.minsi", &L::withScalar<hivm::VMinOp>},
      {"arith.mulf", &L::withScalar<hivm::VMulOp>},
      {"arith.muli", &L::withScalar<hivm::VMulOp>},
      {"arith.negf", &L::negate},
      {"arith.ori", &L::onTiles<hivm::VOrOp>},
      {"arith.select", &L::choose},
      {"arith.shli", &L::shift},
      {"arith.shrsi", &L::shift},
      {"arith.shrui", &L::shift},
      {"arith.sitofp", &L::changeType},
      {"arith.subf", &L::withScalar<hivm::VSubOp>},
      {"arith.subi", &L::withScalar<hivm::VSubOp>},
      {"arith.truncf", &L::changeType},
      {"arith.trunci", &L::changeType},
      {"arith.uitofp", &L::changeType},
      {"arith.xori", &L::bitXor},
      {"math.absf", &L::onTiles<hivm::VAbsOp>},
      {"math.absi", &L::absolute},
      {"math.ceil", &L::round<RoundMode::Ceil>},
      {"math.copysign", &L::copySign},
      {"math.erf", &L::approximate},
      {"math.exp", &L::onTiles<hivm::VExpOp>},
      {"math.floor", &L::round<RoundMode::Floor>},
      {"math.fma", &L::multiplyAdd},
      {"math.log", &L::onTiles<hivm::VLnOp>},
      {"math.round", &L::round<RoundMode::Round>},
      {"math.roundeven", &L::round<RoundMode::Rint>},
      {"math.rsqrt", &L::inverseRoot},
      {"math.sqrt", &L::onTiles<hivm::VSqrtOp>},
      {"math.tanh", &L::approximate},
      {"math.trunc", &L::round<RoundMode::Trunc>},
      {"tensor.splat", &L::splat}};
  return rules.lookup(op->getName().getStringRef());
}

Value Lowering::preferScalar(Value tile) {
  if (auto splat = tile.getDefiningOp<tensor::SplatOp>())
    return splat.getInput();
  if (SplatElementsAttr splat; matchPattern(tile, m_Constant(&splat)))
    return arith::ConstantOp::create(e, splat.getSplatValue<TypedAttr>());
  return tile;
}

static bool isNarrowTile(Type type) {
  unsigned bits = getElementTypeOrSelf(type).getIntOrFloatBitWidth();
  return isa<TensorType>(type) && bits > 1 && bits < 32;
}

bool Lowering::isNarrow() const {
  return !isa<CastOpInterface, tensor::SplatOp>(op) &&
         llvm::any_of(op->getOperandTypes(), isNarrowTile);
}

/// Computes in 32 bits and rounds or wraps the result.
Expr Lowering::widen() {
  SmallVector<Value> operands;
  for (Value value : op->getOperands()) {
    Expr tile = e.wrap(value);
    if (isNarrowTile(tile.getType()))
      tile = tile.getElementType().isFloat() ? tile.toFloat()
             : isa<arith::ShRUIOp>(op)       ? tile.zext(32)
                                             : tile.sext(32);
    operands.push_back(tile);
  }
  Operation *wide = e.clone(*op);
  wide->setOperands(operands);
  if (!isNarrowTile(type))
    return e.wrap(wide->getResult(0));
  wide->getResult(0).setType(operands.back().getType());
  Expr result = e.wrap(wide->getResult(0));
  return element.isFloat() ? convert(result, element)
                           : result.zext(element.getIntOrFloatBitWidth());
}

Expr Lowering::splat() {
  Expr scalar = e.wrap(preferScalar(op->getResult(0)));
  // Masks are packed bits, which a broadcast may write past.
  if (isMask(scalar))
    return compare(CompareMode::NE,
                   fill(scalar.zext(32), withElement(type, e.getI32Type())),
                   e.i32(0));
  Value empty = tensor::EmptyOp::create(e, type, ValueRange());
  return e.wrap(
      hivm::VBrcOp::create(e, type, scalar, empty, ArrayRef<int64_t>()));
}

Expr Lowering::changeType() {
  Expr tile = operand(0);
  bool isUnsigned = isa<arith::ExtUIOp, arith::UIToFPOp>(op);
  unsigned from = tile.getElementType().getIntOrFloatBitWidth();
  unsigned to = element.getIntOrFloatBitWidth();
  if (from == 1) {
    Expr zero = e.zero(type);
    return select(tile, zero.like(isUnsigned ? 1 : -1), zero);
  }
  if (isa<arith::TruncIOp>(op)) {
    ConstantIntRanges range = getRange(tile);
    if (to == 1)
      return ne(tile.sext(32) << 31, 0);
    if (!range.smin().isSignedIntN(to) || !range.smax().isSignedIntN(to))
      tile = ashr(tile.sext(32) << (32 - to), 32 - to);
  } else if (isUnsigned && from < 32) {
    tile = convert(tile, e.getI32Type()) & ((1 << from) - 1);
  } else if (isUnsigned) {
    // Both halves are exact, so only their sum rounds.
    tile = (tile >> 16).toFloat() * 65536.0 + (tile & 0xFFFF).toFloat();
  }
  return convert(tile, element,
                 isa<arith::FPToSIOp>(op) ? RoundMode::Trunc : RoundMode::Rint);
}

Expr Lowering::bitAnd() {
  Value bits = operand(0);
  // A mask that drops the bits shifted in makes a shift's own needless.
  if (auto shift = bits.getDefiningOp<arith::ShRUIOp>()) {
    std::optional<int64_t> mask = getSplatInteger(operand(1));
    std::optional<int64_t> count = getSplatInteger(shift.getRhs());
    if (mask && count && llvm::isUIntN(32 - *count, *mask))
      bits = ashr(e.wrap(shift.getLhs()), *count);
  }
  return emit<hivm::VAndOp>(e, type, {bits, operand(1)});
}

Expr Lowering::bitXor() {
  if (getSplatInteger(operand(1)) == -1)
    return invert(operand(0));
  Expr either = operand(0) | operand(1);
  return either & invert(operand(0) & operand(1));
}

Expr Lowering::shift() {
  Expr bits = operand(0), count = operand(1);
  std::optional<int64_t> constant = getSplatInteger(count);
  if (!constant) {
    // ascend910b shifts all lanes alike, so take the count a bit at a time.
    for (int bit = 0; bit < 5; ++bit) {
      Value step = count.like(1 << bit);
      Expr isSet = ne(ashr(count, bit) << 31, 0);
      Operation *shifted = e.clone(*op);
      shifted->setOperands({Value(bits), step});
      bits = select(isSet, e.wrap(shifted->getResult(0)), bits);
    }
    return bits;
  }
  if (isa<arith::ShLIOp>(op))
    return withScalar<hivm::VShLOp>();
  // The vector unit always shifts the sign in.
  Expr shifted = emit<hivm::VShROp>(e, type, {bits, e.i32(*constant)},
                                    e.getBoolAttr(false));
  if (isa<arith::ShRSIOp>(op) || getRange(bits).smin().isNonNegative())
    return shifted;
  return shifted & (UINT32_MAX >> (*constant & 31));
}

Expr Lowering::compare(CompareMode mode, Value lhs, Value rhs) {
  Value empty = tensor::EmptyOp::create(e, type, ValueRange());
  return e.wrap(hivm::VCmpOp::create(
      e, type, ValueRange{lhs, preferScalar(rhs)}, empty, mode));
}

Expr Lowering::compareIntegers() {
  using enum arith::CmpIPredicate;
  arith::CmpIPredicate predicate = cast<arith::CmpIOp>(op).getPredicate();
  auto is = [&](auto... any) { return ((predicate == any) || ...); };
  Expr a = operand(0).sext(32), b = operand(1).sext(32);
  if (is(ult, ule, ugt, uge)) {
    a = a + INT32_MIN;
    b = b + INT32_MIN;
  }
  // ascend910b compares integers only for equality.
  bool isStrict = is(ne, slt, sgt, ult, ugt);
  if (!is(eq, ne))
    b = is(slt, sge, ult, uge) ? max(a, b) : min(a, b);
  return compare(isStrict ? CompareMode::NE : CompareMode::EQ, a, b);
}

Expr Lowering::compareFloats() {
  using enum arith::CmpFPredicate;
  struct Row {
    arith::CmpFPredicate predicate;
    arith::CmpFPredicate inverse;
    CompareMode mode;
  };
  constexpr std::array<Row, 5> kOrdered = {{{OEQ, UNE, CompareMode::EQ},
                                            {OLT, UGE, CompareMode::LT},
                                            {OLE, UGT, CompareMode::LE},
                                            {OGT, ULE, CompareMode::GT},
                                            {OGE, ULT, CompareMode::GE}}};
  arith::CmpFPredicate predicate = cast<arith::CmpFOp>(op).getPredicate();
  Expr a = operand(0), b = operand(1);
  for (const Row &row : kOrdered) {
    if (predicate == row.predicate)
      return compare(row.mode, a, b);
    if (predicate == row.inverse)
      return invert(compare(row.mode, a, b));
  }
  if (predicate == AlwaysTrue || predicate == AlwaysFalse)
    return e.zero(type).like(predicate == AlwaysTrue ? 1 : 0);
  Expr less = a < b;
  Expr holds = less | (predicate == ONE || predicate == UEQ ? a > b : a >= b);
  return predicate == ONE || predicate == ORD ? holds : invert(holds);
}

Expr Lowering::choose() {
  Expr mask = operand(0);
  if (!isa<TensorType>(mask.getType()))
    mask = fill(mask, withElement(type, e.getI1Type()));
  if (!element.isInteger(1))
    return emit<hivm::VSelOp>(
        e, type, {mask, preferScalar(operand(1)), preferScalar(operand(2))});
  Expr whenTrue = mask & operand(1);
  return whenTrue | (invert(mask) & operand(2));
}

bool ascend::hasVectorForm(Operation *op) {
  auto isLane = [](Type type) {
    return type.isF32() || type.isF16() || type.isBF16() ||
           (type.isSignlessInteger() &&
            llvm::is_contained({1U, 8U, 16U, 32U},
                               type.getIntOrFloatBitWidth()));
  };
  if (!Lowering::findRule(op) || !llvm::all_of(op->getOperandTypes(), isLane) ||
      !llvm::all_of(op->getResultTypes(), isLane))
    return false;
  return op->getNumOperands() != 2 || !isMask(op->getOperand(1)) ||
         isa<arith::AndIOp, arith::OrIOp, arith::XOrIOp, arith::CmpIOp>(op);
}

static void lowerBlock(Block &block, const Spec &spec) {
  for (Operation *op = block.empty() ? nullptr : &block.back(); op;) {
    for (Region &region : op->getRegions())
      for (Block &inner : region)
        lowerBlock(inner, spec);
    Lowering::Rule rule = Lowering::findRule(op);
    if (rule && !op->use_empty() && isa<TensorType>(op->getResultTypes()[0]))
      op->getResult(0).replaceAllUsesWith(Lowering(op, spec).run(rule));
    Operation *done = std::exchange(op, op->getPrevNode());
    if (isOpTriviallyDead(done))
      done->erase();
  }
}

void ascend::lowerArithmetic(func::FuncOp function, const Chip &chip) {
  lowerBlock(function.front(), getSpec(chip));
}
