//===- Quantize.cpp - Quantize and dequantize kernels ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Kernels.h"
#include "quantir/Targets/GPU/Rows.h"

#include "quantir/Codegen/Numerics.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::device;

/// The most workgroups that search one tensor for its amax.
constexpr int64_t kMaxPartials = 1024;

/// Runs `body(row, column)` for each chunk of `rows`, a thread to a chunk.
static void forEachChunk(Launcher &launcher, StringRef name, const Rows &rows,
                         int64_t width, function_ref<void(Expr, Expr)> body) {
  Expr perRow = ceilDiv(rows.columns, width);
  launcher.forEach(name, rows.getCount() * perRow, [&](Expr chunk) {
    body(chunk / perRow, chunk % perRow * width);
  });
}

/// The largest `magnitude(i)` for i = first, first + step ... below `count`.
static Expr findLargest(Emitter &e, Expr first, Expr count, int64_t step,
                        function_ref<Expr(Expr)> magnitude) {
  return e.loop(first, count, step, {e.i32(0)},
                [&](Expr i, ArrayRef<Expr> largest) -> Exprs {
                  return {max(largest[0], magnitude(i))};
                })[0];
}

/// The extent of the blocks along a dimension; constant where that can be.
static Expr getBlockExtent(Expr extent, int64_t block) {
  if (block == Format::kAll)
    return extent;
  return extent.getConstant() ? min(extent, block) : extent.like(block);
}

/// The threads that share a block of `chunks`.
static int64_t chooseTeam(Expr chunks) {
  auto wanted =
      std::clamp<int64_t>(chunks.getConstant().value_or(kThreads), 1, kThreads);
  return static_cast<int64_t>(llvm::PowerOf2Ceil(wanted));
}

namespace {
/// The launches of one quantize step.
struct Quantizer {
  void computeOuterScale();
  void quantizeTensor();
  void quantizeBlocks();
  /// Under scales that are already in memory.
  void quantizeElements(bool isStored);

  /// Runs `finish` in one thread, on the largest `magnitude` of the input.
  void reduceTensor(StringRef name, Expr (*magnitude)(Expr),
                    function_ref<void(Expr)> finish);
  BlockScale chooseScale(Expr amax, Expr row) const {
    return emitBlockScale(output.format, amax, output.loadOuterScale(row),
                          loadNumber(e, Element::F32, clipRatio, e.i64(0)));
  }

  Launcher &launcher;
  Emitter &e;
  Rows input;
  QuantizedRows output;
  Expr clipRatio;
  /// Room for `kMaxPartials` magnitudes.
  Expr partials;
};
} // namespace

// Two launches need neither atomics nor zeroed memory.
void Quantizer::reduceTensor(StringRef name, Expr (*magnitude)(Expr),
                             function_ref<void(Expr)> finish) {
  Expr perRow = ceilDiv(input.columns, kChunk);
  Expr chunks = input.getCount() * perRow;
  Expr groups = min(ceilDiv(chunks, kThreads), kMaxPartials);
  launcher.launch(name + "_amax", groups, kThreads, [&](Workgroup &group) {
    Expr own =
        findLargest(e, group.getGlobalThread(), chunks, kMaxPartials * kThreads,
                    [&](Expr chunk) {
                      return reduceMax(magnitude(input.loadNumbers(
                          chunk / perRow, chunk % perRow * kChunk, kChunk)));
                    });
    Expr amax = group.reduceMax(own, kThreads);
    e.when(eq(group.thread, 0),
           [&] { storeCode(e, Element::F32, partials, group.index, amax); });
  });
  launcher.launch(name, e.i64(1), kThreads, [&](Workgroup &group) {
    Expr own =
        findLargest(e, group.thread.zext(64), groups, kThreads, [&](Expr i) {
          return loadCode(e, Element::F32, partials, i);
        });
    Expr amax = group.reduceMax(own, kThreads);
    e.when(eq(group.thread, 0), [&] { finish(amax); });
  });
}

void Quantizer::computeOuterScale() {
  auto store = [&](Expr index, Expr amax) {
    storeCode(e, Element::F32, output.outerScale, index,
              emitOuterScale(output.format, amax).asInt());
  };
  if (output.format.outer == OuterScale::Tensor)
    return reduceTensor("outer", emitFiniteMagnitude,
                        [&](Expr amax) { store(e.i64(0), amax); });

  Expr chunks = ceilDiv(input.columns, kChunk);
  int64_t team = chooseTeam(chunks);
  Expr groups = ceilDiv(input.getCount(), kThreads / team);
  launcher.launch("outer", groups, kThreads, [&](Workgroup &group) {
    Expr row = group.getGlobalThread() / team;
    Expr member = group.thread.zext(64) % team;
    Expr exists = row < input.getCount();
    Expr own = findLargest(
        e, member, select(exists, chunks, e.i64(0)), team, [&](Expr chunk) {
          return reduceMax(emitFiniteMagnitude(
              input.loadNumbers(row, chunk * kChunk, kChunk)));
        });
    Expr amax = group.reduceMax(own, team);
    e.when(exists & eq(member, 0), [&] { store(row, amax); });
  });
}

void Quantizer::quantizeElements(bool isStored) {
  const Format &format = output.format;
  int64_t width = output.getChunkWidth();
  forEachChunk(launcher, "elements", input, width, [&](Expr row, Expr column) {
    Expr block = output.getBlock(row, column);
    Expr multiplier = output.scale
                          ? emitMultiplier(format, output.loadScaleCode(block),
                                           output.loadOuterScale(row))
                          : Expr();
    Expr numbers = input.loadNumbers(row, column, width);
    output.values.store(row, column,
                        isStored
                            ? emitQuantizeStored(format, numbers, multiplier,
                                                 output.loadZeroPoint(block))
                            : emitQuantize(format, numbers, multiplier));
  });
}

void Quantizer::quantizeTensor() {
  reduceTensor("scale", emitMagnitude, [&](Expr amax) {
    storeCode(e, *output.format.scale, output.scale, e.i64(0),
              chooseScale(amax, e.i64(0)).code);
  });
  quantizeElements(/*isStored=*/false);
}

namespace {
/// The chunks of one block, as if it were not at an edge.
struct BlockChunks {
  struct Chunk {
    Expr row;
    Expr column;
    Expr exists;
  };

  explicit BlockChunks(const QuantizedRows &tensor)
      : tensor(tensor), width(tensor.getChunkWidth()),
        rows(getBlockExtent(tensor.values.height, tensor.format.blockRows)),
        perRow(ceilDiv(
            getBlockExtent(tensor.values.columns, tensor.format.blockColumns),
            width)),
        blocks(tensor.values.matrices * tensor.countBands() *
               tensor.countBlocksPerRow()) {}

  Expr getCount() const { return rows * perRow; }

  Chunk locate(Expr block, Expr chunk) const {
    const Format &format = tensor.format;
    Expr row = block / tensor.countBlocksPerRow();
    Expr column = block % tensor.countBlocksPerRow() * format.blockColumns;
    Expr exists = (block < blocks) & (chunk < getCount());
    if (format.blockRows != 1) {
      Expr divisor = max(perRow, 1);
      Expr local =
          row % tensor.countBands() * format.blockRows + chunk / divisor;
      exists = exists & (local < tensor.values.height);
      row = row / tensor.countBands() * tensor.values.height + local;
      chunk = chunk % divisor;
    }
    column = column + chunk * width;
    return {row, column, exists & (column < tensor.values.columns)};
  }

  const QuantizedRows &tensor;
  int64_t width;
  Expr rows;
  Expr perRow;
  /// How many blocks the tensor has.
  Expr blocks;
};
} // namespace

// A team of threads shares each block. Every thread keeps its first chunk in
// registers, so a block is read twice only past a chunk for each thread.
void Quantizer::quantizeBlocks() {
  BlockChunks chunks(output);
  int64_t team = chooseTeam(chunks.getCount());
  auto load = [&](const BlockChunks::Chunk &at) {
    return e.choose(
        at.exists,
        [&]() -> Exprs {
          return {input.loadNumbers(at.row, at.column, chunks.width)};
        },
        [&]() -> Exprs { return {e.zero(e.floatType(chunks.width))}; })[0];
  };

  Expr groups = ceilDiv(chunks.blocks, kThreads / team);
  launcher.launch("blocks", groups, kThreads, [&](Workgroup &group) {
    Expr block = group.getGlobalThread() / team;
    Expr member = group.thread.zext(64) % team;
    BlockChunks::Chunk first = chunks.locate(block, member);
    Expr held = load(first);
    Expr rest =
        findLargest(e, e.i64(team), chunks.getCount(), team, [&](Expr i) {
          return reduceMax(
              emitMagnitude(load(chunks.locate(block, i + member))));
        });
    Expr amax =
        group.reduceMax(max(reduceMax(emitMagnitude(held)), rest), team);

    e.when(block < chunks.blocks, [&] {
      BlockScale scale = chooseScale(amax, first.row);
      e.when(eq(member, 0), [&] {
        storeCode(e, *output.format.scale, output.scale, block, scale.code);
      });
      auto store = [&](const BlockChunks::Chunk &at, Expr numbers) {
        e.when(at.exists, [&] {
          output.values.store(
              at.row, at.column,
              emitQuantize(output.format, numbers, scale.multiplier));
        });
      };
      store(first, held);
      e.loop(e.i64(team), chunks.getCount(), team, [&](Expr i) {
        BlockChunks::Chunk at = chunks.locate(block, i + member);
        store(at, load(at));
      });
    });
  });
}

Values device::emitQuantizeStep(KernelBuilder &builder, Value input,
                                const Quantized &stored, Value clipRatio,
                                ArrayRef<Value> outputs) {
  const Format &format = stored.format;
  bool computesScale = format.scale && !stored.scale;
  bool computesOuter = format.outer != OuterScale::None && !stored.outerScale;
  bool reducesTensor = (computesScale && format.isPerTensor()) ||
                       (computesOuter && format.outer == OuterScale::Tensor);
  Values buffers(outputs);
  if (reducesTensor) {
    Emitter sizes(builder.getLoc(), builder);
    buffers.push_back(builder.emptyBytes(sizes.i64(kMaxPartials * 4)));
  }

  auto body = [&](Launcher &launcher, const StepArguments &arguments) {
    Emitter &e = launcher.getEmitter();
    Quantized memrefs = arguments.lookup(stored);
    unsigned next = 0;
    memrefs.values = arguments.output(next++);
    if (computesScale)
      memrefs.scale = arguments.output(next++);
    if (computesOuter)
      memrefs.outerScale = arguments.output(next++);

    Rows rows(e, arguments.lookup(input));
    Quantizer quantizer{launcher,
                        e,
                        rows,
                        QuantizedRows(e, memrefs, rows.columns),
                        e.address(arguments.lookup(clipRatio)),
                        reducesTensor ? e.address(arguments.output(next))
                                      : Expr()};
    if (computesOuter)
      quantizer.computeOuterScale();
    if (!computesScale)
      quantizer.quantizeElements(/*isStored=*/true);
    else if (format.isPerTensor())
      quantizer.quantizeTensor();
    else
      quantizer.quantizeBlocks();
  };
  Values results = launchStep(
      builder, "cast",
      {input, stored.scale, stored.zeroPoint, stored.outerScale, clipRatio},
      buffers, body);
  results.truncate(outputs.size());
  return results;
}

Values device::generateQuantize(KernelBuilder &builder, Operation *op) {
  auto quantize = cast<QuantizeOp>(op);
  Quantized stored = {quantize.getQuantized().format, Value(),
                      quantize.getScale(), quantize.getZeroPoint(),
                      quantize.getOuterScale()};
  return emitQuantizeStep(builder, quantize.getInput(), stored,
                          quantize.getClipRatio(), builder.emptyResults());
}

Values device::generateDequantize(KernelBuilder &builder, Operation *op) {
  Quantized tensors = cast<DequantizeOp>(op).getQuantized();
  auto body = [&](Launcher &launcher, const StepArguments &arguments) {
    Emitter &e = launcher.getEmitter();
    Rows output(e, arguments.output(0));
    QuantizedRows input(e, arguments.lookup(tensors), output.columns);
    int64_t width = input.getChunkWidth();
    forEachChunk(
        launcher, "elements", output, width, [&](Expr row, Expr column) {
          Expr block = input.getBlock(row, column);
          Expr codes = input.values.load(row, column, width);
          Expr zeroPoint = input.loadZeroPoint(block);
          Expr scale = input.loadScale(block);
          Expr numbers = emitDequantize(input.format, codes, zeroPoint, scale,
                                        input.loadOuterScale(row));
          output.store(row, column, roundResult(output.element, numbers));
        });
  };
  return launchStep(
      builder, "cast",
      {tensors.values, tensors.scale, tensors.zeroPoint, tensors.outerScale},
      builder.emptyResults(), body);
}
