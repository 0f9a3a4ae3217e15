//===- KroneckerPlan.cpp - Two products, chained in registers -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "KroneckerPlan.h"
#include "Chunks.h"

#include "quantir/Codegen/Numerics.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::device;

/// Shared memory for finding a row's amax.
constexpr int64_t kReservedBytes = 64;

static FragmentLayout transpose(FragmentLayout layout) {
  for (FragmentLayout::Digit &digit :
       llvm::concat<FragmentLayout::Digit>(layout.lanes, layout.values))
    std::swap(digit.stride.row, digit.stride.column);
  return layout;
}

static bool chains(const TurnedInstruction &unit) {
  int64_t adjacent = unit.result.countAdjacent();
  auto sharesRows = [&](int64_t lane) {
    return unit.factor.ofLane(lane) == unit.data.ofLane(lane) &&
           unit.result.ofLane(lane).row == unit.data.ofLane(lane).row;
  };
  // A lane has one run of sums for each fragment that they become.
  auto isInRun = [&](int64_t value) {
    return unit.result.ofValue(value) ==
           Position{value / adjacent * unit.columns, value % adjacent};
  };
  return llvm::all_of(llvm::seq(unit.result.countLanes()), sharesRows) &&
         llvm::all_of(llvm::seq(unit.result.countValues()), isInRun) &&
         unit.data.countValues() * unit.columns == unit.k * adjacent &&
         unit.k % unit.rows == 0 && KroneckerPlan::kStrip % unit.k == 0;
}

std::optional<TurnedInstruction>
TurnedInstruction::create(const MatrixInstruction &instruction,
                          Element element) {
  if (!instruction.emit ||
      llvm::none_of(instruction.a, [&](const auto &operand) {
        return operand.element == element;
      }))
    return std::nullopt;
  const FragmentLayout &a = instruction.getOperand(true, element).layout;
  const FragmentLayout &b = instruction.getOperand(false, element).layout;
  for (const TurnedInstruction &unit :
       {TurnedInstruction{&instruction, element, false, a, b,
                          instruction.result, instruction.m, instruction.n,
                          instruction.k},
        TurnedInstruction{&instruction, element, true, b, a,
                          transpose(instruction.result), instruction.n,
                          instruction.m, instruction.k}})
    if (chains(unit))
      return unit;
  return std::nullopt;
}

Expr TurnedInstruction::multiply(Emitter &e, Expr factor, Expr data,
                                 Expr sums) const {
  if (isSwapped)
    std::swap(factor, data);
  return instruction->emit(e, {element, factor}, {element, data}, sums);
}

llvm::Expected<KroneckerPlan> KroneckerPlan::create(KroneckerQuantOp op,
                                                    const Chip &chip,
                                                    const Vendor &vendor) {
  Element element = getElementOf(op.getInput());
  StringRef name = infoOf(element).name;
  std::optional<TurnedInstruction> unit;
  for (const MatrixInstruction &instruction : vendor.instructions)
    if (!unit && llvm::is_contained(instruction.chips, chip.name))
      unit = TurnedInstruction::create(instruction, element);
  if (!unit)
    return llvm::createStringError("the input is " + name +
                                   ", but must be bf16 or fp16");
  // A bf16 has the range of an f32, so a few of them add up to any float.
  for (auto [side, factor] :
       {std::pair("left", op.getLeft()), std::pair("right", op.getRight())})
    if (element != Element::BF16 && getElementOf(factor) != element)
      return llvm::createStringError(
          llvm::formatv("the {0} factor is {1}, but must be {2} like the input",
                        side, infoOf(getElementOf(factor)).name, name));
  auto describe = [&](TypedValue<RankedTensorType> factor, int64_t multiple) {
    int64_t size = factor.getType().getDimSize(0);
    return PackedFactor{
        size, llvm::divideCeilSigned(size, multiple) * multiple,
        llvm::divideCeil(infoOf(getElementOf(factor)).mantissaBits + 1,
                         infoOf(element).mantissaBits + 1)};
  };

  KroneckerPlan plan = {*unit, describe(op.getLeft(), unit->k),
                        describe(op.getRight(), kStrip), vendor.bankBytes};
  // Narrower panels need less padding, but meet in the banks.
  int64_t room = chip.sharedBytes;
  while (plan.getSharedBytes() > room && plan.bankBytes > 2 * kStrip)
    plan.bankBytes /= 2;
  if (plan.getSharedBytes() > room)
    return llvm::createStringError(llvm::formatv(
        "a row takes {0} bytes of shared memory, but must take at most {1}",
        plan.getSharedBytes(), room));
  return plan;
}

SharedTile KroneckerPlan::getInputTile(Expr base) const {
  uint64_t bytes = right.padded * 2;
  bytes = std::min(llvm::PowerOf2Ceil(bytes), llvm::alignTo(bytes, bankBytes));
  return {base, left.size, static_cast<int64_t>(bytes), bankBytes};
}

SharedTile KroneckerPlan::getResultTile(Expr base) const {
  return {base, llvm::divideCeilSigned(countElements() * 2, bankBytes),
          bankBytes, bankBytes};
}

int64_t KroneckerPlan::getSharedBytes() const {
  SharedTile input = getInputTile({}), result = getResultTile({});
  // The last fragment may reach past the last row.
  int64_t overhang = -left.size & (unit.columns - 1);
  return std::max(input.rows * input.rowBytes +
                      overhang * input.getPanelWidth(),
                  result.rows * result.rowBytes + kReservedBytes);
}

Exprs KroneckerPlan::loadFactor(Emitter &e, const PackedFactor &factor,
                                Expr packed, Expr tile, Expr step,
                                Expr lane) const {
  int64_t bytes = unit.factor.countValues() * 2;
  Expr fragment = tile * (factor.padded / unit.k) + step;
  Expr first = packed + (lane * bytes).zext(64) +
               fragment.zext(64) * (unit.factor.countLanes() * bytes);
  return llvm::map_to_vector(llvm::seq(factor.terms), [&](int64_t term) {
    Expr start = first + term * factor.getBytes() / factor.terms;
    return loadUnits(e, bytes, std::min<int64_t>(bytes, 16),
                     [&](int64_t offset) { return start + offset; });
  });
}

/// The codes of `terms` numbers of type `to` that add up to `code`.
static Exprs splitNumber(Element from, Element to, int64_t terms, Expr code) {
  if (from == to)
    return {code};
  Exprs codes;
  for (Expr rest = emitDecode(from, code); std::ssize(codes) < terms;) {
    codes.push_back(rest.asInt() >> 16);
    rest = rest - emitDecode(Element::BF16, codes.back());
  }
  return codes;
}

/// `locate` gives the row and column in `source` for a lane's value, from the
/// row of the instruction that it is in and the first K of its step.
static void packFactor(
    Launcher &launcher, StringRef name, const TurnedInstruction &unit,
    const DenseRows &source, const PackedFactor &factor, Expr packed,
    function_ref<std::pair<Expr, Expr>(Expr lane, Position, Expr row, Expr k)>
        locate) {
  Emitter &e = launcher.getEmitter();
  int64_t lanes = unit.factor.countLanes();
  int64_t values = unit.factor.countValues();
  int64_t steps = factor.padded / unit.k;
  int64_t perTerm = factor.padded * factor.padded;
  launcher.forEach(name, e.i64(perTerm / values), [&](Expr thread) {
    Expr lane = thread.zext(32) % lanes;
    Expr fragment = thread.zext(32) / lanes;
    Expr firstRow =
        fragment / steps * unit.rows + unit.factor.ofLane(lane).first;
    Expr size = source.columns.zext(32);
    for (int64_t value = 0; value < values; ++value) {
      Position at = unit.factor.ofValue(value);
      auto [row, column] =
          locate(lane, at, firstRow + at.row, fragment % steps * unit.k);
      Expr exists = (row < size) & (column < size);
      Expr code = loadCode(e, source.element, source.base,
                           select(exists, row * size + column, e.i32(0)));
      Expr index = thread * values + value;
      for (Expr term : splitNumber(source.element, unit.element, factor.terms,
                                   select(exists, code, e.i32(0)))) {
        storeCode(e, unit.element, packed, index, term);
        index = index + perTerm;
      }
    }
  });
}

Values KroneckerPlan::packFactors(KernelBuilder &builder,
                                  KroneckerQuantOp op) const {
  int64_t adjacent = unit.result.countAdjacent();
  // Each K meets the row of X that the lane's sums put there.
  auto inLeft = [&](Expr lane, Position at, Expr row, Expr k) {
    int64_t value = 0;
    while (unit.data.ofValue(value).column != at.column)
      ++value;
    return std::pair(k + unit.result.ofLane(lane).second +
                         (value / adjacent * unit.columns + value % adjacent),
                     row);
  };
  // A lane's runs of results, one from each fragment, become neighbours.
  auto inRight = [&](Expr lane, Position at, Expr row, Expr k) {
    Expr run = row % unit.columns / adjacent * (kStrip / unit.columns) +
               row % kStrip / unit.columns;
    return std::pair(k + unit.factor.ofLane(lane).second + at.column,
                     row / kStrip * kStrip + run * adjacent + row % adjacent);
  };

  Emitter host(builder.getLoc(), builder);
  auto allocate = [&](const PackedFactor &factor) {
    return builder.emptyBytes(host.i64(factor.getBytes()));
  };
  return launchStep(builder, "factors", {op.getLeft(), op.getRight()},
                    {allocate(left), allocate(right)},
                    [&](Launcher &launcher, const StepArguments &arguments) {
                      Emitter &e = launcher.getEmitter();
                      DenseRows first(e, arguments.lookup(op.getLeft()));
                      DenseRows second(e, arguments.lookup(op.getRight()));
                      packFactor(launcher, "left", unit, first, left,
                                 e.address(arguments.output(0)), inLeft);
                      packFactor(launcher, "right", unit, second, right,
                                 e.address(arguments.output(1)), inRight);
                    });
}
