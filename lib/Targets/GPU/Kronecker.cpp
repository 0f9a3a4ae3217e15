//===- Kronecker.cpp - kronecker_quant on the matrix unit -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "CastOutput.h"
#include "Chunks.h"
#include "KroneckerPlan.h"

#include <numeric>

using namespace mlir;
using namespace quantir;
using namespace quantir::device;

constexpr int64_t kStrip = KroneckerPlan::kStrip;
/// The rows of X whose f32 sums a wave has at one time. Past three such passes
/// their results crowd the registers, and it takes half as many rows.
constexpr int64_t kPassRows = 64;
/// The accesses to global memory that a thread has under way.
constexpr int64_t kLoadsAtOnce = 8;
/// The elements that a thread quantizes at one time: a block of MXFP4.
constexpr int64_t kWidth = 32;

namespace {
/// The device function. Positions within a row are i32.
class Transformer {
public:
  Transformer(const KroneckerPlan &plan, const Vendor &vendor, Workgroup &group)
      : plan(plan), unit(plan.unit), vendor(vendor), group(group), e(group.e),
        shared(group.allocate(plan.getResultTile({}).rows * plan.bankBytes,
                              plan.bankBytes)),
        wave(group.thread / group.chip.waveSize),
        lane(group.thread % group.chip.waveSize) {}

  void loadRow(Expr input) const;
  /// Gives X right, rounded: for each step along L, the fragments of the strip.
  SmallVector<Exprs> multiplyRight(Expr packed) const;
  void multiplyLeft(Expr packed, ArrayRef<Exprs> middle) const;
  void quantizeRow(const CastOutput &output) const;

private:
  void accumulate(ArrayRef<Expr> terms, ArrayRef<Expr> data,
                  MutableArrayRef<Expr> sums) const {
    for (Expr term : terms)
      for (auto [sum, fragment] : llvm::zip_equal(sums, data))
        sum = unit.multiply(e, term, fragment, sum);
  }
  Exprs sumRows(Expr packed, int64_t first, int64_t tiles, Expr start) const;
  /// The run of `sums` that lies in the result's rows from `row` on.
  void appendRun(Exprs &numbers, Expr sums, int64_t row) const;
  Expr round(ArrayRef<Expr> numbers) const {
    return packCodes(roundResult(unit.element, makeVector(e, numbers)), 16);
  }
  /// Whether X has `row`, which is below `end`.
  Expr isReal(Expr row, int64_t end) const {
    return end <= plan.left.size ? e.i32(1).zext(1) : row < plan.left.size;
  }
  Exprs startSums(int64_t count, Expr start) const {
    return Exprs(count, start.splat(unit.result.countValues()));
  }
  Expr locateResult(Expr index) const {
    return plan.getResultTile(shared).getAddress(index * 2 / plan.bankBytes,
                                                 index * 2 % plan.bankBytes);
  }

  const KroneckerPlan &plan;
  const TurnedInstruction &unit;
  const Vendor &vendor;
  Workgroup &group;
  Emitter &e;
  Expr shared, wave, lane;
};
} // namespace

// The padding repeats elements of the row and meets zeros in the factors. If
// one is not finite, then no result of the row is anyway.
void Transformer::loadRow(Expr input) const {
  SharedTile tile = plan.getInputTile(shared);
  int64_t rowBytes = plan.right.size * 2;
  ByteRows rows(e, input + group.index * (plan.left.size * rowBytes),
                e.i32(rowBytes), rowBytes);
  int64_t pieces = plan.right.padded / 8;
  int64_t sweep = group.threads / pieces;
  Expr firstRow = group.thread / pieces;
  Expr byte = group.thread % pieces * 16;

  int64_t batch = kLoadsAtOnce * std::gcd(plan.right.size, 8) / 8 * sweep;
  for (int64_t first = 0; first < tile.rows; first += batch) {
    Exprs loaded;
    for (int64_t row = first; row < std::min(first + batch, tile.rows);
         row += sweep)
      loaded.push_back(rows.load(min(firstRow + row, plan.left.size - 1),
                                 min(byte, (rowBytes - 1) & -16), 16));
    for (auto [index, piece] : llvm::enumerate(loaded)) {
      int64_t row = first + static_cast<int64_t>(index) * sweep;
      e.when(isReal(firstRow + row, row + sweep), [&] {
        e.store(piece, tile.dropRows(row).getAddress(firstRow, byte), 16);
      });
    }
  }
}

/// The sums of the strip with `tiles` fragments of X from row `first` on, the
/// latter counting fastest.
Exprs Transformer::sumRows(Expr packed, int64_t first, int64_t tiles,
                           Expr start) const {
  SharedTile tile = plan.getInputTile(shared).dropRows(first);
  int64_t factors = kStrip / unit.rows;
  Exprs sums = startSums(factors * tiles, start);
  for (int64_t step = 0; step * unit.k < plan.right.size; ++step) {
    Exprs data = vendor.readFragments(e, {tile, unit.data, 16, lane, e.i32(0),
                                          e.i32(step * unit.k * 2), tiles,
                                          unit.columns});
    for (int64_t index = 0; index < factors; ++index)
      accumulate(plan.loadFactor(e, plan.right, packed, wave * factors + index,
                                 e.i32(step), lane),
                 data, MutableArrayRef(sums).slice(index * tiles, tiles));
  }
  return sums;
}

void Transformer::appendRun(Exprs &numbers, Expr sums, int64_t row) const {
  int64_t adjacent = unit.result.countAdjacent();
  for (int64_t i = 0; i < adjacent; ++i)
    numbers.push_back(sums.lane(row / unit.columns * adjacent + i));
}

SmallVector<Exprs> Transformer::multiplyRight(Expr packed) const {
  SmallVector<Exprs> middle;
  int64_t adjacent = unit.result.countAdjacent();
  Expr laneRow = unit.result.ofLane(lane).second;
  Expr start = e.f32(0);
  int64_t pass = plan.left.size > 3 * kPassRows ? kPassRows / 2 : kPassRows;
  for (int64_t first = 0; first < plan.left.size; first += pass) {
    // X must have arrived. Later, this keeps the factor out of the registers.
    group.barrier();
    int64_t rows = std::min(plan.left.size - first, pass);
    int64_t tiles = llvm::divideCeilSigned(rows, unit.columns);
    Exprs sums = sumRows(packed, first, tiles, start);
    Expr common = e.i32(-1);
    for (int64_t step = 0; step < rows; step += unit.k) {
      Exprs &fragments = middle.emplace_back();
      for (int64_t column = 0; column < kStrip; column += unit.columns) {
        Exprs numbers;
        for (int64_t row = step; row < std::min(step + unit.k, rows);
             row += unit.columns) {
          appendRun(numbers,
                    sums[column / unit.rows * tiles + row / unit.columns],
                    column % unit.rows);
          // Past its last row, X is whatever shared memory held.
          for (int64_t i = 0; i < adjacent; ++i) {
            Expr &number = numbers.end()[i - adjacent];
            number = select(
                isReal(laneRow + (first + row + i), first + row + unit.columns),
                number, e.f32(0));
          }
        }
        numbers.resize(unit.data.countValues(), e.f32(0));
        Expr words = fragments.emplace_back(round(numbers));
        for (int64_t word = 0; word < words.getLanes(); ++word)
          common = common & words.lane(word);
      }
    }
    // ptxas would round last, and spill the f32 sums meanwhile. So the next
    // pass waits for this: zero, unless all of the lane's columns are NaN
    // already.
    start = select(eq(common, -1), common, e.i32(0)).asFloat();
  }
  return middle;
}

void Transformer::multiplyLeft(Expr packed, ArrayRef<Exprs> middle) const {
  int64_t fragments = kStrip / unit.columns;
  int64_t piece = std::gcd(plan.right.size, 8);
  auto [laneRow, laneColumn] = unit.result.ofLane(lane);
  Expr column = wave * kStrip + laneColumn * fragments;
  int64_t tiles = llvm::divideCeilSigned(plan.left.size, unit.rows);

  e.repeat(e.i32(tiles), [&](Expr tile) {
    Exprs sums = startSums(fragments, e.f32(0));
    for (int64_t step = 0; step < std::ssize(middle); ++step)
      accumulate(plan.loadFactor(e, plan.left, packed, tile, e.i32(step), lane),
                 middle[step], sums);
    for (int64_t offset = 0; offset < unit.rows; offset += unit.columns) {
      Exprs numbers;
      for (Expr sum : sums)
        appendRun(numbers, sum, offset);
      Expr results = round(numbers);
      Expr row = (tile & 0xFF) * unit.rows + offset + laneRow;
      Expr exists = isReal(row, tiles * unit.rows);
      for (int64_t i = 0; i < std::ssize(numbers); i += piece)
        e.when(exists & (column + i < plan.right.size), [&] {
          e.store(getUnit(results, i * 2, piece * 2),
                  locateResult(row * plan.right.size + column + i), piece * 2);
        });
    }
  });
}

void Transformer::quantizeRow(const CastOutput &output) const {
  int64_t size = plan.countElements();
  auto forEachChunk = [&](ArrayRef<Expr> values, auto body) {
    return e.loop(group.thread * kWidth, e.i32(size), group.threads * kWidth,
                  values, [&](Expr index, ArrayRef<Expr> carried) -> Exprs {
                    Expr column = index & (INT32_MAX / 2 & -kWidth);
                    Expr chunk = loadUnits(e, kWidth * 2, 16, [&](int64_t at) {
                      return locateResult(column + at / 2);
                    });
                    if (size % kWidth != 0)
                      chunk = keepBits(e, chunk, (size - column) * 16);
                    return body(column, chunk, carried);
                  });
  };
  auto makeSpot = [&](Expr column) {
    return Spot{e.i64(0), group.index, group.index, column.zext(64),
                e.i32(1).zext(1)};
  };

  ChunkScale ofRow;
  if (output.format.blockColumns == Format::kAll) {
    Expr own = forEachChunk(
        {e.i32(0)}, [&](Expr, Expr chunk, ArrayRef<Expr> largest) -> Exprs {
          return {max(largest[0], findAmax(e, unit.element, chunk))};
        })[0];
    ofRow = output.chooseScale(group.reduceMax(own, group.threads), {});
    e.when(eq(group.thread, 0),
           [&] { output.storeScale(makeSpot(e.i32(0)), ofRow.code); });
  }
  ChunkWriter writer(output, group, size);
  forEachChunk({}, [&](Expr column, Expr chunk, ArrayRef<Expr>) {
    Spot spot = makeSpot(column);
    ChunkScale scale = ofRow;
    if (!scale.code) {
      scale = output.chooseScale(findAmax(e, unit.element, chunk), {});
      output.storeScale(spot, scale.code);
    }
    writer.write({{spot, chunk, scale}});
    return Exprs();
  });
}

Fit device::fitKronecker(Operation *op, const Chip &chip,
                         const Vendor &vendor) {
  llvm::Expected<KroneckerPlan> plan =
      KroneckerPlan::create(cast<KroneckerQuantOp>(op), chip, vendor);
  if (!plan)
    return Fit::rejected(toString(plan.takeError()));
  StringRef mnemonic = plan->unit.instruction->mnemonic;
  return plan->left.terms == 1 && plan->right.terms == 1
             ? Fit::native(mnemonic)
             : Fit::emulated(mnemonic + " with factors split into bf16 terms");
}

Staged device::generateKronecker(KernelBuilder &builder, Operation *op,
                                 const CastTarget &target) {
  auto kronecker = cast<KroneckerQuantOp>(op);
  const Chip &chip = builder.getChip();
  KroneckerPlan plan =
      cantFail(KroneckerPlan::create(kronecker, chip, target.vendor));
  Values factors = plan.packFactors(builder, kronecker);

  auto body = [&](const CastOutput &output, const StepArguments &arguments) {
    Emitter &e = output.e;
    Expr input = e.address(arguments.lookup(kronecker.getInput()));
    Expr left = e.address(arguments.lookup(factors[0]));
    Expr right = e.address(arguments.lookup(factors[1]));
    auto transform = [&](Workgroup &group) {
      Transformer transformer(plan, target.vendor, group);
      transformer.loadRow(input);
      SmallVector<Exprs> middle = transformer.multiplyRight(right);
      group.barrier();
      transformer.multiplyLeft(left, middle);
      group.barrier();
      transformer.quantizeRow(output);
      // X also covers what was allocated after its time.
      group.sharedBytes = std::max(group.sharedBytes, plan.getSharedBytes());
    };
    // Told its registers, ptxas fills them all with early loads, and spills.
    output.launch("rows", output.shape.getCount(),
                  plan.countStrips() * chip.waveSize, kWidth, transform,
                  /*residents=*/-1);
  };
  Quantized stored = {kronecker.getQuantized().format, {}, {}, {}, {}};
  return CastOutput::emitStep(
      builder, {kronecker.getInput(), stored, kronecker.getClipRatio(), target},
      factors, /*scratchBytes=*/0, body, plan.countElements());
}
