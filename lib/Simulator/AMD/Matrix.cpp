//===- Matrix.cpp - The MFMA instructions ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// For a Size x Size result the wave splits into groups of Size lanes. A lane
// holds parts of one row of A, of one column of B, and of that column of the
// result. Its group decides which parts.

#include "AMD.h"

using namespace llvm;
using namespace quantir::sim;
using namespace quantir::sim::amd;

/// The groups take turns along K, each with 16 bytes at most. So 32 elements
/// are consecutive in FP4, but two runs of 16 in FP8.
template <unsigned Size, unsigned K>
static void gather(Warp &warp, unsigned operand, Element element,
                   double (&matrix)[Size][K]) {
  constexpr unsigned kGroups = kLanes / Size, kPerLane = K / kGroups;
  const Decoder &decode = Decoder::get(element);
  unsigned run = std::min(kPerLane, 128 / decode.getBits());
  for (Thread &thread : warp.getActive()) {
    ArrayRef<uint8_t> bytes = thread.getBytes(operand);
    if (bytes.size() * 8 < size_t(kPerLane) * decode.getBits())
      thread.fault("operand " + Twine(operand) + " of '" +
                   thread.getSite().name + "' is too small for its format");
    double *start = &matrix[thread.lane % Size][thread.lane / Size * run];
    for (unsigned first = 0; first < kPerLane; first += run)
      for (unsigned i = 0; i < run; ++i)
        start[first * kGroups + i] = decode(bytes.data(), first + i);
  }
}

/// Adds the product to operand 2. The groups take turns with four rows each.
template <typename Total, unsigned Size, unsigned K>
static void scatter(Warp &warp, const Product<Size, Size, K> &product) {
  constexpr unsigned kGroups = kLanes / Size;
  for (Thread &thread : warp.getActive()) {
    auto totals = thread.get<std::array<Total, Size / kGroups>>(2);
    for (auto [i, total] : enumerate(totals)) {
      unsigned row = (i / 4 * kGroups + thread.lane / Size) * 4 + i % 4;
      total = accumulate(total, product.at(row, thread.lane % Size));
    }
    thread.setResult(totals);
  }
}

/// Operands: A, B, C, and three that broadcast between lanes.
template <unsigned Size, unsigned K, Element Type, typename Total>
static void multiply(Warp &warp) {
  const Thread &first = warp.getFirst();
  if (first.get(3) || first.get(4) || first.get(5))
    first.fault("no model for an MFMA with cbsz, abid or blgp set");
  Product<Size, Size, K> product;
  gather(warp, 0, Type, product.a);
  gather(warp, 1, Type, product.b);
  scatter<Total>(warp, product);
}

static Element getFormat(const Thread &thread, unsigned operand) {
  switch (thread.get(operand)) {
  case 0:
    return Element::E4M3;
  case 1:
    return Element::E5M2;
  case 4:
    return Element::E2M1;
  default:
    thread.fault("no model for the MFMA operand format " +
                 Twine(thread.get(operand)));
  }
}

/// Group g holds the scale of the gth 32 of K, in the byte that op_sel names.
template <unsigned Size, unsigned K>
static void applyScales(Warp &warp, unsigned selectOperand,
                        double (&matrix)[Size][K]) {
  const Decoder &decode = Decoder::get(Element::E8M0);
  for (Thread &thread : warp.getActive()) {
    uint32_t scales = thread.get(selectOperand + 1);
    double scale = decode(&scales, thread.get(selectOperand) % 4);
    for (unsigned i = 0; i < 32; ++i)
      matrix[thread.lane % Size][thread.lane / Size * 32 + i] *= scale;
  }
}

/// Operands: A, B, C, the two formats, then op_sel and scales for each side.
template <unsigned Size, unsigned K>
static void multiplyScaled(Warp &warp) {
  const Thread &first = warp.getFirst();
  Product<Size, Size, K> product;
  gather(warp, 0, getFormat(first, 3), product.a);
  gather(warp, 1, getFormat(first, 4), product.b);
  // For two literal zeros the back end selects the instruction without scales.
  auto isLiteralZero = [&](unsigned operand) {
    return !first.get(operand) && first.getSite().operands[operand].isConstant;
  };
  if (!isLiteralZero(6) || !isLiteralZero(8)) {
    applyScales(warp, 5, product.a);
    applyScales(warp, 7, product.b);
  }
  scatter<float>(warp, product);
}

// clang-format off
constexpr Instruction kInstructions[] = {
  {"mfma.scale.f32.16x16x128.f8f6f4.*",
   kGfx950, {Lanes::All, multiplyScaled<16, 128>}},
  {"mfma.scale.f32.32x32x64.f8f6f4.*",
   kGfx950, {Lanes::All, multiplyScaled<32, 64>}},
  {"mfma.i32.16x16x64.i8",
   kGfx950, {Lanes::All, multiply<16, 64, Element::S8, int32_t>}},
  {"mfma.i32.32x32x32.i8",
   kGfx950, {Lanes::All, multiply<32, 32, Element::S8, int32_t>}},
  {"mfma.f32.16x16x32.bf16",
   kGfx950, {Lanes::All, multiply<16, 32, Element::BF16, float>}},
  {"mfma.f32.32x32x16.bf16",
   kGfx950, {Lanes::All, multiply<32, 16, Element::BF16, float>}},
  {"mfma.f32.16x16x32.f16",
   kGfx950, {Lanes::All, multiply<16, 32, Element::F16, float>}},
  {"mfma.f32.32x32x16.f16",
   kGfx950, {Lanes::All, multiply<32, 16, Element::F16, float>}},
};
// clang-format on

InstructionTable amd::getMatrixInstructions() { return kInstructions; }
