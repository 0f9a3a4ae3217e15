//===- Import.cpp - What quant-import does --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Report.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "quantir/Import/Functions.h"
#include "quantir/Selection/Chip.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/WithColor.h"

using namespace llvm;
using namespace quantir;
using namespace quantir::checkpoint;

/// Each function follows a comment that names its layers.
static void printFunctions(const Report &report, mlir::MLIRContext *context,
                           raw_ostream &out) {
  MapVector<const Form *, SmallVector<std::string>> users;
  for (const Group &group : groupLayers(report.layers))
    if (!group.first->form->function.empty())
      users[group.first->form].push_back(group.names);
  mlir::OwningOpRef<mlir::ModuleOp> module =
      buildModule(to_vector(make_first_range(users)), context);
  auto *next = users.begin();
  for (mlir::Operation &op : module->getOps()) {
    if (isa<mlir::func::FuncOp>(op)) {
      out << "\n";
      for (StringRef names : (next++)->second)
        out << "// " << names << "\n";
    }
    op.print(out,
             mlir::OpPrintingFlags().useLocalScope().printNameLocAsPrefix());
    out << "\n";
  }
}

/// Keeps what holds for the checkpoint as a whole or for one of `layers`.
static void keepProblemsOf(ArrayRef<Layer> layers, std::vector<Problem> &all) {
  DenseSet<StringRef> names;
  for (const Layer &layer : layers) {
    names.insert(layer.name);
    for (const Layer &part : layer.parts)
      names.insert(part.name);
  }
  std::vector<Problem> kept;
  for (Problem &problem : all) {
    bool isGeneral = problem.places.empty();
    erase_if(problem.places,
             [&](const auto &place) { return !names.contains(place.layer); });
    if (isGeneral || !problem.places.empty())
      kept.push_back(std::move(problem));
  }
  all = std::move(kept);
}

static void printProblems(ArrayRef<Problem> problems, raw_ostream &out) {
  constexpr size_t kMostShown = 100;
  for (const Problem &problem : problems.take_front(kMostShown))
    (problem.severity == Severity::Error ? WithColor::error(out)
                                         : WithColor::warning(out))
        << problem.describe() << "\n";
  if (problems.size() > kMostShown)
    WithColor::note(out) << problems.size() - kMostShown
                         << " more problems are in --emit=json\n";
}

static void judgeLayers(Checkpoint &checkpoint, const ImportOptions &options,
                        mlir::MLIRContext *context, Report &report) {
  Problems &problems = checkpoint.getProblems();
  DenseMap<std::pair<const Form *, Split>, std::string> failures;
  for (const Layer &layer : report.layers) {
    // Kernels are chosen for a rank's sizes, even if the report has the whole.
    Layer shard =
        options.rank
            ? layer
            : checkpoint
                  .getShard(layer, {0, options.ranks, options.splitsByExpert},
                            Severity::Warning)
                  .value_or(layer);
    const Form &form = *layer.form;
    std::pair key(&form, layer.split);
    if (auto [entry, isNew] = report.kernels.try_emplace(key); isNew)
      if (Error error = chooseKernels(*shard.form, options, context)
                            .moveInto(entry->second))
        failures[key] = toString(std::move(error));
    if (auto failure = failures.find(key); failure != failures.end())
      problems.add(Severity::Error, ": " + failure->second, {layer.name});
    if (form.floatType == Element::F32 && form.isQuantized() &&
        !form.recipe.inputs && !std::holds_alternative<Attention>(form.block))
      problems.add(Severity::Warning,
                   " is weight-only, so its f32 input is rounded to bf16",
                   {layer.name});
  }
}

Error checkpoint::importCheckpoint(StringRef path, const ImportOptions &options,
                                   mlir::MLIRContext *context, raw_ostream &out,
                                   raw_ostream &problems) {
  Expected<const Chip &> chip = lookupChip(options.lower.target);
  if (!chip)
    return chip.takeError();
  if (options.ranks < 1)
    return createStringError("--tp is " + Twine(options.ranks) +
                             ", but must be 1 or more");
  if (options.rank && (*options.rank < 0 || *options.rank >= options.ranks))
    return createStringError(
        formatv("--rank is {0}, but must be from 0 to {1} with --tp={2}",
                *options.rank, options.ranks - 1, options.ranks));
  auto checkpoint = Checkpoint::open(path, options.reading);
  if (!checkpoint)
    return checkpoint.takeError();

  std::vector<Layer> asked;
  for (StringRef name : options.layers) {
    Expected<Layer> layer = (*checkpoint)->findLayer(name);
    if (!layer)
      return layer.takeError();
    asked.push_back(*layer);
  }
  Report report{(*checkpoint)->getSummary(), chip->name, options.ranks,
                options.rank,
                asked.empty() ? (*checkpoint)->getLayers() : ArrayRef(asked)};
  std::vector<Layer> shards;
  if (options.rank) {
    Rank rank{*options.rank, options.ranks, options.splitsByExpert};
    for (const Layer &layer : report.layers)
      shards.push_back((*checkpoint)
                           ->getShard(layer, rank, Severity::Error)
                           .value_or(layer));
    report.layers = shards;
  }
  judgeLayers(**checkpoint, options, context, report);
  for (Severity severity : {Severity::Error, Severity::Warning})
    copy_if((*checkpoint)->getProblems().get(),
            std::back_inserter(report.problems),
            [&](const Problem &one) { return one.severity == severity; });
  if (!asked.empty())
    keepProblemsOf(asked, report.problems);
  size_t errors = count_if(report.problems, [](const Problem &one) {
    return one.severity == Severity::Error;
  });

  if (options.output == Output::Table)
    printTable(report, out);
  else if (options.output == Output::Json)
    printJson(report, out);
  else if (errors == 0)
    printFunctions(report, context, out);
  printProblems(report.problems, problems);
  if (errors == 0)
    return Error::success();
  return createStringError(
      formatv("{0}: found {1} error{2}", path, errors, errors == 1 ? "" : "s"));
}
