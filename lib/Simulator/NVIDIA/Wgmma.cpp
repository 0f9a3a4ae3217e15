//===- Wgmma.cpp - Hopper's matrix instruction ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// The four warps meet at a wgmma, which is one operation: any warp's wait
// covers its reads of shared memory. Its results are computed at once, and
// `guardAccumulators` keeps the kernel from them until its wait.

#include "TensorCore.h"
#include "Warpgroup.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace quantir::sim;
using namespace quantir::sim::nvidia;
using namespace quantir::sim::nvidia::warpgroup;

constexpr unsigned kRows = 64, kRowBytes = 32, kMaxColumns = 256;

namespace {

struct Member {
  Groups groups;
  uint32_t completed = 0;
  bool hasFenced = false;
};

struct State {
  std::array<Queue *, kMaxGroups> queues = {};
  std::array<Member, size_t(kMaxGroups) * kWarps> members;

  // Here, and not on a fiber's small stack.
  uint8_t a[kRows * kRowBytes], b[kMaxColumns * kRowBytes];
  float totals[kRows * kMaxColumns];
  double columns[kRowBytes][kMaxColumns];
};

/// A wgmma's name and operands, decoded.
struct Form {
  unsigned columns = 0;
  Element a = {}, b = {};
  bool saturates = false, isFromRegisters = false;
  /// The position of B's descriptor. Before it are the accumulators and A.
  unsigned bOperand = 0;

  bool isInteger() const { return a == Element::S8 || a == Element::U8; }
  bool isWide() const { return a == Element::F16 || a == Element::BF16; }
};

} // namespace

static Queue &getQueue(Warp &warp) {
  unsigned group = warp.index / kWarps;
  Queue *&queue = warp.block.getState<State>().queues[group];
  if (!queue)
    queue = &warp.block.addQueue(formatv("wgmma of warpgroup {0}", group),
                                 /*isOrdered=*/true);
  return *queue;
}

static Member &getMember(Warp &warp) {
  return warp.block.getState<State>().members[warp.index];
}

static Form decode(Thread &thread) {
  const Site &site = thread.getSite();
  Form form;
  SmallVector<Element, 2> elements;
  for (StringRef part : split(site.name, '.')) {
    if (part.consume_front("m64n"))
      part.consumeInteger(10, form.columns);
    form.saturates |= part == "satfinite";
    if (auto element = StringSwitch<std::optional<Element>>(part)
                           .Case("s8", Element::S8)
                           .Case("u8", Element::U8)
                           .Case("f16", Element::F16)
                           .Case("bf16", Element::BF16)
                           .Case("e4m3", Element::E4M3)
                           .Case("e5m2", Element::E5M2)
                           .Default(std::nullopt))
      elements.push_back(*element);
  }
  form.a = elements[0];
  form.b = elements[1];
  unsigned step = form.isInteger() && form.columns > 32 ? 16 : 8;
  if (form.columns == 0 || form.columns > kMaxColumns || form.columns % step)
    thread.fault("'" + site.name + "' has a shape that does not exist");

  unsigned totals = form.columns / 2;
  form.isFromRegisters = thread.getBytes(totals).size() == 4;
  form.bOperand = totals + (form.isFromRegisters ? 4 : 1);
  unsigned transposes = form.isWide() ? 2 - form.isFromRegisters : 0;
  unsigned count = form.bOperand + (form.isInteger() ? 2 : 4) + transposes;
  if (site.operands.size() != count || site.resultBytes != 4 * totals ||
      site.operands[totals].offset != 4 * totals)
    thread.fault(formatv("'{0}' must have {1} accumulators of 32 bits, and {2} "
                         "operands in all",
                         site.name, totals, count));
  return form;
}

static void readOperand(Operation &operation, uint64_t descriptor,
                        bool isTransposed, unsigned rows, uint8_t *result) {
  if (descriptor >> 49 & 7)
    operation.thread.fault("no model for a descriptor with a base offset");
  auto getField = [&](unsigned bit) {
    return uint32_t(descriptor >> bit & 0x3FFF) << 4;
  };
  constexpr uint32_t kSwizzles[] = {0, 128, 64, 32};
  SharedMatrix matrix{getField(0), getField(16), getField(32),
                      kSwizzles[descriptor >> 62]};
  if (isTransposed)
    matrix.readMNMajor(operation, rows, kRowBytes, 2, result);
  else
    matrix.readKMajor(operation, rows, kRowBytes, result);
}

/// Each warp has 16 rows, laid out as for `mma.sync`.
static unsigned getRow(unsigned index, unsigned half) {
  return index / kLanes * 16 + half * 8 + index % kLanes / 4;
}

static void gatherOperands(Warp &warp, const Form &form, State &state) {
  // It follows only what every warp knows of.
  Operation operation(getQueue(warp), warp[0]);
  for (unsigned index = 0; index < kThreads; index += kLanes) {
    Clock clock = operation.getCompletion();
    getThread(warp, index).publish(clock);
    operation.clock.meet(clock);
  }
  unsigned last = warp[0].getSite().operands.size() - 1;
  readOperand(operation, getUniform(warp, form.bOperand),
              form.isWide() && warp[0].get(last), form.columns, state.b);
  if (!form.isFromRegisters)
    return readOperand(operation, getUniform(warp, form.bOperand - 1),
                       form.isWide() && warp[0].get(last - 1), kRows, state.a);
  for (unsigned index = 0; index < kThreads; ++index)
    for (unsigned word = 0; word < 4; ++word)
      copy(getThread(warp, index)
               .getBytes(form.columns / 2 + word)
               .take_front(4),
           &state.a[getRow(index, word % 2) * kRowBytes + word / 2 * 16 +
                    index % 4 * 4]);
}

/// Sums in f64, and rounds once.
static void multiplyExactly(const Form &form, State &state) {
  const Decoder &decodeA = Decoder::get(form.a),
                &decodeB = Decoder::get(form.b);
  unsigned depth = kRowBytes * 8 / decodeA.getBits();
  for (size_t n = 0; n < form.columns; ++n)
    for (unsigned k = 0; k < depth; ++k)
      state.columns[k][n] = decodeB(&state.b[n * kRowBytes], k);
  for (size_t row = 0; row < kRows; ++row) {
    double a[kRowBytes];
    for (unsigned k = 0; k < depth; ++k)
      a[k] = decodeA(&state.a[row * kRowBytes], k);
    for (size_t first = 0; first < form.columns; first += 8) {
      double sums[8] = {};
      for (unsigned k = 0; k < depth; ++k)
        for (unsigned n = 0; n < 8; ++n)
          sums[n] += a[k] * state.columns[k][first + n];
      for (unsigned n = 0; n < 8; ++n) {
        float &total = state.totals[row * form.columns + first + n];
        auto integer = bit_cast<int32_t>(total);
        if (!form.isInteger())
          total = accumulate(total, sums[n]);
        else if (form.saturates)
          total = bit_cast<float>(int32_t(
              std::clamp<double>(integer + sums[n], INT32_MIN, INT32_MAX)));
        else
          total = bit_cast<float>(accumulate(integer, sums[n]));
      }
    }
  }
}

static void multiply(Warp &warp) {
  if (!getMember(warp).hasFenced)
    warp[0].fault("missing fence: no wgmma.fence precedes the first wgmma");
  if (!meet(warp))
    return;
  auto &state = warp.block.getState<State>();
  Form form = decode(warp[0]);
  if (!form.isInteger() && (warp[0].get(form.bOperand + 2) != 1 ||
                            warp[0].get(form.bOperand + 3) != 1))
    warp[0].fault("no model for a wgmma that negates an operand");
  gatherOperands(warp, form, state);

  // A thread has two neighbours of each 8 x 8 block.
  auto forEachPair = [&](auto visit) {
    for (unsigned index = 0; index < kThreads; ++index) {
      Thread &thread = getThread(warp, index);
      const uint8_t *before = thread.getBytes(0).data();
      uint8_t *after = thread.getResult().data();
      for (size_t pair = 0; pair < form.columns / 4; ++pair)
        visit(&state.totals[size_t(getRow(index, pair % 2)) * form.columns +
                            pair / 2 * 8 + size_t(index % 4) * 2],
              before + 8 * pair, after + 8 * pair);
    }
  };
  MutableArrayRef<float> totals(state.totals, size_t(kRows) * form.columns);
  if (getUniform(warp, form.bOperand + 1))
    forEachPair([](float *pair, const uint8_t *before, uint8_t *) {
      std::memcpy(pair, before, 8);
    });
  else
    fill(totals, 0);
  if (form.isInteger() || form.isWide())
    multiplyExactly(form, state);
  else
    multiplyNarrow({form.a, state.a},
                   {form.b, {state.b, size_t(form.columns) * kRowBytes}}, 32,
                   totals);
  forEachPair([](float *pair, const uint8_t *, uint8_t *after) {
    std::memcpy(after, pair, 8);
  });
  proceed(warp);
}

static void fence(Warp &warp) { getMember(warp).hasFenced = true; }

static void commit(Warp &warp) {
  getMember(warp).groups.commit(getQueue(warp));
}

static void wait(Warp &warp) {
  Queue &queue = getQueue(warp);
  Member &member = getMember(warp);
  member.completed = member.groups.wait(queue, warp[0].get(0));
  warp.acquire(queue.getCompletion(member.completed));
}

static void getLatest(Thread &thread) {
  thread.setResult(getQueue(thread.warp).getLatest());
}

static void checkCompleted(Thread &thread) {
  if (thread.get(0) > getMember(thread.warp).completed)
    thread.fault("missing wait: an accumulator is read while its wgmma may be "
                 "in flight");
}

// clang-format off
#define WGMMA "ptx.wgmma.mma_async.sync.aligned.m64n*"
constexpr Instruction kInstructions[] = {
  {WGMMA "k16.f32.{f16.f16,bf16.bf16} "
   WGMMA "k32.f32.{e4m3,e5m2}.{e4m3,e5m2} "
   WGMMA "k32.s32.[su]8.[su]8{,.satfinite} "
   WGMMA "k32.satfinite.s32.[su]8.[su]8", kSm90a, {Lanes::All, multiply}},
  {"{,ptx.}wgmma.fence.sync.aligned", kSm90a, {Lanes::All, fence}},
  {"{,ptx.}wgmma.commit_group.sync.aligned", kSm90a, {Lanes::All, commit}},
  {"{,ptx.}wgmma.wait_group.sync.aligned", kSm90a, {Lanes::All, wait}},
  // What `guardAccumulators` adds.
  {"simulator.wgmma.latest", kAllChips, getLatest},
  {"simulator.wgmma.check", kAllChips, checkCompleted},
};
// clang-format on

InstructionTable nvidia::getWgmmaInstructions() { return kInstructions; }
