//===- InstructionTest.cpp - Walks the instruction tables -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantir/Targets/GPU/Vendor.h"

#include "gtest/gtest.h"

#include <map>

using namespace quantir;
using namespace quantir::device;

static void forEachInstruction(
    llvm::function_ref<void(const Vendor &, const MatrixInstruction &)> check) {
  for (const Vendor *vendor : {&getNVIDIA(), &getAMD()}) {
    ASSERT_FALSE(vendor->instructions.empty());
    for (const MatrixInstruction &instruction : vendor->instructions) {
      SCOPED_TRACE(instruction.kernel.str());
      check(*vendor, instruction);
    }
  }
}

static Position locate(const FragmentLayout &layout, int64_t lane,
                       int64_t value) {
  Position a = layout.ofLane(lane);
  Position b = layout.ofValue(value);
  return {a.row + b.row, a.column + b.column};
}

/// How many lanes the layout gives the same elements on purpose.
static int64_t countCopies(const FragmentLayout &layout) {
  int64_t copies = 1;
  for (const FragmentLayout::Digit &digit : layout.lanes)
    if (digit.stride == Position())
      copies *= digit.extent;
  return copies;
}

static void expectCovers(const FragmentLayout &layout, int64_t rows,
                         int64_t columns, int64_t times = 1) {
  std::map<Position, int64_t> expected;
  for (int64_t row = 0; row < rows; ++row)
    for (int64_t column = 0; column < columns; ++column)
      expected[{row, column}] = times;
  std::map<Position, int64_t> held;
  for (int64_t lane = 0; lane < layout.countLanes(); ++lane)
    for (int64_t value = 0; value < layout.countValues(); ++value)
      ++held[locate(layout, lane, value)];
  EXPECT_EQ(held, expected);
}

/// Each operand that is ever in registers, with its rows.
static void forEachOperand(
    const MatrixInstruction &i,
    llvm::function_ref<void(const MatrixInstruction::Operand &, int64_t)>
        check) {
  for (auto [operands, rows] : {std::pair(&i.a, i.m), std::pair(&i.b, i.n)})
    for (const MatrixInstruction::Operand &operand : *operands)
      if (!operand.layout.lanes.empty())
        check(operand, rows);
}

TEST(Instructions, LayoutsCoverTheirTilesExactlyOnce) {
  forEachInstruction([](const Vendor &, const MatrixInstruction &i) {
    forEachOperand(i, [&](const auto &operand, int64_t rows) {
      expectCovers(operand.layout, rows, i.k);
      if (i.scale && i.emit)
        expectCovers(operand.scaleLayout, rows, i.k / i.scaleBlock,
                     countCopies(operand.scaleLayout));
    });
    if (i.emit)
      expectCovers(i.result, i.m, i.n);
  });
}

TEST(Instructions, LayoutsSpanTheWaveOfEveryChip) {
  forEachInstruction([](const Vendor &vendor, const MatrixInstruction &i) {
    ASSERT_FALSE(i.chips.empty());
    for (llvm::StringRef name : i.chips) {
      const Chip &chip = llvm::cantFail(lookupChip(name));
      EXPECT_EQ(chip.family, vendor.family);
      forEachOperand(i, [&](const auto &operand, int64_t) {
        EXPECT_EQ(operand.layout.countLanes(), chip.waveSize);
      });
    }
  });
}

TEST(Instructions, BothSidesTakeTheSameElements) {
  forEachInstruction([](const Vendor &, const MatrixInstruction &i) {
    EXPECT_TRUE(std::ranges::equal(i.a, i.b, {},
                                   &MatrixInstruction::Operand::element,
                                   &MatrixInstruction::Operand::element));
  });
}

// The formulas of "Matrix Fragments for mma.m16n8k32" in the PTX ISA.
TEST(Instructions, MmaSyncFollowsThePTXManual) {
  const MatrixInstruction &mma =
      *llvm::find_if(getNVIDIA().instructions, [](const auto &instruction) {
        return instruction.kernel == "mma.int8";
      });
  for (int64_t lane = 0; lane < 32; ++lane) {
    int64_t group = lane >> 2;
    int64_t member = lane % 4;
    for (int64_t i = 0; i < 16; ++i)
      EXPECT_EQ(locate(mma.a[0].layout, lane, i),
                (Position{i < 4 || (i >= 8 && i < 12) ? group : group + 8,
                          member * 4 + (i & 3) + (i >= 8 ? 16 : 0)}));
    for (int64_t i = 0; i < 8; ++i)
      EXPECT_EQ(locate(mma.b[0].layout, lane, i),
                (Position{group, member * 4 + (i & 3) + (i >= 4 ? 16 : 0)}));
    for (int64_t i = 0; i < 4; ++i)
      EXPECT_EQ(locate(mma.result, lane, i),
                (Position{i < 2 ? group : group + 8, member * 2 + (i & 1)}));
  }
}

TEST(Widening, FindsOnlyExactConversions) {
  using enum Element;
  EXPECT_EQ(findExactFactor(E2M1, INT8), 0.5);
  EXPECT_EQ(findExactFactor(E1M2, INT4), 0.25);
  EXPECT_EQ(findExactFactor(INT4, E4M3), 1);
  EXPECT_EQ(findExactFactor(HiF8, FP16), 1);
  // 448 / 2 is below 240, but 240 * 2 is above 448.
  EXPECT_EQ(findExactFactor(E4M3, E4M3FNUZ), 2);
  EXPECT_EQ(findExactFactor(E4M3FNUZ, E4M3), std::nullopt);
  EXPECT_EQ(findExactFactor(E5M2, E5M2FNUZ), std::nullopt);
  EXPECT_NE(findExactFactor(E5M2, E5M2FNUZ, /*isFinite=*/true), std::nullopt);
  EXPECT_EQ(findExactFactor(INT8, E4M3), std::nullopt);
  EXPECT_EQ(findExactFactor(FP16, BF16), std::nullopt);
}
