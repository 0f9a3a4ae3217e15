//===- Tcgen05.cpp - The kernels and tilings of sm_100a -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "NVIDIA.h"
#include "Tcgen05Loop.h"

using namespace mlir;

namespace quantir::device::nvidia {

using tcgen05::kChunkColumns;
using tcgen05::kLanes;
using tcgen05::kRowBytes;

constexpr int64_t kMaxStages = 12;

static std::string judge(const Method &method) {
  if (method.instruction->scale && method.run != 0)
    return "it cannot scale one side's blocks itself and the other's by "
           "partial sums";
  return {};
}

static SmallVector<Tiling> chooseTilings(const Method &method,
                                         const Chip &chip) {
  auto fit = [&](int64_t maxRows, int64_t n, bool isSwapped, int64_t rowBytes) {
    Tiling tiling = {.maxRows = maxRows,
                     .rows = isSwapped ? n : kLanes,
                     .columns = isSwapped ? kLanes : n,
                     .isSwapped = isSwapped};
    return fitRing(method, chip, tiling, rowBytes, kMaxStages,
                   tcgen05::Shares::countReservedBytes(method, tiling));
  };
  // Only `a` can come from tensor memory.
  bool widens = method.rhs.widening.has_value();
  // Two runs of 256 columns leave no room for widened weights, and a run of
  // 16-bit elements leaves no room for three such stages.
  bool isNarrow =
      method.run != 0 && (widens || infoOf(method.lhs.element).bits == 16);
  Tiling medium = fit(2 * kLanes, kLanes, true, widens ? 64 : 128);
  medium.leastSplitK = 1024;
  return {fit(kChunkColumns, kChunkColumns, true, 128), medium,
          fit(0, isNarrow ? kLanes : 2 * kLanes, widens, 128)};
}

constexpr MainLoop kLoop = {.judge = judge,
                            .chooseTilings = chooseTilings,
                            .launch = tcgen05::Loop::launch};

namespace {
struct Kind {
  StringRef kernel;
  StringRef mnemonic;
  int priority;
  SmallVector<Element> elements;
  std::optional<Element> scale = std::nullopt;
  int64_t scaleBlock = 0;
};
} // namespace

static MatrixInstruction makeInstruction(const Kind &kind) {
  using Accumulator = MatrixInstruction::Accumulator;
  const ElementInfo &first = infoOf(kind.elements.front());
  MatrixInstruction instruction = {
      .kernel = kind.kernel,
      .mnemonic = kind.mnemonic,
      .chips = {"sm_100a"},
      .priority = kind.priority,
      .loop = &kLoop,
      .m = kWarp,
      .n = kChunkColumns,
      .k = kRowBytes * 8 / first.bits,
      .a = {},
      .b = {},
      .scale = kind.scale,
      .scaleBlock = kind.scaleBlock,
      .accumulator = first.isInteger() ? Accumulator::I32 : Accumulator::F32};

  // A lane of tensor memory holds a whole row.
  auto makeRows = [](int64_t columns) -> FragmentLayout {
    return {.lanes = {{kWarp, {1, 0}}}, .values = {{columns, {0, 1}}}};
  };
  instruction.result = makeRows(instruction.n);
  for (Element element : kind.elements) {
    MatrixInstruction::Operand operand = {.element = element};
    // TMA pads only rows of whole 128 elements.
    operand.isPadded = infoOf(element).bits < first.bits;
    if (operand.isPadded)
      operand.rowAlignment = 64;
    instruction.b.push_back(operand);
    if (infoOf(element).bits >= 8)
      operand.layout = makeRows(instruction.k);
    instruction.a.push_back(operand);
  }
  return instruction;
}

SmallVector<MatrixInstruction, 0> makeTcgen05Instructions() {
  using enum Element;
  const Kind kinds[] = {
      {"tcgen05.nvfp4", "tcgen05.mma.kind::mxf4nvf4", 15, {E2M1}, E4M3, 16},
      {"tcgen05.mxfp4", "tcgen05.mma.kind::mxf4", 15, {E2M1}, E8M0, 32},
      {"tcgen05.mxfp8",
       "tcgen05.mma.kind::mxf8f6f4",
       14,
       {E4M3, E5M2, E2M1},
       E8M0,
       32},
      {"tcgen05.fp8", "tcgen05.mma.kind::f8f6f4", 13, {E4M3, E5M2}},
      {"tcgen05.int8", "tcgen05.mma.kind::i8", 13, {INT8}},
      {"tcgen05.f16", "tcgen05.mma.kind::f16", 12, {FP16}},
      {"tcgen05.bf16", "tcgen05.mma.kind::f16", 11, {BF16}},
  };
  return llvm::map_to_vector<0>(kinds, makeInstruction);
}

} // namespace quantir::device::nvidia
