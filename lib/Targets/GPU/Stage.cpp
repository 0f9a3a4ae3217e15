//===- Stage.cpp - One step of K in shared memory -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantir/Targets/GPU/Stage.h"
#include "quantir/Targets/GPU/Vendor.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::device;

Expr StagedPlane::getFirstByte(Expr firstRow) const {
  if (tileBytes == plane->getTileBytes())
    return firstRow.like(0);
  return firstRow % plane->layout.countRows() * plane->getEntryBytes();
}

Expr StagedPlane::locate(Expr firstRow, Expr row, Expr k) const {
  const ScaleLayout &layout = plane->layout;
  int64_t height = layout.countRows();
  if (rows < height && tileBytes == plane->getTileBytes())
    row = row + (firstRow % height).zext(32);
  Expr tile = k / plane->getTileK();
  if (bands > 1)
    tile = tile + row / height * tilesAcross;
  return tile * tileBytes +
         layout.locate(row, k / plane->block) * plane->getEntryBytes() + offset;
}

StageLayout::StageLayout(const Method &method, const Tiling &tiling)
    : lhs{0, tiling.rows, tiling.stageK * method.lhs.sharedBits / 8},
      rhs{0, tiling.columns, tiling.stageK * method.rhs.sharedBits / 8},
      bankBytes(method.vendor->bankBytes) {
  auto reserve = [&](int64_t size, int64_t alignment) {
    int64_t offset = llvm::alignToPowerOf2(bytes, alignment);
    bytes = offset + size;
    return offset;
  };
  // TMA's swizzles repeat after eight rows.
  int64_t widest = 128;
  for (Operand *operand : {&rhs, &lhs}) {
    int64_t alignment = 8 * std::min<int64_t>(operand->rowBytes, 128);
    operand->offset = reserve(operand->rows * operand->rowBytes, alignment);
    widest = std::max(widest, alignment);
  }

  auto place = [&](const std::optional<Plane> &plane, int64_t rows) {
    if (!plane)
      return StagedPlane();
    int64_t height = plane->layout.countRows();
    StagedPlane staged = {
        .plane = &*plane,
        .bands = llvm::divideCeilSigned(rows, height),
        .tilesAcross = llvm::divideCeilSigned(tiling.stageK, plane->getTileK()),
        .tileBytes = plane->layout.countColumns() == 1
                         ? std::min(rows, height) * plane->getEntryBytes()
                         : plane->getTileBytes(),
        .rows = rows};
    staged.offset = reserve(staged.getBytes(), 128);
    return staged;
  };
  for (auto [operand, side] :
       {std::pair(&rhs, &method.rhs), std::pair(&lhs, &method.lhs)}) {
    operand->scales = place(side->staging.scales, operand->rows);
    operand->zeroPoints = place(side->staging.zeroPoints, operand->rows);
  }
  reserve(0, widest);
}

Tiling device::fitStages(const Method &method, const Chip &chip, Tiling tiling,
                         int64_t rowBytes, int64_t maxStages,
                         int64_t reserved) {
  auto countStages = [&] {
    // CUDA takes a KiB from each resident workgroup.
    int64_t room = (chip.sharedBytes + 1024) / tiling.residents - 1024;
    return std::min((room - reserved) / StageLayout(method, tiling).bytes,
                    maxStages);
  };
  int64_t bits = tiling.maxRows
                     ? method.rhs.sharedBits
                     : std::max(method.lhs.sharedBits, method.rhs.sharedBits);
  int64_t least = method.getLeastStageK();
  int64_t enough = std::min<int64_t>(maxStages, 3);
  tiling.stageK = std::max({least, method.run, rowBytes * 8 / bits});
  while (countStages() < enough && tiling.stageK > least)
    tiling.stageK /= 2;
  while (countStages() < enough && tiling.residents > 1)
    --tiling.residents;
  tiling.stages = countStages();
  assert(tiling.stages >= 2 && "the tile is too large for the chip");
  return tiling;
}
