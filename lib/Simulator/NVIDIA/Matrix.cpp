//===- Matrix.cpp - ldmatrix and mma.sync ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// Both deal in 8 x 8 matrices of 16-bit elements, or as many bits of another
// type. Lane l holds one register of each: word l % 4 of row l / 4.

#include "NVIDIA.h"

using namespace llvm;
using namespace quantir::sim;
using namespace quantir::sim::nvidia;

/// Lane 8 * i + r gives the address of row r of matrix i.
template <unsigned Count, bool Transposed>
static void loadMatrices(Warp &warp) {
  uint16_t rows[Count][8][8];
  for (unsigned lane = 0; lane < 8 * Count; ++lane) {
    Thread &thread = warp[lane];
    std::memcpy(rows[lane / 8][lane % 8],
                thread.load({Space::Shared, thread.get(0)}, 16, 16), 16);
  }
  for (Thread &thread : warp.getActive()) {
    uint16_t result[Count][2];
    for (unsigned i = 0; i < Count; ++i)
      for (unsigned half = 0; half < 2; ++half) {
        unsigned row = thread.lane / 4, column = thread.lane % 4 * 2 + half;
        result[i][half] =
            Transposed ? rows[i][column][row] : rows[i][row][column];
      }
    thread.setResult(result);
  }
}

/// m16n8kK. A's matrices go down the rows first, and B's along K.
template <unsigned K, Element Type, typename Total, bool Saturates = false>
static void multiply(Warp &warp) {
  struct Operands {
    uint32_t a[4], b[2];
    std::array<Total, 4> c;
  };
  constexpr unsigned kPerWord = K / 8;
  const Decoder &decode = Decoder::get(Type);
  Product<16, 8, K> product;
  for (Thread &thread : warp.getActive()) {
    auto operands = thread.getAll<Operands>();
    unsigned row = thread.lane / 4;
    for (unsigned half = 0; half < 2; ++half)
      for (unsigned i = 0; i < kPerWord; ++i) {
        unsigned k = half * K / 2 + thread.lane % 4 * kPerWord + i;
        product.a[row][k] = decode(&operands.a[2 * half], i);
        product.a[row + 8][k] = decode(&operands.a[2 * half + 1], i);
        product.b[row][k] = decode(&operands.b[half], i);
      }
  }
  for (Thread &thread : warp.getActive()) {
    std::array<Total, 4> totals = thread.getAll<Operands>().c;
    for (auto [i, total] : enumerate(totals)) {
      double sum =
          product.at(thread.lane / 4 + i / 2 * 8, thread.lane % 4 * 2 + i % 2);
      total = Saturates
                  ? Total(std::clamp<double>(total + sum, INT32_MIN, INT32_MAX))
                  : accumulate(total, sum);
    }
    thread.setResult(totals);
  }
}

// clang-format off
constexpr Instruction kInstructions[] = {
  {"ldmatrix.sync.aligned.m8n8.x1.b16.p3 "
   "ptx.ldmatrix.sync.aligned.m8n8.x1.shared.b16",
   kAllChips, {Lanes::All, loadMatrices<1, false>}},
  {"ldmatrix.sync.aligned.m8n8.x2.b16.p3 "
   "ptx.ldmatrix.sync.aligned.m8n8.x2.shared.b16",
   kAllChips, {Lanes::All, loadMatrices<2, false>}},
  {"ldmatrix.sync.aligned.m8n8.x4.b16.p3 "
   "ptx.ldmatrix.sync.aligned.m8n8.x4.shared.b16",
   kAllChips, {Lanes::All, loadMatrices<4, false>}},
  {"ldmatrix.sync.aligned.m8n8.x1.trans.b16.p3 "
   "ptx.ldmatrix.sync.aligned.m8n8.x1.trans.shared.b16",
   kAllChips, {Lanes::All, loadMatrices<1, true>}},
  {"ldmatrix.sync.aligned.m8n8.x2.trans.b16.p3 "
   "ptx.ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16",
   kAllChips, {Lanes::All, loadMatrices<2, true>}},
  {"ldmatrix.sync.aligned.m8n8.x4.trans.b16.p3 "
   "ptx.ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16",
   kAllChips, {Lanes::All, loadMatrices<4, true>}},

  {"mma.m16n8k32.row.col.s8 "
   "ptx.mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32",
   kAllChips, {Lanes::All, multiply<32, Element::S8, int32_t>}},
  {"mma.m16n8k32.row.col.satfinite.s8 "
   "ptx.mma.sync.aligned.m16n8k32.row.col.satfinite.s32.s8.s8.s32",
   kAllChips, {Lanes::All, multiply<32, Element::S8, int32_t, true>}},
  {"mma.m16n8k16.row.col.bf16 "
   "ptx.mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32",
   kAllChips, {Lanes::All, multiply<16, Element::BF16, float>}},
  {"mma.m16n8k16.row.col.f32.f32 "
   "ptx.mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32",
   kAllChips, {Lanes::All, multiply<16, Element::F16, float>}},
};
// clang-format on

InstructionTable nvidia::getMatrixInstructions() { return kInstructions; }
