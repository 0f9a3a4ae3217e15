//===- Table.cpp - The report for people ----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Report.h"

#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace quantir;
using namespace quantir::checkpoint;

using Row = std::vector<std::string>;

static void printColumns(ArrayRef<Row> rows, raw_ostream &out) {
  SmallVector<size_t> widths(rows.front().size());
  for (const Row &row : rows)
    for (auto [width, cell] : zip_equal(widths, row))
      width = std::max(width, cell.size());
  for (const Row &row : rows) {
    for (auto [width, cell] : zip(widths, drop_end(row)))
      out << left_justify(cell, width + 2);
    out << row.back() << "\n";
  }
}

static void printHeading(const Report &report, raw_ostream &out) {
  const Summary &summary = report.summary;
  if (summary.source.empty())
    out << "No quantization is described.";
  else
    out << formatv("Quantized as {0}, by {1}.", summary.family, summary.source);
  out << " Floats are " << nameFloatType(summary.floatType) << ". ";
  if (summary.numTensors == 0)
    out << "No tensors were checked.\n";
  else
    out << summary.numTensors << " tensors were checked.\n";
  if (!summary.attention.empty())
    out << formatv("Attention caches keys and values as {0}, by {1}.\n",
                   summary.attention, summary.attentionRule);
  if (summary.hasNormBias)
    out << "Every norm has a bias, since a key holds norm.bias.\n";
  out << "Kernels are for " << report.target;
  if (report.rank)
    out << ", on rank " << *report.rank << " of " << report.ranks;
  else if (report.ranks > 1)
    out << ", on each of " << report.ranks << " ranks";
  out << ".\n\n";
}

static std::string describe(const Verdict::Operand &operand) {
  return operand.type +
         (operand.granularity == "none" ? "" : " " + operand.granularity);
}

static std::string describeSize(const Form &form) {
  Shape shape = form.getLogicalShape(Role::Weight);
  return join(
      map_range(shape, [](int64_t size) { return size ? itostr(size) : "?"; }),
      "x");
}

static void printKernels(const Report &report, raw_ostream &out) {
  SmallVector<Row> rows = {{"FORMAT", "OP", "KERNEL", "HOW"}};
  for (const auto &[key, kernels] : report.kernels)
    for (const Choice &choice : kernels.choices)
      if (Row row = {key.first->getLabel(), choice.op, choice.kernel,
                     (choice.fit + ", " + choice.detail).str()};
          !is_contained(rows, row))
        rows.push_back(std::move(row));
  if (rows.size() == 1)
    return;
  out << "\n";
  printColumns(rows, out);
}

void checkpoint::printTable(const Report &report, raw_ostream &out) {
  printHeading(report, out);
  SmallVector<Row> rows = {{"LAYERS", "COUNT", "NxK", "WEIGHT", "INPUTS",
                            "STRATEGY", "SPLIT", "KERNEL", "RULE"}};
  for (const Group &group : groupLayers(report.layers)) {
    const Layer &layer = *group.first;
    Verdict verdict(*layer.form);
    std::string rule = group.rule;
    for (const Rotation *rotation : layer.form->rotations)
      rule += "; transform '" + rotation->name + "'";
    rows.push_back({group.names, utostr(group.count), describeSize(*layer.form),
                    describe(verdict.weight), describe(verdict.inputs),
                    verdict.strategy.str(), spell(layer.split).str(),
                    report.getKernels(layer).summary, rule});
  }
  printColumns(rows, out);
  printKernels(report, out);
}
