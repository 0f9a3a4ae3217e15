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

TEST(Instructions, LayoutsCoverTheirTilesExactlyOnce) {
  forEachInstruction([](const Vendor &, const MatrixInstruction &i) {
    expectCovers(i.lhs.layout, i.m, i.k);
    expectCovers(i.rhs.layout, i.n, i.k);
    expectCovers(i.result, i.m, i.n);
    if (!i.scale)
      return;
    for (auto [operand, rows] :
         {std::pair(&i.lhs, i.m), std::pair(&i.rhs, i.n)})
      expectCovers(operand->scaleLayout, rows, i.k / i.scaleBlock,
                   countCopies(operand->scaleLayout));
  });
}

TEST(Instructions, LayoutsSpanTheWaveOfEveryChip) {
  forEachInstruction([](const Vendor &vendor, const MatrixInstruction &i) {
    ASSERT_FALSE(i.chips.empty());
    for (llvm::StringRef name : i.chips) {
      const Chip &chip = llvm::cantFail(lookupChip(name));
      EXPECT_EQ(chip.family, vendor.family);
      for (const FragmentLayout *layout :
           {&i.lhs.layout, &i.rhs.layout, &i.result})
        EXPECT_EQ(layout->countLanes(), chip.waveSize);
      if (!i.scale)
        continue;
      EXPECT_EQ(i.lhs.scaleLayout.countLanes(), chip.waveSize);
      EXPECT_EQ(i.rhs.scaleLayout.countLanes(), chip.waveSize);
    }
  });
}

TEST(Instructions, TilingsHoldWholeInstructionsAndFitEveryChip) {
  forEachInstruction([](const Vendor &vendor, const MatrixInstruction &i) {
    int64_t bits = infoOf(i.lhs.element).bits;
    // The driver gives both operands the same bytes in a stage.
    EXPECT_EQ(infoOf(i.rhs.element).bits, bits);
    for (const Tiling &tiling : {vendor.small, vendor.large}) {
      int64_t stageK = tiling.stageBytes * 8 / bits;
      int64_t scaleBytes = i.scale ? stageK / i.scaleBlock : 0;
      EXPECT_EQ(tiling.rows % (tiling.waveRows * i.m), 0);
      EXPECT_EQ(tiling.columns % (tiling.waveColumns * i.n), 0);
      EXPECT_EQ(stageK % i.k, 0);
      EXPECT_EQ(scaleBytes % 4, 0);
      EXPECT_GE(tiling.stages, 2);
      for (llvm::StringRef name : i.chips)
        EXPECT_LE(tiling.stages * (tiling.rows + tiling.columns) *
                      (tiling.stageBytes + scaleBytes),
                  llvm::cantFail(lookupChip(name)).sharedBytes);
    }
  });
}

// The formulas of "Matrix Fragments for mma.m16n8k32" in the PTX ISA.
TEST(Instructions, MmaSyncFollowsThePTXManual) {
  const MatrixInstruction &mma = getNVIDIA().instructions.front();
  ASSERT_EQ(mma.kernel, "mma.int8");
  for (int64_t lane = 0; lane < 32; ++lane) {
    int64_t group = lane >> 2;
    int64_t member = lane % 4;
    for (int64_t i = 0; i < 16; ++i)
      EXPECT_EQ(locate(mma.lhs.layout, lane, i),
                (Position{i < 4 || (i >= 8 && i < 12) ? group : group + 8,
                          member * 4 + (i & 3) + (i >= 8 ? 16 : 0)}));
    for (int64_t i = 0; i < 8; ++i)
      EXPECT_EQ(locate(mma.rhs.layout, lane, i),
                (Position{group, member * 4 + (i & 3) + (i >= 4 ? 16 : 0)}));
    for (int64_t i = 0; i < 4; ++i)
      EXPECT_EQ(locate(mma.result, lane, i),
                (Position{i < 2 ? group : group + 8, member * 2 + (i & 1)}));
  }
}
