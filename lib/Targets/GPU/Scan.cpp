//===- Scan.cpp - Running sums across a workgroup -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Scan.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::device;

Scan device::scan(Workgroup &group, ArrayRef<Expr> numbers) {
  Emitter &e = group.e;
  Type type = numbers.front().getType();
  Scan result;
  Expr own = e.zero(type);
  for (Expr number : numbers) {
    result.before.push_back(own);
    own = own + number;
  }

  // Two buffers take turns, so that a round needs only one barrier.
  int64_t bytes = type.getIntOrFloatBitWidth() / 8;
  Expr sums = group.allocate(kThreads * bytes);
  Expr spare = group.allocate(kThreads * bytes);
  auto publish = [&](Expr sum) {
    std::swap(sums, spare);
    e.store(sum, sums + group.thread * bytes, bytes);
    group.barrier();
    return sum;
  };
  Expr sum = publish(own);
  for (int64_t distance = 1; distance < kThreads; distance *= 2) {
    Expr other =
        e.load(type, sums + max(group.thread - distance, 0) * bytes, bytes);
    sum = publish(select(group.thread >= distance, sum + other, sum));
  }
  for (Expr &before : result.before)
    before = before + (sum - own);
  result.total = e.load(type, sums + (kThreads - 1) * bytes, bytes);
  return result;
}

Exprs device::loadCounts(const Workgroup &group, Expr counts, int64_t size) {
  Emitter &e = group.e;
  int64_t share = llvm::divideCeilSigned(size, kThreads);
  return llvm::map_to_vector(llvm::seq(share), [&](int64_t i) {
    Expr index = group.thread * share + i;
    Expr count = e.load(e.getI32Type(), counts + min(index, size - 1) * 4, 4);
    return select(index < size, max(count, 0), e.i32(0));
  });
}
