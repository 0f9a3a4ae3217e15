//===- NVIDIA.cpp - mma.sync, ldmatrix and cp.async -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "quantir/Codegen/Numerics.h"
#include "quantir/Targets/GPU/Vendor.h"
#include "quantir/Targets/Targets.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::device;

/// Calls an intrinsic that gives `count` i32 registers.
static Exprs callForRegisters(Emitter &e, StringRef name, int64_t count,
                              ArrayRef<Expr> operands) {
  if (count == 1)
    return {e.intrinsic(name, e.getI32Type(), operands)};
  auto type = LLVM::LLVMStructType::getLiteral(
      e.getContext(), SmallVector<Type>(count, e.getI32Type()));
  Value result = e.intrinsic(name, type, operands);
  Exprs registers;
  for (int64_t i = 0; i < count; ++i)
    registers.push_back(e.wrap(LLVM::ExtractValueOp::create(e, result, i)));
  return registers;
}

//===----------------------------------------------------------------------===//
// Moving operands
//===----------------------------------------------------------------------===//

static void startCopy(Emitter &e, Expr shared, Expr global, int64_t bytes,
                      Expr inBounds) {
  Expr source = e.wrap(LLVM::AddrSpaceCastOp::create(
      e, LLVM::LLVMPointerType::get(e.getContext(), 1), Value(global)));
  // Only 16-byte copies can pass by the L1 cache.
  e.intrinsic(bytes == 16 ? "llvm.nvvm.cp.async.cg.shared.global.16.s"
                          : "llvm.nvvm.cp.async.ca.shared.global.4.s",
              Type(),
              {shared, source, select(inBounds, e.i32(bytes), e.i32(0))});
}

static void commitCopies(Emitter &e) {
  e.intrinsic("llvm.nvvm.cp.async.commit.group", Type(), {});
}

static void waitForCopies(Emitter &e, int64_t pending) {
  e.intrinsic("llvm.nvvm.cp.async.wait.group", Type(), {e.i32(pending)});
}

/// Each register of an mma.sync operand is, across the warp, a matrix of 8 rows
/// by 16 bytes. ldmatrix reads up to four, from a row address in each lane.
static Exprs readMatrices(Emitter &e, const FragmentRead &read) {
  const FragmentLayout &layout = read.operand.layout;
  int64_t bits = infoOf(read.operand.element).bits;
  // The corner of each register's matrix, in rows and bytes.
  SmallVector<Position> corners;
  for (int64_t index = 0; index < read.count; ++index)
    for (int64_t value = 0; value < layout.countValues(); value += 32 / bits) {
      Position at = layout.ofValue(value);
      corners.push_back({index * read.rows + at.row, at.column * bits / 8});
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
    registers.append(callForRegisters(e, name, count, {address}));
    rest = rest.drop_front(count);
  }

  size_t perFragment = registers.size() / read.count;
  Exprs fragments;
  for (size_t first = 0; first < registers.size(); first += perFragment)
    fragments.push_back(
        makeVector(e, ArrayRef(registers).slice(first, perFragment)));
  return fragments;
}

//===----------------------------------------------------------------------===//
// Multiplying
//===----------------------------------------------------------------------===//

static Expr emitInt8(Emitter &e, Fragment lhs, Fragment rhs, Expr sums) {
  Exprs operands;
  for (Expr vector : {lhs.values, rhs.values, sums})
    for (int64_t i = 0; i < vector.getLanes(); ++i)
      operands.push_back(vector.lane(i));
  return makeVector(
      e, callForRegisters(e, "llvm.nvvm.mma.m16n8k32.row.col.s8", 4, operands));
}

/// The four E2M1 codes in the low half of `codes`, doubled, as int8.
static Expr doubleToInt8(Emitter &e, Expr codes) {
  // prmt picks one of eight bytes for each nibble.
  auto pick = [&](Expr low, Expr high, Expr nibbles) {
    return e.intrinsic("llvm.nvvm.prmt", e.getI32Type(), {low, high, nibbles});
  };
  Expr magnitudes = codes & 0x7777;
  Expr positive = pick(e.i32(0x03020100), e.i32(0x0C080604), magnitudes);
  Expr negative = pick(e.i32(0xFDFEFF00), e.i32(0xF4F8FAFC), magnitudes);
  return pick(positive, negative, ((codes >> 1) & 0x4444) | 0x3210);
}

/// A lane's eight neighbours along K go where mma.sync expects two runs of four
/// that lie 16 apart. Both operands move alike, so the sum is the same.
static Fragment widenMXFP4(Emitter &e, Fragment packed) {
  Exprs registers;
  for (int64_t shift : {0, 16})
    for (int64_t i = 0; i < packed.values.getLanes(); ++i)
      registers.push_back(doubleToInt8(e, packed.values.lane(i) >> shift));
  // Half of even the least e8m0 scale is an f32.
  return {makeVector(e, registers),
          (emitDecode(Element::E8M0, packed.scales) * 0.5).asInt()};
}

static Expr emitMXFP4(Emitter &e, Fragment lhs, Fragment rhs, Expr sums) {
  // Small integers added to the bits of 1.5 * 2^23 add to its value, and a
  // subtraction is several times faster than a conversion.
  Expr offset = sums.like(0x1.8p23);
  Expr block = emitInt8(e, lhs, rhs, offset.asInt()).asFloat() - offset;
  Expr rows = lhs.scales.asFloat();
  Expr columns = rhs.scales.asFloat();
  return mulAdd(block,
                rows.shuffle(rows, {0, 0, 1, 1}) *
                    columns.shuffle(columns, {0, 1, 0, 1}),
                sums);
}

//===----------------------------------------------------------------------===//
// The table
//===----------------------------------------------------------------------===//

// The layouts are those of "Matrix Fragments for mma.m16n8k32" in the PTX ISA:
// lanes come in eight groups of four, and a group shares a row.
static SmallVector<MatrixInstruction, 0> makeInstructions() {
  const SmallVector<StringRef> ampereAndLater = {"sm_80", "sm_89", "sm_90a",
                                                 "sm_100a", "sm_120a"};
  const StringRef mnemonic = "mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32";
  const FragmentLayout result = {.lanes = {{4, {0, 2}}, {8, {1, 0}}},
                                 .values = {{2, {0, 1}}, {2, {8, 0}}}};
  return {
      {.kernel = "mma.int8",
       .mnemonic = mnemonic,
       .chips = ampereAndLater,
       .m = 16,
       .n = 8,
       .k = 32,
       .lhs = {Element::INT8,
               {.lanes = {{4, {0, 4}}, {8, {1, 0}}},
                .values = {{4, {0, 1}}, {2, {8, 0}}, {2, {0, 16}}}}},
       .rhs = {Element::INT8,
               {.lanes = {{4, {0, 4}}, {8, {1, 0}}},
                .values = {{4, {0, 1}}, {2, {0, 16}}}}},
       .accumulator = MatrixInstruction::Accumulator::I32,
       .result = result,
       .emit = emitInt8},
      // One instruction is one MX block. A lane needs the scales of the rows
      // and columns that it has sums for.
      {.kernel = "mma.mxfp4",
       .mnemonic = mnemonic,
       .emulation = "e2m1 doubled into int8",
       .chips = ampereAndLater,
       .m = 16,
       .n = 8,
       .k = 32,
       .lhs = {Element::E2M1,
               {.lanes = {{4, {0, 8}}, {8, {1, 0}}},
                .values = {{8, {0, 1}}, {2, {8, 0}}}},
               {.lanes = {{4, {0, 0}}, {8, {1, 0}}}, .values = {{2, {8, 0}}}}},
       .rhs = {Element::E2M1,
               {.lanes = {{4, {0, 8}}, {8, {1, 0}}}, .values = {{8, {0, 1}}}},
               {.lanes = {{4, {2, 0}}, {8, {0, 0}}}, .values = {{2, {1, 0}}}}},
       .scale = Element::E8M0,
       .scaleBlock = 32,
       .accumulator = MatrixInstruction::Accumulator::F32,
       .result = result,
       .widen = widenMXFP4,
       .emit = emitMXFP4},
  };
}

const Vendor &device::getNVIDIA() {
  static const Vendor vendor = {
      .name = "nvidia",
      .family = Family::NVIDIA,
      .instructions = makeInstructions(),
      .small = {.rows = 16,
                .columns = 64,
                .waveRows = 1,
                .waveColumns = 4,
                .stageBytes = 128,
                .stages = 4},
      .large = {.rows = 128,
                .columns = 128,
                .waveRows = 2,
                .waveColumns = 4,
                .stageBytes = 64,
                .stages = 4},
      .bankBytes = 128,
      .asyncCopy = AsyncCopy{startCopy, commitCopies, waitForCopies},
      .readFragments = readMatrices};
  return vendor;
}

void quantir::registerNVIDIAKernels(DialectRegistry &registry) {
  addKernels(registry, [](KernelRegistry &kernels) {
    addVendorKernels(kernels, getNVIDIA());
  });
}
