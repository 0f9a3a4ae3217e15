//===- Tcgen05Sums.cpp - Warps that finish the sums -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tcgen05Loop.h"

#include "quantir/Codegen/Numerics.h"

using namespace mlir;

// A thread has one row of `a`, and warpgroups take turns at the chunks of it.

namespace quantir::device::nvidia::tcgen05 {

Expr Loop::loadChunk(Expr sum, Expr column) const {
  Expr words = load(e, getQuarter(getSums(sum) + column, warp), kChunkColumns);
  awaitLoads(e);
  return words;
}

static Expr toNumbers(const Plan &plan, Expr words) {
  return plan.method.instruction->accumulator ==
                 MatrixInstruction::Accumulator::I32
             ? words.toFloat()
             : words.asFloat();
}

/// The column of the warpgroup's chunk `index`.
static Expr findChunk(const Shares &shares, Expr warp, Expr index) {
  if (shares.finishers > 1)
    index = index * shares.finishers + (warp >> 2);
  return index * kChunkColumns;
}

static int64_t countChunks(const Shares &shares, int64_t columns) {
  return llvm::divideCeilSigned(columns, kChunkColumns * shares.finishers);
}

//===----------------------------------------------------------------------===//
// One sum for all of K
//===----------------------------------------------------------------------===//

void Loop::drain() const {
  // Where the two buffers overlap, those columns are read first: the end of one
  // buffer and the start of the other. Then the next tile can begin.
  bool overlaps = shares.stride < shares.n;
  int64_t held =
      countChunks(shares, overlaps ? shares.n - shares.stride : shares.n);
  // The chunks that are read before any of them is stored.
  int64_t atOnce = overlaps && held > 1 ? 2 : 1;

  auto runWork = [&](const Work &work, ArrayRef<Expr> cursors) -> Exprs {
    Expr sum = cursors.front();
    Expr live = countLiveRows(work);
    sums.awaitFull(sum);
    fenceAfterSync(e);
    e.repeat(e.i32(countChunks(shares, shares.n) / atOnce), [&](Expr turn) {
      Exprs columns, chunks;
      for (int64_t i = 0; i < atOnce; ++i) {
        Expr column = findChunk(shares, warp, turn * atOnce + i);
        if (overlaps)
          column =
              select(eq(sum, 0), shares.n - kChunkColumns - column, column);
        columns.push_back(column);
        chunks.push_back(loadChunk(sum, column));
      }
      e.when(eq(turn, (held - 1) / atOnce),
             [&] { handOver(sums.getEmpty(sum)); });
      for (int64_t i = 0; i < atOnce; ++i)
        e.when(isLive(columns[i], live), [&] {
          storeChunk(work, columns[i], toNumbers(plan, chunks[i]));
        });
    });
    return {sums.advance(sum)};
  };
  plan.schedule.forEach(group, workgroups, {e.i32(0)}, runWork);
}

//===----------------------------------------------------------------------===//
// One sum for each run
//===----------------------------------------------------------------------===//

Expr Loop::loadScale(const Input &input, const Work &work, Expr stage, Expr row,
                     Expr k) const {
  if (input.side.scaleUse != ScaleUse::Partial)
    return e.f32(1);
  const StagedPlane &staged = input.staged.scales;
  return emitDecode(staged.plane->type,
                    loadEntry(staged, stage, work.*input.first, row, k));
}

Expr Loop::loadChunkScales(const Work &work, Expr stage, Expr column,
                           Expr k) const {
  const StagedPlane &staged = b.staged.scales;
  if (staged.plane->type == Element::F32)
    return e.load(e.floatType(kChunkColumns),
                  stage + staged.locate(work.*b.first, column, k), 16);
  Exprs scales;
  for (int64_t i = 0; i < kChunkColumns; ++i)
    scales.push_back(loadScale(b, work, stage, column + i, k));
  return makeVector(e, scales);
}

// Totals are scalars: with packed FMAs, ptxas copies most of them at every run.
Exprs Loop::addRun(const Work &work, Expr live, Expr cursor, Expr k, Expr sum,
                   ArrayRef<Expr> totals) const {
  Expr stage = stages.getStage(cursor);
  int64_t chunks = countChunks(shares, shares.n);
  // An input's blocks of rows start anew with each of its matrices.
  bool varies = b.side.scaleUse == ScaleUse::Partial &&
                (shares.isSwapped || !b.side.hasUniformScale(kChunkColumns));
  auto getColumn = [&](int64_t i) { return findChunk(shares, warp, e.i32(i)); };
  auto passStage = [&] {
    e.when(eq(k, plan.tiling.stageK - plan.method.run),
           [&] { releaseStage(cursor); });
  };

  // A few scales wait in registers, so that the stage is not held for them.
  Exprs factors(chunks, loadScale(a, work, stage, getRow(), k));
  if (!varies) {
    for (int64_t i = 0; i < chunks; ++i)
      factors[i] = factors[i] * loadScale(b, work, stage, getColumn(i), k);
    passStage();
  }

  sums.awaitFull(sum);
  fenceAfterSync(e);
  Exprs next;
  for (int64_t i = 0; i < chunks; ++i) {
    Expr column = getColumn(i);
    auto pass = [&] {
      if (i == chunks - 1)
        handOver(sums.getEmpty(sum));
      return Exprs(totals.slice(i * kChunkColumns, kChunkColumns));
    };
    auto add = [&] {
      Expr chunk = toNumbers(plan, loadChunk(sum, column));
      Exprs added = pass();
      Expr scales = varies ? loadChunkScales(work, stage, column, k) : Expr();
      for (int64_t j = 0; j < kChunkColumns; ++j)
        added[j] =
            mulAdd(chunk.lane(j),
                   varies ? factors[i] * scales.lane(j) : factors[i], added[j]);
      return added;
    };
    next.append(e.choose(isLive(column, live), add, pass));
  }
  if (varies)
    passStage();
  return next;
}

void Loop::promote() const {
  int64_t chunks = countChunks(shares, shares.n);
  int64_t count = chunks * kChunkColumns;
  int64_t runs = plan.tiling.stageK / plan.method.run;
  auto runWork = [&](const Work &work, ArrayRef<Expr> cursors) -> Exprs {
    Expr live = countLiveRows(work);
    // One loop over all runs. Were those of a stage unrolled, LLVM would put
    // off their additions, and spill the sums meanwhile.
    auto runOne = [&](Expr index, ArrayRef<Expr> carried) {
      Expr sum = carried[count], cursor = carried.back();
      Expr part = index & (runs - 1);
      e.when(eq(part, 0), [&] { stages.awaitFull(cursor); });
      Exprs next = addRun(work, live, cursor, part * plan.method.run, sum,
                          carried.take_front(count));
      next.append({sums.advance(sum),
                   select(eq(part, runs - 1), stages.advance(cursor), cursor)});
      return next;
    };
    Exprs values(count, e.f32(0));
    llvm::append_range(values, cursors);
    values = e.loop(work.firstStep.zext(32) * runs,
                    work.endStep.zext(32) * runs, 1, values, runOne);
    for (int64_t i = 0; i < chunks; ++i)
      storeChunk(work, findChunk(shares, warp, e.i32(i)),
                 makeVector(e, ArrayRef(values).slice(i * kChunkColumns,
                                                      kChunkColumns)));
    return Exprs(ArrayRef(values).drop_front(count));
  };
  plan.schedule.forEach(group, workgroups, {e.i32(0), e.i32(0)}, runWork);
}

//===----------------------------------------------------------------------===//
// Stores
//===----------------------------------------------------------------------===//

// A thread has one channel of 32 tokens. Its warp trades them, so that it can
// store eight channels of each of four tokens.
Sums Loop::transpose(Expr column, Expr chunk) const {
  Expr lane = group.thread & (kWarp - 1);
  for (int64_t token = 0; token < kChunkColumns; ++token)
    e.store(chunk.lane(token), buffer + (lane * 4 + token * kTransposePitch),
            4);
  syncWarp(e);

  Expr token = lane >> 2, channel = (lane & 3) * 8;
  Sums traded = {column + token, (getRow() & -kWarp) + channel, {}, {}};
  Expr corner = buffer + (token * kTransposePitch + channel * 4);
  for (int64_t row = 0; row < kChunkColumns; row += 8)
    for (int64_t first : {0, 4}) {
      Expr four = e.load(e.floatType(4),
                         corner + (row * kTransposePitch + first * 4), 16);
      for (int64_t i = 0; i < 4; ++i) {
        traded.positions.push_back({row, first + i});
        traded.values.push_back(four.lane(i));
      }
    }
  syncWarp(e);
  return traded;
}

static Sums makeRow(Expr row, Expr column, Expr values) {
  Sums sums = {row, column, {}, {}};
  for (int64_t i = 0; i < values.getLanes(); ++i) {
    sums.positions.push_back({0, i});
    sums.values.push_back(values.lane(i));
  }
  return sums;
}

// Stored from registers, each row would be a request for half a sector.
void Loop::storeSquare(const Work &work, Expr column, Expr chunk) const {
  constexpr int64_t kBankBytes = 128;
  column = work.column + column.zext(64);
  // One clamp here lets LLVM drop that of each scale and bias.
  Work inside = work;
  Expr n = plan.product.n;
  bool isWhole = (n % kChunkColumns).getConstant() == 0;
  inside.column = isWhole ? min(column, n - kChunkColumns) : column;
  Exprs words =
      packResults(e, plan, inside, makeRow(getRow(), e.i32(0), chunk));

  inOneLane(e, [&] { awaitStoreReads(e, 0); });
  syncWarp(e);
  SharedTile square = {buffer, kWarp, kChunkColumns * 2, kBankBytes};
  for (int64_t first = 0; first < std::ssize(words); first += 4)
    e.store(makeVector(e, ArrayRef(words).slice(first, 4)),
            square.getAddress(group.thread & (kWarp - 1), e.i32(first * 4)),
            16);
  fenceAsyncProxy(e);
  syncWarp(e);
  inOneLane(e, [&] {
    storeBox(e, buffer, result.map,
             {column, work.row.zext(32) + (warp & 3) * kWarp, work.batch});
    commitStores(e);
  });
}

void Loop::storeChunk(const Work &work, Expr column, Expr chunk) const {
  if (shares.isSwapped)
    return emitEpilogue(e, plan, work, transpose(column, chunk));
  // All the scales and addresses of a chunk would not fit the registers.
  auto storeHalves = [&] {
    constexpr int64_t kHalf = kChunkColumns / 2;
    for (int64_t first : {int64_t{0}, kHalf})
      emitEpilogue(
          e, plan, work,
          makeRow(getRow(), column + first, chunk.slice(first, kHalf)));
  };
  e.when(
      result.canStore(plan, work), [&] { storeSquare(work, column, chunk); },
      storeHalves);
}

} // namespace quantir::device::nvidia::tcgen05
