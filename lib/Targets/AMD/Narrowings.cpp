//===- Narrowings.cpp - v_cvt to FP8 and FP4 ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantir/Targets/GPU/Narrowing.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::device;

/// Gives OCP or FNUZ codes, whichever the chip has, and does not saturate.
static Expr convertToBytes(Emitter &e, Element to, Expr numbers) {
  StringRef intrinsic = infoOf(to).mantissaBits == 3
                            ? "llvm.amdgcn.cvt.pk.fp8.f32"
                            : "llvm.amdgcn.cvt.pk.bf8.f32";
  // All of the old word is overwritten, so any register will do.
  Expr word = numbers.lane(0).asInt();
  for (int64_t half : {0, 1})
    word = e.intrinsic(intrinsic, e.getI32Type(),
                       {numbers.lane(2 * half), numbers.lane(2 * half + 1),
                        word, e.i32(half).zext(1)});
  return word;
}

template <Element To>
static Expr narrowDirectly(Emitter &e, Expr numbers) {
  return convertToBytes(e, To, saturate(e, To, numbers));
}

/// An OCP number has the code that half of it has in FNUZ, which lacks only the
/// negative zero.
template <Element To>
static Expr narrowThroughFNUZ(Emitter &e, Expr numbers) {
  return convertToBytes(e, To, saturate(e, To, numbers) * 0.5) |
         gatherSigns(e, To, numbers);
}

/// The instruction reads only the exponent of its scale, so that is 1 here.
static Expr narrowToE2M1(Emitter &e, Expr numbers) {
  Expr word = numbers.lane(0).asInt();
  for (int64_t byte = 0; byte < 4; ++byte)
    word = e.intrinsic("llvm.amdgcn.cvt.scalef32.pk.fp4.f32", e.getI32Type(),
                       {word, numbers.lane(2 * byte),
                        numbers.lane(2 * byte + 1), e.f32(1), e.i32(byte)});
  return word;
}

/// The f32 whose exponent is the e8m0 `code`.
static Expr decodeScale(Expr code) { return (code << 23).asFloat(); }

static Expr divideToE2M1(Emitter &e, Expr pairs, Expr scaleCode) {
  Expr word = pairs.lane(0);
  for (int64_t byte = 0; byte < 4; ++byte)
    word = e.intrinsic("llvm.amdgcn.cvt.scalef32.pk.fp4.bf16", e.getI32Type(),
                       {word, pairs.slice(byte, 1).bitcast(e.getBF16Type()),
                        decodeScale(scaleCode), e.i32(byte)});
  return word;
}

template <Element To>
static Expr divideToBytes(Emitter &e, Expr pairs, Expr scaleCode) {
  Expr scale = decodeScale(scaleCode);
  // To saturate, a signed minimum limits the positive numbers, and an unsigned
  // one the negative.
  Expr limit = ((scale * infoOf(To).largest).asInt() >> 16).zext(16).splat(2);
  Expr word = pairs.slice(0, 1).asInt(16);
  for (int64_t half : {0, 1}) {
    Expr pair = e.wrap(arith::MinUIOp::create(
        e, Value(min(pairs.slice(half, 1).asInt(16), limit)),
        Value(limit | INT16_MIN)));
    word = e.intrinsic(
        To == Element::E4M3 ? "llvm.amdgcn.cvt.scalef32.pk.fp8.bf16"
                            : "llvm.amdgcn.cvt.scalef32.pk.bf8.bf16",
        word.getType(),
        {word, pair.bitcast(e.getBF16Type()), scale, e.i32(half).zext(1)});
  }
  return word.asInt().lane(0);
}

ArrayRef<Narrowing> device::getAMDNarrowings() {
  using enum Element;
  constexpr StringLiteral kFP8 = "v_cvt_pk_fp8_f32";
  constexpr StringLiteral kBF8 = "v_cvt_pk_bf8_f32";
  static const Narrowing table[] = {
      {E4M3, {"gfx950"}, kFP8, narrowDirectly<E4M3>, divideToBytes<E4M3>},
      {E5M2, {"gfx950"}, kBF8, narrowDirectly<E5M2>, divideToBytes<E5M2>},
      {E4M3, {"gfx1201"}, kFP8, narrowDirectly<E4M3>},
      {E5M2, {"gfx1201"}, kBF8, narrowDirectly<E5M2>},
      {E4M3, {"gfx942"}, kFP8, narrowThroughFNUZ<E4M3>},
      {E5M2, {"gfx942"}, kBF8, narrowThroughFNUZ<E5M2>},
      {E4M3FNUZ, {"gfx942"}, kFP8, narrowDirectly<E4M3FNUZ>},
      {E5M2FNUZ, {"gfx942"}, kBF8, narrowDirectly<E5M2FNUZ>},
      {E2M1,
       {"gfx950"},
       "v_cvt_scalef32_pk_fp4_f32",
       narrowToE2M1,
       divideToE2M1},
  };
  return table;
}
