//===- Register.cpp - The CPU's entries in the registry -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Generators.h"
#include "MatmulPlan.h"
#include "quantir/Selection/Kernel.h"
#include "quantir/Targets/Targets.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::cpu;

static Fit fitMatmul(const Dot &dot, ScaledMMOp op) {
  const Format &input = op.getLhsFormatAttr().getValue();
  const Format &weight = op.getRhsFormatAttr().getValue();
  std::string reason = MatmulPlan::whyNot(dot, input, weight);
  if (!reason.empty())
    return Fit::rejected(reason);

  StringRef operands = dot.depth == 4   ? "int8"
                       : dot.depth == 2 ? "int16"
                                        : "f32";
  llvm::SmallSetVector<StringRef, 2> widened;
  for (Element element : {input.element, weight.element})
    if (infoOf(element).name != operands)
      widened.insert(infoOf(element).name);
  if (widened.empty())
    return Fit::native(dot.instruction);
  return Fit::emulated(dot.instruction + ", with " +
                       llvm::join(widened, " and ") + " widened exactly to " +
                       operands);
}

static Kernel describeMatmul(const Dot &dot) {
  SmallVector<StringRef> chips;
  for (const Chip &chip : allChips())
    if (chip.has(dot.unit.feature))
      chips.push_back(chip.name);
  return {dot.kernel.str(),
          ScaledMMOp::getOperationName(),
          Family::CPU,
          chips,
          dot.priority,
          {Objective::Determinism},
          [&dot](Operation *op, const Chip &) {
            return fitMatmul(dot, cast<ScaledMMOp>(op));
          },
          [&dot](KernelBuilder &builder, Operation *op) {
            return generateMatmul(builder, cast<ScaledMMOp>(op), dot);
          }};
}

/// A kernel that takes every `Op`, on the chip's widest vectors.
template <typename Op>
static Kernel describeCast(StringRef name,
                           Results (*generate)(KernelBuilder &, Op)) {
  return {name.str(),
          Op::getOperationName(),
          Family::CPU,
          {},
          10,
          {Objective::Determinism},
          [](Operation *, const Chip &chip) {
            return Fit::native(Twine(32 * getWidestUnit(chip).lanes) +
                               "-bit vectors");
          },
          [generate](KernelBuilder &builder, Operation *op) {
            return generate(builder, cast<Op>(op));
          }};
}

void quantir::registerCPUKernels(DialectRegistry &registry) {
  addKernels(registry, [](KernelRegistry &kernels) {
    for (const Dot &dot : allDots())
      kernels.add(describeMatmul(dot));
    kernels.add(describeCast("cpu.quantize", generateQuantize));
    kernels.add(describeCast("cpu.dequantize", generateDequantize));
    kernels.add(describeCast("cpu.kronecker", generateKroneckerQuant));
  });
}
