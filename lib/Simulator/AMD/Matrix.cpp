//===- Matrix.cpp - The MFMA and WMMA instructions ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// For a size x size result the wave splits into groups of `size` lanes. A lane
// holds parts of one row of A, of one column of B, and of that column of the
// result. Its group decides which parts.

#include "AMD.h"

#include <cmath>

using namespace llvm;
using namespace quantir::sim;
using namespace quantir::sim::amd;
using enum Element;

namespace {

/// The operands of an intrinsic.
enum class Form : uint8_t {
  /// A, B, C, and three that broadcast between lanes.
  MFMA,
  /// A, B, C, the two formats, then op_sel and scales for each side.
  ScaledMFMA,
  /// A, B and C.
  WMMA,
  /// Whether A is signed, A, whether B is signed, B, C, and whether to clamp.
  IntegerWMMA,
};

struct Shape {
  Form form;
  unsigned size, k;
  Element a, b;
};

/// One execution of a matrix instruction. A double holds every product exactly,
/// so results are rounded once, where the hardware may round often.
class Multiplication {
public:
  Multiplication(Warp &warp, const Shape &shape)
      : warp(warp), first(warp.getFirst()), shape(shape),
        groups(getChip(first).lanes / shape.size),
        flushes(isOn(first, kGfx90a)) {}

  void run();

private:
  using Matrix = std::array<double, 2048>;

  Element getFormat(unsigned operand) const;
  void gather(unsigned operand, Element element, Matrix &matrix) const;
  void applyScales(unsigned selectOperand, Matrix &matrix) const;
  double getProduct(unsigned row, unsigned column) const;
  uint32_t add(uint32_t total, double product) const;
  void scatter(unsigned operand) const;

  bool isMFMA() const {
    return shape.form == Form::MFMA || shape.form == Form::ScaledMFMA;
  }

  Warp &warp;
  const Thread &first;
  const Shape &shape;
  const unsigned groups;
  /// Whether subnormal inputs and results become zero.
  const bool flushes;
  Matrix a, b;
};

} // namespace

/// What `element` means on the chip: gfx942's FP8 types are the FNUZ ones.
static Element getNative(const Thread &thread, Element element) {
  if (isOn(thread, kGfx942) && element == E4M3)
    return E4M3FNUZ;
  if (isOn(thread, kGfx942) && element == E5M2)
    return E5M2FNUZ;
  return element;
}

static double flush(double value, double leastNormal) {
  return std::abs(value) < leastNormal ? std::copysign(0.0, value) : value;
}

Element Multiplication::getFormat(unsigned operand) const {
  switch (first.get(operand)) {
  case 0:
    return E4M3;
  case 1:
    return E5M2;
  case 4:
    return E2M1;
  default:
    first.fault("no model for the MFMA operand format " +
                Twine(first.get(operand)));
  }
}

/// The groups take turns along K, each with at most 16 bytes in an MFMA and 8
/// in a WMMA. So 32 elements are consecutive in FP4, but two runs of 16 in FP8.
void Multiplication::gather(unsigned operand, Element element,
                            Matrix &matrix) const {
  const Decoder &decode = Decoder::get(getNative(first, element));
  unsigned perLane = shape.k / groups;
  unsigned run = std::min(perLane, (isMFMA() ? 128 : 64) / decode.getBits());
  size_t size = first.getBytes(operand).size();
  size_t required = perLane * decode.getBits() / 8;
  if (shape.form == Form::ScaledMFMA ? size < required : size != required)
    first.fault("operand " + Twine(operand) + " of '" + first.getSite().name +
                "' takes " + Twine(size) + " bytes, but its format takes " +
                Twine(required));
  for (Thread &thread : warp.getActive()) {
    const uint8_t *bytes = thread.getBytes(operand).data();
    double *start = &matrix[thread.lane % shape.size * shape.k +
                            thread.lane / shape.size * run];
    for (unsigned base = 0; base < perLane; base += run)
      for (unsigned i = 0; i < run; ++i)
        start[base * groups + i] = decode(bytes, base + i);
  }
  if (flushes)
    for (double &value :
         MutableArrayRef(matrix).take_front(shape.size * shape.k))
      value = flush(value, element == F16 ? 0x1p-14 : 0x1p-126);
}

/// Group g holds the scale of the gth 32 of K, in the byte that op_sel names.
void Multiplication::applyScales(unsigned selectOperand, Matrix &matrix) const {
  const Decoder &decode = Decoder::get(E8M0);
  for (Thread &thread : warp.getActive()) {
    uint32_t scales = thread.get(selectOperand + 1);
    double scale = decode(&scales, thread.get(selectOperand) % 4);
    double *block = &matrix[thread.lane % shape.size * shape.k +
                            thread.lane / shape.size * 32];
    for (unsigned i = 0; i < 32; ++i)
      block[i] *= scale;
  }
}

double Multiplication::getProduct(unsigned row, unsigned column) const {
  const double *left = &a[row * shape.k], *right = &b[column * shape.k];
  double sums[4] = {};
  for (size_t k = 0; k < shape.k; k += 4)
    for (size_t i = 0; i < 4; ++i)
      sums[i] += left[k + i] * right[k + i];
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

uint32_t Multiplication::add(uint32_t total, double product) const {
  if (shape.form == Form::IntegerWMMA && first.get(5))
    return int32_t(
        std::clamp<double>(int32_t(total) + product, INT32_MIN, INT32_MAX));
  if (shape.a == S8 || shape.a == S4)
    return accumulate(int32_t(total), product);
  double least = flushes ? 0x1p-126 : 0;
  auto sum = float(flush(bit_cast<float>(total), least) + product);
  return bit_cast<uint32_t>(float(flush(sum, least)));
}

/// The groups take turns with four rows each in an MFMA, and eight in a WMMA.
void Multiplication::scatter(unsigned operand) const {
  unsigned count = shape.size / groups, run = isMFMA() ? 4 : 8;
  if (first.getBytes(operand).size() != count * sizeof(uint32_t))
    first.fault("the accumulator of '" + first.getSite().name + "' must have " +
                Twine(count) + " elements");
  for (Thread &thread : warp.getActive()) {
    auto totals = thread.get<std::array<uint32_t, 16>>(operand);
    unsigned group = thread.lane / shape.size,
             column = thread.lane % shape.size;
    for (unsigned base = 0; base < count; base += run)
      for (unsigned i = 0; i < run; ++i)
        totals[base + i] =
            add(totals[base + i],
                getProduct(base * groups + group * run + i, column));
    std::memcpy(thread.getResult().data(), &totals, count * sizeof(uint32_t));
  }
}

void Multiplication::run() {
  switch (shape.form) {
  case Form::MFMA:
    if (first.get(3) || first.get(4) || first.get(5))
      first.fault("no model for an MFMA with cbsz, abid or blgp set");
    [[fallthrough]];
  case Form::WMMA:
    gather(0, shape.a, a);
    gather(1, shape.b, b);
    return scatter(2);
  case Form::IntegerWMMA: {
    Element withoutSign = shape.a == S8 ? U8 : U4;
    gather(1, first.get(0) ? shape.a : withoutSign, a);
    gather(3, first.get(2) ? shape.b : withoutSign, b);
    return scatter(4);
  }
  case Form::ScaledMFMA: {
    gather(0, getFormat(3), a);
    gather(1, getFormat(4), b);
    // For two literal zeros the back end selects the instruction without
    // scales.
    auto isLiteralZero = [&](unsigned operand) {
      return !first.get(operand) &&
             first.getSite().operands[operand].isConstant;
    };
    if (!isLiteralZero(6) || !isLiteralZero(8)) {
      applyScales(5, a);
      applyScales(7, b);
    }
    return scatter(2);
  }
  }
}

template <Form Operands, unsigned Size, unsigned K, Element A, Element B = A>
constexpr Model kModel(Lanes::All, [](Warp &warp) {
  Multiplication(warp, {Operands, Size, K, A, B}).run();
});

/// CDNA 4 keeps what CDNA 3 added.
constexpr ChipSet kCDNA3 = kGfx942 | kGfx950;
using enum Form;

// clang-format off
constexpr Instruction kInstructions[] = {
  {"mfma.f32.16x16x16f16",      kCDNA,   kModel<MFMA, 16, 16, F16>},
  {"mfma.f32.32x32x8f16",       kCDNA,   kModel<MFMA, 32, 8, F16>},
  {"mfma.f32.16x16x16bf16.1k",  kCDNA,   kModel<MFMA, 16, 16, BF16>},
  {"mfma.f32.32x32x8bf16.1k",   kCDNA,   kModel<MFMA, 32, 8, BF16>},
  {"mfma.i32.16x16x16i8",       kGfx90a, kModel<MFMA, 16, 16, S8>},
  {"mfma.i32.32x32x8i8",        kGfx90a, kModel<MFMA, 32, 8, S8>},
  {"mfma.i32.16x16x32.i8",      kCDNA3,  kModel<MFMA, 16, 32, S8>},
  {"mfma.i32.32x32x16.i8",      kCDNA3,  kModel<MFMA, 32, 16, S8>},
  {"mfma.f32.16x16x32.fp8.fp8", kCDNA3,  kModel<MFMA, 16, 32, E4M3, E4M3>},
  {"mfma.f32.16x16x32.fp8.bf8", kCDNA3,  kModel<MFMA, 16, 32, E4M3, E5M2>},
  {"mfma.f32.16x16x32.bf8.fp8", kCDNA3,  kModel<MFMA, 16, 32, E5M2, E4M3>},
  {"mfma.f32.16x16x32.bf8.bf8", kCDNA3,  kModel<MFMA, 16, 32, E5M2, E5M2>},
  {"mfma.f32.32x32x16.fp8.fp8", kCDNA3,  kModel<MFMA, 32, 16, E4M3, E4M3>},
  {"mfma.f32.32x32x16.fp8.bf8", kCDNA3,  kModel<MFMA, 32, 16, E4M3, E5M2>},
  {"mfma.f32.32x32x16.bf8.fp8", kCDNA3,  kModel<MFMA, 32, 16, E5M2, E4M3>},
  {"mfma.f32.32x32x16.bf8.bf8", kCDNA3,  kModel<MFMA, 32, 16, E5M2, E5M2>},
  {"mfma.f32.16x16x32.f16",     kGfx950, kModel<MFMA, 16, 32, F16>},
  {"mfma.f32.32x32x16.f16",     kGfx950, kModel<MFMA, 32, 16, F16>},
  {"mfma.f32.16x16x32.bf16",    kGfx950, kModel<MFMA, 16, 32, BF16>},
  {"mfma.f32.32x32x16.bf16",    kGfx950, kModel<MFMA, 32, 16, BF16>},
  {"mfma.i32.16x16x64.i8",      kGfx950, kModel<MFMA, 16, 64, S8>},
  {"mfma.i32.32x32x32.i8",      kGfx950, kModel<MFMA, 32, 32, S8>},

  {"mfma.scale.f32.16x16x128.*", kGfx950, kModel<ScaledMFMA, 16, 128, E4M3>},
  {"mfma.scale.f32.32x32x64.*",  kGfx950, kModel<ScaledMFMA, 32, 64, E4M3>},

  {"wmma.f32.16x16x16.f16.*",     kGfx1201, kModel<WMMA, 16, 16, F16>},
  {"wmma.f32.16x16x16.bf16.*",    kGfx1201, kModel<WMMA, 16, 16, BF16>},
  {"wmma.f32.16x16x16.fp8.fp8.*", kGfx1201, kModel<WMMA, 16, 16, E4M3, E4M3>},
  {"wmma.f32.16x16x16.fp8.bf8.*", kGfx1201, kModel<WMMA, 16, 16, E4M3, E5M2>},
  {"wmma.f32.16x16x16.bf8.fp8.*", kGfx1201, kModel<WMMA, 16, 16, E5M2, E4M3>},
  {"wmma.f32.16x16x16.bf8.bf8.*", kGfx1201, kModel<WMMA, 16, 16, E5M2, E5M2>},
  {"wmma.i32.16x16x16.iu8.*",     kGfx1201, kModel<IntegerWMMA, 16, 16, S8>},
  {"wmma.i32.16x16x16.iu4.*",     kGfx1201, kModel<IntegerWMMA, 16, 16, S4>},
  {"wmma.i32.16x16x32.iu4.*",     kGfx1201, kModel<IntegerWMMA, 16, 32, S4>},
};
// clang-format on

InstructionTable amd::getMatrixInstructions() { return kInstructions; }
