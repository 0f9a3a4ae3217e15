//===- Races.h - Happens-before and the race detector ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_SIMULATOR_RACES_H
#define QUANTIR_LIB_SIMULATOR_RACES_H

// An agent is a thread, or a queue of asynchronous operations. Threads have the
// lowest numbers. Each knows, by a vector clock, which accesses of the others
// happened before it.

#include "Memory.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/Support/MathExtras.h"

#include <array>

namespace quantir::sim {

struct Access {
  enum Kind : uint8_t {
    Read,
    Write,
    Atomic,
    /// A thread's own copy that has been issued but not waited for.
    PendingCopy,
    Copy,
    /// By an operation of a queue.
    AsyncRead,
    AsyncWrite,
  };

  uint32_t time = 0;
  uint16_t agent = 0;
  Kind kind = Read;

  bool isRead() const { return kind == Read || kind == AsyncRead; }
};

class Clock {
public:
  /// An agent's accesses before `seen` are known. A proxy fence has followed
  /// those before `fenced`.
  struct Entry {
    int32_t seen = 0, fenced = 0;
  };

  Entry operator[](unsigned agent) const {
    return agent < entries.size() ? entries[agent] : Entry();
  }
  void advance(unsigned agent, Entry entry);
  /// Adds what `other` knows.
  void join(const Clock &other);
  /// Keeps only what `other` knows too.
  void meet(const Clock &other);
  void fence();

private:
  std::vector<Entry> entries;
};

/// What each thread of a block knows.
class Order {
public:
  /// In lockstep, a store leaves its warp only through `release`.
  Order(unsigned threads, unsigned lanes, bool isLockstep);

  uint32_t getTime() const { return now; }
  /// A time that no access has yet.
  uint32_t takeTime() { return (now += 2) - 1; }
  const Clock &getClock(unsigned thread) const { return *clocks[thread]; }
  bool isThread(unsigned agent) const { return agent < clocks.size(); }
  bool inSameWarp(unsigned a, unsigned b) const {
    return isThread(a) && isThread(b) && (a ^ b) < lanes;
  }
  /// Whether `access` happens before what `agent`, who knows `clock`, does now.
  bool precedes(Access access, unsigned agent, const Clock &clock) const;

  /// Adds to `clock` all that the threads have done or know of.
  void publish(llvm::ArrayRef<unsigned> threads, Clock &clock);
  /// Orders what the threads do next after `clock`.
  void acquire(llvm::ArrayRef<unsigned> threads, const Clock &clock);
  /// Orders what the threads do next after what they all have done.
  void synchronize(llvm::ArrayRef<unsigned> threads);
  void synchronizeLockstep(unsigned warp) { warpTimes[warp] = ++now; }
  void release(unsigned thread) { released[thread] = ++now; }
  /// Makes the stores that `thread` knows of visible to operations that follow.
  void fenceProxy(unsigned thread);

private:
  unsigned lanes;
  bool isLockstep;
  uint32_t now = 1;
  /// Threads that know the same share a clock.
  std::vector<std::shared_ptr<Clock>> clocks;
  std::vector<uint32_t> warpTimes, released, published;
};

/// A `Cell` for each byte of a memory. Bytes share one as long as they have
/// only been changed together.
template <typename Cell>
class Shadow {
public:
  explicit Shadow(size_t bytes) : granules(llvm::divideCeil(bytes, kBytes)) {}

  /// Visits the cells that overlap `extent`. If they are to be changed, they
  /// are first split to fit.
  template <bool Changes, typename Visitor>
  void visit(Extent extent, Visitor visitor);

private:
  static constexpr unsigned kLogBytes = 4, kBytes = 1 << kLogBytes;
  struct Granule {
    void split(unsigned newLogWidth);

    unsigned logWidth = kLogBytes;
    llvm::SmallVector<Cell, 1> cells = {Cell()};
  };

  std::vector<Granule> granules;
};

/// Finds accesses to one byte of a memory that nothing orders. The verdict
/// depends on the synchronization alone, not on which thread ran first.
class RaceDetector {
public:
  struct Conflict {
    Access earlier;
    /// The accesses are ordered, but no proxy fence lies between them.
    bool lacksFence = false;
  };

  explicit RaceDetector(size_t bytes) : bytes(bytes) {}

  /// Notes an access by an agent that knows `clock`. `isRedundant` is for a
  /// write of what is already there, which may race with writes but not reads.
  std::optional<Conflict> record(const Order &order, Access access,
                                 const Clock &clock, Extent extent,
                                 bool isRedundant = false);
  /// Replaces the latest write, unchecked.
  void rewrite(Access access, Extent extent);
  void clear();

private:
  /// Those of one warp, for which two by different threads stand, or of one
  /// queue. A read that a later one follows may lose its time.
  struct Reads {
    Access latest, other;
  };
  using ReadList = llvm::SmallVector<Reads, 1>;

  void noteRead(const Order &order, Access access, const Clock &clock,
                Extent extent);

  size_t bytes;
  Shadow<Access> writes{bytes};
  Shadow<ReadList> reads{bytes};
};

} // namespace quantir::sim

#endif // QUANTIR_LIB_SIMULATOR_RACES_H
