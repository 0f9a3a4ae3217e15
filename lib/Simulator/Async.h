//===- Async.h - Work that runs beside the threads ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_SIMULATOR_ASYNC_H
#define QUANTIR_LIB_SIMULATOR_ASYNC_H

// An operation's accesses are recorded when it is issued. They are in flight
// for each thread until that thread has acquired the operation's completion, so
// a missing wait is a fault whenever the work is really done.

#include "Races.h"
#include "llvm/ADT/FunctionExtras.h"

#include <deque>

namespace quantir::sim {

class Thread;

/// Operations that complete in the order of issue. See `Block::addQueue`.
class Queue {
public:
  Queue(std::string name, unsigned agent, bool isOrdered)
      : name(std::move(name)), agent(agent), isOrdered(isOrdered) {}

  /// For messages, such as "wgmma of warpgroup 1".
  const std::string name;
  const unsigned agent;
  /// Whether each operation's accesses follow those of the one before.
  const bool isOrdered;

  /// The time of the latest operation, or zero.
  uint32_t getLatest() const { return latest; }
  /// Knows the operations up to `time`, and nothing else.
  Clock getCompletion(uint32_t time) const;
  /// Does the work that is left of the operations up to `time`.
  void complete(uint32_t time);

private:
  friend class Block;
  friend class Operation;

  struct Work {
    uint32_t time;
    llvm::unique_function<void()> run;
  };
  std::deque<Work> pending;
  uint32_t latest = 0;
};

/// One operation, while its instruction issues it.
class Operation {
public:
  /// It follows all that `thread` has done or knows of.
  Operation(Queue &queue, Thread &thread);

  Queue &queue;
  Thread &thread;
  const uint32_t time;
  /// What it follows.
  Clock clock;

  /// Shared memory through the asynchronous proxy, checked for bounds, races
  /// and proxy fences. The pointers stay valid while the block runs.
  const uint8_t *read(uint32_t address, uint32_t size, uint32_t alignment);
  uint8_t *write(uint32_t address, uint32_t size, uint32_t alignment);

  /// For the race detector of another memory.
  Access getAccess(Access::Kind kind) const {
    return {time, uint16_t(queue.agent), kind};
  }
  Clock getCompletion() const { return queue.getCompletion(time); }

  /// Runs `work` at once for an odd seed. For an even one it runs in
  /// `Queue::complete`, or when no thread can go on. It may fault.
  void submit(llvm::unique_function<void()> work);
};

/// Commit groups over a queue.
class Groups {
public:
  void commit(const Queue &queue) { ends.push_back(queue.getLatest()); }
  /// Completes all groups but the latest `pending`, and returns their end.
  uint32_t wait(Queue &queue, uint64_t pending);

private:
  std::deque<uint32_t> ends;
  uint32_t completed = 0;
};

} // namespace quantir::sim

#endif // QUANTIR_LIB_SIMULATOR_ASYNC_H
