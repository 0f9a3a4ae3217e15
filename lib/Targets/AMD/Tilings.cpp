//===- Tilings.cpp - Tiles that fit registers and LDS ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "AMD.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::device;

/// A stage takes at least a cache line from each row of the input.
constexpr int64_t kLineBytes = 128;
/// 16 registers of a 64-wide wave.
constexpr int64_t kRegisterUnit = 4096;

StageLayout amd::layOutStage(const Method &method, const Tiling &tiling,
                             const Chip &chip) {
  StageLayout layout(method, tiling);
  int64_t loadBytes = int64_t{4} * chip.waveSize;
  layout.bytes = 0;
  auto reserve = [&](int64_t bytes) {
    return std::exchange(
        layout.bytes, layout.bytes + llvm::alignToPowerOf2(bytes, loadBytes));
  };
  for (StagedPlane *plane :
       {&layout.lhs.scales, &layout.rhs.scales, &layout.rhs.zeroPoints})
    plane->offset = reserve(plane->getBytes());
  layout.bytes = llvm::alignToPowerOf2(
      layout.bytes, tiling.waveRows * tiling.waveColumns * loadBytes);
  layout.lhs.offset = reserve(layout.lhs.rows * layout.lhs.rowBytes);
  if (getCore(chip).keepsWeightsInLDS())
    layout.rhs.offset = reserve(layout.rhs.rows * layout.rhs.rowBytes);
  return layout;
}

SmallVector<Tiling> amd::chooseTilings(const Method &method, const Chip &chip) {
  const Core &core = getCore(chip);
  const Staging &lhs = method.lhs.staging, &rhs = method.rhs.staging;
  // No tile of a plane is longer than 128, so none spans two stages.
  int64_t stageK = std::max<int64_t>(
      {method.getLeastStageK(), kLineBytes * 8 / method.lhs.sharedBits,
       lhs.scales || rhs.scales || rhs.zeroPoints ? 128 : 0});
  int64_t inputBytes = stageK * method.lhs.sharedBits / 8;
  int64_t weightBytes = stageK * method.rhs.sharedBits / 8;

  // `waveRows` by `waveColumns` waves take `rows` by at most `columns` each.
  auto fit = [&](Tiling tiling) {
    tiling.rows *= tiling.waveRows;
    tiling.columns = std::max(tiling.columns, kRows) * tiling.waveColumns;
    // A lane then holds neighbours in a row of the result, and stores them at
    // once.
    tiling.isSwapped = true;
    tiling.stages = core.directBytes ? 3 : 2;
    tiling.chiplets = core.chiplets;
    auto countResidents = [&] {
      return chip.sharedBytes /
             (tiling.stages * layOutStage(method, tiling, chip).bytes);
    };
    while (countResidents() == 0)
      (tiling.columns > kRows * tiling.waveColumns ? tiling.columns
                                                   : tiling.rows) /= 2;
    tiling.residents = std::min(tiling.residents, countResidents());
    return tiling;
  };

  // Weights in registers are held twice: one stage in use, and one on its way.
  int64_t columns = std::min<int64_t>(kRegisterUnit / weightBytes, 32);
  Tiling small = {.maxRows = kRows,
                  .rows = kRows,
                  .columns = columns,
                  .waveColumns = 4,
                  .stageK =
                      std::max(stageK, kLineBytes * 8 / method.rhs.sharedBits),
                  .residents = 2};
  Tiling medium = small;
  medium.maxRows = 128;
  medium.rows = 64;
  medium.stageK = stageK;
  // A long stage of the input would take too many registers of four waves on
  // its way to LDS.
  if (!core.directBytes && inputBytes > kLineBytes) {
    medium.waveColumns *= 2;
    medium.columns /= 2;
  }

  // Partial sums double the accumulators, beside a long stage's fragments.
  bool isCrowded = method.run != 0 && inputBytes > kLineBytes;
  // On CDNA a wave holds all fragments of a stage at once.
  Tiling large = {.rows = 64, .columns = columns, .stageK = stageK};
  if (core.keepsWeightsInLDS()) {
    large.waveRows = 4 * kLineBytes / inputBytes;
    large.columns = std::min<int64_t>(
        large.waveRows * kRegisterUnit / 2 / weightBytes, isCrowded ? 32 : 64);
  } else if (core.directBytes) {
    large.rows = 4 * kRegisterUnit / inputBytes;
  } else {
    large.waveRows = 2 * kLineBytes / inputBytes;
    large.columns = isCrowded ? kRows : columns;
  }
  large.waveColumns = 8 / large.waveRows;
  return {fit(small), fit(medium), fit(large)};
}
