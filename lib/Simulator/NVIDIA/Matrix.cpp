//===- Matrix.cpp - mma.sync ----------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// An operand is made of matrices of 8 rows of 16 bytes. Lane l holds one
// register of each: word l % 4 of row l / 4. A's matrices go down the rows
// first, and B's along K.

#include "TensorCore.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace quantir::sim;
using namespace quantir::sim::nvidia;

namespace {

/// What the name of an instruction says.
struct Form {
  Element a = Element::F16, b = Element::F16;
  bool saturates = false;
  std::optional<Element> scale;
  /// The scales in a row.
  unsigned blocks = 1;
};

template <typename Total>
struct Operands {
  uint32_t a[4], b[2];
  std::array<Total, 4> c;
};

/// Three operands each for A and B, after those above.
constexpr unsigned kScaleA = 10, kScaleB = 13;

} // namespace

static Form parseForm(StringRef name, unsigned k) {
  static constexpr std::pair<StringLiteral, Element> kElements[] = {
      {"s8", Element::S8},     {"s4", Element::S4},
      {"bf16", Element::BF16}, {"e4m3", Element::E4M3},
      {"e5m2", Element::E5M2}, {"e2m1", Element::E2M1}};
  Form form;
  bool isFirst = true;
  for (StringRef word : split(name, '.'))
    for (auto [spelling, element] : kElements)
      if (word == spelling) {
        form.b = element;
        if (std::exchange(isFirst, false))
          form.a = element;
      }
  form.saturates = name.contains("satfinite");
  if (name.ends_with("ue8m0") || name.ends_with("ue4m3")) {
    form.scale = name.ends_with("ue8m0") ? Element::E8M0 : Element::E4M3;
    form.blocks = name.contains_insensitive("4x.") ? 4 : k / 32;
  }
  return form;
}

static Form getForm(const Thread &thread, unsigned k) {
  auto &forms = thread.block.getState<DenseMap<const Site *, Form>>();
  auto [entry, isNew] = forms.try_emplace(&thread.getSite());
  if (isNew)
    entry->second = parseForm(thread.getSite().name, k);
  return entry->second;
}

template <typename Total>
static Operands<Total> getOperands(const Thread &thread, const Form &form) {
  struct WithScales {
    Operands<Total> operands;
    uint32_t scales[6];
  };
  return form.scale ? thread.getAll<WithScales>().operands
                    : thread.getAll<Operands<Total>>();
}

template <unsigned Count>
static void decodeWord(const Thread &thread, const Decoder &decode,
                       uint32_t word, double *values) {
  // An FP4 element with a byte to itself lies in the middle of it.
  unsigned stride = Count == 4 && decode.getBits() == 4 ? 2 : 1;
  if (stride == 2) {
    if (word & 0xC3C3C3C3)
      thread.fault(formatv("'{0}' needs each e2m1 element in bits 2 to 5 of "
                           "its byte, but a register holds {1:x8}",
                           thread.getSite().name, word));
    word >>= 2;
  }
  for (unsigned i = 0; i < Count; ++i)
    values[i] = decode(&word, i * stride);
}

/// Of the four lanes that hold a row, the selector picks two for A, which give
/// the scales of that row and of the one 8 below, and one for B.
template <unsigned Rows, unsigned K>
static void applyScales(Warp &warp, const Form &form, unsigned operand,
                        double (&values)[Rows][K]) {
  constexpr unsigned kGivers = Rows / 8;
  const Thread &first = warp.getFirst();
  unsigned byte = first.get(operand + 1), selector = first.get(operand + 2);
  if (byte >= 4 || byte % form.blocks || selector >= 4 / kGivers)
    first.fault(formatv("'{0}' cannot select byte {1} and thread {2} for the "
                        "scales of {3}",
                        first.getSite().name, byte, selector,
                        operand == kScaleA ? "A" : "B"));
  for (const Thread &thread : warp.getActive())
    if (thread.get(operand + 1) != byte || thread.get(operand + 2) != selector)
      thread.fault("the lanes of '" + first.getSite().name +
                   "' select different scales");

  const Decoder &decode = Decoder::get(*form.scale);
  unsigned length = K / form.blocks;
  for (unsigned row = 0; row < Rows; ++row) {
    uint32_t word =
        warp[row % 8 * 4 + selector * kGivers + row / 8].get(operand);
    for (unsigned block = 0; block < form.blocks; ++block) {
      double scale = std::abs(decode(&word, byte + block));
      for (unsigned k = block * length; k < (block + 1) * length; ++k)
        values[row][k] *= scale;
    }
  }
}

/// m16n8kK.
template <unsigned K, typename Total>
static void multiply(Warp &warp) {
  constexpr unsigned kPerWord = K / 8;
  Form form = getForm(warp.getFirst(), K);
  const Decoder &decodeA = Decoder::get(form.a),
                &decodeB = Decoder::get(form.b);
  Product<16, 8, K> product;
  for (Thread &thread : warp.getActive()) {
    auto operands = getOperands<Total>(thread, form);
    unsigned row = thread.lane / 4;
    for (unsigned half = 0; half < 2; ++half) {
      unsigned k = half * K / 2 + thread.lane % 4 * kPerWord;
      for (unsigned down = 0; down < 2; ++down)
        decodeWord<kPerWord>(thread, decodeA, operands.a[2 * half + down],
                             &product.a[row + 8 * down][k]);
      decodeWord<kPerWord>(thread, decodeB, operands.b[half],
                           &product.b[row][k]);
    }
  }
  if (form.scale) {
    applyScales(warp, form, kScaleA, product.a);
    applyScales(warp, form, kScaleB, product.b);
  }
  for (Thread &thread : warp.getActive()) {
    std::array<Total, 4> totals = getOperands<Total>(thread, form).c;
    for (auto [i, total] : enumerate(totals)) {
      double sum =
          product.at(thread.lane / 4 + i / 2 * 8, thread.lane % 4 * 2 + i % 2);
      total = form.saturates
                  ? Total(std::clamp<double>(total + sum, INT32_MIN, INT32_MAX))
                  : accumulate(total, sum);
    }
    thread.setResult(totals);
  }
}

/// Ada's FP8 sums keep fewer bits than an f32 has.
static void multiplyOnAda(Warp &warp) {
  Form form = getForm(warp.getFirst(), 32);
  uint8_t a[16 * 32], b[8 * 32];
  float totals[16 * 8];
  auto getTotal = [&](const Thread &thread, size_t i) -> float & {
    return totals[i / 2 * 64 + size_t(thread.lane) * 2 + i % 2];
  };
  for (Thread &thread : warp.getActive()) {
    auto operands = thread.getAll<Operands<float>>();
    size_t first = thread.lane / 4 * 32 + thread.lane % 4 * 4;
    for (size_t i = 0; i < 4; ++i) {
      std::memcpy(&a[first + i % 2 * 256 + i / 2 * 16], &operands.a[i], 4);
      getTotal(thread, i) = operands.c[i];
    }
    for (size_t i = 0; i < 2; ++i)
      std::memcpy(&b[first + i * 16], &operands.b[i], 4);
  }
  multiplyNarrow({form.a, a}, {form.b, b}, /*group=*/16, totals);
  for (Thread &thread : warp.getActive())
    thread.setResult(std::array{getTotal(thread, 0), getTotal(thread, 1),
                                getTotal(thread, 2), getTotal(thread, 3)});
}

#define FP8 "{e4m3,e5m2}.{e4m3,e5m2}"
#define FP8_OR_FP4 "{e4m3,e5m2,e2m1}.{e4m3,e5m2,e2m1}"
#define PTX(K) "ptx.mma.sync.aligned.m16n8k" #K ".row.col"

// clang-format off
constexpr Instruction kInstructions[] = {
  {"mma.m16n8k16.row.col.{bf16,f32.f32} "
   PTX(16) ".f32.{bf16.bf16,f16.f16}.f32",
   kAllChips, {Lanes::All, multiply<16, float>}},
  {"mma.m16n8k32.row.col{,.satfinite}.s8 "
   PTX(32) "{,.satfinite}.s32.s8.s8.s32",
   kAllChips, {Lanes::All, multiply<32, int32_t>}},
  {"mma.m16n8k64.row.col{,.satfinite}.s4 "
   PTX(64) "{,.satfinite}.s32.s4.s4.s32",
   kAllChips, {Lanes::All, multiply<64, int32_t>}},
  {"mma.m16n8k32.row.col.f32." FP8 ".f32 " PTX(32) ".f32." FP8 ".f32",
   kSm89, {Lanes::All, multiplyOnAda}},
  {"mma.m16n8k32.row.col.f32." FP8 ".f32 " PTX(32) ".f32." FP8 ".f32",
   kSm90Up, {Lanes::All, multiply<32, float>}},

  {"mma.m16n8k32.row.col.kind.f8f6f4.f32." FP8_OR_FP4 ".f32 "
   PTX(32) ".kind::f8f6f4.f32." FP8_OR_FP4 ".f32 "
   "mma.block.scale.m16n8k32.row.col.mxf8f6f4{,.scale.1x}"
       ".f32." FP8_OR_FP4 ".f32.ue8m0 "
   PTX(32) ".kind::mxf8f6f4.block_scale{,.scale_vec::1X}"
       ".f32." FP8_OR_FP4 ".f32.ue8m0",
   kSm120a, {Lanes::All, multiply<32, float>}},
  {"mma.block.scale.m16n8k64.row.col.{mxf4,mxf4.scale.2x,mxf4nvf4.scale.2x}"
       ".f32.e2m1.e2m1.f32.ue8m0 "
   "mma.block.scale.m16n8k64.row.col.mxf4nvf4.scale.4x.f32.e2m1.e2m1.f32.ue4m3 "
   PTX(64) ".kind::mxf4.block_scale.f32.e2m1.e2m1.f32.ue8m0 "
   PTX(64) ".kind::mxf4{,nvf4}.block_scale.scale_vec::2X"
       ".f32.e2m1.e2m1.f32.ue8m0 "
   PTX(64) ".kind::mxf4nvf4.block_scale.scale_vec::4X.f32.e2m1.e2m1.f32.ue4m3",
   kSm120a, {Lanes::All, multiply<64, float>}},
};
// clang-format on

InstructionTable nvidia::getMatrixInstructions() { return kInstructions; }
