//===- Report.h - What is said of a checkpoint ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_IMPORT_REPORT_H
#define QUANTIR_LIB_IMPORT_REPORT_H

#include "quantir/Import/Import.h"
#include "llvm/ADT/MapVector.h"

namespace quantir::checkpoint {

/// The kernel of one primitive.
struct Choice {
  std::string op;
  std::string kernel;
  /// "native" or "emulated".
  llvm::StringRef fit;
  std::string detail;

  bool operator==(const Choice &) const = default;
};

struct Kernels {
  /// The product's: "cpu-dot (native)".
  std::string summary = "none";
  std::vector<Choice> choices;
};

llvm::Expected<Kernels> chooseKernels(const Form &form,
                                      const ImportOptions &options,
                                      mlir::MLIRContext *context);

struct Report {
  Summary summary;
  llvm::StringRef target;
  int64_t ranks;
  std::optional<int64_t> rank;
  llvm::ArrayRef<Layer> layers;
  llvm::MapVector<std::pair<const Form *, Split>, Kernels> kernels = {};
  std::vector<Problem> problems = {};

  const Kernels &getKernels(const Layer &layer) const {
    return kernels.find({layer.form, layer.split})->second;
  }
};

/// Layers that differ only in the numbers in their names.
struct Group {
  const Layer *first;
  size_t count = 0;
  /// "model.layers.{0-31}.mlp.up_proj".
  std::string names = {};
  std::string rule = {};
};

std::vector<Group> groupLayers(llvm::ArrayRef<Layer> layers);

void printTable(const Report &report, llvm::raw_ostream &out);
void printJson(const Report &report, llvm::raw_ostream &out);

} // namespace quantir::checkpoint

#endif // QUANTIR_LIB_IMPORT_REPORT_H
