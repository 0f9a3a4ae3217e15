//===- Ops.td - Every op family -------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_DIALECT_OPS_TD
#define QUANTIR_DIALECT_OPS_TD

include "quantir/Dialect/CacheOps.td"
include "quantir/Dialect/CastOps.td"
include "quantir/Dialect/ExpertOps.td"
include "quantir/Dialect/KernelOps.td"
include "quantir/Dialect/LayerOps.td"
include "quantir/Dialect/ProductOps.td"
include "quantir/Dialect/RowOps.td"
include "quantir/Dialect/StorageOps.td"
include "quantir/Dialect/TrainingOps.td"

#endif // QUANTIR_DIALECT_OPS_TD
