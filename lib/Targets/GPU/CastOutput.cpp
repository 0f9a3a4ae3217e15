//===- CastOutput.cpp - What a quantize step writes -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "CastOutput.h"
#include "Chunks.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "quantir/Codegen/Numerics.h"

#include <numeric>

using namespace mlir;
using namespace quantir;
using namespace quantir::device;

/// The threads that zero the padding of one row.
constexpr int64_t kClearingLanes = 32;

static const Plane *getPlane(const Staging *staging) {
  return staging && staging->scales ? &*staging->scales : nullptr;
}

static Expr getBatchRows(const RowShape &shape, const CastTarget &target) {
  return target.isBatched ? shape.height : shape.getCount();
}

static Expr countBatches(const RowShape &shape, const CastTarget &target) {
  return target.isBatched ? shape.matrices : shape.height.like(1);
}

Staged CastOutput::emitStep(
    KernelBuilder &builder, const Cast &cast, ArrayRef<Value> inputs,
    int64_t scratchBytes,
    function_ref<void(const CastOutput &, const StepArguments &)> body,
    std::optional<int64_t> columns) {
  Emitter host(builder.getLoc(), builder);
  auto getShape = [&](Emitter &e, Value shaped) {
    return RowShape(e, shaped, columns ? e.i64(*columns) : Expr());
  };
  const Staging *staging = cast.target.staging;
  bool keepsScale = !staging || (!staging->scales && !staging->foldsScale);

  // The parts that the step writes, as empty tensors.
  Values empties = builder.emptyResults();
  Staged results = {cast.stored, empties.front(), {}, {}, {}};
  SmallVector<Value *> written = {&results.values};
  if (cast.computesScale() && keepsScale)
    *written.emplace_back(&results.rest.scale) = empties[1];
  if (cast.computesOuterScale())
    *written.emplace_back(&results.rest.outerScale) = empties.back();
  if (staging) {
    RowShape shape = getShape(host, cast.input);
    results.values = builder.emptyBytes(shape.getCount() *
                                        staging->getRowBytes(shape.columns));
    if (const Plane *plane = getPlane(staging))
      *written.emplace_back(&results.scales) = builder.emptyBytes(
          countBatches(shape, cast.target) *
          plane->countBands(getBatchRows(shape, cast.target)) *
          plane->countTilesAcross(shape.columns) * plane->getTileBytes());
  }
  auto norm = dyn_cast_if_present<RmsNormOp>(cast.producer);
  Value sum;
  // Also if another step has written it, so that equal steps merge.
  if (norm && norm.getSum())
    *written.emplace_back(&sum) = builder.emptyLike(cast.input);
  Values outputs = llvm::map_to_vector(written, [](Value *v) { return *v; });
  if (scratchBytes != 0)
    outputs.push_back(builder.emptyBytes(host.i64(scratchBytes)));

  Values operands = {cast.input, cast.stored.scale, cast.stored.zeroPoint,
                     cast.stored.outerScale, cast.clipRatio};
  llvm::append_range(operands, inputs);
  if (cast.producer)
    llvm::append_range(operands, cast.producer->getOperands().drop_front());
  auto emit = [&](Launcher &launcher, const StepArguments &arguments) {
    Emitter &e = launcher.getEmitter();
    results.rest = arguments.lookup(cast.stored);
    for (auto [index, part] : llvm::enumerate(written))
      *part = arguments.output(index);
    Expr clipRatio = e.address(arguments.lookup(cast.clipRatio));
    Expr scratch =
        scratchBytes ? e.address(arguments.output(written.size())) : Expr();
    body(CastOutput(launcher, cast, getShape(e, arguments.lookup(cast.input)),
                    results, clipRatio, scratch, sum),
         arguments);
  };
  outputs =
      launchStep(builder, staging ? "staged" : "cast", operands, outputs, emit);

  results.rest = cast.stored;
  for (auto [part, output] : llvm::zip(written, outputs))
    *part = output;
  if (sum)
    norm.getSum().replaceAllUsesWith(
        builder.createOrFold<tensor::CastOp>(norm.getSum().getType(), sum));
  if (!keepsScale)
    results.rest.scale = {};
  if (staging && staging->subtractsZeroPoint)
    results.rest.zeroPoint = {};
  return results;
}

CastOutput::CastOutput(Launcher &launcher, const Cast &cast,
                       const RowShape &shape, const Staged &memrefs,
                       Expr clipRatio, Expr scratch, Value sum)
    : launcher(launcher), e(launcher.getEmitter()), cast(cast),
      format(cast.stored.format), staging(cast.target.staging), shape(shape),
      scales(e, memrefs.rest, shape), scratch(scratch), sum(sum),
      clipRatio(clipRatio), values(e.address(memrefs.values)),
      rowBytes(staging ? staging->getRowBytes(shape.columns)
                       : ceilDiv(shape.columns * format.info().bits, 8)),
      plane(e.address(memrefs.scales)),
      batchRows(getBatchRows(shape, cast.target)), batchDivisor(e, batchRows) {}

int64_t CastOutput::chooseWidth() const {
  static_assert(Format::kAll == 0, "every width divides a whole row");
  int64_t width = infoOf(getStoredElement()).bits == 4 ? 2 * kChunk : kChunk;
  if (plane)
    width = std::gcd(width, staging->scales->block);
  return std::gcd(width, format.blockColumns);
}

ChunkScale CastOutput::chooseScale(Expr amax, Expr outerScale) const {
  auto [code, multiplier] =
      emitBlockScale(format, amax, outerScale,
                     loadNumber(e, Element::F32, clipRatio, e.i64(0)));
  return {code, multiplier, {}};
}

ChunkScale CastOutput::loadScale(const Spot &spot) const {
  if (!format.scale)
    return {};
  Expr block = getBlockAt(scales, spot);
  Expr code = scales.loadScaleCode(block);
  Expr multiplier =
      emitMultiplier(format, code, scales.loadOuterScale(spot.row));
  return {code, multiplier, scales.loadZeroPoint(block)};
}

void CastOutput::storeScale(const Spot &spot, Expr code) const {
  if (scales.scale)
    storeCode(e, *format.scale, scales.scale, getBlockAt(scales, spot), code);
}

void CastOutput::storeEntry(Expr batch, Expr row, Expr column,
                            Expr entry) const {
  const Plane &form = *staging->scales;
  // Without a sign, the divisions are shifts.
  row = row & INT64_MAX;
  column = column & INT64_MAX;
  Expr tile = form.findTile(batchRows, shape.columns, batch, row, column);
  Expr inRow = (row % form.layout.countRows()).zext(32);
  Expr inColumn = (column % form.getTileK()).zext(32) / form.block;
  int64_t bytes = form.getEntryBytes();
  e.store(entry.zext(bytes * 8),
          plane + tile + form.layout.locate(inRow, inColumn) * bytes, bytes);
}

/// Where the chunks of a row end, in bytes.
static Expr findEnd(Expr columns, int64_t width, Element element) {
  return ceilDiv(columns, width) * (width * infoOf(element).bits / 8);
}

void CastOutput::clearRow(Expr batch, Expr row, Expr lane,
                          int64_t width) const {
  Expr isReal = row < batchRows;
  Expr end = findEnd(shape.columns, width, staging->stored);
  e.when(isReal & (end < rowBytes), [&] {
    Expr first = values + (batch * batchRows + row) * rowBytes;
    e.loop(end + lane, rowBytes, kClearingLanes,
           [&](Expr byte) { e.store(e.zero(e.getI8Type()), first + byte); });
  });
  if (const Plane *form = getPlane(staging))
    e.loop(select(isReal, ceilDiv(shape.columns, form->block), e.i64(0)) + lane,
           form->countTilesAcross(shape.columns) * form->layout.countColumns(),
           kClearingLanes, [&](Expr entry) {
             storeEntry(batch, row, entry * form->block, e.i32(0));
           });
}

void CastOutput::launch(const Twine &name, Expr workgroups, int64_t threads,
                        int64_t width, function_ref<void(Workgroup &)> body,
                        int64_t residents) const {
  if (!staging)
    return launcher.launch(name, workgroups, threads, body, residents);

  // The rows of each batch that have padding.
  Expr hasTail = findEnd(shape.columns, width, staging->stored) < rowBytes;
  Expr end = batchRows;
  if (const Plane *form = getPlane(staging)) {
    hasTail = hasTail | ne(ceilDiv(shape.columns, form->block) %
                               form->layout.countColumns(),
                           0);
    end = form->countBands(batchRows) * form->layout.countRows();
  }
  Expr first = select(hasTail, e.i64(0), batchRows);
  Expr rows = countBatches(shape, cast.target) * (end - first);
  Divisor perBatch(e, end - first);
  if (rows.getConstant() == 0)
    return launcher.launch(name, workgroups, threads, body, residents);

  auto clear = [&](Workgroup &group) {
    Expr index = (group.index - workgroups) * (threads / kClearingLanes) +
                 (group.thread / kClearingLanes).zext(64);
    e.when(index < rows, [&] {
      auto [batch, row] = perBatch.divide(index);
      clearRow(batch, first + row, (group.thread % kClearingLanes).zext(64),
               width);
    });
  };
  launcher.launch(
      name, workgroups + ceilDiv(rows, threads / kClearingLanes), threads,
      [&](Workgroup &group) {
        e.when(
            group.index < workgroups, [&] { body(group); },
            [&] { clear(group); });
      },
      residents);
}
