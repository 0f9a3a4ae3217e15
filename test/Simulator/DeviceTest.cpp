//===- DeviceTest.cpp - The simulated device's interface ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantir/Simulator/Device.h"

#include "llvm/AsmParser/Parser.h"
#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/IR/LLVMContext.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/SourceMgr.h"
#include "gtest/gtest.h"

using namespace llvm;
using namespace quantir::sim;

/// Writes `base + byte + scale` for each thread, at an index made of all six of
/// its coordinates in a grid of (2, 3, z) blocks of (4, 2, z) threads.
constexpr StringLiteral kModule = R"(
  target triple = "nvptx64-nvidia-cuda"
  define ptx_kernel void @fill(i8 %byte, ptr %out, float %scale, i64 %base)
      "nvvm.maxntid"="64" {
    %tx = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
    %ty = call i32 @llvm.nvvm.read.ptx.sreg.tid.y()
    %tz = call i32 @llvm.nvvm.read.ptx.sreg.tid.z()
    %bx = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
    %by = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.y()
    %bz = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.z()
    %p = getelementptr [3 x [2 x [2 x [2 x [4 x i64]]]]], ptr %out,
        i32 %bz, i32 %by, i32 %bx, i32 %tz, i32 %ty, i32 %tx
    %a = sext i8 %byte to i64
    %b = fptosi float %scale to i64
    %c = add i64 %a, %b
    %sum = add i64 %base, %c
    store i64 %sum, ptr %p
    ret void
  })";

namespace {
class DeviceTest : public testing::Test {
protected:
  static constexpr size_t kCount = size_t(2 * 3 * 2) * (4 * 2 * 2);

  std::string run(StringRef kernel = "fill") {
    return toString(device->launch(kernel, launch));
  }
  size_t count(int64_t value) const {
    return std::count(out, out + kCount, value);
  }

  std::unique_ptr<Device> device = cantFail(Device::create("sm_80"));
  int8_t byte = -3;
  int64_t *out = static_cast<int64_t *>(
      cantFail(device->allocate(kCount * sizeof(int64_t))));
  float scale = 10;
  int64_t base = 1LL << 40;
  void *arguments[4] = {&byte, &out, &scale, &base};
  Launch launch = {{2, 3, 2}, {4, 2, 2}, 0, arguments};
};
} // namespace

TEST_F(DeviceTest, RunsBitcodeOverPoisonedMemory) {
  LLVMContext context;
  SMDiagnostic diagnostic;
  std::string bitcode;
  raw_string_ostream stream(bitcode);
  WriteBitcodeToFile(*parseAssemblyString(kModule, diagnostic, context),
                     stream);
  ASSERT_EQ(toString(device->load(bitcode)), "");
  EXPECT_EQ(count(-1), kCount);
  EXPECT_EQ(run(), "");
  EXPECT_EQ(count(base + 7), kCount);
}

TEST_F(DeviceTest, GoesOnAfterAFault) {
  cantFail(device->load(kModule));
  launch.grid[2] = 3;
  EXPECT_TRUE(StringRef(run()).contains("out of bounds"));
  launch.grid[2] = 2;
  EXPECT_EQ(run(), "");
  EXPECT_EQ(count(base + 7), kCount);
  device->free(out);
  EXPECT_TRUE(StringRef(run()).ends_with("in no allocation"));
}

TEST_F(DeviceTest, RefusesBadLaunches) {
  cantFail(device->load(kModule));
  EXPECT_EQ(run("fil"), "no kernel named 'fil' is loaded");
  std::string prefix = "cannot launch kernel 'fill': ";
  launch.arguments = nullptr;
  EXPECT_EQ(run(), prefix + "it has 4 parameters, but no arguments");
  launch.dynamicSharedBytes = 200000;
  EXPECT_EQ(run(), prefix + "it needs 200000 bytes of shared memory, but sm_80 "
                            "has 166912");
  launch.block = {65, 1, 1};
  EXPECT_EQ(run(),
            prefix + "the block is (65, 1, 1), but must have 1 to 64 threads");
  launch.grid = {1, 0, 1};
  EXPECT_TRUE(StringRef(run()).starts_with(prefix + "the grid is (1, 0, 1)"));
}

TEST_F(DeviceTest, RefusesBadRequests) {
  cantFail(device->load(kModule));
  EXPECT_EQ(toString(device->load(kModule)), "kernel 'fill' is already loaded");
  EXPECT_EQ(toString(cantFail(Device::create("gfx950"))->load(kModule)),
            "the module's triple is 'nvptx64-nvidia-cuda', but gfx950 needs "
            "amdgcn");
  EXPECT_TRUE(StringRef(toString(Device::create("sm_10").takeError()))
                  .starts_with("cannot simulate 'sm_10'"));
  EXPECT_TRUE(StringRef(toString(device->allocate(SIZE_MAX).takeError()))
                  .starts_with("cannot allocate"));
}
