//===- TileProduct.h - One tile of a product's result ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_TARGETS_ASCEND_TILEPRODUCT_H
#define QUANTIR_LIB_TARGETS_ASCEND_TILEPRODUCT_H

#include "Operands.h"

namespace quantir::ascend {

struct Tiling {
  int64_t m;
  int64_t n;
  int64_t k;
};

/// A product's memrefs and sizes.
struct Product {
  const Method &method;
  Staged lhs;
  Staged rhs;
  mlir::Value alpha;
  mlir::Value bias;
  /// If there are any, the batches are experts, and share the `m` rows.
  mlir::Value counts;
  mlir::Value result;
  Expr batches, m, n, k;
  /// Null if there is none.
  const FusedEpilogue *epilogue;
  llvm::SmallVector<mlir::Value> epilogueInputs;
};

struct TilePlace {
  Expr batch;
  Expr row;
  Expr column;
  /// Where the rows that meet this batch's weight end.
  Expr end;
};

void multiplyTile(Core &core, const Product &product, Tiling tiling,
                  const TilePlace &place);

} // namespace quantir::ascend

#endif // QUANTIR_LIB_TARGETS_ASCEND_TILEPRODUCT_H
