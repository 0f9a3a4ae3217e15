//===- Check.cpp - Checks of a target's numbers ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantir/Execution/Check.h"
#include "Callbacks.h"
#include "quantir/Dialect/Ops.h"
#include "quantir/Execution/Executable.h"
#include "quantir/Pipelines/Tool.h"
#include "quantir/Selection/Kernel.h"
#include "quantir/Transforms/Fusion.h"
#include "llvm/Support/FormatVariadic.h"

#include <cmath>

using namespace llvm;
using namespace quantir;

namespace {
/// One primitive under test.
class Subject {
public:
  Subject(mlir::Operation *op, const Chip &chip);

  Error observe(ArrayRef<Tensor> operands, ArrayRef<Tensor> results);
  Error runAlone(const Machine &machine, uint64_t seed);
  const KernelCheck &getCheck() const { return check; }

private:
  mlir::Operation *op;
  mlir::Operation *producer = nullptr;
  Accumulation accumulation = Accumulation::Full;
  KernelCheck check;
  /// Tensors without data, and indices, like those that the op last got.
  SmallVector<Tensor> shapes;
  SmallVector<int64_t> indices;
};
} // namespace

Subject::Subject(mlir::Operation *op, const Chip &chip) : op(op) {
  auto kernel = op->getAttrOfType<mlir::StringAttr>(kKernelAttrName);
  check.name = kernel ? kernel.getValue() : op->getName().getStringRef();
  check.place = describeLocation(op->getLoc());
  if (const Kernel *found =
          KernelRegistry::get(op->getContext()).lookup(check.name);
      found && found->fit(op, chip).isNarrow)
    accumulation = Accumulation::Narrow;
  if (auto cast = dyn_cast<QuantizeOp>(op))
    producer = getFusedProducer(cast);
  if (producer)
    check.name += (" with " + producer->getName().getStringRef()).str();
}

Error Subject::observe(ArrayRef<Tensor> operands, ArrayRef<Tensor> results) {
  // In a loop, the first failure stands.
  if (!check.passed())
    return Error::success();
  if (producer)
    return compareFused(producer, op, operands, results).moveInto(check.real);
  shapes.clear();
  indices.clear();
  for (auto [tensor, type] : zip_equal(operands, op->getOperandTypes())) {
    shapes.push_back(
        Tensor::view(tensor.getType(), tensor.getShape(), nullptr));
    indices.push_back(type.isIndex() ? static_cast<int64_t>(tensor.get(0)) : 0);
  }
  return compare(op, operands, results, /*exact=*/false, accumulation)
      .moveInto(check.real);
}

Error Subject::runAlone(const Machine &machine, uint64_t seed) {
  if (!check.real || !isa<ProductOp, KroneckerQuantOp>(op))
    return Error::success();
  mlir::OwningOpRef<mlir::ModuleOp> module = isolate(op);
  mlir::func::FuncOp function = getEntryFunctions(*module).front();
  auto builder =
      mlir::ImplicitLocOpBuilder::atBlockBegin(op->getLoc(), &function.front());

  SmallVector<Tensor> operands;
  SmallVector<Tensor> arguments;
  BitVector isIndex;
  for (auto [argument, like, index] :
       zip_equal(function.getArguments(), shapes, indices)) {
    Tensor &operand = operands.emplace_back();
    if (Error error =
            Tensor::create(like.getType(), like.getShape()).moveInto(operand))
      return error;
    isIndex.push_back(argument.getType().isIndex());
    if (!isIndex.back()) {
      arguments.push_back(operand);
      continue;
    }
    operand.set(0, static_cast<double>(index));
    argument.replaceAllUsesWith(
        mlir::arith::ConstantIndexOp::create(builder, index));
  }
  (void)function.eraseArguments(isIndex);
  if (Error error = fillExactOperands(op, operands, seed, accumulation))
    return error;

  Expected<std::unique_ptr<Executable>> executable =
      Executable::create(*module, machine);
  if (!executable)
    return executable.takeError();
  Expected<SmallVector<Tensor>> results = (*executable)->run(arguments);
  if (!results)
    return results.takeError();
  return compare(op, operands, *results, /*exact=*/true, accumulation)
      .moveInto(check.exact);
}

/// The primitives that have a kernel of their own.
static SmallVector<mlir::Operation *> getSubjects(mlir::ModuleOp module) {
  SmallVector<mlir::Operation *> ops = getPrimitives(module);
  DenseSet<mlir::Operation *> fused;
  for (mlir::Operation *op : ops)
    if (isa<QuantizeOp>(op) && op->getOperand(0).hasOneUse())
      fused.insert_range(getFusedOps(op));
  erase_if(ops, [&](mlir::Operation *op) { return fused.contains(op); });
  return ops;
}

static Comparison compareRuns(ArrayRef<Tensor> whole, ArrayRef<Tensor> apart) {
  for (auto [number, found, wanted] : enumerate(whole, apart))
    for (int64_t index : seq(found.getNumElements()))
      if (double a = found.get(index), b = wanted.get(index);
          a != b && !(std::isnan(a) && std::isnan(b)))
        return {false,
                formatv("element {0} of result {1} is {2:e9}, but {3:e9} when "
                        "the kernels are checked one by one",
                        index, number, a, b)};
  return {true, "the results equal those of the ops run apart"};
}

Expected<SmallVector<KernelCheck, 0>>
quantir::checkKernels(mlir::ModuleOp module, const Machine &machine,
                      ArrayRef<Tensor> arguments, uint64_t seed,
                      ArrayRef<Tensor> results) {
  std::vector<Subject> subjects;
  for (mlir::Operation *op : getSubjects(module))
    subjects.emplace_back(op, machine.chip);
  auto addProbes = [&](mlir::ModuleOp copy, Callbacks &callbacks) {
    for (auto [op, subject] : zip_equal(getSubjects(copy), subjects))
      callbacks.probe(op, [&subject](auto operands, auto results) {
        return subject.observe(operands, results);
      });
  };
  Expected<std::unique_ptr<Executable>> probed =
      Executable::create(module, machine, addProbes);
  if (!probed)
    return probed.takeError();
  Expected<SmallVector<Tensor>> apart = (*probed)->run(arguments);
  if (!apart)
    return apart.takeError();

  SmallVector<KernelCheck, 0> checks;
  for (Subject &subject : subjects) {
    if (Error error = subject.runAlone(machine, seed))
      return error;
    checks.push_back(subject.getCheck());
  }
  if (results.empty())
    return checks;
  // A probe parts a product from its epilogue, and from its input's layout.
  Comparison same = compareRuns(results, *apart);
  auto hasEpilogue = [](mlir::Operation *op) {
    return !FusedEpilogue(op).empty();
  };
  if (!same.passed || any_of(getPrimitives(module), hasEpilogue))
    checks.push_back({"fusion",
                      describeLocation(getEntryFunctions(module)[0].getLoc()),
                      same,
                      {}});
  return checks;
}

Distance quantir::measureDistance(const Tensor &actual,
                                  const Tensor &expected) {
  Distance distance;
  double error = 0;
  double norm = 0;
  for (int64_t index : seq(expected.getNumElements())) {
    double found = actual.get(index);
    double wanted = expected.get(index);
    if (!std::isfinite(found) || !std::isfinite(wanted)) {
      distance.mismatches +=
          found != wanted && !(std::isnan(found) && std::isnan(wanted));
      continue;
    }
    error += (found - wanted) * (found - wanted);
    norm += wanted * wanted;
    distance.largest = std::max(distance.largest, std::abs(found - wanted));
  }
  distance.relative = error == 0 ? 0 : std::sqrt(error / norm);
  return distance;
}
