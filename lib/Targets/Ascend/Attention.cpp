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
#include "mlir/IR/TypeUtilities.h"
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
constexpr double kInfinity = std::numeric_limits<double>::infinity();

namespace {
/// The online softmax of some heads, each of which is a row of these tiles.
struct Softmax {
  static Softmax of(ArrayRef<Expr> tiles) {
    return {tiles[0], tiles[1], tiles[2]};
  }
  Exprs getTiles() const { return {top, total, sums}; }

  /// The largest logit so far, to which the weights are relative.
  Expr top;
  Expr total;
  /// Of the weighted codes. Their scales and offsets apply at the end.
  Expr sums;
};

class Decoder {
public:
  Decoder(Core &core, AttentionOp op, const StepArguments &arguments,
          int64_t variant);

  void emit();

private:
  void attend(Expr sequence, Expr firstHead, Expr headCount);
  /// Takes in `count` tokens from `slot` on, or a tile of them.
  Softmax addTokens(const Softmax &state, Expr slot, Expr count);
  Expr loadCodes(Value cache, Expr slot, Expr count);
  /// The group's part of a scale or an offset, in each of `rows` rows.
  Expr loadChannels(Value tensor, int64_t rows);
  Expr exp(Expr x) { return e.wrap(math::ExpOp::create(e, Value(x))); }

  Core &core;
  Emitter &e;
  AttentionOp op;
  const StepArguments &arguments;
  int64_t pageSize;
  int64_t groups;
  int64_t depth;
  int64_t groupSize;
  /// The sizes of the tiles.
  int64_t channels;
  int64_t heads;
  int64_t tokens;

  /// The head of the caches that is being read.
  Expr group;
  /// Times the factor and the keys' scales.
  Expr queries;
  Expr keyOffsets;
};
} // namespace

Decoder::Decoder(Core &core, AttentionOp op, const StepArguments &arguments,
                 int64_t variant)
    : core(core), e(core.e), op(op), arguments(arguments),
      pageSize(op.getKeys().getType().getDimSize(1)),
      groups(op.getKeys().getType().getDimSize(2)),
      depth(op.getKeys().getType().getDimSize(3)),
      groupSize(op.getQuery().getType().getDimSize(1) / groups),
      channels(llvm::alignTo(depth, kLineLanes)) {
  // Heads come first, since those of a tile share one read of the caches.
  int64_t rows = std::max<int64_t>((kMostLanes >> variant) / channels, 1);
  heads = std::clamp<int64_t>(groupSize, 1, rows);
  tokens = std::min<int64_t>(llvm::bit_floor<uint64_t>(rows / heads),
                             llvm::PowerOf2Ceil(pageSize));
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

  Expr top = max(reduce(core, logits, hivm::Reduction::Max, 1), state.top);
  Expr weights = exp(logits - broadcast(core, top, shape));
  Expr decay = exp(state.top - top);
  Expr total = state.total * decay;
  total = total + reduce(core, weights, hivm::Reduction::Sum, 1);

  Expr values = stack(core, loadCodes(op.getValues(), slot, count), 0, heads);
  Expr sums = sumStack(core, values * stack(core, weights, 2, channels), 1);
  return {top, total,
          state.sums * broadcast(core, decay, {heads, channels}) + sums};
}

void Decoder::attend(Expr sequence, Expr firstHead, Expr headCount) {
  TileShape shape = {heads, channels};
  Expr zero = e.i64(0);
  Window window = {arguments.lookup(op.getQuery()),
                   getElementTypeOrSelf(op.getQuery()),
                   ((sequence * groups + group) * groupSize + firstHead) *
                       depth,
                   headCount,
                   e.i64(depth),
                   e.i64(depth)};
  queries = loadNumbers(core, getElementOf(op.getQuery()), window, shape,
                        {.pad = e.i32(0)}) *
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
  Softmax state = {broadcast(core, e.f32(-kInfinity), {heads, 1}),
                   broadcast(core, e.f32(0), {heads, 1}),
                   broadcast(core, e.f32(0), shape)};
  state =
      Softmax::of(e.loop(zero, length, pageSize, state.getTiles(), addPage));

  Expr total = broadcast(core, state.total, shape);
  Expr result = state.sums / total;
  if (op.getValueOffset())
    result = result - loadChannels(op.getValueOffset(), heads);
  result = result * loadChannels(op.getValueScale(), heads);
  result = select(eq(total, 0), result.like(0), result);
  window.memref = arguments.output(0);
  core.store(convert(result, window.element), window);
}

void Decoder::emit() {
  int64_t parts = llvm::divideCeilSigned(groupSize, heads);
  core.forEach(e.dim(arguments.output(0), 0) * (groups * parts),
               [&](Expr index) {
                 group = index / parts % groups;
                 Expr firstHead = index % parts * heads;
                 attend(index / parts / groups, firstHead,
                        getRemainder(e.i64(groupSize), firstHead, heads));
               });
}

Values ascend::generateAttention(KernelBuilder &builder, Operation *op) {
  auto body = [&](Launcher &launcher, const StepArguments &arguments) {
    launcher.launch(
        "heads", Unit::Vector, kVariants, [&](Core &core, int64_t variant) {
          Decoder(core, cast<AttentionOp>(op), arguments, variant).emit();
        });
  };
  return launchStep(builder, "decode", Values(op->getOperands()),
                    builder.emptyResults(), body);
}
