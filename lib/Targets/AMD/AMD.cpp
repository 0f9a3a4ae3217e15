//===- AMD.cpp - The AMD vendor -------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantir/Targets/GPU/Narrowing.h"
#include "quantir/Targets/GPU/Stage.h"
#include "quantir/Targets/GPU/Vendor.h"
#include "quantir/Targets/Targets.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::device;

// An MFMA gives a lane four rows of one column. The weight is always its `a`,
// so that a lane gets four neighbours of one row and stores them at once.
static SmallVector<Tiling> chooseTilings(const Method &method,
                                         const Chip &chip) {
  Tiling small = {.maxRows = 64,
                  .rows = 16,
                  .columns = 64,
                  .isSwapped = true,
                  .waveColumns = 4};
  Tiling large = {.rows = 128,
                  .columns = 128,
                  .isSwapped = true,
                  .waveRows = 2,
                  .waveColumns = 2};
  return {fitStages(method, chip, small, 128, 2),
          fitStages(method, chip, large, 128, 2)};
}

static constexpr MainLoop kLoop = {
    .chooseTilings = chooseTilings,
    .launch = [](Launcher &launcher, StringRef name, const Plan &plan) {
      launchCopyRing(launcher, name, plan, nullptr);
    }};

static Expr emitInt8(Emitter &e, Fragment a, Fragment b, Expr sums) {
  Expr noBroadcast = e.i32(0);
  return e.intrinsic(
      "llvm.amdgcn.mfma.i32.16x16x64.i8", sums.getType(),
      {a.values, b.values, sums, noBroadcast, noBroadcast, noBroadcast});
}

static Expr emitMXFP4(Emitter &e, Fragment a, Fragment b, Expr sums) {
  Expr e2m1 = e.i32(4);
  Expr one = e.i32(127);
  return e.intrinsic("llvm.amdgcn.mfma.scale.f32.16x16x128.f8f6f4",
                     sums.getType(),
                     {a.values, b.values, sums, e2m1, e2m1, e.i32(a.firstScale),
                      a.scales ? a.scales : one, e.i32(b.firstScale),
                      b.scales ? b.scales : one});
}

/// Sixteen lanes take a row each, and the four such groups split the columns
/// into runs of `run`. Every operand of a 16x16 MFMA here lies this way, as in
/// AMD's "Matrix Core Programming on AMD CDNA3 and CDNA4" and Composable
/// Kernel.
static FragmentLayout makeLayout(int64_t run) {
  return {.lanes = {{16, {1, 0}}, {4, {0, run}}}, .values = {{run, {0, 1}}}};
}

static SmallVector<MatrixInstruction, 0> makeInstructions() {
  const FragmentLayout result = {.lanes = {{16, {0, 1}}, {4, {4, 0}}},
                                 .values = {{4, {1, 0}}}};
  return {
      {.kernel = "mfma.int8",
       .mnemonic = "v_mfma_i32_16x16x64_i8",
       .chips = {"gfx950"},
       .priority = 10,
       .loop = &kLoop,
       .m = 16,
       .n = 16,
       .k = 64,
       .a = {{Element::INT8, makeLayout(16)}},
       .b = {{Element::INT8, makeLayout(16)}},
       .accumulator = MatrixInstruction::Accumulator::I32,
       .result = result,
       .emit = emitInt8},
      {.kernel = "mfma.mxfp4",
       .mnemonic = "v_mfma_scale_f32_16x16x128_f8f6f4",
       .chips = {"gfx950"},
       .priority = 12,
       .loop = &kLoop,
       .m = 16,
       .n = 16,
       .k = 128,
       .a = {{Element::E2M1, makeLayout(32), makeLayout(1)}},
       .b = {{Element::E2M1, makeLayout(32), makeLayout(1)}},
       .scale = Element::E8M0,
       .scaleBlock = 32,
       .accumulator = MatrixInstruction::Accumulator::F32,
       .result = result,
       .emit = emitMXFP4},
  };
}

const Vendor &device::getAMD() {
  static const Vendor vendor = {
      .name = "amd",
      .family = Family::AMD,
      .instructions = makeInstructions(),
      .narrowings = getAMDNarrowings(),
      // A lane's word holds its scale for each of four fragments.
      .scaleLayout = {.rows = {{16, 4}, {4, 1}}, .columns = {{4, 64}}},
      .bankBytes = 256};
  return vendor;
}

void quantir::registerAMDKernels(DialectRegistry &registry) {
  addKernels(registry, [](KernelRegistry &kernels) {
    addVendorKernels(kernels, getAMD());
  });
}
