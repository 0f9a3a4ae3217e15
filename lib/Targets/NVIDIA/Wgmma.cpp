//===- Wgmma.cpp - The product of a warpgroup -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Wgmma.h"
#include "NVIDIA.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace quantir::device::nvidia {

/// Every wgmma takes this much of a row.
constexpr int64_t kRowBits = 256;

static std::string getConstraint(Type type) {
  return type.isF32() ? "f" : type.isInteger(64) ? "l" : "r";
}

/// PTX that updates the registers `tied`. `sources` are numbered after those,
/// which count twice.
static void emitAssembly(Emitter &e, StringRef text, MutableArrayRef<Expr> tied,
                         ArrayRef<Expr> sources) {
  Type type = tied[0].getType();
  int64_t count = std::ssize(tied);
  SmallVector<std::string> constraints(count, "=" + getConstraint(type));
  SmallVector<Value> operands;
  for (auto [index, value] : llvm::enumerate(tied)) {
    constraints.push_back(std::to_string(index));
    operands.push_back(value);
  }
  for (Expr source : sources) {
    constraints.push_back(getConstraint(source.getType()));
    operands.push_back(source);
  }
  auto all = LLVM::LLVMStructType::getLiteral(e.getContext(),
                                              SmallVector<Type>(count, type));
  auto op = LLVM::InlineAsmOp::create(
      e, all, operands, text, llvm::join(constraints, ","),
      /*has_side_effects=*/true, /*is_align_stack=*/false,
      LLVM::TailCallKind::None, LLVM::AsmDialectAttr(), ArrayAttr());
  for (int64_t index = 0; index < count; ++index)
    tied[index] = e.wrap(LLVM::ExtractValueOp::create(e, op.getRes(), index));
}

static std::string listOperands(int64_t first, int64_t count) {
  auto names = llvm::map_range(llvm::seq(first, first + count), [](int64_t i) {
    return "$" + std::to_string(i);
  });
  return count == 1 ? *names.begin() : "{" + llvm::join(names, ", ") + "}";
}

static StringRef getTypeName(Element element) {
  return element == Element::INT8   ? "s8"
         : element == Element::FP16 ? "f16"
                                    : StringRef(infoOf(element).name);
}

void Wgmma::start(Emitter &e, MutableArrayRef<Expr> sums) const {
  const ElementInfo &info = infoOf(aElement);
  bool isInRegisters = a.size() > 1;
  Exprs sources = a;
  int64_t count = n / 2;
  int64_t firstSource = 2 * count;
  std::string text = llvm::formatv(
      "wgmma.mma_async.sync.aligned.m64n{}k{}.{}.{}.{} {}, {}, ${}, {}", n,
      kRowBits / info.bits, info.isInteger() ? "s32" : "f32",
      getTypeName(aElement), getTypeName(bElement), listOperands(0, count),
      listOperands(firstSource, std::ssize(sources)),
      firstSource + std::ssize(sources), adds ? 1 : 0);
  // Floats are not negated, and 16-bit ones in shared memory not transposed.
  if (!info.isInteger())
    text += ", 1, 1";
  if (info.bits == 16)
    text += isInRegisters ? ", 0" : ", 0, 0";
  sources.push_back(b);
  emitAssembly(e, text + ";", sums, sources);
}

void pinRegisters(Emitter &e, MutableArrayRef<Expr> registers) {
  emitAssembly(e, "", registers, {});
}

void openWgmmas(Emitter &e) {
  e.intrinsic("llvm.nvvm.wgmma.fence.sync.aligned", Type(), {});
}

void commitWgmmas(Emitter &e) {
  e.intrinsic("llvm.nvvm.wgmma.commit_group.sync.aligned", Type(), {});
}

void awaitWgmmas(Emitter &e, int64_t pending) {
  e.intrinsic("llvm.nvvm.wgmma.wait_group.sync.aligned", Type(),
              {e.i64(pending)});
}

FragmentLayout getWgmmaSums(int64_t n) {
  FragmentLayout layout = makeLayoutOfResult();
  layout.values.push_back({n / 8, {0, 8}});
  return layout;
}

static MatrixInstruction describe(StringRef kernel, StringRef mnemonic,
                                  int priority, ArrayRef<Element> elements,
                                  MatrixInstruction::Accumulator accumulator) {
  int64_t bits = infoOf(elements[0]).bits;
  MatrixInstruction instruction = {.kernel = kernel,
                                   .mnemonic = mnemonic,
                                   .chips = {"sm_90a"},
                                   .priority = priority,
                                   .loop = &kWgmmaLoop,
                                   .m = kWgmmaWarpRows,
                                   .n = 8,
                                   .k = kRowBits / bits,
                                   .a = {},
                                   .b = {},
                                   .accumulator = accumulator,
                                   .result = makeLayoutOfResult()};
  for (Element element : elements) {
    instruction.a.push_back({element, makeLayoutOfA(bits)});
    instruction.b.push_back({element});
  }
  return instruction;
}

SmallVector<MatrixInstruction, 0> makeWgmmaInstructions() {
  using enum Element;
  using Accumulator = MatrixInstruction::Accumulator;
  return {describe("wgmma.fp8", "wgmma.mma_async.m64nNk32.f32", 14,
                   {E4M3, E5M2}, Accumulator::Narrow),
          describe("wgmma.int8", "wgmma.mma_async.m64nNk32.s32.s8.s8", 13,
                   {INT8}, Accumulator::I32),
          describe("wgmma.f16", "wgmma.mma_async.m64nNk16.f32.f16.f16", 12,
                   {FP16}, Accumulator::F32),
          describe("wgmma.bf16", "wgmma.mma_async.m64nNk16.f32.bf16.bf16", 11,
                   {BF16}, Accumulator::F32)};
}

} // namespace quantir::device::nvidia
