//===- ParallelForTest.cpp - The thread pool ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantir/Runtime/ParallelFor.h"
#include "gtest/gtest.h"

#include <atomic>
#include <latch>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

constexpr int kThreads = 4;

namespace {
class ParallelFor : public testing::Test {
  void SetUp() override { setenv("QUANTIR_NUM_THREADS", "4", 1); }
};
} // namespace

template <typename Body>
static void forEach(int64_t count, Body body) {
  quantirParallelFor(
      count,
      [](void *context, int64_t i) { (*static_cast<Body *>(context))(i); },
      &body);
}

static bool runsEachTaskOnce(int64_t count) {
  std::vector<int> runs(count);
  forEach(count, [&](int64_t index) { ++runs[index]; });
  return runs == std::vector<int>(count, 1);
}

/// Returns only if all threads work at once.
static void meet() {
  std::latch all(kThreads);
  forEach(kThreads, [&](int64_t) { all.arrive_and_wait(); });
}

TEST_F(ParallelFor, RunsEachTaskOnce) {
  EXPECT_EQ(quantirThreadCount(), kThreads);
  for (int round = 0; round < 2000; ++round)
    ASSERT_TRUE(runsEachTaskOnce(round % 37));
  forEach(-1, [](int64_t) { FAIL(); });
}

TEST_F(ParallelFor, WakesSleepingWorkers) {
  for (int round = 0; round < 3; ++round) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    meet();
  }
  EXPECT_TRUE(runsEachTaskOnce(100));
}

TEST_F(ParallelFor, NestedCallsRunInline) {
  std::atomic<int> onOwnThread = 0;
  forEach(8, [&](int64_t) {
    std::thread::id outer = std::this_thread::get_id();
    forEach(8, [&](int64_t) {
      onOwnThread += std::this_thread::get_id() == outer;
    });
  });
  EXPECT_EQ(onOwnThread, 64);
}

TEST_F(ParallelFor, ASecondCallerDoesNotWaitForTheFirst) {
  forEach(2, [](int64_t) {
    std::thread([] { EXPECT_TRUE(runsEachTaskOnce(50)); }).join();
  });
}

TEST_F(ParallelFor, ManyCallers) {
  std::vector<std::jthread> callers(4);
  for (std::jthread &caller : callers)
    caller = std::jthread([] {
      for (int round = 0; round < 500; ++round)
        ASSERT_TRUE(runsEachTaskOnce(round % 19));
    });
}

TEST_F(ParallelFor, TheChildOfAForkGetsThreadsOfItsOwn) {
  // Forks while the pool is busy, and from another thread than the caller.
  forEach(2, [](int64_t) {
    std::thread([] {
      pid_t child = fork();
      if (child == 0) {
        meet();
        _exit(runsEachTaskOnce(100) ? 0 : 1);
      }
      int status = -1;
      waitpid(child, &status, 0);
      EXPECT_EQ(status, 0);
    }).join();
  });
}

TEST_F(ParallelFor, AHostCanSupplyTheThreads) {
  int calls = 0;
  quantirSetParallelFor(
      [](void *pool, int64_t count, QuantirTask task, void *context) {
        ++*static_cast<int *>(pool);
        while (count-- > 0)
          task(context, count);
      },
      &calls, 7);
  EXPECT_EQ(quantirThreadCount(), 7);
  EXPECT_TRUE(runsEachTaskOnce(10));
  EXPECT_EQ(calls, 1);

  quantirSetParallelFor(nullptr, nullptr, 0);
  EXPECT_EQ(quantirThreadCount(), kThreads);
  EXPECT_TRUE(runsEachTaskOnce(10));
  EXPECT_EQ(calls, 1);
}
