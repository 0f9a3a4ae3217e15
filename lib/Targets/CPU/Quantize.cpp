//===- Quantize.cpp - Quantize and dequantize -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Generators.h"
#include "Rows.h"
#include "Threads.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "quantir/Codegen/Numerics.h"

#include <numeric>

using namespace mlir;
using namespace quantir;
using namespace quantir::cpu;

/// The longest row of a fused producer that lies on the stack, in f32.
constexpr int64_t kMostStackColumns = 1 << 15;

namespace {
/// Walks one row of a block in vectors.
class BlockWalk {
public:
  explicit BlockWalk(const QuantizedMatrix &matrix)
      : matrix(matrix), width(matrix.format.blockColumns),
        multiple(std::gcd(matrix.columns.getConstant().value_or(1), width)),
        lanes(matrix.unit.lanes *
              (width % (2 * matrix.unit.lanes) == 0 ? 2 : 1)) {}

  Expr firstColumnOf(Expr block) const { return block * width; }

  Exprs walk(Expr block, ArrayRef<Expr> values,
             function_ref<Exprs(Expr, Expr, ArrayRef<Expr>)> body) const {
    Emitter &e = matrix.e;
    Expr first = firstColumnOf(block);
    Expr length = width == Format::kAll ? matrix.columns
                  : multiple == width   ? e.i64(width)
                                        : min(matrix.columns - first, width);
    return forEachVector(e, e.i64(0), length, lanes, multiple, values,
                         [&](Expr at, Expr count, ArrayRef<Expr> carried) {
                           return body(first + at, count, carried);
                         });
  }

  const QuantizedMatrix &matrix;
  int64_t width, multiple, lanes;
};

/// The rows of one row of blocks, and its place among those.
struct Strip {
  Expr index, begin, end;
};

class Quantizer {
public:
  /// A `producer` fills each row of `input` just before it is read, so no scale
  /// may span rows. If `input` has no base, that row lies on the stack.
  Quantizer(const Matrix &input, const RowProducer *producer,
            const QuantizedMatrix &output, const Quantized &stored,
            Expr clipRatio)
      : e(input.e), input(input), producer(producer), output(output),
        format(output.format), blocks(output), lanes(input.unit.lanes),
        clipRatio(clipRatio), computesScale(format.scale && !stored.scale),
        computesOuter(format.outer != OuterScale::None && !stored.outerScale) {}

  void emit(Threads &threads);

private:
  using Magnitude = Expr (*)(Expr);
  void produceRow(Expr row);
  Expr findRowsAmax(Expr begin, Expr end, Magnitude magnitude) const;
  Expr findTensorAmax(Threads &threads, Magnitude magnitude) const;
  Expr findBlockAmax(Expr begin, Expr end, Expr block) const;
  Expr computeScales(const Strip &strip, Expr block, Expr count,
                     Expr outer) const;
  void encodeBlock(Expr row, Expr block, Expr multiplier) const;
  void quantizeStrip(const Strip &strip) const;

  Emitter &e;
  Matrix input;
  const RowProducer *producer;
  const QuantizedMatrix &output;
  const Format &format;
  BlockWalk blocks;
  int64_t lanes;
  Expr clipRatio;
  bool computesScale, computesOuter;
  /// Set if one computed scale serves the whole tensor.
  Expr tensorMultiplier;
};
} // namespace

void Quantizer::produceRow(Expr row) {
  // The matrix is so placed that its one row in use falls on the buffer.
  if (!input.base) {
    int64_t bytes = *input.getRowBytes().getConstant();
    input.base = e.stack(bytes) + row * -bytes;
  }
  producer->emitRow(row, input);
}

Expr Quantizer::findRowsAmax(Expr begin, Expr end, Magnitude magnitude) const {
  // The rows lie end to end, so they are one long row.
  auto visit = [&](Expr at, Expr count, ArrayRef<Expr> amax) -> Exprs {
    return {
        max(amax[0], magnitude(input.loadFloats(begin, at, 2 * lanes, count)))};
  };
  return reduceMax(forEachVector(e, e.i64(0), (end - begin) * input.columns,
                                 2 * lanes,
                                 input.columns.getConstant().value_or(1),
                                 {e.zero(e.intType(32, 2 * lanes))}, visit)[0]);
}

Expr Quantizer::findTensorAmax(Threads &threads, Magnitude magnitude) const {
  Expr amax = e.stack(4);
  e.store(e.i32(0), amax, 4);
  threads.forRanges(input.getCount(), input.columns, [&](Expr begin, Expr end) {
    LLVM::AtomicRMWOp::create(e, LLVM::AtomicBinOp::max, amax,
                              findRowsAmax(begin, end, magnitude),
                              LLVM::AtomicOrdering::monotonic);
  });
  return e.load(e.intType(32), amax, 4);
}

Expr Quantizer::findBlockAmax(Expr begin, Expr end, Expr block) const {
  auto visitRow = [&](Expr row, ArrayRef<Expr> sofar) {
    return blocks.walk(
        block, sofar, [&](Expr at, Expr count, ArrayRef<Expr> amax) -> Exprs {
          return {max(amax[0], emitMagnitude(input.loadFloats(
                                   row, at, blocks.lanes, count)))};
        });
  };
  return reduceMax(e.loop(begin, end, 1, {e.zero(e.intType(32, blocks.lanes))},
                          visitRow)[0]);
}

/// Stores the scales of `count` blocks, and returns their multipliers. A vector
/// of blocks at a time shares the cost of the divisions.
Expr Quantizer::computeScales(const Strip &strip, Expr block, Expr count,
                              Expr outer) const {
  Type ints = e.intType(32, lanes);
  Expr amaxes = e.stack(4 * lanes);
  e.store(e.zero(ints), amaxes);
  e.repeat(count, [&](Expr i) {
    e.store(findBlockAmax(strip.begin, strip.end, block + i), amaxes + i * 4);
  });
  BlockScale scale =
      emitBlockScale(format, e.load(ints, amaxes), outer, clipRatio);
  unsigned bits = infoOf(*format.scale).bits;
  Expr first = strip.index * output.countBlocksPerRow() + block;
  e.storeFirst(scale.code.zext(bits), output.scale + first * (bits / 8), count);
  return scale.multiplier;
}

void Quantizer::encodeBlock(Expr row, Expr block, Expr multiplier) const {
  Expr zeroPoint =
      output.loadZeroPoint(output.getBlock(row, blocks.firstColumnOf(block)));
  blocks.walk(block, {}, [&](Expr at, Expr count, ArrayRef<Expr>) {
    Expr values = input.loadFloats(row, at, blocks.lanes, count);
    Expr codes = computesScale ? emitQuantize(format, values, multiplier)
                               : emitQuantizeStored(format, values, multiplier,
                                                    zeroPoint);
    output.storeCodes(codes, row, at, count);
    return Exprs();
  });
}

void Quantizer::quantizeStrip(const Strip &strip) const {
  Expr begin = strip.begin, end = strip.end;
  if (computesOuter && format.outer == OuterScale::Row)
    e.store(
        emitOuterScale(format, findRowsAmax(begin, end, emitFiniteMagnitude)),
        output.outerScale + begin * 4);
  Expr outer = output.loadOuterScale(begin);
  Expr total = output.countBlocksPerRow();

  if (!computesScale || tensorMultiplier) {
    e.repeat(total, [&](Expr block) {
      Expr multiplier = tensorMultiplier;
      if (format.scale && !computesScale) {
        Expr place = output.getBlock(begin, blocks.firstColumnOf(block));
        multiplier = emitMultiplier(format, output.loadScaleCode(place), outer);
      }
      encodeBlock(begin, block, multiplier);
    });
    return;
  }

  Expr multipliers = e.stack(4 * lanes);
  e.loop(e.i64(0), total, lanes, [&](Expr first) {
    Expr count = min(total - first, lanes);
    e.store(computeScales(strip, first, count, outer), multipliers);
    e.loop(begin, end, 1, [&](Expr row) {
      e.repeat(count, [&](Expr i) {
        encodeBlock(row, first + i, e.load(e.floatType(), multipliers + i * 4));
      });
    });
  });
}

void Quantizer::emit(Threads &threads) {
  if (computesOuter && format.outer == OuterScale::Tensor)
    e.store(
        emitOuterScale(format, findTensorAmax(threads, emitFiniteMagnitude)),
        output.outerScale);
  if (format.scale && computesScale && format.isPerTensor()) {
    Expr amax = findTensorAmax(threads, emitMagnitude);
    BlockScale scale = emitBlockScale(
        format, amax, output.loadOuterScale(e.i64(0)), clipRatio);
    storeCode(e, *format.scale, output.scale, e.i64(0), scale.code);
    tensorMultiplier = scale.multiplier;
  }

  if (!computesScale || tensorMultiplier || format.blockRows == 1) {
    threads.forEach(input.getCount(), input.columns, [&](Expr row) {
      if (producer)
        produceRow(row);
      quantizeStrip({row, row, row + 1});
    });
    return;
  }
  Expr height = format.blockRows == Format::kAll ? output.height
                                                 : e.i64(format.blockRows);
  Expr down = output.countBands();
  threads.forEach(
      output.matrices * down, height * input.columns, [&](Expr strip) {
        Expr top = strip / max(down, 1) * output.height;
        Expr begin = top + strip % max(down, 1) * height;
        quantizeStrip({strip, begin, min(begin + height, top + output.height)});
      });
}

Results cpu::emitQuantizeStep(KernelBuilder &builder, Value input,
                              const Quantized &stored, Value clipRatio,
                              Operation *producer) {
  const VectorUnit &unit = getWidestUnit(builder.getChip());
  SmallVector<Value> inputs = {producer ? Value() : input, stored.scale,
                               stored.zeroPoint, stored.outerScale, clipRatio};
  SmallVector<Value> outputs = builder.emptyResults();
  size_t numResults = outputs.size();
  int64_t columns = cast<ShapedType>(input.getType()).getShape().back();
  bool hasSum = producer && producer->getNumResults() == 2;
  bool onStack = producer && columns <= kMostStackColumns;
  if (producer)
    llvm::append_range(inputs, producer->getOperands());
  if (hasSum)
    outputs.push_back(builder.emptyLike(producer->getOperand(0)));
  if (producer && !onStack)
    outputs.push_back(builder.emptyLike(input));

  auto body = [&](Emitter &e, const StepArguments &arguments) {
    Quantized memrefs = arguments.lookup(stored);
    unsigned next = 0;
    memrefs.values = arguments.output(next++);
    if (stored.format.scale && !stored.scale)
      memrefs.scale = arguments.output(next++);
    if (stored.format.outer != OuterScale::None && !stored.outerScale)
      memrefs.outerScale = arguments.output(next++);

    std::optional<RowProducer> rows;
    if (producer)
      rows.emplace(e, unit, producer, arguments,
                   hasSum ? arguments.output(next++) : Value());
    Matrix floats =
        onStack ? Matrix(e, unit, Element::F32, memrefs.values, e.i64(columns))
                : Matrix(e, unit,
                         producer ? arguments.output(next)
                                  : arguments.lookup(input));
    if (onStack)
      floats.base = {};
    QuantizedMatrix output(e, unit, memrefs, floats.columns);
    Threads threads(e, builder.getSymbols());
    Quantizer(floats, rows ? &*rows : nullptr, output, stored,
              loadScalar(e, arguments, clipRatio))
        .emit(threads);
  };
  Results results = builder.step("quantize", inputs, outputs, body);
  if (hasSum) {
    Value sum = producer->getResult(1);
    sum.replaceAllUsesWith(builder.createOrFold<tensor::CastOp>(
        sum.getType(), results[numResults]));
  }
  results.truncate(numResults);
  return results;
}

Results cpu::generateQuantize(KernelBuilder &builder, QuantizeOp op) {
  return emitQuantizeStep(builder, op.getInput(),
                          {op.getFormatAttr().getValue(), Value(),
                           op.getScale(), op.getZeroPoint(),
                           op.getOuterScale()},
                          op.getClipRatio(), getFusedProducer(op));
}

static void dequantizeRow(const QuantizedMatrix &input, const Matrix &output,
                          Expr row) {
  BlockWalk blocks(input);
  Expr outer = input.loadOuterScale(row);
  input.e.repeat(input.countBlocksPerRow(), [&](Expr block) {
    Expr place = input.getBlock(row, blocks.firstColumnOf(block));
    Expr scale = input.loadScale(place), zeroPoint = input.loadZeroPoint(place);
    blocks.walk(block, {}, [&](Expr at, Expr count, ArrayRef<Expr>) {
      Expr codes = input.loadCodes(row, at, blocks.lanes, count).zext(32);
      output.storeFloats(
          emitDequantize(input.format, codes, zeroPoint, scale, outer), row, at,
          count);
      return Exprs();
    });
  });
}

Results cpu::generateDequantize(KernelBuilder &builder, DequantizeOp op) {
  const VectorUnit &unit = getWidestUnit(builder.getChip());
  Quantized parts = op.getQuantized();
  return builder.step(
      "dequantize",
      {parts.values, parts.scale, parts.zeroPoint, parts.outerScale},
      builder.emptyResults(), [&](Emitter &e, const StepArguments &arguments) {
        Matrix output(e, unit, arguments.output(0));
        QuantizedMatrix input(e, unit, arguments.lookup(parts), output.columns);
        Threads(e, builder.getSymbols())
            .forEach(output.getCount(), output.columns,
                     [&](Expr row) { dequantizeRow(input, output, row); });
      });
}
