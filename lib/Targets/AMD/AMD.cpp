//===- AMD.cpp - The AMD vendor and its chips -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "AMD.h"

#include "quantir/Targets/GPU/Narrowing.h"
#include "quantir/Targets/GPU/Vendor.h"
#include "quantir/Targets/Targets.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::device;

constexpr int64_t kCDNABuffer = 0x27000;
constexpr int64_t kRDNABuffer = 0x31027000;

static constexpr amd::Core kCores[] = {
    {"gfx90a", 4, 1, kCDNABuffer},
    {"gfx942", 4, 8, kCDNABuffer},
    {"gfx950", 16, 8, kCDNABuffer},
    {"gfx1201", 0, 1, kRDNABuffer},
};

const amd::Core &amd::getCore(const Chip &chip) {
  const Core *core = llvm::find_if(
      kCores, [&](const Core &row) { return row.chip == chip.name; });
  assert(core != std::end(kCores) && "a chip with instructions needs a row");
  return *core;
}

const Vendor &device::getAMD() {
  static const Vendor vendor = {
      .name = "amd",
      .family = Family::AMD,
      .instructions = amd::makeInstructions(),
      .widenings = amd::makeWidenings(),
      .narrowings = getAMDNarrowings(),
      // A lane's word holds its scale for each of four fragments.
      .scaleLayout = {.rows = {{16, 4}, {4, 1}}, .columns = {{4, 64}}},
      // This swizzle also suits the 256 bytes of gfx950, which serves twice the
      // lanes at once.
      .bankBytes = 128,
      .separateRuns = amd::pin};
  return vendor;
}

void quantir::registerAMDKernels(DialectRegistry &registry) {
  addKernels(registry, [](KernelRegistry &kernels) {
    addVendorKernels(kernels, getAMD());
  });
}
