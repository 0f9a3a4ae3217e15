//===- MBarrier.h - Barriers in shared memory -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_SIMULATOR_NVIDIA_MBARRIER_H
#define QUANTIR_LIB_SIMULATOR_NVIDIA_MBARRIER_H

#include "NVIDIA.h"

namespace quantir::sim::nvidia {

/// A phase completes when no arrival and no byte is outstanding. A thread that
/// sees it complete acquires the clocks that came with them. It lives as long
/// as the block, so the work of an operation may keep a reference.
class MBarrier {
public:
  /// Faults unless a valid barrier is at this shared address.
  static MBarrier &get(Thread &thread, uint32_t address);
  static void initialize(Thread &thread, uint32_t address, uint32_t count);
  static void invalidate(Thread &thread, uint32_t address);

  uint64_t getPhase() const { return phase; }
  /// For the copies that report to this barrier.
  Queue &getQueue(Block &block);

  void arrive(const Clock &clock, uint32_t count = 1);
  void expectArrival();
  void expectBytes(uint32_t count);
  void completeBytes(const Clock &clock, uint32_t count);

  /// Whether the phase of this parity is over. A thread that asks again sleeps.
  bool test(Thread &thread, bool parity);

private:
  void advance();
  [[noreturn]] void fault(const llvm::Twine &message) const;
  std::string describe() const;

  uint32_t address = 0;
  bool isValid = false;
  uint64_t phase = 0;
  int64_t expected = 0, arrivals = 0, bytes = 0;
  Clock gathered, completed;
  Queue *queue = nullptr;
  std::vector<Thread *> sleepers;
};

} // namespace quantir::sim::nvidia

#endif // QUANTIR_LIB_SIMULATOR_NVIDIA_MBARRIER_H
