//===- Teams.cpp - What neighbouring threads tell each other --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Teams.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::device;

Expr device::exchange(const Workgroup &group, Expr value, int64_t distance) {
  if (distance == 0)
    return value;
  auto other = gpu::ShuffleOp::create(
      group.e, Value(value), static_cast<int32_t>(distance),
      static_cast<int32_t>(group.chip.waveSize), gpu::ShuffleMode::XOR);
  return group.e.wrap(other.getShuffleResult());
}

Expr device::reduceLanes(const Workgroup &group, Expr value, int64_t stride,
                         int64_t team, Expr (*combine)(Expr, Expr)) {
  for (int64_t distance = stride;
       distance < std::min<int64_t>(team, group.chip.waveSize); distance *= 2)
    value = combine(value, exchange(group, value, distance));
  return value;
}

Expr device::reduceTeam(Workgroup &group, Expr value, int64_t team,
                        Expr (*combine)(Expr, Expr)) {
  Emitter &e = group.e;
  int64_t wave = group.chip.waveSize;
  value = reduceLanes(group, value, 1, team, combine);
  if (team <= wave)
    return value;

  Expr perWave = group.allocate(group.threads / wave * 4);
  e.when(eq(group.thread % wave, 0),
         [&] { e.store(value, perWave + group.thread / wave * 4, 4); });
  group.barrier();
  int64_t waves = team / wave;
  Expr parts = e.load(Emitter::vectorOf(waves, value.getType()),
                      perWave + group.thread / team * (waves * 4), 4);
  Expr whole = parts.lane(0);
  for (int64_t index = 1; index < waves; ++index)
    whole = combine(whole, parts.lane(index));
  return whole;
}
