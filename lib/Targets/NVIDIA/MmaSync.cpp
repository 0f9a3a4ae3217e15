//===- MmaSync.cpp - Warp-level matrix instructions -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "NVIDIA.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::device;
using namespace quantir::device::nvidia;
using Accumulator = MatrixInstruction::Accumulator;

//===----------------------------------------------------------------------===//
// The main loop: a ring of cp.async stages
//===----------------------------------------------------------------------===//

static void startCopy(Emitter &e, Expr shared, Expr global, Expr inBounds) {
  Expr source = e.wrap(LLVM::AddrSpaceCastOp::create(
      e, LLVM::LLVMPointerType::get(e.getContext(), 1), Value(global)));
  e.intrinsic("llvm.nvvm.cp.async.cg.shared.global.16.s", Type(),
              {shared, source, select(inBounds, e.i32(16), e.i32(0))});
}

static void commitCopies(Emitter &e) {
  e.intrinsic("llvm.nvvm.cp.async.commit.group", Type(), {});
}

static void waitForCopies(Emitter &e, int64_t pending) {
  e.intrinsic("llvm.nvvm.cp.async.wait.group", Type(), {e.i32(pending)});
}

static SmallVector<Tiling> chooseTilings(const Method &method,
                                         const Chip &chip) {
  // Partial sums and widened weights each take registers from the totals, and
  // short runs take more for their scales.
  bool isPlain = method.run == 0 && !method.rhs.widening;
  bool hasShortRuns = method.run != 0 && method.run < 64;
  Tiling few = {.maxRows = 16,
                .rows = 16,
                .columns = 128,
                .isSwapped = true,
                .waveColumns = 4,
                .residents = 2};
  Tiling some = {.maxRows = 64,
                 .rows = 64,
                 .columns = 128,
                 .isSwapped = true,
                 .waveColumns = hasShortRuns ? 8 : 4,
                 .residents = hasShortRuns ? 1 : 2};
  Tiling many = {.rows = hasShortRuns ? 64 : 128,
                 .columns = isPlain ? 256 : 128,
                 .waveRows = hasShortRuns ? 1 : 2,
                 .waveColumns = hasShortRuns ? 8 : 4};
  return {fitStages(method, chip, few, 128, 4),
          fitStages(method, chip, some, method.rhs.widening ? 64 : 128, 4),
          fitStages(method, chip, many, isPlain ? 64 : 128, 4)};
}

static constexpr MainLoop kCopyLoop = {
    .chooseTilings = chooseTilings,
    .launch = [](Launcher &launcher, StringRef name, const Plan &plan) {
      static constexpr AsyncCopy kCopy = {startCopy, commitCopies,
                                          waitForCopies};
      launchCopyRing(launcher, name, plan, &kCopy);
    }};

/// Other chips with TMA have better instructions than mma.sync.
static const MainLoop &getLoop(const Chip &chip) {
  return chip.name == "sm_120a" ? kWarpLoop : kCopyLoop;
}

static constexpr MainLoop kLoop = {
    .chooseTilings =
        [](const Method &method, const Chip &chip) {
          return getLoop(chip).chooseTilings(method, chip);
        },
    .launch =
        [](Launcher &launcher, StringRef name, const Plan &plan) {
          getLoop(launcher.getChip()).launch(launcher, name, plan);
        }};

//===----------------------------------------------------------------------===//
// The instructions
//===----------------------------------------------------------------------===//

// The layouts are those of "Matrix Fragments for mma.m16n8k…" in the PTX ISA:
// lanes come in eight groups of four, and a group shares a row.

static FragmentLayout makeLayoutOfB(int64_t bits) {
  int64_t word = 32 / bits;
  return {.lanes = {{4, {0, word}}, {8, {1, 0}}},
          .values = {{word, {0, 1}}, {2, {0, 4 * word}}}};
}

FragmentLayout nvidia::makeLayoutOfA(int64_t bits) {
  FragmentLayout layout = makeLayoutOfB(bits);
  layout.values.insert(layout.values.begin() + 1, {2, {8, 0}});
  return layout;
}

FragmentLayout nvidia::makeLayoutOfResult() {
  return {.lanes = {{4, {0, 2}}, {8, {1, 0}}},
          .values = {{2, {0, 1}}, {2, {8, 0}}}};
}

/// mxf8f6f4 wants an E2M1 in bits 2 to 5 of a byte.
static Widening spreadE2M1() {
  return {.from = Element::E2M1,
          .to = Element::E2M1,
          .order = {0, 2, 4, 6, 1, 3, 5, 7},
          .emit = [](Emitter &, Expr word) -> Exprs {
            return {word << 2 & 0x3C3C3C3C, word >> 2 & 0x3C3C3C3C};
          }};
}

namespace {
struct Row {
  StringRef kernel;
  StringRef mnemonic;
  /// After `llvm.nvvm.mma.`; the two elements fill in `{0}` and `{1}`.
  const char *intrinsic;
  SmallVector<StringRef> chips;
  int priority;
  SmallVector<Element> elements;
  Accumulator accumulator = Accumulator::F32;
  std::optional<Element> scale = std::nullopt;
  int64_t scaleBlock = 0;
};
} // namespace

static Expr emitMma(const Row &row, Emitter &e, Fragment a, Fragment b,
                    Expr sums) {
  Exprs operands;
  for (const Fragment &fragment : {a, b})
    for (int64_t i = 0; i < fragment.values.getLanes(); ++i) {
      Expr word = fragment.values.lane(i);
      operands.push_back(a.element == Element::FP16 ? asPair(e, a.element, word)
                                                    : word);
    }
  for (int64_t i = 0; i < sums.getLanes(); ++i)
    operands.push_back(sums.lane(i));
  if (row.scale)
    for (const Fragment &fragment : {a, b}) {
      int64_t ones =
          encode(*row.scale, 1, Rounding::NearestEven) * int64_t{0x01010101};
      // Then the byte and the lanes of each group that hold the scales.
      operands.append({fragment.scales ? fragment.scales : e.i32(ones),
                       e.i32(fragment.firstScale).zext(16), e.i32(0).zext(16)});
    }
  std::string name = llvm::formatv(false, row.intrinsic, infoOf(a.element).name,
                                   infoOf(b.element).name);
  return makeVector(e, callForRegisters(e, "llvm.nvvm.mma." + name,
                                        sums.getElementType(), 4, operands));
}

static MatrixInstruction makeInstruction(const Row &row) {
  int64_t bits = infoOf(row.elements.front()).bits;
  MatrixInstruction instruction = {
      .kernel = row.kernel,
      .mnemonic = row.mnemonic,
      .chips = row.chips,
      .priority = row.priority,
      .loop = &kLoop,
      .m = 16,
      .n = 8,
      .k = 256 / bits,
      .a = {},
      .b = {},
      .scale = row.scale,
      .scaleBlock = row.scaleBlock,
      // On sm_120a the form without scales runs at half the rate.
      .isFastestUnscaled = row.scale && bits == 8,
      .accumulator = row.accumulator,
      .result = makeLayoutOfResult(),
      .emit = std::bind_front(emitMma, row)};
  for (Element element : row.elements) {
    MatrixInstruction::Operand a = {element, makeLayoutOfA(bits)};
    MatrixInstruction::Operand b = {element, makeLayoutOfB(bits)};
    if (infoOf(element).bits < bits)
      a.spread = b.spread = spreadE2M1();
    if (row.scale) {
      FragmentLayout::Digit blocks = {instruction.k / row.scaleBlock, {0, 1}};
      a.scaleLayout = {{{2, {8, 0}}, {2, {0, 0}}, {8, {1, 0}}}, {blocks}};
      b.scaleLayout = {{{4, {0, 0}}, {8, {1, 0}}}, {blocks}};
    }
    instruction.a.push_back(a);
    instruction.b.push_back(b);
  }
  return instruction;
}

SmallVector<MatrixInstruction, 0> nvidia::makeMmaSyncInstructions() {
  using enum Element;
  const SmallVector<StringRef> all = {"sm_80", "sm_89", "sm_90a", "sm_100a",
                                      "sm_120a"};
  // clang-format off
  const Row rows[] = {
      {"mma.nvfp4", "mma.sync.aligned.m16n8k64.kind::mxf4nvf4",
       "block.scale.m16n8k64.row.col.mxf4nvf4.scale.4x.f32.e2m1.e2m1.f32.ue4m3",
       {"sm_120a"}, 15, {E2M1}, Accumulator::F32, E4M3, 16},
      {"mma.mxfp4", "mma.sync.aligned.m16n8k64.kind::mxf4",
       "block.scale.m16n8k64.row.col.mxf4.scale.2x.f32.e2m1.e2m1.f32.ue8m0",
       {"sm_120a"}, 15, {E2M1}, Accumulator::F32, E8M0, 32},
      {"mma.mxfp8", "mma.sync.aligned.m16n8k32.kind::mxf8f6f4",
       "block.scale.m16n8k32.row.col.mxf8f6f4.scale.1x.f32.{0}.{1}.f32.ue8m0",
       {"sm_120a"}, 14, {E4M3, E5M2, E2M1}, Accumulator::F32, E8M0, 32},
      // Later chips emulate these two forms.
      {"mma.int4", "mma.sync.aligned.m16n8k64.s4", "m16n8k64.row.col.s4",
       {"sm_80", "sm_89"}, 11, {INT4}, Accumulator::I32},
      {"mma.fp8", "mma.sync.aligned.m16n8k32.f8",
       "m16n8k32.row.col.f32.{0}.{1}.f32",
       {"sm_89"}, 10, {E4M3, E5M2}, Accumulator::Narrow},
      {"mma.int8", "mma.sync.aligned.m16n8k32.s8", "m16n8k32.row.col.s8",
       all, 9, {INT8}, Accumulator::I32},
      {"mma.f16", "mma.sync.aligned.m16n8k16.f16", "m16n8k16.row.col.f32.f32",
       all, 8, {FP16}},
      {"mma.bf16", "mma.sync.aligned.m16n8k16.bf16", "m16n8k16.row.col.bf16",
       all, 8, {BF16}},
  };
  // clang-format on
  return llvm::map_to_vector<0>(rows, makeInstruction);
}
