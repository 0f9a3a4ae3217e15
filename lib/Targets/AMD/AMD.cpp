//===- AMD.cpp - The MFMA instructions ------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantir/Targets/GPU/Vendor.h"
#include "quantir/Targets/Targets.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::device;

// An MFMA gives a lane four rows of one column. Our rhs is its A and our lhs
// its B, so that a lane gets four neighbours of one row and stores them at
// once.

static Expr emitInt8(Emitter &e, Fragment lhs, Fragment rhs, Expr sums) {
  Expr noBroadcast = e.i32(0);
  return e.intrinsic(
      "llvm.amdgcn.mfma.i32.16x16x64.i8", sums.getType(),
      {rhs.values, lhs.values, sums, noBroadcast, noBroadcast, noBroadcast});
}

static Expr emitMXFP4(Emitter &e, Fragment lhs, Fragment rhs, Expr sums) {
  Expr e2m1 = e.i32(4);
  Expr lowByte = e.i32(0);
  return e.intrinsic("llvm.amdgcn.mfma.scale.f32.16x16x128.f8f6f4",
                     sums.getType(),
                     {rhs.values, lhs.values, sums, e2m1, e2m1, lowByte,
                      rhs.scales.lane(0), lowByte, lhs.scales.lane(0)});
}

/// Sixteen lanes take a row each, and the four such groups split the columns
/// into runs of `run`. Every operand of a 16x16 MFMA here lies this way, as in
/// AMD's "Matrix Core Programming on AMD CDNA3 and CDNA4" and Composable
/// Kernel.
static FragmentLayout makeLayout(int64_t run) {
  return {.lanes = {{16, {1, 0}}, {4, {0, run}}}, .values = {{run, {0, 1}}}};
}

static SmallVector<MatrixInstruction, 0> makeInstructions() {
  return {
      {.kernel = "mfma.int8",
       .mnemonic = "v_mfma_i32_16x16x64_i8",
       .chips = {"gfx950"},
       .m = 16,
       .n = 16,
       .k = 64,
       .lhs = {Element::INT8, makeLayout(16)},
       .rhs = {Element::INT8, makeLayout(16)},
       .accumulator = MatrixInstruction::Accumulator::I32,
       .result = makeLayout(4),
       .emit = emitInt8},
      {.kernel = "mfma.mxfp4",
       .mnemonic = "v_mfma_scale_f32_16x16x128_f8f6f4",
       .chips = {"gfx950"},
       .m = 16,
       .n = 16,
       .k = 128,
       .lhs = {Element::E2M1, makeLayout(32), makeLayout(1)},
       .rhs = {Element::E2M1, makeLayout(32), makeLayout(1)},
       .scale = Element::E8M0,
       .scaleBlock = 32,
       .accumulator = MatrixInstruction::Accumulator::F32,
       .result = makeLayout(4),
       .emit = emitMXFP4},
  };
}

const Vendor &device::getAMD() {
  static const Vendor vendor = {.name = "amd",
                                .family = Family::AMD,
                                .instructions = makeInstructions(),
                                .small = {.rows = 16,
                                          .columns = 64,
                                          .waveRows = 1,
                                          .waveColumns = 4,
                                          .stageBytes = 128,
                                          .stages = 2},
                                .large = {.rows = 128,
                                          .columns = 128,
                                          .waveRows = 2,
                                          .waveColumns = 2,
                                          .stageBytes = 128,
                                          .stages = 2},
                                .bankBytes = 256};
  return vendor;
}

void quantir::registerAMDKernels(DialectRegistry &registry) {
  addKernels(registry, [](KernelRegistry &kernels) {
    addVendorKernels(kernels, getAMD());
  });
}
