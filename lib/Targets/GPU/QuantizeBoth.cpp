//===- QuantizeBoth.cpp - A matrix and its transpose in one pass ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Amax.h"
#include "CastOutput.h"
#include "Chunks.h"
#include "Teams.h"
#include "quantir/Targets/GPU/Layouts.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::device;

// Each thread holds a square of the matrix, which it turns in its registers.
// Only the largest magnitudes pass between threads.

/// The side of a thread's square, and of a workgroup's.
constexpr int64_t kOwnSide = 8;
constexpr int64_t kSide = 128;

/// The bits of a thread's number that count its squares along one side. A wave
/// of 32 is 8 squares wide and 4 high, so its bytes fill sectors both ways.
using Axis = std::array<int64_t, 4>;
constexpr Axis kAcross = {1, 2, 4, 64};
constexpr Axis kDown = {8, 16, 32, 128};
static_assert(kThreads == kSide * kSide / (kOwnSide * kOwnSide));

/// Those that differ within a block of `extent`.
static int64_t joinBits(const Axis &axis, int64_t extent) {
  int64_t bits = 0;
  for (auto [power, bit] : llvm::enumerate(axis))
    if ((kOwnSide << power) < extent)
      bits |= bit;
  return bits;
}

/// The largest of each of `amaxes` among the threads that differ only in
/// `bits`.
static Exprs shareAmaxes(Workgroup &group, Exprs amaxes, int64_t bits) {
  Emitter &e = group.e;
  int64_t wave = group.chip.waveSize;
  for (int64_t bit = 1; bit < wave; bit *= 2)
    for (Expr &amax : amaxes)
      if (bits & bit)
        amax = max(amax, exchange(group, amax, bit));
  if (bits < wave)
    return amaxes;

  int64_t bytes = 4 * std::ssize(amaxes);
  unsigned alignment = std::min<int64_t>(bytes, 16);
  Expr table = group.allocate(group.threads * bytes);
  Expr own = makeVector(e, amaxes);
  e.store(own, table + group.thread * bytes, alignment);
  group.barrier();
  for (int64_t other = wave; other < group.threads; other += wave)
    if ((other & ~bits) == 0)
      own = max(own, e.load(own.getType(),
                            table + (group.thread ^ other) * bytes, alignment));
  for (int64_t lane : llvm::seq(own.getLanes()))
    amaxes[lane] = own.lane(lane);
  return amaxes;
}

namespace {
/// Where a thread's square lies along one side of the matrix.
struct Place {
  Place(Workgroup &group, const Axis &axis, Expr square, Expr extent,
        int64_t multiple)
      : axis(axis), multiple(multiple), extent(extent),
        inSquare(group.e.i32(0)) {
    for (auto [power, bit] : llvm::enumerate(axis))
      inSquare = inSquare | ((group.thread >> llvm::Log2_64(bit)) & 1) *
                                (kOwnSide << power);
    first = square * kSide + inSquare.zext(64);
  }

  /// Past the edge, the last row or chunk repeats. That changes no amax.
  Expr clampRow(int64_t offset) const {
    return min(first + offset, extent - 1);
  }
  Expr clampChunk() const { return min(first, (extent - 1) & -kOwnSide); }

  const Axis &axis;
  /// Divides `extent`.
  int64_t multiple;
  Expr extent, inSquare, first;
};
} // namespace

static Exprs transpose(Emitter &e, Element element, ArrayRef<Expr> chunks) {
  Exprs columns;
  for (int64_t column : llvm::seq(kOwnSide)) {
    auto pick = [&](Expr chunk) {
      return chunk.asInt(infoOf(element).bits).lane(column);
    };
    columns.push_back(makeVector(e, llvm::map_to_vector(chunks, pick)).asInt());
  }
  return columns;
}

/// `chunks` are the rows of the thread's square in the orientation of `output`.
static void castSquare(Workgroup &group, const CastOutput &output,
                       ArrayRef<Expr> chunks, const Place &rows,
                       const Place &columns) {
  Emitter &e = group.e;
  const Format &format = output.format;
  Element element = getElementOf(output.cast.input);
  ChunkWriter writer(output, group, columns.multiple);
  auto locate = [&](int64_t offset) -> Spot {
    Expr row = rows.first + offset;
    return {e.i64(0), row, row, columns.first,
            (row < rows.extent) & (columns.first < columns.extent)};
  };
  Exprs amaxes;
  ChunkScale scale;
  if (!output.cast.computesScale())
    scale = output.loadScale(locate(0));
  else if (format.blockRows == 1)
    for (Expr chunk : chunks)
      amaxes.push_back(findAmax(e, element, chunk));
  else
    amaxes.push_back(findAmax(e, element, chunks));
  amaxes = shareAmaxes(group, amaxes,
                       joinBits(rows.axis, format.blockRows) |
                           joinBits(columns.axis, format.blockColumns));
  Expr outer = output.scales.loadOuterScale(e.i64(0));
  Expr leads = eq((columns.inSquare & (format.blockColumns - 1)) |
                      (rows.inSquare & (format.blockRows - 1)),
                  0);
  for (int64_t row : llvm::seq(kOwnSide)) {
    Spot spot = locate(row);
    if (row < std::ssize(amaxes)) {
      scale = output.chooseScale(amaxes[row], outer);
      e.when(spot.exists & leads, [&] { output.storeScale(spot, scale.code); });
    }
    writer.write({{spot, chunks[row], scale}});
  }
}

static Expr countSquares(Emitter &e, Value matrix) {
  return ceilDiv(e.dim(matrix, 0), kSide) * ceilDiv(e.dim(matrix, 1), kSide);
}

static void launchSquares(const Twine &name, const DenseRows &input,
                          const CastOutput &straight, const CastOutput &turned,
                          int64_t rowMultiple, int64_t columnMultiple,
                          Expr squares) {
  Emitter &e = input.e;
  Divisor across(e, ceilDiv(input.columns, kSide));
  int64_t size = infoOf(input.element).bits / 8;
  straight.launcher.launch(name, squares, kThreads, [&](Workgroup &group) {
    auto [top, left] = across.divide(group.index);
    Place rows(group, kDown, top, input.height, rowMultiple);
    Place columns(group, kAcross, left, input.columns, columnMultiple);
    Exprs chunks;
    for (int64_t row : llvm::seq(kOwnSide))
      chunks.push_back(ByteRows(input, columnMultiple)
                           .load(rows.clampRow(row),
                                 columns.clampChunk() * size, kOwnSide * size));
    if (straight.scratch)
      storePartial(group, findAmax(e, input.element, chunks), straight.scratch);
    castSquare(group, straight, chunks, rows, columns);
    castSquare(group, turned, transpose(e, input.element, chunks), columns,
               rows);
  });
}

Values device::generateQuantizeBoth(KernelBuilder &builder, Operation *base,
                                    const Vendor &vendor) {
  auto op = mlir::cast<QuantizeBothOp>(base);
  Cast cast = {op.getInput(),
               {op.getFormatAttr().getValue(), Value(), op.getScale(), Value(),
                op.getOuterScale()},
               Value(),
               {vendor}};
  Values outputs = builder.emptyResults();
  unsigned count = op->getNumResults();
  Emitter host(builder.getLoc(), builder);
  if (op.getAmax())
    outputs.push_back(builder.emptyBytes(countSquares(host, cast.input) * 4));

  auto body = [&](Launcher &launcher, const StepArguments &arguments) {
    Emitter &e = launcher.getEmitter();
    DenseRows input(e, arguments.lookup(cast.input));
    Expr squares = countSquares(e, arguments.lookup(cast.input));
    Expr partials = op.getAmax() ? e.address(arguments.output(count)) : Expr();
    auto getOutput = [&](const Quantized &parts, Expr rows, Expr columns) {
      Quantized memrefs = arguments.lookup(parts, op);
      return CastOutput(launcher, cast, {e.i64(1), rows, columns},
                        {memrefs, memrefs.values, {}, {}, {}}, /*clipRatio=*/{},
                        partials, /*sum=*/{});
    };
    CastOutput straight = getOutput(op.getRows(), input.height, input.columns);
    CastOutput turned = getOutput(op.getColumns(), input.columns, input.height);
    auto launch = [&](StringRef down, int64_t rows) {
      forEachAlignment(
          e, input.columns, kOwnSide, [&](StringRef across, int64_t columns) {
            launchSquares("rows" + down + "_columns" + across, input, straight,
                          turned, rows, columns, squares);
          });
    };
    forEachAlignment(e, input.height, kOwnSide, launch);
    if (partials)
      finishAmax(launcher, partials, squares,
                 e.address(arguments.output(count - 1)));
  };
  outputs = launchStep(builder, "cast",
                       {cast.input, op.getScale(), op.getOuterScale()}, outputs,
                       body);
  outputs.truncate(count);
  return outputs;
}
