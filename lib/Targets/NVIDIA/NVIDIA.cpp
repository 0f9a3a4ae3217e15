//===- NVIDIA.cpp - The NVIDIA vendor -------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "NVIDIA.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "quantir/Targets/GPU/Narrowing.h"
#include "quantir/Targets/Targets.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::device;

Exprs nvidia::callForRegisters(Emitter &e, StringRef name, Type type,
                               int64_t count, ArrayRef<Expr> operands) {
  if (count == 1)
    return {e.intrinsic(name, type, operands)};
  auto all = LLVM::LLVMStructType::getLiteral(e.getContext(),
                                              SmallVector<Type>(count, type));
  Value result = e.intrinsic(name, all, operands);
  Exprs registers;
  for (int64_t i = 0; i < count; ++i)
    registers.push_back(e.wrap(LLVM::ExtractValueOp::create(e, result, i)));
  return registers;
}

/// Each register of an mma.sync operand is, across the warp, a matrix of 8 rows
/// by 16 bytes. ldmatrix reads up to four, from a row address in each lane.
Exprs nvidia::readMatrices(Emitter &e, const FragmentRead &read) {
  const FragmentLayout &layout = read.layout;
  // The corner of each register's matrix, in rows and bytes.
  SmallVector<Position> corners;
  for (int64_t index = 0; index < read.count; ++index)
    for (int64_t value = 0; value < layout.countValues();
         value += 32 / read.bits) {
      Position at = layout.ofValue(value);
      corners.push_back(
          {index * read.rows + at.row, at.column * read.bits / 8});
    }

  Exprs registers;
  for (ArrayRef<Position> rest = corners; !rest.empty();) {
    auto count = llvm::bit_floor(std::min<size_t>(rest.size(), 4));
    Expr row = e.i32(0);
    Expr byte = e.i32(rest[0].column);
    for (size_t i = 1; i < count; ++i) {
      Expr isMine = eq(read.lane / 8, static_cast<int64_t>(i));
      row = select(isMine, e.i32(rest[i].row - rest[0].row), row);
      byte = select(isMine, e.i32(rest[i].column), byte);
    }
    Expr address =
        read.tile.dropRows(rest[0].row)
            .getAddress(read.row + row + read.lane % 8, read.byte + byte);
    std::string name = "llvm.nvvm.ldmatrix.sync.aligned.m8n8.x" +
                       std::to_string(count) + ".b16";
    registers.append(callForRegisters(e, name, e.getI32Type(),
                                      static_cast<int64_t>(count), {address}));
    rest = rest.drop_front(count);
  }

  size_t perFragment = registers.size() / read.count;
  Exprs fragments;
  for (size_t first = 0; first < registers.size(); first += perFragment)
    fragments.push_back(
        makeVector(e, ArrayRef(registers).slice(first, perFragment)));
  return fragments;
}

static SmallVector<MatrixInstruction, 0> makeInstructions() {
  SmallVector<MatrixInstruction, 0> instructions;
  for (auto make : {
           nvidia::makeMmaSyncInstructions,
           nvidia::makeWgmmaInstructions,
           nvidia::makeTcgen05Instructions,
       })
    instructions.append(make());
  return instructions;
}

const Vendor &device::getNVIDIA() {
  static const Vendor vendor = {
      .name = "nvidia",
      .family = Family::NVIDIA,
      .instructions = makeInstructions(),
      .widenings = nvidia::makeWidenings(),
      .narrowings = getNVIDIANarrowings(),
      // 128 x 4, as cuBLASLt and tcgen05.cp take them.
      .scaleLayout = {.rows = {{32, 16}, {4, 4}}, .columns = {{4, 1}}},
      .bankBytes = 128,
      .readFragments = nvidia::readMatrices,
      .separateRuns = [](Emitter &e) {
        e.intrinsic("llvm.nvvm.bar.warp.sync", Type(), {e.i32(-1)});
      }};
  return vendor;
}

void quantir::registerNVIDIAKernels(DialectRegistry &registry) {
  addKernels(registry, [](KernelRegistry &kernels) {
    addVendorKernels(kernels, getNVIDIA());
  });
}
