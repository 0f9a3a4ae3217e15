//===- Stream.cpp - Stages an operand in shared memory --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Matmul.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::device;

Stream::Stream(Workgroup &group, const Plan &plan, int64_t rows,
               int64_t stageBytes, const Source &source,
               std::function<Expr(Expr)> findRow)
    : group(group), e(group.e), plan(plan), rows(rows), stageBytes(stageBytes),
      source(source), findRow(std::move(findRow)),
      ring(group.allocate(plan.tiling.stages * rows * stageBytes)) {
  if (!source.isAligned)
    return;
  int64_t perRow = stageBytes / source.chunkBytes;
  int64_t rowsAtOnce = group.threads / perRow;
  byte = group.thread % perRow * source.chunkBytes;
  for (int64_t first = 0; first < rows; first += rowsAtOnce) {
    Expr row = group.thread / perRow + first;
    chunks.push_back({row, source.base + this->findRow(row),
                      first + rowsAtOnce <= rows ? Expr() : row < rows});
  }
}

SharedTile Stream::getStage(Expr step) const {
  Expr slot = (step % plan.tiling.stages).zext(32);
  return {ring + slot * (rows * stageBytes), stageBytes, plan.vendor.bankBytes};
}

void Stream::guard(const Chunk &chunk, function_ref<void()> body) const {
  if (chunk.isActive)
    e.when(chunk.isActive, body);
  else
    body();
}

/// The slow path, for rows of any length and alignment.
void Stream::copyBytes(Expr step) const {
  SharedTile stage = getStage(step);
  Expr last = source.rowBytes - 1;
  Expr total = e.i32(rows * stageBytes);
  e.loop(group.thread * 4, total, group.threads * 4, [&](Expr position) {
    Expr row = position / stageBytes;
    Expr first = position % stageBytes;
    Expr rowStart = source.base + findRow(row);
    Expr word = e.i32(0);
    for (int64_t i = 0; i < 4; ++i) {
      Expr at = step * stageBytes + first.zext(64) + i;
      Expr mask = select(at < last, e.i32(0xFF),
                         select(eq(at, last), source.lastByteMask, e.i32(0)));
      Expr loaded = e.load(e.intType(8), rowStart + min(at, last));
      word = word | (loaded.zext(32) & mask) << (8 * i);
    }
    e.store(word, stage.getAddress(row, first), 4);
  });
}

void Stream::start(Expr step) {
  if (!source.isAligned)
    return copyBytes(step);
  SharedTile stage = getStage(step);
  Expr offset = step * stageBytes + byte.zext(64);
  Expr inBounds = offset < source.rowBytes;
  Expr safeOffset = select(inBounds, offset, e.i64(0));
  for (Chunk &chunk : chunks) {
    chunk.target = stage.getAddress(chunk.row, byte);
    chunk.inBounds = inBounds;
    if (const std::optional<AsyncCopy> &copy = plan.vendor.asyncCopy)
      guard(chunk, [&] {
        copy->start(e, chunk.target, chunk.source + safeOffset,
                    source.chunkBytes, inBounds);
      });
    else
      chunk.loaded = e.load(e.intType(32, source.chunkBytes / 4),
                            chunk.source + safeOffset, source.chunkBytes);
  }
}

void Stream::finish() {
  for (const Chunk &chunk : chunks)
    if (chunk.loaded)
      guard(chunk, [&] {
        e.store(select(chunk.inBounds, chunk.loaded, chunk.loaded.like(0)),
                chunk.target, source.chunkBytes);
      });
}
