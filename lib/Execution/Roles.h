//===- Roles.h - What an argument is to the ops that read it --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_EXECUTION_ROLES_H
#define QUANTIR_LIB_EXECUTION_ROLES_H

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Value.h"
#include "quantir/Execution/Arguments.h"
#include "quantir/Numerics/Format.h"

namespace quantir {

struct Role {
  enum Kind : uint8_t {
    Plain,
    Codes,
    Scale,
    ZeroPoint,
    Unit,
    Factor,
    Clip,
    /// A delayed scale, which starts at zero.
    Zero,
    /// These three are about `count` things: indices that repeat as little as
    /// they can, sizes of up to as many, and parts that add up to as many.
    Indices,
    Lengths,
    Counts
  };

  Kind kind = Plain;
  Format format = {};
  /// Whether the last nibble of a row of 4-bit codes may be padding.
  bool mayBePadded = false;
  /// Of the codes as they are used, which may be after a reshape.
  int64_t rowBytes = mlir::ShapedType::kDynamic;
  int64_t count = 0;
};

/// `shapes` are those that the function's arguments are given.
Role findRole(mlir::Value value, const Shapes &shapes);

} // namespace quantir

#endif // QUANTIR_LIB_EXECUTION_ROLES_H
