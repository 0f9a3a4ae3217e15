//===- Narrowings.cpp - cvt to FP8 and FP4 --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantir/Targets/GPU/Layouts.h"
#include "quantir/Targets/GPU/Narrowing.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::device;

/// `cvt` takes two numbers, and puts the first into the high half.
static Expr convertPairs(Emitter &e, StringRef intrinsic, Expr numbers) {
  int64_t pairs = numbers.getLanes() / 2;
  Exprs codes;
  for (int64_t pair = 0; pair < pairs; ++pair)
    codes.push_back(
        e.intrinsic(intrinsic, e.intType(16),
                    {numbers.lane(2 * pair + 1), numbers.lane(2 * pair)})
            .zext(32 / pairs));
  return makeVector(e, codes).asInt().lane(0);
}

ArrayRef<Narrowing> device::getNVIDIANarrowings() {
  static const Narrowing table[] = {
      {Element::E4M3,
       {"sm_89", "sm_90a", "sm_100a", "sm_120a"},
       "cvt.rn.satfinite.e4m3x2.f32",
       [](Emitter &e, Expr numbers) {
         return convertPairs(e, "llvm.nvvm.ff.to.e4m3x2.rn", numbers);
       }},
      {Element::E5M2,
       {"sm_89", "sm_90a", "sm_100a", "sm_120a"},
       "cvt.rn.satfinite.e5m2x2.f32",
       [](Emitter &e, Expr numbers) {
         return convertPairs(e, "llvm.nvvm.ff.to.e5m2x2.rn", numbers);
       }},
      {Element::E2M1,
       {"sm_100a", "sm_120a"},
       "cvt.rn.satfinite.e2m1x2.f32",
       [](Emitter &e, Expr numbers) {
         return convertPairs(e, "llvm.nvvm.ff.to.e2m1x2.rn.satfinite", numbers);
       }},
  };
  return table;
}
