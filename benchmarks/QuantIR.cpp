//===- QuantIR.cpp - A layer, called as a user's program would ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Contender.h"
#include "Timing.h"
#include "quantir/Runtime/ParallelFor.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Program.h"

#include <dlfcn.h>
#include <omp.h>

#include <cstring>

using namespace llvm;
using namespace quantir::benchmark;

//===----------------------------------------------------------------------===//
// The layer's source
//===----------------------------------------------------------------------===//

/// Both Kronecker factors are the orthogonal Hadamard matrix of this size.
static constexpr unsigned factorSize = 64;

static std::string printFactor() {
  SmallVector<std::string> rows;
  for (unsigned i = 0; i < factorSize; ++i) {
    SmallVector<StringRef> row;
    for (unsigned j = 0; j < factorSize; ++j)
      row.push_back(std::popcount(i & j) % 2 ? "-0.125" : "0.125");
    rows.push_back(formatv("[{0}]", iterator_range(row)));
  }
  return formatv("[{0}]", join(rows, ",\n"));
}

/// Stored operands are constants, so that every layer has one C signature.
static void printLayer(const Layer &layer, raw_ostream &stream) {
  std::string constants, operands;
  auto store = [&](StringRef name, StringRef value, StringRef type) {
    constants += formatv("  %{0} = arith.constant dense<{1}> : tensor<{2}>\n",
                         name, value, type);
    operands += formatv("{0}(%{0} : tensor<{1}>) ", name, type);
  };
  if (is_contained({Stored::Scale, Stored::ScaleAndZeroPoint}, layer.stored))
    store("input_scale", "0.035", "f32");
  if (layer.stored == Stored::ScaleAndZeroPoint)
    store("input_zero_point", "3", "i8");
  if (layer.stored == Stored::Factors)
    for (StringRef name : {"left", "right"})
      store(name, printFactor(), "64x64xbf16");

  stream << formatv(R"(quant.recipe @recipe = "{0}"
func.func @layer(%x: tensor<?x{2}xbf16>,
                 %weight: tensor<{1}x{2}xbf16> {{quantir.weight})
    -> tensor<?x{1}xbf16> {{
{3}  %y = quant.linear @recipe %x, %weight {4}
      : tensor<?x{2}xbf16>, tensor<{1}x{2}xbf16> -> tensor<?x{1}xbf16>
  return %y : tensor<?x{1}xbf16>
}
)",
                    layer.recipe, numOutputs, numInputs, constants, operands);
}

//===----------------------------------------------------------------------===//
// Its library
//===----------------------------------------------------------------------===//

/// Runs our tasks on oneDNN's threads: two pools would fight over the cores.
static void runOnOpenMP(void *, int64_t count, QuantirTask task,
                        void *context) {
#pragma omp parallel for schedule(dynamic) if (count > 1)
  for (int64_t i = 0; i < count; ++i)
    task(context, i);
}

static void require(int status) {
  if (status != 0)
    reportFatalUsageError("the layer returned the status " + Twine(status));
}

namespace {

class QuantIR : public Contender {
public:
  QuantIR(void *library, const Problem &problem, const Layer &layer,
          int64_t rows)
      : library(library), rows(rows),
        inputs(convert(ArrayRef(problem.inputs).take_front(rows * numInputs),
                       toBF16)),
        outputs(rows * numOutputs * sizeof(uint16_t)),
        workspace(getSize("layer_workspace_size")) {
    implementation = layer.recipe;
    tolerance = layer.tolerance;
    // NaNs, so that the check notices an element that is never written.
    std::memset(outputs.data(), 0xff, outputs.size());
    find<decltype(quantirSetParallelFor)>("quantirSetParallelFor")(
        runOnOpenMP, nullptr, omp_get_max_threads());

    Buffer weight = convert(problem.weight, toBF16);
    prepared = Buffer(getSize("layer_prepared_size"));
    auto *prepare = find<Prepare>("layer_prepare");
    prepareSeconds = measureSeconds([&] {
      require(prepare(rows, weight.data(), prepared.data(), nullptr));
    });
  }

  void run(const Buffer &weight) override {
    require(multiply(rows, inputs.data(), outputs.data(), weight.data(),
                     workspace.data(), nullptr));
  }

  std::vector<float> getResult() const override {
    std::vector<float> result(rows * numOutputs);
    std::transform(outputs.data<uint16_t>(),
                   outputs.data<uint16_t>() + result.size(), result.begin(),
                   fromBF16);
    return result;
  }

private:
  using Prepare = int(int64_t rows, const void *weight, void *prepared,
                      void *stream);
  using Multiply = int(int64_t rows, const void *x, void *y,
                       const void *prepared, void *workspace, void *stream);

  template <typename Function>
  Function *find(const char *name) const {
    void *address = dlsym(library, name);
    if (!address)
      reportFatalUsageError(dlerror());
    return reinterpret_cast<Function *>(address);
  }

  size_t getSize(const char *name) const {
    size_t bytes = 0;
    require(find<int(int64_t, size_t *)>(name)(rows, &bytes));
    return bytes;
  }

  void *library;
  int64_t rows;
  Multiply *multiply = find<Multiply>("layer");
  Buffer inputs, outputs, workspace;
};

} // namespace

Expected<std::unique_ptr<Contender>> Compiler::create(const Problem &problem,
                                                      const Layer &layer,
                                                      int64_t rows) const {
  std::string stem = formatv("{0}/{1}-{2}", directory, layer.recipe, target);
  std::string source = stem + ".mlir", path = stem + ".so";
  // A library stays loaded, so each is compiled once per process.
  void *library = dlopen(path.c_str(), RTLD_NOW | RTLD_NOLOAD);
  if (!library) {
    if (Error error = writeToOutput(source, [&](raw_ostream &stream) {
          printLayer(layer, stream);
          return Error::success();
        }))
      return error;
    if (sys::ExecuteAndWait(program, {program, source, "--target=" + target,
                                      "--emit=library", "-o", path}) != 0)
      return createStringError(program + " failed on " + source);
    library = dlopen(path.c_str(), RTLD_NOW);
  }
  if (!library)
    return createStringError(dlerror());
  return std::make_unique<QuantIR>(library, problem, layer, rows);
}
