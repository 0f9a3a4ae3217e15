//===- TensorMemoryMoves.cpp - tcgen05.ld, st and cp ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "TensorMemory.h"

#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace quantir::sim;
using namespace quantir::sim::nvidia;
using Region = TensorMemory::Region;

namespace {

struct Cell {
  unsigned row, column;
};

/// One repetition. Further ones go along the columns.
struct Shape {
  unsigned rows, columns, registers;
  Cell (*place)(unsigned lane, unsigned index);
  /// The upper half of the warp is at an offset that an operand gives.
  bool isSplit = false;
};

// clang-format off
constexpr Shape k32x32b = {32, 1, 1,
    [](unsigned t, unsigned) { return Cell{t, 0}; }};
constexpr Shape k16x32bx2 = {16, 1, 1,
    [](unsigned t, unsigned) { return Cell{t % 16, 0}; }, /*isSplit=*/true};
constexpr Shape k16x64b = {16, 2, 1,
    [](unsigned t, unsigned) { return Cell{t / 4 + t % 2 * 8, t / 2 % 2}; }};
constexpr Shape k16x128b = {16, 4, 2,
    [](unsigned t, unsigned i) { return Cell{t / 4 + i * 8, t % 4}; }};
constexpr Shape k16x256b = {16, 8, 4,
    [](unsigned t, unsigned i) {
      return Cell{t / 4 + i / 2 * 8, t % 4 * 2 + i % 2};
    }};
// clang-format on

} // namespace

template <bool IsStore>
static Queue &getQueue(Warp &warp) {
  struct Queues : DenseMap<unsigned, Queue *> {};
  Queue *&queue = warp.block.getState<Queues>()[warp.index];
  if (!queue)
    queue = &warp.block.addQueue(
        formatv("tcgen05.{0} of warp {1}", IsStore ? "st" : "ld", warp.index));
  return *queue;
}

/// Operands: the address, the offset of a split shape, a store's registers, and
/// in an intrinsic whether to pack.
static void move(Warp &warp, const Shape &shape, bool isStore, Queue &queue) {
  Thread &first = warp.getFirst();
  const Site &site = first.getSite();
  StringRef name = site.name;
  bool isIntrinsic = !name.starts_with("ptx.");
  if (isIntrinsic && first.get(site.operands.size() - 1))
    first.fault("no model for '" + name + "' with packing");

  unsigned repeats = 0, data = 1 + shape.isSplit;
  name.rsplit(".x").second.consumeInteger(10, repeats);
  unsigned registers = repeats * shape.registers;
  size_t bytes = site.resultBytes;
  if (isStore)
    bytes = isIntrinsic ? first.getBytes(data).size()
                        : 4 * (site.operands.size() - data);
  if (bytes != size_t(4) * registers || registers > 128)
    first.fault("'" + name + "' cannot move " + Twine(bytes) + " bytes a lane");

  Region lower{getUniform(warp, 0), shape.rows, repeats * shape.columns};
  Region upper = lower;
  if (shape.isSplit)
    upper.address += getUniform(warp, 1);
  unsigned own = warp.index % 4 * kLanes;
  if (lower.getLane(0) < own || upper.getLane(shape.rows - 1) >= own + kLanes)
    first.fault(formatv("out of bounds: warp {0} may access lanes {1} to {2} "
                        "of tensor memory, but '{3}' starts at lane {4}",
                        warp.index, own, own + kLanes - 1, name,
                        lower.getLane(0)));

  Operation operation(queue, first);
  for (const Thread &thread : warp.getActive())
    thread.publish(operation.clock);
  TensorMemory &memory = TensorMemory::get(first);
  Access::Kind kind = isStore ? Access::AsyncWrite : Access::AsyncRead;
  const char *what = isStore ? "tcgen05.st" : "tcgen05.ld";
  memory.access(operation, kind, lower, what);
  if (upper != lower)
    memory.access(operation, kind, upper, what);

  for (Thread &thread : warp.getActive())
    for (size_t i = 0; i < registers; ++i) {
      Cell cell = shape.place(thread.lane, i % shape.registers);
      uint32_t *word =
          memory.getRow(thread.lane < 16 ? lower : upper, cell.row) +
          i / shape.registers * shape.columns + cell.column;
      if (isStore)
        std::memcpy(word, thread.getBytes(data).data() + 4 * i, 4);
      else
        std::memcpy(&thread.getResult()[4 * i], word, 4);
    }
}

template <const Shape &S>
static void load(Warp &warp) {
  move(warp, S, /*isStore=*/false, getQueue<false>(warp));
}

template <const Shape &S>
static void store(Warp &warp) {
  move(warp, S, /*isStore=*/true, getQueue<true>(warp));
}

template <bool IsStore>
static void wait(Warp &warp) {
  Queue &queue = getQueue<IsStore>(warp);
  warp.acquire(queue.getCompletion(queue.getLatest()));
}

/// From shared memory. Fewer than 128 rows are repeated down the lanes.
template <unsigned Rows, unsigned Columns>
static void copy(Thread &thread) {
  Operation operation(*Pipeline::get(thread).queue, thread);
  uint8_t source[Rows][4 * Columns];
  decodeSharedDescriptor(thread, thread.get<uint64_t>(1))
      .readKMajor(operation, Rows, sizeof(source[0]), source[0]);
  Region region{thread.get(0), TensorMemory::kRows, Columns};
  TensorMemory &memory = TensorMemory::get(thread);
  memory.access(operation, Access::AsyncWrite, region, "tcgen05.cp");
  for (unsigned row = 0; row < region.rows; ++row)
    std::memcpy(memory.getRow(region, row), source[row % Rows],
                sizeof(source[0]));
}

#define NAMES(OP, SHAPE)                                                       \
  "tcgen05." OP "." SHAPE ".x* ptx.tcgen05." OP ".sync.aligned." SHAPE         \
  ".x{1,2,4,8,16,32,64,128}.b32"

// clang-format off
constexpr Instruction kInstructions[] = {
  {NAMES("ld", "32x32b"), kSm100a, {Lanes::All, load<k32x32b>}},
  {NAMES("st", "32x32b"), kSm100a, {Lanes::All, store<k32x32b>}},
  {NAMES("ld", "16x32bx2"), kSm100a, {Lanes::All, load<k16x32bx2>}},
  {NAMES("st", "16x32bx2"), kSm100a, {Lanes::All, store<k16x32bx2>}},
  {NAMES("ld", "16x64b"), kSm100a, {Lanes::All, load<k16x64b>}},
  {NAMES("st", "16x64b"), kSm100a, {Lanes::All, store<k16x64b>}},
  {NAMES("ld", "16x128b"), kSm100a, {Lanes::All, load<k16x128b>}},
  {NAMES("st", "16x128b"), kSm100a, {Lanes::All, store<k16x128b>}},
  {NAMES("ld", "16x256b"), kSm100a, {Lanes::All, load<k16x256b>}},
  {NAMES("st", "16x256b"), kSm100a, {Lanes::All, store<k16x256b>}},
  {"tcgen05.wait.ld ptx.tcgen05.wait::ld.sync.aligned",
   kSm100a, {Lanes::All, wait<false>}},
  {"tcgen05.wait.st ptx.tcgen05.wait::st.sync.aligned",
   kSm100a, {Lanes::All, wait<true>}},

  {"tcgen05.cp.32x128b_warpx4.cg1 "
   "ptx.tcgen05.cp.cta_group::1.{32x128b.warpx4,warpx4.32x128b}",
   kSm100a, copy<32, 4>},
  {"tcgen05.cp.128x256b.cg1 ptx.tcgen05.cp.cta_group::1.128x256b",
   kSm100a, copy<128, 8>},
};
// clang-format on

InstructionTable nvidia::getTensorMemoryMoves() { return kInstructions; }
