//===- Softmax.cpp - Weighted sums whose weights are not yet normalized ---===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Softmax.h"
#include "Teams.h"

#include "quantir/Codegen/RowMath.h"
#include "quantir/Targets/GPU/Layouts.h"

#include <cmath>
#include <limits>

using namespace mlir;
using namespace quantir;
using namespace quantir::device;

/// The top of no tokens. It is finite, so that no difference of two is NaN.
constexpr float kNoTop = std::numeric_limits<float>::lowest();

int64_t Softmax::countBytes(int64_t channels) {
  return kHeaderBytes + llvm::divideCeilSigned(channels, 4) * 16;
}

Softmax Softmax::getEmpty(Emitter &e, int64_t width) {
  return {e.f32(kNoTop), e.f32(0), e.zero(e.floatType(width))};
}

// A NaN leaves the top a number, and shows in its own weight.
Expr Softmax::raise(Expr top, Expr logit) {
  return max(max(logit, double{std::nextafter(kNoTop, 0.0F)}), top);
}

Expr Softmax::isEmpty() const { return eq(top, double{kNoTop}); }

Softmax Softmax::load(Emitter &e, Expr record, Expr column, int64_t width) {
  Expr header = e.load(e.floatType(2), record, 8);
  return {header.lane(0), header.lane(1),
          e.load(e.floatType(width), record + (column * 4 + kHeaderBytes), 16)};
}

void Softmax::store(Emitter &e, Expr record, Expr column) const {
  e.when(eq(column, 0),
         [&] { e.store(makeVector(e, {top, total}), record, 8); });
  e.store(sums, record + (column * 4 + kHeaderBytes), 16);
}

Softmax Softmax::merge(const Softmax &other) const {
  Expr highest = max(top, other.top);
  Expr own = emitExp(top - highest);
  Expr theirs = emitExp(other.top - highest);
  return {highest, mulAdd(total, own, other.total * theirs),
          mulAdd(sums, own, other.sums * theirs)};
}

Softmax Softmax::mergeLanes(const Workgroup &group, int64_t stride,
                            int64_t team) const {
  if (stride >= std::min<int64_t>(team, group.chip.waveSize))
    return *this;
  Expr highest = reduceLanes(group, top, stride, team, max);
  Expr share = emitExp(top - highest);
  auto add = [&](Expr value) {
    return reduceLanes(group, value * share, stride, team, operator+);
  };
  Exprs lanes;
  for (int64_t lane : llvm::seq(sums.getLanes()))
    lanes.push_back(add(sums.lane(lane)));
  return {highest, add(total), makeVector(group.e, lanes)};
}
