//===- Attention.cpp - Decoding over a paged cache ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// The vector unit does all of it. The cube unit would need widened keys and
// values, which on ascend910b could reach it only through global memory.

#include "Kernels.h"
#include "Tiles.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "quantir/Codegen/Tensors.h"

#include <limits>

using namespace mlir;
using namespace quantir;
using namespace quantir::ascend;

/// Heads times tokens times channels, halved until the unified buffer holds the
/// kernel.
constexpr int64_t kMostLanes = 16384;
constexpr int64_t kVariants = 5;
/// Makes a row of codes a whole number of 32-byte lines.
constexpr int64_t kLineLanes = 32;
/// ascend910b adds along a stack's rows only if each head's logits fill lines.
constexpr int64_t kLeastTokens = 8;
/// Fewer tokens are not worth a core of their own.
constexpr int64_t kLeastSpan = 256;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

namespace {
/// The online softmax of some heads.
struct Softmax {
  static Softmax of(ArrayRef<Expr> tiles) {
    return {tiles[0], tiles[1], tiles[2]};
  }
  Exprs getTiles() const { return {top, total, sums}; }

  /// [heads, 1]: the largest logit so far, to which the weights are relative,
  /// and the sum of those.
  Expr top;
  Expr total;
  /// [heads, channels], of weighted codes. Scales and offsets apply at the end.
  Expr sums;
};

/// Works on the query heads of one sequence that share a head of the caches.
/// Each sequence is cut into `spans`, which different cores may take.
class Decoder {
public:
  Decoder(Core &core, AttentionOp op, const StepArguments &arguments,
          int64_t variant, Expr spans);

  void attendWhole();
  /// Leaves the softmax of each span in the workspace.
  void attendSpans();
  void joinSpans();

private:
  /// Runs `body` `times` times for each tile of heads.
  void forEachTile(Expr times, function_ref<void(Expr)> body);
  Softmax start();
  Softmax attend(Expr span);
  /// Takes in `count` tokens from `slot` on, or a tile of them.
  Softmax addTokens(const Softmax &state, Expr slot, Expr count);
  /// Makes the weights relative to `top`.
  Softmax rebase(const Softmax &state, Expr top);
  void finish(const Softmax &state);

  /// The heads' rows, in matrix `index` of [group size, depth].
  Window locateHeads(Value memref, Type element, Expr index);
  /// Where the workspace has each tile of a span's softmax.
  std::array<Window, 3> locateSpan(Expr span);
  Expr loadCodes(Value cache, Expr slot, Expr count);
  /// The group's part of a scale or an offset, in each of `rows` rows.
  Expr loadChannels(Value tensor, int64_t rows);
  Expr spreadOverChannels(Expr column) {
    return broadcast(core, column, {heads, channels});
  }
  Expr exp(Expr x) { return e.wrap(math::ExpOp::create(e, Value(x))); }

  Core &core;
  Emitter &e;
  AttentionOp op;
  const StepArguments &arguments;
  Expr spans;
  int64_t pageSize;
  int64_t groups;
  int64_t depth;
  int64_t groupSize;
  /// The sizes of the tiles.
  int64_t channels;
  int64_t heads;
  int64_t tokens;

  Expr sequence;
  Expr group;
  Expr firstHead;
  /// Times the factor and the keys' scales.
  Expr queries;
  Expr keyOffsets;
};
} // namespace

static int64_t getGroupSize(AttentionOp op) {
  return op.getQuery().getType().getDimSize(1) /
         op.getKeys().getType().getDimSize(2);
}

Decoder::Decoder(Core &core, AttentionOp op, const StepArguments &arguments,
                 int64_t variant, Expr spans)
    : core(core), e(core.e), op(op), arguments(arguments), spans(spans),
      pageSize(op.getKeys().getType().getDimSize(1)),
      groups(op.getKeys().getType().getDimSize(2)),
      depth(op.getKeys().getType().getDimSize(3)), groupSize(getGroupSize(op)),
      channels(llvm::alignTo(depth, kLineLanes)) {
  // Heads come first, since those of a tile share one read of the caches.
  int64_t rows = std::max<int64_t>((kMostLanes >> variant) / channels, 1);
  heads = std::clamp<int64_t>(groupSize, 1, rows);
  tokens = std::min<int64_t>(llvm::bit_floor<uint64_t>(rows / heads),
                             llvm::PowerOf2Ceil(pageSize));
  if (tokens < kLeastTokens)
    tokens = 1;
}

Window Decoder::locateHeads(Value memref, Type element, Expr index) {
  return {memref,
          element,
          (index * groupSize + firstHead) * depth,
          getRemainder(e.i64(groupSize), firstHead, heads),
          e.i64(depth),
          e.i64(depth)};
}

std::array<Window, 3> Decoder::locateSpan(Expr span) {
  Expr index = (sequence * groups + group) * spans + span;
  Window sums = locateHeads(arguments.output(3), e.getF32Type(), index);
  auto locateColumn = [&](unsigned output) -> Window {
    return {arguments.output(output),
            sums.element,
            index * groupSize + firstHead,
            sums.rows,
            e.i64(1),
            e.i64(1)};
  };
  return {locateColumn(1), locateColumn(2), sums};
}

Expr Decoder::loadChannels(Value tensor, int64_t rows) {
  Window window = getWindow(arguments.lookup(tensor), e.getF32Type(),
                            e.i64(groups), e.i64(depth));
  return broadcast(
      core,
      core.load(window.from(group, e.i64(0)), {1, channels}, {.pad = e.f32(0)}),
      {rows, channels});
}

// Other slots may hold NaNs, so they are not even read.
Expr Decoder::loadCodes(Value cache, Expr slot, Expr count) {
  return loadNumbers(core, getCacheFormat(cache).element,
                     {arguments.lookup(cache),
                      {},
                      (slot * groups + group) * depth,
                      count,
                      e.i64(depth),
                      e.i64(groups * depth)},
                     {tokens, channels},
                     {.pad = e.i32(0), .isDoubleBuffered = true});
}

Softmax Decoder::start() {
  return {broadcast(core, e.f32(-kInfinity), {heads, 1}),
          broadcast(core, e.f32(0), {heads, 1}),
          broadcast(core, e.f32(0), {heads, channels})};
}

Softmax Decoder::rebase(const Softmax &state, Expr top) {
  // Without any tokens, both tops may be infinite.
  Expr decay = exp(state.top - top);
  decay = select(eq(state.total, 0), state.total, decay);
  return {top, state.total * decay, state.sums * spreadOverChannels(decay)};
}

// Each stack is ordered so that the sum is along its first or last dimension:
// the device library of ascend910b has no other.
Softmax Decoder::addTokens(const Softmax &state, Expr slot, Expr count) {
  TileShape shape = {heads, tokens};
  Expr keys = loadCodes(op.getKeys(), slot, count);
  if (keyOffsets)
    keys = keys - keyOffsets;
  keys = stack(core, keys, 0, heads);
  Expr logits = sumStack(core, keys * stack(core, queries, 1, tokens), 2);
  if (tokens != 1)
    logits = select(numberLanes(core, shape, 1) < min(count, tokens).sext(32),
                    logits, logits.like(-kInfinity));

  Softmax next = rebase(
      state, max(reduce(core, logits, hivm::Reduction::Max, 1), state.top));
  Expr weights = exp(logits - broadcast(core, next.top, shape));
  next.total = next.total + reduce(core, weights, hivm::Reduction::Sum, 1);
  Expr values = stack(core, loadCodes(op.getValues(), slot, count), 1, heads);
  weights = stack(core, transpose(core, weights), 2, channels);
  next.sums = next.sums + sumStack(core, values * weights, 0);
  return next;
}

Softmax Decoder::attend(Expr span) {
  Expr zero = e.i64(0);
  queries = loadNumbers(core, getElementOf(op.getQuery()),
                        locateHeads(arguments.lookup(op.getQuery()), {},
                                    sequence * groups + group),
                        {heads, channels}, {.pad = e.i32(0)}) *
            op.getLogitFactor();
  queries = queries * loadChannels(op.getKeyScale(), heads);
  if (op.getKeyOffset())
    keyOffsets = loadChannels(op.getKeyOffset(), tokens);

  Value table = arguments.lookup(op.getPages());
  Expr pagesEach = e.dim(table, 1);
  Expr pages = e.dim(arguments.lookup(op.getKeys()), 0);
  auto loadNumber = [&](Value memref, Expr index) {
    return core.loadScalar(memref, e.getI32Type(), index).sext(64);
  };
  Expr length = min(loadNumber(arguments.lookup(op.getLengths()), sequence),
                    pagesEach * pageSize);
  auto addPage = [&](Expr first, ArrayRef<Expr> before) {
    Expr page = loadNumber(table, sequence * pagesEach + first / pageSize);
    Expr count = select((page >= 0) & (page < pages),
                        min(length - first, pageSize), zero);
    return e.loop(zero, count, tokens, before,
                  [&](Expr token, ArrayRef<Expr> state) {
                    return addTokens(Softmax::of(state),
                                     page * pageSize + token, count - token)
                        .getTiles();
                  });
  };
  Expr begin = zero, end = length;
  if (spans.getConstant() != 1) {
    Expr share = ceilDiv(max(length, 0), spans * pageSize) * pageSize;
    begin = span * share;
    end = min(begin + share, length);
  }
  return Softmax::of(e.loop(begin, end, pageSize, start().getTiles(), addPage));
}

void Decoder::finish(const Softmax &state) {
  Expr total = spreadOverChannels(state.total);
  Expr result = state.sums / total;
  if (op.getValueOffset())
    result = result - loadChannels(op.getValueOffset(), heads);
  result = result * loadChannels(op.getValueScale(), heads);
  result = select(eq(total, 0), result.like(0), result);
  Window window =
      locateHeads(arguments.output(0), op.getType().getElementType(),
                  sequence * groups + group);
  core.store(convert(result, window.element), window);
}

void Decoder::forEachTile(Expr times, function_ref<void(Expr)> body) {
  int64_t parts = llvm::divideCeilSigned(groupSize, heads);
  Expr sequences = e.dim(arguments.output(0), 0);
  core.forEach(sequences * (groups * parts) * times, [&](Expr index) {
    Expr tile = index / times;
    firstHead = tile % parts * heads;
    group = tile / parts % groups;
    sequence = tile / parts / groups;
    body(index % times);
  });
}

void Decoder::attendWhole() {
  forEachTile(spans, [&](Expr span) { finish(attend(span)); });
}

void Decoder::attendSpans() {
  forEachTile(spans, [&](Expr span) {
    Exprs tiles = attend(span).getTiles();
    for (auto [tile, window] : llvm::zip_equal(tiles, locateSpan(span)))
      core.store(tile, window);
  });
}

void Decoder::joinSpans() {
  auto addSpan = [&](Expr span, ArrayRef<Expr> soFar) -> Exprs {
    Exprs tiles;
    for (auto [model, window] : llvm::zip_equal(soFar, locateSpan(span)))
      tiles.push_back(core.load(window, TileShape::of(model)));
    Softmax old = Softmax::of(soFar), part = Softmax::of(tiles);
    Expr top = max(old.top, part.top);
    old = rebase(old, top);
    part = rebase(part, top);
    return {top, old.total + part.total, old.sums + part.sums};
  };
  forEachTile(e.i64(1), [&](Expr) {
    finish(
        Softmax::of(e.loop(e.i64(0), spans, 1, start().getTiles(), addSpan)));
  });
}

Values ascend::generateAttention(KernelBuilder &builder, Operation *op) {
  auto attention = cast<AttentionOp>(op);
  ArrayRef<int64_t> cache = attention.getKeys().getType().getShape();
  int64_t cores = getSpec(builder.getChip()).vectorCores;
  Values buffers = builder.emptyResults();
  Emitter sizes(builder.getLoc(), builder);
  for (int64_t width : {int64_t{1}, int64_t{1}, cache[3]})
    buffers.push_back(builder.emptyBytes(
        sizes.i64(cores * getGroupSize(attention) * width * 4)));

  auto body = [&](Launcher &launcher, const StepArguments &arguments) {
    Emitter &e = launcher.e;
    auto launch = [&](StringRef name, Expr spans, void (Decoder::*emit)()) {
      launcher.launch(
          name, Unit::Vector, kVariants, [&](Core &core, int64_t variant) {
            (Decoder(core, attention, arguments, variant, spans).*emit)();
          });
    };
    // Only cores that would be idle get spans, which bounds the workspace.
    Value table = arguments.lookup(attention.getPages());
    Expr longest = e.dim(table, 1) * cache[1];
    Expr coresEach = cores / max(e.dim(table, 0) * cache[2], 1);
    Expr spans = min(coresEach, longest / kLeastSpan);
    e.when(
        spans > 1,
        [&] {
          launch("spans", spans, &Decoder::attendSpans);
          launch("join", spans, &Decoder::joinSpans);
        },
        [&] { launch("whole", e.i64(1), &Decoder::attendWhole); });
  };
  return {launchStep(builder, "decode", Values(op->getOperands()), buffers,
                     body)[0]};
}
