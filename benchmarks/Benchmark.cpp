//===- Benchmark.cpp - Linear layers against oneDNN -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Timing.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Regex.h"
#include "llvm/Support/WithColor.h"
#include "llvm/TargetParser/Host.h"

#include <omp.h>

using namespace llvm;
using namespace quantir::benchmark;

static cl::OptionCategory category("Benchmark options");
static cl::opt<std::string> filter("filter", cl::value_desc("regex"),
                                   cl::desc("Run the rows that match"),
                                   cl::init(".*"), cl::cat(category));
static cl::opt<bool> goalsOnly("goals", cl::desc("Run the rows with a goal"),
                               cl::cat(category));
static cl::opt<Isa> instructionSet(
    "isa", cl::desc("What both sides may use (default: the best present)"),
    cl::values(clEnumValN(Isa::AVX512VNNI, "avx512vnni", "AVX-512 with VNNI"),
               clEnumValN(Isa::AVX2, "avx2", "AVX2")),
    cl::cat(category));
static cl::opt<unsigned> rounds("rounds",
                                cl::desc("Turns for each side (default: 15)"),
                                cl::init(15), cl::cat(category));
static cl::opt<bool>
    asJson("json", cl::desc("Print JSON, and the table on standard error"),
           cl::cat(category));

namespace {

struct Size {
  int64_t rows;
  Cache cache;
  /// The most that our time may be, as a multiple of the baseline's.
  std::optional<double> goal = std::nullopt;
};

struct Series {
  Layer layer;
  Baseline baseline;
  std::vector<Size> sizes = {
      {1, Cache::Cold}, {16, Cache::Hot}, {512, Cache::Hot}};
};

struct Row {
  std::string name;
  Layer layer;
  Baseline baseline;
  Size size;
};

} // namespace

static std::vector<Series> allSeries() {
  using enum Baseline;
  using enum Cache;
  return {
      {{"w8a8_dynamic", 0.015},
       S8,
       {{1, Hot, 1.25}, {1, Cold, 1.25}, {16, Hot, 1.25}, {512, Hot, 1.25}}},
      {{"mxfp4", 0.18}, S8, {{1, Cold, 1 / 1.8}, {16, Hot}, {512, Hot, 1.6}}},
      {{"fp8_block", 0.042}, F32, {{1, Cold}, {16, Hot}, {512, Hot, 1.3}}},
      {{"w8a8", 0.016, Stored::ScaleAndZeroPoint}, S8},
      {{"w4a8_dynamic", 0.13}, S8},
      {{"nvfp4", 0.15}, S8},
      {{"w4a4_mxfp4_flatquant", 0.18, Stored::Factors}, S8},
      {{"w4a4_int4_flatquant", 0.25, Stored::Factors}, S8},
      {{"mxfp8", 0.047}, F32},
      {{"fp8_dynamic", 0.042}, F32},
      {{"w4a16", 0.13}, F32},
      {{"mxfp4_w4a16", 0.13}, F32},
      {{"mxfp4_w4a8", 0.13, Stored::Scale}, F32},
      {{"delayed_hif8_pertensor", 0.06, Stored::Scale}, F32},
  };
}

static Expected<std::vector<Row>> selectRows() {
  Regex pattern(filter);
  if (std::string why; !pattern.isValid(why))
    return createStringError("--filter: " + why);
  std::vector<Row> rows;
  for (const Series &series : allSeries()) {
    for (const Size &size : series.sizes) {
      std::string name = formatv("{0}/m{1}/{2}", series.layer.recipe, size.rows,
                                 size.cache == Cache::Hot ? "hot" : "cold");
      if (pattern.match(name) && (size.goal || !goalsOnly))
        rows.push_back({name, series.layer, series.baseline, size});
    }
  }
  if (rows.empty())
    return createStringError("no row matches '" + filter +
                             "'; names are like mxfp4/m1/cold");
  return rows;
}

static std::string getProcessorName() {
  StringRef model = sys::getHostCPUName();
  auto info = MemoryBuffer::getFileAsStream("/proc/cpuinfo");
  if (!info)
    return model.str();
  StringRef line = (*info)->getBuffer().split("model name").second;
  return formatv("{0} ({1})", line.split('\n').first.ltrim("\t: "), model);
}

static constexpr const char *columns =
    "{0,-33} {1,8} {2,8} {3,6} {4,-11} {5,15}  {6}\n";

static void printHeading(raw_ostream &table, StringRef target) {
  table << formatv("{0}, {1} threads, {2}, oneDNN {3}\n", getProcessorName(),
                   omp_get_max_threads(), target, getOneDnnVersion())
        << formatv("N = {0}, K = {1}. Times are the best, in ms; the ratio is "
                   "the median of {2} paired rounds.\n\n",
                   numOutputs, numInputs, rounds.getValue())
        << formatv(columns, "", "QuantIR", "oneDNN", "ratio", "goal",
                   "preparation", "baseline");
}

/// Measures one row, prints it, and returns its JSON.
static Expected<json::Value> runRow(const Row &row, const Problem &problem,
                                    const Compiler &compiler,
                                    raw_ostream &table) {
  auto ours = compiler.create(problem, row.layer, row.size.rows);
  if (!ours)
    return ours.takeError();
  auto theirs = createOneDnn(problem, row.baseline, row.size.rows);
  Expected<Comparison> result =
      compare(problem, **ours, *theirs, row.size.cache, rounds);
  if (!result)
    return result.takeError();

  std::optional<bool> met;
  std::string verdict;
  if (row.size.goal) {
    met = result->ratio <= *row.size.goal;
    verdict = formatv("{0:f2} {1}", *row.size.goal, *met ? "met" : "MISSED");
  }
  std::string baseline =
      (row.baseline == Baseline::S8 ? "s8 " : "f32 ") + theirs->implementation;
  table << formatv(columns, row.name, formatv("{0:f3}", result->ours * 1e3),
                   formatv("{0:f3}", result->theirs * 1e3),
                   formatv("{0:f2}", result->ratio), verdict,
                   formatv("{0:f1} / {1:f1}", (*ours)->prepareSeconds * 1e3,
                           theirs->prepareSeconds * 1e3),
                   baseline + (result->noisy ? "  (noisy)" : ""));
  table.flush();
  return json::Object{{"name", row.name},
                      {"ratio", result->ratio},
                      {"goal", row.size.goal},
                      {"met", met},
                      {"noisy", result->noisy},
                      {"quantir_ms", result->ours * 1e3},
                      {"onednn_ms", result->theirs * 1e3},
                      {"prepare_ms", (*ours)->prepareSeconds * 1e3},
                      {"baseline", baseline}};
}

int main(int argc, char **argv) {
  cl::HideUnrelatedOptions(category);
  cl::ParseCommandLineOptions(argc, argv, "Linear layers against oneDNN\n");
  ExitOnError orExit("error: ");
  if (rounds == 0)
    orExit(createStringError("--rounds must be at least 1"));
  std::vector<Row> rows = orExit(selectRows());

  Isa isa = instructionSet;
  if (!instructionSet.getNumOccurrences())
    isa = sys::getHostCPUFeatures()["avx512vnni"] ? Isa::AVX512VNNI : Isa::AVX2;
  orExit(limitOneDnn(isa));
  Compiler compiler{QUANTIR_COMPILE, isa == Isa::AVX2 ? "avx2" : "avx512vnni",
                    QUANTIR_LAYER_DIR};

  raw_ostream &table = asJson ? errs() : outs();
  printHeading(table, compiler.target);
  Problem problem;
  json::Array results;
  for (const Row &row : rows) {
    Expected<json::Value> result = runRow(row, problem, compiler, table);
    if (result)
      results.push_back(std::move(*result));
    else
      WithColor::error() << row.name << ": " << toString(result.takeError())
                         << "\n";
  }
  // A missed goal is a measurement; only a wrong or absent result is a failure.
  bool complete = results.size() == rows.size();
  if (asJson)
    outs() << formatv("{0:2}\n", json::Value(std::move(results)));
  return complete ? 0 : 1;
}
