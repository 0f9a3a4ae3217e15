//===- Import.h - What quant-import does ----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_IMPORT_IMPORT_H
#define QUANTIR_IMPORT_IMPORT_H

#include "quantir/Checkpoint/Checkpoint.h"
#include "quantir/Pipelines/Lower.h"

namespace quantir::checkpoint {

enum class Output : uint8_t { Table, Json, Mlir };

struct ImportOptions {
  Options reading;
  /// All of them if empty.
  llvm::SmallVector<std::string> layers;
  /// The target, and what steers selection.
  LowerOptions lower;
  int64_t ranks = 1;
  /// If given, the layers are this rank's shards.
  std::optional<int64_t> rank = std::nullopt;
  bool splitsByExpert = false;
  Output output = Output::Table;
};

/// Writes the report or the IR to `out`, and each problem to `problems`. Fails
/// if one of them is an error; a report is then still written, but no IR.
llvm::Error importCheckpoint(llvm::StringRef path, const ImportOptions &options,
                             mlir::MLIRContext *context, llvm::raw_ostream &out,
                             llvm::raw_ostream &problems);

} // namespace quantir::checkpoint

#endif // QUANTIR_IMPORT_IMPORT_H
