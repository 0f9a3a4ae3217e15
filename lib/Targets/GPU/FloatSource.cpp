//===- FloatSource.cpp - The floats of a cast, stored or computed ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "FloatSource.h"
#include "Casts.h"
#include "Chunks.h"
#include "DeviceMath.h"
#include "Teams.h"

#include "quantir/Codegen/RowMath.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::device;

/// The registers that a thread fills with one tensor's loads at a time, where
/// it has other things to keep.
constexpr int64_t kBatchWords = 16;

FloatSource::FloatSource(Emitter &e, const StepArguments &arguments,
                         Value input, Operation *producer, Value sum)
    : input(e, arguments.lookup(input)),
      norm(dyn_cast_if_present<RmsNormOp>(producer)),
      swiglu(dyn_cast_if_present<SwigluOp>(producer)) {
  auto bind = [&](std::optional<DenseRows> &rows, Value memref) {
    if (memref)
      rows.emplace(e, memref);
  };
  if (swiglu)
    bind(second, arguments.lookup(swiglu.getUp()));
  if (norm) {
    bind(second, arguments.lookup(norm.getResidual()));
    bind(weight, arguments.lookup(norm.getWeight()));
    bind(bias, arguments.lookup(norm.getBias()));
    bind(this->sum, sum);
  }
}

FloatReader::FloatReader(const FloatSource &source, Workgroup &group,
                         const Traversal &traversal,
                         const Traversal::Share &share)
    : source(source), traversal(traversal), e(group.e),
      element(source.input.element), bits(infoOf(element).bits),
      width(traversal.patch.width) {
  // Even an empty row has a scale.
  held = e.choose(
      traversal.countChunks() > 0, [&] { return combineAll(share.spots); },
      [&] {
        return Exprs(share.spots.size(),
                     e.zero(e.intType(32, width * bits / 32)));
      });
  if (source.norm)
    normalizeRow(group, share);
}

Expr FloatReader::load(const std::optional<DenseRows> &rows, Expr row,
                       Expr column) const {
  if (!rows)
    return {};
  int64_t size = infoOf(rows->element).bits / 8;
  return ByteRows(*rows, traversal.multiple)
      .load(row, column * size, width * size);
}

FloatReader::Pair FloatReader::loadInputs(const Spot &spot) const {
  if (!source.swiglu || source.second)
    return {load(source.input, spot.row, spot.column),
            load(source.second, spot.row, spot.column)};
  if (SwigluOp(source.swiglu).getInterleaved())
    return {ByteRows(source.input, 2 * traversal.multiple)
                .load(spot.row, spot.column * (bits / 4), width * bits / 4),
            {}};
  DenseRows halves = source.input;
  halves.columns = halves.columns / 2;
  return {load(halves, spot.row * 2, spot.column),
          load(halves, spot.row * 2 + 1, spot.column)};
}

FloatReader::Pair FloatReader::loadWeights(const Spot &spot) const {
  return {load(source.weight, e.i64(0), spot.column),
          load(source.bias, e.i64(0), spot.column)};
}

Expr FloatReader::round(Expr numbers) const {
  return packCodes(roundResult(element, numbers), bits);
}

// What loads repeat there differs with their type, and so need not pair up.
Expr FloatReader::clearTail(const Spot &spot, Expr chunk) const {
  if (traversal.multiple % width == 0)
    return chunk;
  Expr present = min(traversal.countColumns() - spot.column, width);
  return keepBits(e, chunk, present.zext(32) * bits);
}

Expr FloatReader::combine(const Spot &spot, const Pair &inputs) const {
  auto [first, second] = inputs;
  if (!source.swiglu && !second)
    return source.norm ? clearTail(spot, first) : first;
  first = unpackNumbers(e, element, first);
  if (second)
    second = unpackNumbers(e, element, second);
  else
    std::tie(first, second) =
        Pair{first.slice(0, width, 2), first.slice(1, width, 2)};
  SwigluOp swiglu = source.swiglu;
  if (!swiglu)
    return clearTail(spot, round(first + second));
  // Exact steps would take longer than the loads.
  return clearTail(spot, round(relaxRounding(e, [&] {
                     return emitSwiglu(swiglu.getSettings(), first, second);
                   })));
}

Exprs FloatReader::combineAll(ArrayRef<Spot> spots) const {
  size_t batch = std::max<int64_t>(kBatchWords * 32 / (width * bits), 1);
  Exprs chunks;
  while (chunks.size() < spots.size()) {
    ArrayRef<Spot> part = spots.drop_front(chunks.size()).take_front(batch);
    auto loaded = llvm::map_to_vector(
        part, [&](const Spot &spot) { return loadInputs(spot); });
    for (auto [spot, inputs] : llvm::zip_equal(part, loaded))
      chunks.push_back(combine(spot, inputs));
  }
  return chunks;
}

Expr FloatReader::normalize(const Spot &spot, Expr chunk,
                            const Pair &weights) const {
  auto unpack = [&](const std::optional<DenseRows> &rows, Expr loaded) {
    return rows ? unpackNumbers(e, rows->element, loaded) : Expr();
  };
  Expr numbers = unpackNumbers(e, element, chunk);
  Expr weight = unpack(source.weight, weights.first);
  Expr bias = unpack(source.bias, weights.second);
  return clearTail(spot, round(emitNormalize(numbers, factor, weight, bias)));
}

void FloatReader::normalizeRow(Workgroup &group,
                               const Traversal::Share &share) {
  // With registers to spare, the weights load while the team meets.
  SmallVector<Pair> weights;
  if (!source.bias &&
      std::ssize(held) * width * infoOf(source.weight->element).bits <=
          kBatchWords * 32)
    for (const Spot &spot : share.spots)
      weights.push_back(loadWeights(spot));

  auto add = [&](Expr squares, const Spot &spot, Expr chunk) {
    if (source.sum)
      e.when(spot.exists, [&] {
        ByteRows(*source.sum, traversal.multiple)
            .store(spot.row, spot.column * (bits / 8), width * bits / 8, chunk);
      });
    Expr numbers = unpackNumbers(e, element, chunk);
    Expr more = squares;
    for (int64_t lane : llvm::seq(width))
      more = mulAdd(numbers.lane(lane), numbers.lane(lane), more);
    return select(spot.exists, more, squares);
  };
  Expr squares = e.f32(0);
  for (auto [spot, chunk] : llvm::zip_equal(share.spots, held))
    squares = add(squares, spot, chunk);
  squares = traversal.forEachOther(
      share, {squares}, [&](const Spot &spot, ArrayRef<Expr> sum) -> Exprs {
        return {add(sum[0], spot, combine(spot, loadInputs(spot)))};
      })[0];
  factor = emitNormFactor(
      source.norm, reduceTeam(group, squares, traversal.patch.team, operator+));

  for (auto [index, spot] : llvm::enumerate(share.spots))
    held[index] =
        normalize(spot, held[index],
                  weights.empty() ? loadWeights(spot) : weights[index]);
}

Expr FloatReader::read(const Spot &spot) const {
  Expr chunk = combine(spot, loadInputs(spot));
  return source.norm ? normalize(spot, chunk, loadWeights(spot)) : chunk;
}

Values device::generateFloats(KernelBuilder &builder, Operation *op,
                              const Vendor &) {
  constexpr int64_t kChunkBytes = 16;
  constexpr int64_t kHeld = 4;
  auto body = [&](Launcher &launcher, const StepArguments &arguments) {
    Emitter &e = launcher.getEmitter();
    FloatSource source(e, arguments, op->getOperand(0), op,
                       op->getNumResults() > 1 ? arguments.output(1) : Value());
    DenseRows result(e, arguments.output(0));
    int64_t size = infoOf(result.element).bits / 8;
    int64_t width = kChunkBytes / size;
    int64_t length = *result.columns.getConstant();
    Patch patch = source.needsRows()
                      ? Patch{1, Format::kAll, width, 1, kHeld}.share(
                            llvm::divideCeilSigned(length, width), length)
                      // It reads two chunks for each.
                      : Patch::getStrip(width, length % 4 ? 1 : kHeld / 2);
    Traversal traversal(e, {e.i64(1), result.getCount(), result.columns}, patch,
                        length);

    auto write = [&](const Spot &spot, Expr chunk) {
      e.when(spot.exists, [&] {
        ByteRows(result, length)
            .store(spot.row, spot.column * size, kChunkBytes, chunk);
      });
    };
    launcher.launch(
        source.needsRows() ? "rows" : "strips", traversal.getWorkgroups(),
        traversal.getThreads(), [&](Workgroup &group) {
          Traversal::Share share = traversal.getShare(group);
          FloatReader reader(source, group, traversal, share);
          for (auto [spot, chunk] : llvm::zip_equal(share.spots, reader.held))
            write(spot, chunk);
          traversal.forEachOther(share, {},
                                 [&](const Spot &spot, ArrayRef<Expr>) {
                                   write(spot, reader.read(spot));
                                   return Exprs();
                                 });
        });
  };
  return launchStep(builder, "floats", Values(op->getOperands()),
                    builder.emptyResults(), body);
}
