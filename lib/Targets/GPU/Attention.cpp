//===- Attention.cpp - Splits a step of decoding, and merges it -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Attention.h"
#include "Traversal.h"

#include <numeric>

using namespace mlir;
using namespace quantir;
using namespace quantir::device;

/// The registers of a thread for the query, and as many for its sums.
constexpr int64_t kHeldChannels = 64;
constexpr int64_t kMostHeads = 8;
/// The workgroups for each processor that tokens are split to reach.
constexpr int64_t kWantedWorkgroups = 4;
constexpr int64_t kMostSplits = 64;
/// Fewer tokens are not worth loading the query and merging for.
constexpr int64_t kLeastSplit = 128;
/// A thread's channels when it merges, and the threads that share their splits.
constexpr int64_t kMergeWidth = 4;
constexpr int64_t kMergeLanes = 8;

/// The least power of two whose `parts` cover `count`.
static int64_t cover(int64_t count, int64_t parts = 1) {
  return static_cast<int64_t>(
      llvm::PowerOf2Ceil(llvm::divideCeilSigned(count, parts)));
}

AttentionPlan::AttentionPlan(AttentionOp op, const Chip &chip)
    : element(getCacheFormat(op.getKeys()).element),
      pageSize(op.getKeys().getType().getDimSize(1)),
      groups(op.getKeys().getType().getDimSize(2)),
      groupSize(op.getQuery().getType().getDimSize(1) / groups),
      depth(op.getKeys().getType().getDimSize(3)) {
  heads = std::min(cover(groupSize), kMostHeads);
  width = std::min<int64_t>({16, kHeldChannels / heads, cover(depth)});
  width = std::max({width, kMergeWidth, cover(depth, chip.waveSize)});
  heads = std::min(heads, kHeldChannels / width);
  lanes = std::max(cover(depth, width), heads);
  tiles = std::min(cover(groupSize, heads), kThreads / lanes);
  // Each small unit of a load would take a register, and so does each page.
  tokens = depth % 4 != 0 ? 1
                          : std::min<int64_t>({8, kHeldChannels / width,
                                               4 * std::gcd(pageSize, 2)});
}

static std::optional<Rows> getRows(Emitter &e, Value memref) {
  return memref ? std::optional(Rows(e, memref)) : std::nullopt;
}

AttentionInputs::AttentionInputs(Emitter &e, AttentionOp op,
                                 const StepArguments &arguments)
    : query(e, arguments.lookup(op.getQuery())),
      keyScale(e, arguments.lookup(op.getKeyScale())),
      keyOffset(getRows(e, arguments.lookup(op.getKeyOffset()))),
      factor(op.getLogitFactor()),
      keys(e.address(arguments.lookup(op.getKeys()))),
      values(e.address(arguments.lookup(op.getValues()))),
      pages(e.address(arguments.lookup(op.getPages()))),
      pageCount(e.dim(arguments.lookup(op.getKeys()), 0)),
      pagesPerSequence(e.dim(arguments.lookup(op.getPages()), 1)) {}

/// The parts that each sequence's tokens are split into. `pages` is the table,
/// as a tensor or a memref.
static Expr countSplits(Emitter &e, const AttentionPlan &plan, const Chip &chip,
                        Value pages) {
  Expr unsplit = max(e.dim(pages, 0), 1) * (plan.groups * plan.countPasses());
  Expr worthwhile =
      e.dim(pages, 1) * plan.pageSize / std::max(kLeastSplit, plan.getStep());
  Expr wanted = kWantedWorkgroups * chip.processors / unsplit;
  return max(min(min(wanted, worthwhile), kMostSplits), 1);
}

namespace {
/// The launches of one attention step.
class Attention {
public:
  Attention(Launcher &launcher, const Vendor &vendor, const AttentionPlan &plan,
            AttentionOp op, const StepArguments &arguments);

  void run() const;

private:
  void runSplit(Workgroup &group) const;
  void mergeTeams(
      Workgroup &group, const AttentionTask &task,
      function_ref<void(Expr head, Expr column, const Softmax &)> use) const;
  void mergeSplits(Workgroup &group) const;
  /// `row` counts through the heads of all sequences.
  Expr getRecord(Expr row, Expr split) const;
  void finish(Expr row, Expr column, const Softmax &softmax) const;

  Launcher &launcher;
  Emitter &e;
  const Vendor &vendor;
  const AttentionPlan &plan;
  AttentionInputs inputs;
  Expr lengths;
  Rows valueScale;
  std::optional<Rows> valueOffset;
  Rows result;
  /// A `Softmax` for each row and split, unless there is one split.
  Expr records;
  Expr splits;
  Divisor splitDivisor;
  /// The threads that it takes to merge one head's channels.
  int64_t parts;
};
} // namespace

Attention::Attention(Launcher &launcher, const Vendor &vendor,
                     const AttentionPlan &plan, AttentionOp op,
                     const StepArguments &arguments)
    : launcher(launcher), e(launcher.getEmitter()), vendor(vendor), plan(plan),
      inputs(e, op, arguments),
      lengths(e.address(arguments.lookup(op.getLengths()))),
      valueScale(e, arguments.lookup(op.getValueScale())),
      valueOffset(getRows(e, arguments.lookup(op.getValueOffset()))),
      result(e, arguments.output(0)), records(e.address(arguments.output(1))),
      splits(countSplits(e, plan, launcher.getChip(),
                         arguments.lookup(op.getPages()))),
      splitDivisor(e, splits),
      parts(llvm::divideCeilSigned(plan.depth, kMergeWidth)) {}

Expr Attention::getRecord(Expr row, Expr split) const {
  return records + (row * splits + split) * Softmax::countBytes(plan.depth);
}

void Attention::finish(Expr row, Expr column, const Softmax &softmax) const {
  Expr group = floorDiv(row, plan.groupSize) % plan.groups;
  Expr numbers = softmax.sums * (1.0 / softmax.total);
  if (valueOffset)
    numbers = numbers - valueOffset->loadNumbers(group, column, kMergeWidth);
  numbers = numbers * valueScale.loadNumbers(group, column, kMergeWidth);
  numbers = select(softmax.isEmpty(), numbers.like(0), numbers);
  result.store(row, column, roundResult(result.element, numbers));
}

/// Runs `task`, and gives its results to `use`, which may find no tokens in
/// them. Teams meet by shuffles within a wave, and then in shared memory.
void Attention::mergeTeams(
    Workgroup &group, const AttentionTask &task,
    function_ref<void(Expr, Expr, const Softmax &)> use) const {
  int64_t crew = plan.getCrew();
  int64_t heads = plan.heads * plan.tiles;
  int64_t perCopy = std::max<int64_t>(crew, group.chip.waveSize);
  int64_t copies = group.threads / perCopy;
  int64_t bytes = Softmax::countBytes(plan.lanes * plan.width);
  Expr shared = group.allocate(copies * heads * bytes);
  auto getCopy = [&](Expr copy, Expr head) {
    return shared + (copy * heads + head) * bytes;
  };

  Expr thread = group.thread;
  Expr hasTokens = task.begin < task.end;
  e.when(hasTokens, [&] {
    SmallVector<Softmax> own = attend(group, vendor, plan, inputs, task);
    for (Softmax &softmax : own)
      softmax = softmax.mergeLanes(group, crew, group.threads);
    e.when(thread % perCopy < crew, [&] {
      Expr first = thread / plan.lanes % plan.tiles * plan.heads;
      for (auto [place, softmax] : llvm::enumerate(own))
        softmax.store(
            e,
            getCopy(thread / perCopy, first + ((thread % plan.heads) ^
                                               static_cast<int64_t>(place))),
            thread % plan.lanes * plan.width);
    });
  });
  group.barrier();

  Expr present = min(plan.groupSize - task.firstHead, heads).zext(32);
  e.loop(thread, present * parts, group.threads, [&](Expr index) {
    Expr head = index / parts;
    Expr column = index % parts * kMergeWidth;
    Exprs merged = e.choose(
        hasTokens,
        [&] {
          auto load = [&](int64_t copy) {
            return Softmax::load(e, getCopy(e.i32(copy), head), column,
                                 kMergeWidth);
          };
          Softmax all = load(0);
          for (int64_t copy : llvm::seq<int64_t>(1, copies))
            all = all.merge(load(copy));
          return all.flatten();
        },
        [&] { return Softmax::getEmpty(e, kMergeWidth).flatten(); });
    use(task.firstHead + head.zext(64), column.zext(64), Softmax::from(merged));
  });
}

// Neighbouring workgroups read neighbouring heads of the same tokens.
void Attention::runSplit(Workgroup &group) const {
  AttentionTask task;
  auto [heads, pass] =
      Divisor(e, e.i64(plan.countPasses())).divide(group.index);
  auto [part, cached] = Divisor(e, e.i64(plan.groups)).divide(heads);
  Expr split;
  std::tie(task.sequence, split) = splitDivisor.divide(part);
  task.group = cached;
  task.firstHead = pass * (plan.heads * plan.tiles);

  // It is the sequence's own length that is split, so no workgroup is idle for
  // a wide table. Without pages there is not even a slot to read in vain.
  Expr length = e.load(e.intType(32), lengths + task.sequence * 4, 4).sext(64);
  length = min(max(length, 0),
               select(inputs.pageCount > 0,
                      inputs.pagesPerSequence * plan.pageSize, e.i64(0)));
  Expr turns = ceilDiv(length, plan.getStep());
  Expr each = splitDivisor.divide(turns + splits - 1).first * plan.getStep();
  task.begin = split * each;
  task.end = min(task.begin + each, length);

  mergeTeams(group, task, [&](Expr head, Expr column, const Softmax &softmax) {
    Expr row =
        (task.sequence * plan.groups + task.group) * plan.groupSize + head;
    e.when(
        eq(splits, 1), [&] { finish(row, column, softmax); },
        [&] { softmax.store(e, getRecord(row, split), column); });
  });
}

void Attention::mergeSplits(Workgroup &group) const {
  Expr count = result.getCount() * parts;
  Expr index = floorDiv(group.getGlobalThread(), kMergeLanes);
  Expr lane = (group.thread % kMergeLanes).zext(64);
  auto [row, part] = Divisor(e, e.i64(parts)).divide(min(index, count - 1));
  Expr column = part * kMergeWidth;
  Exprs own = e.loop(
      lane, splits, kMergeLanes, Softmax::getEmpty(e, kMergeWidth).flatten(),
      [&](Expr split, ArrayRef<Expr> earlier) {
        return Softmax::from(earlier)
            .merge(Softmax::load(e, getRecord(row, split), column, kMergeWidth))
            .flatten();
      });
  Softmax all = Softmax::from(own).mergeLanes(group, 1, kMergeLanes);
  e.when((index < count) & eq(lane, 0), [&] { finish(row, column, all); });
}

void Attention::run() const {
  // Two waves for each SIMD leave a thread all the registers it can name.
  int64_t residents = 8 * launcher.getChip().waveSize / AttentionPlan::kThreads;
  launcher.launch(
      "splits", result.matrices * splits * (plan.groups * plan.countPasses()),
      AttentionPlan::kThreads, [&](Workgroup &group) { runSplit(group); },
      residents);
  e.when(splits > 1, [&] {
    launcher.launch(
        "merge", ceilDiv(result.getCount() * (parts * kMergeLanes), kThreads),
        kThreads, [&](Workgroup &group) { mergeSplits(group); });
  });
}

Values device::generateAttention(KernelBuilder &builder, Operation *base,
                                 const Vendor &vendor) {
  auto op = cast<AttentionOp>(base);
  const Chip &chip = builder.getChip();
  AttentionPlan plan(op, chip);
  Emitter host(builder.getLoc(), builder);
  Expr splits = countSplits(host, plan, chip, op.getPages());
  Values outputs = builder.emptyResults();
  outputs.push_back(builder.emptyBytes(
      select(splits > 1, splits, host.i64(0)) * host.dim(op.getPages(), 0) *
      (plan.groups * plan.groupSize * Softmax::countBytes(plan.depth))));
  return {launchStep(builder, "decode", Values(op->getOperands()), outputs,
                     [&](Launcher &launcher, const StepArguments &arguments) {
                       Attention(launcher, vendor, plan, op, arguments).run();
                     })[0]};
}
