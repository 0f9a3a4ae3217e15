//===- Async.cpp - Work that runs beside the threads ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Machine.h"

using namespace llvm;
using namespace quantir::sim;

Clock Queue::getCompletion(uint32_t time) const {
  Clock clock;
  clock.advance(agent, {.seen = int32_t(time + 1)});
  return clock;
}

void Queue::complete(uint32_t time) {
  // The work stays in the queue while it runs, since a fault unwinds nothing.
  for (; !pending.empty() && pending.front().time <= time; pending.pop_front())
    pending.front().run();
}

Operation::Operation(Queue &queue, Thread &thread)
    : queue(queue), thread(thread), time(thread.block.order.takeTime()) {
  thread.publish(clock);
  if (queue.isOrdered)
    clock.advance(queue.agent, {.seen = int32_t(time + 1)});
  queue.latest = time;
}

const uint8_t *Operation::read(uint32_t address, uint32_t size,
                               uint32_t alignment) {
  return thread.access({Space::Shared, address}, size, alignment,
                       getAccess(Access::AsyncRead), clock);
}

uint8_t *Operation::write(uint32_t address, uint32_t size, uint32_t alignment) {
  return thread.access({Space::Shared, address}, size, alignment,
                       getAccess(Access::AsyncWrite), clock);
}

void Operation::submit(unique_function<void()> work) {
  queue.pending.push_back({time, std::move(work)});
  if (thread.block.isEarly)
    queue.complete(time);
}

uint32_t Groups::wait(Queue &queue, uint64_t pending) {
  for (; ends.size() > pending; ends.pop_front())
    completed = ends.front();
  queue.complete(completed);
  return completed;
}
