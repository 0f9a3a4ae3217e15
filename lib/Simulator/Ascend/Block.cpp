//===- Block.cpp - The cores of a block, and their flags ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "../Fiber.h"
#include "Core.h"

#include <deque>

using namespace llvm;
using namespace quantir::sim;
using namespace quantir::sim::ascend;

/// One core, or a cube core and its two vector cores. Those take turns, each
/// until it must wait for a flag.
class ascend::Block {
public:
  std::string runTogether(ArrayRef<Value> arguments, uint64_t seed);

  /// As the vendor's passes use `INTRA_BLOCK_SYNCHRONIZATION`: a flag is a
  /// counter, and the cube core signals both vector cores and waits for both.
  void set(Call &call);
  void wait(Call &call);

  std::deque<Core> cores;

private:
  struct Turn {
    Block *block;
    Core *core;
    ArrayRef<Value> arguments;
    std::optional<Stack> stack;
    Context context;
    bool isDone = false;
  };
  static void start();
  static thread_local Turn *current;

  Context scheduler;
  /// By sender, receiver and number.
  DenseMap<std::tuple<Core *, Core *, int64_t>, int64_t> flags;
  bool hasMoved = true;
  bool isStuck = false;
};

thread_local Block::Turn *ascend::Block::current;

void ascend::Block::start() {
  Turn &turn = *current;
  turn.core->run(turn.core->kernel.body, SmallVector<Value>(turn.arguments));
  turn.isDone = true;
  turn.context.switchTo(turn.block->scheduler);
}

std::string ascend::Block::runTogether(ArrayRef<Value> arguments,
                                       uint64_t seed) {
  std::deque<Turn> turns;
  for (Core &core : cores) {
    Expected<Stack> stack = Stack::create();
    if (!stack)
      return llvm::toString(stack.takeError());
    Context context = stack->start(start);
    Turn turn{this, &core, arguments, std::move(*stack), context};
    turns.insert(seed % 2 ? turns.begin() : turns.end(), std::move(turn));
  }
  // After a fault the others get stuck, and so unwind.
  std::string fault;
  while (!all_of(turns, [](const Turn &turn) { return turn.isDone; })) {
    isStuck = !std::exchange(hasMoved, false);
    for (Turn &turn : turns) {
      current = &turn;
      if (!turn.isDone)
        scheduler.switchTo(turn.context);
      if (fault.empty())
        fault = turn.core->fault;
    }
  }
  return fault;
}

static int64_t getFlag(Call &call) {
  return call.getOr("flag", call.getInteger("static_flag_id", 0));
}

void ascend::Block::set(Call &call) {
  hasMoved = true;
  for (Core &other : cores)
    if (other.kernel.unit != call.core.kernel.unit)
      ++flags[{&call.core, &other, getFlag(call)}];
}

void ascend::Block::wait(Call &call) {
  call.require(cores.size() > 1, "waits, but the block has no other core");
  for (Core &other : cores) {
    if (other.kernel.unit == call.core.kernel.unit)
      continue;
    std::tuple key(&other, &call.core, getFlag(call));
    while (flags[key] == 0) {
      if (!call.require(!isStuck, "waits for flag {0} forever", getFlag(call)))
        return;
      current->context.switchTo(scheduler);
    }
    --flags[key];
  }
}

std::string ascend::runBlock(const Chip &chip, ArrayRef<Kernel> parts,
                             int64_t index, ArrayRef<Value> arguments,
                             Counts &counts, uint64_t seed) {
  Block block;
  for (const Kernel &part : parts) {
    block.cores.emplace_back(chip, part, block, index, counts);
    if (parts.size() > 1 && part.unit == Unit::Vector)
      block.cores.emplace_back(chip, part, block, index, counts).subBlock = 1;
  }
  if (parts.size() > 1)
    return block.runTogether(arguments, seed);
  block.cores[0].run(parts[0].body, SmallVector<Value>(arguments));
  return block.cores[0].fault;
}

static void ignore(Call &) {}

/// HIVMOps.td and HIVMSynchronizationOps.td.
ArrayRef<Model> ascend::getBlockModels() {
  constexpr StringRef kFlag = "static_flag_id tcore_type tpipe pipe";
  static const Model models[] = {
      {"hivm.hir.get_block_idx",
       [](Call &call) { call.setResult(call.core.block); }},
      {"hivm.hir.get_block_num",
       [](Call &call) { call.setResult(call.core.counts.blocks); }},
      {"hivm.hir.get_sub_block_idx",
       [](Call &call) { call.setResult(call.core.subBlock); }},
      {"hivm.hir.sync_block_set", [](Call &call) { call.core.owner.set(call); },
       "flag? base?", kFlag},
      {"hivm.hir.sync_block_wait",
       [](Call &call) { call.core.owner.wait(call); }, "flag?", kFlag},

      // A core's ops run in order here, with the modes that InitEntryKernel.cpp
      // sets.
      {"hivm.hir.set_flag hivm.hir.wait_flag hivm.hir.pipe_barrier", ignore,
       "event?", "pipe set_pipe wait_pipe static_event_id"},
      {"hivm.hir.set_mask_norm hivm.hir.set_ctrl hivm.hir.set_ffts_base_addr",
       ignore, "base?", "enable idx"},
  };
  return models;
}
