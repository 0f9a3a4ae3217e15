//===- Tuning.h - Attributes that steer a GPU product ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_DIALECT_TUNING_H
#define QUANTIR_DIALECT_TUNING_H

#include "mlir/IR/Operation.h"

#include <array>
#include <optional>

namespace quantir {

/// Unit attributes on `quant.scaled_mm`, for an e5m2 lhs or rhs that holds no
/// infinity. Selection sets them, because the op may later lose its producers.
constexpr std::array<llvm::StringLiteral, 2> kFiniteAttrNames = {
    "quantir.lhs_finite", "quantir.rhs_finite"};

/// A dictionary on `quant.scaled_mm`, with any of the settings below.
constexpr llvm::StringLiteral kScheduleAttrName = "quantir.schedule";

struct ScheduleSetting {
  llvm::StringLiteral name;
  int64_t least;
  int64_t most;

  std::optional<int64_t> get(mlir::Operation *op) const {
    auto all = op->getAttrOfType<mlir::DictionaryAttr>(kScheduleAttrName);
    auto value = all ? all.getAs<mlir::IntegerAttr>(name) : nullptr;
    return value ? std::optional(value.getInt()) : std::nullopt;
  }
};

/// Which of the kernel's tilings serves every M. Past the end is the last.
constexpr ScheduleSetting kTilingSetting = {"tiling", 0, 7};
/// The most stages in shared memory.
constexpr ScheduleSetting kStagesSetting = {"stages", 2, 64};
/// The parts of K, under the tilings that split it.
constexpr ScheduleSetting kSplitsSetting = {"splits", 1, 64};

} // namespace quantir

#endif // QUANTIR_DIALECT_TUNING_H
