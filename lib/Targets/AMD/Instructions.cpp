//===- Instructions.cpp - The MFMA and WMMA records -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "AMD.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::device;
using amd::kRows;

// Lane maps follow AMD's Matrix Instruction Calculator, and for gfx950 its
// CDNA4 manual.

namespace {
/// How an intrinsic declares its operands.
enum class Packing : uint8_t { Words, Integer, Shorts, Floats };

/// An instruction without scales. It sums over K in any order that both sides
/// share, so its record gives a lane 16 neighbouring bytes, one LDS read, and
/// issues as many instructions as those feed.
struct Row {
  StringRef kernel;
  SmallVector<StringRef> chips;
  int priority;
  StringRef mnemonic;
  /// After "llvm.amdgcn.". With two elements, the sides' names follow it.
  StringRef intrinsic;
  SmallVector<Element> elements;
  int64_t k;
  Packing packing;

  bool isWMMA() const { return intrinsic.starts_with("wmma"); }
  int64_t countLanes() const { return isWMMA() ? 32 : 64; }
  const ElementInfo &info() const { return infoOf(elements.front()); }
};
} // namespace

/// Sixteen lanes take a row each, and such groups split K into runs of `run`.
static FragmentLayout makeOperandLayout(int64_t lanes, int64_t run) {
  return {.lanes = {{kRows, {1, 0}}, {lanes / kRows, {0, run}}},
          .values = {{run, {0, 1}}}};
}

/// A lane gets neighbouring rows of one column.
static FragmentLayout makeResultLayout(int64_t lanes) {
  int64_t run = kRows * kRows / lanes;
  return {.lanes = {{kRows, {0, 1}}, {lanes / kRows, {run, 0}}},
          .values = {{run, {1, 0}}}};
}

static Expr pack(Emitter &e, Packing packing, Element element, Expr words) {
  switch (packing) {
  case Packing::Words:
    return words;
  case Packing::Integer:
    return words.asInt(32 * words.getLanes()).lane(0);
  case Packing::Shorts:
    return words.asInt(16);
  case Packing::Floats:
    return asPair(e, element, words);
  }
  llvm_unreachable("unknown packing");
}

static Expr emitRow(const Row &row, Emitter &e, Fragment a, Fragment b,
                    Expr sums) {
  std::string name = ("llvm.amdgcn." + row.intrinsic).str();
  if (row.elements.size() > 1)
    for (Element element : {a.element, b.element})
      name += element == row.elements.front() ? ".fp8" : ".bf8";
  Expr zero = e.i32(0), yes = eq(zero, 0), no = ne(zero, 0);
  int64_t words = kRows * row.k * row.info().bits / 32 / row.countLanes();
  for (int64_t first = 0; first < a.values.getLanes(); first += words) {
    Expr x = pack(e, row.packing, a.element, a.values.slice(first, words));
    Expr y = pack(e, row.packing, b.element, b.values.slice(first, words));
    Exprs operands = {x, y, sums};
    if (!row.isWMMA())
      operands.append(3, zero); // No lane is broadcast.
    else if (row.info().isInteger())
      operands = {yes, x, yes, y, sums, no}; // Signed, and not clamped.
    sums = e.intrinsic(name, sums.getType(), operands);
  }
  return sums;
}

static MatrixInstruction makeRecord(const Row &row) {
  int64_t lanes = row.countLanes();
  int64_t run = 128 / row.info().bits;
  SmallVector<MatrixInstruction::Operand, 0> operands;
  for (Element element : row.elements)
    operands.push_back({element, makeOperandLayout(lanes, run)});
  return {.kernel = row.kernel,
          .mnemonic = row.mnemonic,
          .chips = row.chips,
          .priority = row.priority,
          .loop = &amd::kMainLoop,
          .m = kRows,
          .n = kRows,
          .k = lanes / kRows * run,
          .a = operands,
          .b = operands,
          .accumulator = row.info().isInteger()
                             ? MatrixInstruction::Accumulator::I32
                             : MatrixInstruction::Accumulator::F32,
          .result = makeResultLayout(lanes),
          .emit = std::bind_front(emitRow, row)};
}

static Expr emitScaled(Emitter &e, Fragment a, Fragment b, Expr sums) {
  auto format = [&](const Fragment &side) {
    if (side.element == Element::E2M1)
      return e.i32(4);
    return e.i32(side.element == Element::E5M2 ? 1 : 0);
  };
  // Two literal zeros select the shorter form that takes no scales.
  Expr absent = e.i32(a.scales || b.scales ? infoOf(Element::E8M0).bias : 0);
  return e.intrinsic("llvm.amdgcn.mfma.scale.f32.16x16x128.f8f6f4",
                     sums.getType(),
                     {a.values, b.values, sums, format(a), format(b),
                      e.i32(a.firstScale), a.scales ? a.scales : absent,
                      e.i32(b.firstScale), b.scales ? b.scales : absent});
}

static MatrixInstruction makeScaledRecord() {
  // A lane holds one block of FP4, but halves of two blocks of FP8. Its scale
  // is for the block that it would hold of FP4.
  FragmentLayout bytes = makeOperandLayout(64, 16);
  bytes.values.push_back({2, {0, 64}});
  FragmentLayout scales = makeOperandLayout(64, 1);
  SmallVector<MatrixInstruction::Operand, 0> operands = {
      {Element::E4M3, bytes, scales},
      {Element::E5M2, bytes, scales},
      {Element::E2M1, makeOperandLayout(64, 32), scales}};
  return {.kernel = "mfma.f8f6f4",
          .mnemonic = "v_mfma_scale_f32_16x16x128_f8f6f4",
          .chips = {"gfx950"},
          .priority = 12,
          .loop = &amd::kMainLoop,
          .m = kRows,
          .n = kRows,
          .k = 128,
          .a = operands,
          .b = operands,
          .scale = Element::E8M0,
          .scaleBlock = 32,
          .isFastestUnscaled = true,
          .accumulator = MatrixInstruction::Accumulator::F32,
          .result = makeResultLayout(64),
          .emit = emitScaled};
}

SmallVector<MatrixInstruction, 0> amd::makeInstructions() {
  using enum Element;
  using enum Packing;
  // f16 goes before bf16, for which these chips have no packed arithmetic.
  // clang-format off
  const Row rows[] = {
      {"mfma.int8.k64", {"gfx950"}, 11, "v_mfma_i32_16x16x64_i8",
       "mfma.i32.16x16x64.i8", {INT8}, 64, Words},
      {"mfma.f16.k32", {"gfx950"}, 10, "v_mfma_f32_16x16x32_f16",
       "mfma.f32.16x16x32.f16", {FP16}, 32, Floats},
      {"mfma.bf16.k32", {"gfx950"}, 9, "v_mfma_f32_16x16x32_bf16",
       "mfma.f32.16x16x32.bf16", {BF16}, 32, Floats},

      {"mfma.fnuz", {"gfx942"}, 12, "v_mfma_f32_16x16x32_fp8_fp8",
       "mfma.f32.16x16x32", {E4M3FNUZ, E5M2FNUZ}, 32, Integer},
      {"mfma.int8.k32", {"gfx942"}, 11, "v_mfma_i32_16x16x32_i8",
       "mfma.i32.16x16x32.i8", {INT8}, 32, Integer},
      {"mfma.f16.k16", {"gfx942"}, 10, "v_mfma_f32_16x16x16_f16",
       "mfma.f32.16x16x16f16", {FP16}, 16, Floats},
      {"mfma.bf16.k16", {"gfx90a", "gfx942"}, 9, "v_mfma_f32_16x16x16_bf16",
       "mfma.f32.16x16x16bf16.1k", {BF16}, 16, Shorts},
      // gfx90a gets no f16 row: its instruction flushes subnormals.
      {"mfma.int8.k16", {"gfx90a"}, 11, "v_mfma_i32_16x16x16i8",
       "mfma.i32.16x16x16i8", {INT8}, 16, Integer},

      {"wmma.int4", {"gfx1201"}, 13, "v_wmma_i32_16x16x32_iu4",
       "wmma.i32.16x16x32.iu4", {INT4}, 32, Words},
      {"wmma.fp8", {"gfx1201"}, 12, "v_wmma_f32_16x16x16_fp8_fp8",
       "wmma.f32.16x16x16", {E4M3, E5M2}, 16, Words},
      {"wmma.int8", {"gfx1201"}, 11, "v_wmma_i32_16x16x16_iu8",
       "wmma.i32.16x16x16.iu8", {INT8}, 16, Words},
      {"wmma.f16", {"gfx1201"}, 10, "v_wmma_f32_16x16x16_f16",
       "wmma.f32.16x16x16.f16", {FP16}, 16, Floats},
      {"wmma.bf16", {"gfx1201"}, 9, "v_wmma_f32_16x16x16_bf16",
       "wmma.f32.16x16x16.bf16", {BF16}, 16, Shorts},
  };
  // clang-format on
  SmallVector<MatrixInstruction, 0> records = {makeScaledRecord()};
  llvm::append_range(records, llvm::map_range(rows, makeRecord));
  return records;
}
