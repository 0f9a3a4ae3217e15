//===- Scan.cpp - Running sums across a workgroup -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Scan.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::device;

/// Threads add up in teams, and then the teams do.
constexpr int64_t kTeam = 16;
static_assert(kTeam * kTeam == kThreads);

Scan device::scan(Workgroup &group, ArrayRef<Expr> numbers) {
  Emitter &e = group.e;
  Type type = numbers.front().getType();
  int64_t bytes = type.getIntOrFloatBitWidth() / 8;
  Expr ofThreads = group.allocate(kThreads * bytes);
  Expr ofTeams = group.allocate(kTeam * bytes);
  auto sumFirst = [&](Expr address, Expr count) {
    Expr all = e.load(Emitter::vectorOf(kTeam, type), address, 16);
    return reduceAdd(select(e.iota(kTeam) < count, all, all.like(0)));
  };

  Scan result;
  Expr own = e.zero(type);
  for (Expr number : numbers) {
    result.before.push_back(own);
    own = own + number;
  }
  e.store(own, ofThreads + group.thread * bytes, bytes);
  group.barrier();
  Expr team = group.thread / kTeam, member = group.thread % kTeam;
  Expr first = sumFirst(ofThreads + team * (kTeam * bytes), member);
  e.when(eq(member, kTeam - 1),
         [&] { e.store(first + own, ofTeams + team * bytes, bytes); });
  group.barrier();
  first = first + sumFirst(ofTeams, team);
  for (Expr &sum : result.before)
    sum = sum + first;
  result.total = sumFirst(ofTeams, e.i32(kTeam));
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
