//===- Async.h - mbarriers, TMA and warps with roles ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_TARGETS_NVIDIA_ASYNC_H
#define QUANTIR_LIB_TARGETS_NVIDIA_ASYNC_H

#include "quantir/Targets/GPU/Launch.h"
#include "quantir/Targets/GPU/Layouts.h"

// What sm_90a and all later chips have in common.

namespace quantir::device::nvidia {

constexpr int64_t kWarp = 32;
constexpr int64_t kWarpgroup = 128;
/// The 128-byte swizzle repeats after this many bytes of address.
constexpr int64_t kSwizzlePeriod = 1024;

/// The i32 number of the thread's warp, in a way that shows ptxas that all
/// lanes agree. All of them must get here.
Expr getWarp(const Workgroup &group);
/// Runs `body` in one lane of a warp, always the same. All must get here.
void inOneLane(Emitter &e, llvm::function_ref<void()> body);
void syncWarp(Emitter &e);
/// Waits for `threads` threads, in whole warps, at the i32 barrier 1 to 15.
void syncThreads(Emitter &e, Expr barrier, int64_t threads);
/// Gives up or takes registers, until each thread of a warpgroup has `count`.
void shrinkRegisters(Emitter &e, int64_t count);
void growRegisters(Emitter &e, int64_t count);

/// An mbarrier, in 8 bytes of shared memory.
struct Barrier {
  Emitter &e;
  Expr address;

  void initialize(int64_t arrivals) const;
  void arrive() const;
  /// Also holds the phase open until copies have brought `bytes`.
  void arriveExpecting(int64_t bytes) const;
  /// Waits for the end of the phase of the i32 `parity`. For a new barrier,
  /// that of parity 1 has ended.
  void wait(Expr parity) const;
};

/// Slots that producers fill and consumers empty, in a circle. Each side keeps
/// an i32 cursor, which starts at 0.
class BarrierRing {
public:
  BarrierRing() = default;
  /// A slot is full after `fills` arrivals, and empty after `releases`. All
  /// threads must get here, and then meet at a barrier.
  BarrierRing(Workgroup &group, int64_t slots, int64_t fills, int64_t releases);

  /// The shared memory that it takes.
  static int64_t countBytes(int64_t slots);
  static Expr getSlot(Expr cursor) { return cursor >> 1; }
  Expr advance(Expr cursor) const;

  Barrier getFull(Expr cursor) const;
  Barrier getEmpty(Expr cursor) const;
  void awaitFull(Expr cursor) const { getFull(cursor).wait(cursor & 1); }
  void awaitEmpty(Expr cursor) const {
    getEmpty(cursor).wait((cursor & 1) ^ 1);
  }

private:
  Emitter *e = nullptr;
  Expr barriers;
  int64_t slots = 0;
};

/// Starts a copy of the box whose corner is `at`, innermost first, in integers
/// of any width. `map` comes from `Launcher::encode`. What `isReadOnce` is the
/// first to leave the L2 cache.
void loadBox(Barrier done, Expr shared, Expr map, llvm::ArrayRef<Expr> at,
             bool isReadOnce = false);
void storeBox(Emitter &e, Expr shared, Expr map, llvm::ArrayRef<Expr> at);
void prefetchMap(Emitter &e, Expr map);
/// Orders this thread's accesses to shared memory before those of TMA and the
/// tensor cores.
void fenceAsyncProxy(Emitter &e);
/// Closes a group of this thread's stores.
void commitStores(Emitter &e);
/// Waits until all but the last `pending` groups have read shared memory.
void awaitStoreReads(Emitter &e, int64_t pending);

/// The i64 matrix descriptor of wgmma for `tile`, from the i32 `row`, a
/// multiple of 8, and from `byte` on. That of tcgen05 also has bit 46 set.
Expr describeMatrix(Emitter &e, const SharedTile &tile, Expr row, int64_t byte);

} // namespace quantir::device::nvidia

#endif // QUANTIR_LIB_TARGETS_NVIDIA_ASYNC_H
