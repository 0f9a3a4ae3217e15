//===- Contender.h - One side of a comparison -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_BENCHMARKS_CONTENDER_H
#define QUANTIR_BENCHMARKS_CONTENDER_H

#include "Problem.h"

#include <string>

namespace quantir::benchmark {

/// A matrix product of a fixed size, with its weight prepared.
class Contender {
public:
  virtual ~Contender() = default;

  /// Multiplies by `weight`, which is a copy of `prepared`.
  virtual void run(const Buffer &weight) = 0;
  /// What the last run gave, as [rows, numOutputs].
  virtual std::vector<float> getResult() const = 0;

  std::string implementation;
  Buffer prepared;
  double prepareSeconds = 0;
  /// The relative error that a correct result stays under.
  double tolerance = 0;
};

//===----------------------------------------------------------------------===//
// oneDNN
//===----------------------------------------------------------------------===//

/// The instruction sets, named as QuantIR's targets are.
enum class Isa : uint8_t { AVX512VNNI, AVX2 };

/// s8 x s8 -> s32 with no scaling, or f32.
enum class Baseline : uint8_t { S8, F32 };

/// Holds oneDNN to `isa`. Fails if this processor lacks it.
llvm::Error limitOneDnn(Isa isa);
std::string getOneDnnVersion();
std::unique_ptr<Contender> createOneDnn(const Problem &problem,
                                        Baseline baseline, int64_t rows);

//===----------------------------------------------------------------------===//
// QuantIR
//===----------------------------------------------------------------------===//

/// What a recipe needs besides inputs and a weight.
enum class Stored : uint8_t { Nothing, Scale, ScaleAndZeroPoint, Factors };

struct Layer {
  llvm::StringRef recipe;
  /// What rounding normal values to the recipe's formats costs, plus a margin.
  double tolerance;
  Stored stored = Stored::Nothing;
};

/// Builds layers with quant-compile and loads them.
struct Compiler {
  std::string program, target, directory;

  /// bf16 in and out, with the inputs quantized on every run.
  llvm::Expected<std::unique_ptr<Contender>>
  create(const Problem &problem, const Layer &layer, int64_t rows) const;
};

} // namespace quantir::benchmark

#endif // QUANTIR_BENCHMARKS_CONTENDER_H
