//===- LaunchTest.cpp - What a launcher emits -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantir/Targets/GPU/Launch.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/IR/Verifier.h"
#include "quantir/Pipelines/Registration.h"
#include "quantir/Targets/DeviceCode.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/Support/Regex.h"
#include "gtest/gtest.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::device;

namespace {
class LaunchTest : public testing::Test {
protected:
  /// Lowers what `body` launches. It gets a pointer to device memory.
  void build(StringRef target, function_ref<void(Launcher &, Expr)> body) {
    DialectRegistry registry;
    registerEverything(registry);
    context.appendDialectRegistry(registry);
    for (StringRef name :
         {"arith", "func", "gpu", "llvm", "nvvm", "rocdl", "scf", "vector"})
      context.getOrLoadDialect(name);

    chip = &llvm::cantFail(lookupChip(target));
    Emitter e(UnknownLoc::get(&context), &context);
    OwningOpRef<ModuleOp> module = ModuleOp::create(e.getLoc());
    e.setInsertionPointToEnd(module->getBody());
    auto host = func::FuncOp::create(
        e, "host", e.getFunctionType(e.getType<LLVM::LLVMPointerType>(), {}));
    e.setInsertionPointToEnd(host.addEntryBlock());
    SymbolTable symbols(*module);
    Launcher launcher(e, symbols, *chip, "test");
    body(launcher, e.wrap(host.getArgument(0)));
    func::ReturnOp::create(e);
    ASSERT_TRUE(succeeded(verify(*module)));
    device = translateDeviceCode(*module->getOps<gpu::GPUModuleOp>().begin(),
                                 *chip, llvmContext);
    ASSERT_TRUE(device);
  }

  void expectAssembly(ArrayRef<StringRef> patterns) {
    std::string text = llvm::cantFail(emitDeviceAssembly(*device, *chip));
    for (StringRef pattern : patterns)
      EXPECT_TRUE(llvm::Regex(pattern).match(text)) << pattern.str() << text;
  }

  MLIRContext context{MLIRContext::Threading::DISABLED};
  llvm::LLVMContext llvmContext;
  const Chip *chip = nullptr;
  std::unique_ptr<llvm::Module> device;
};
} // namespace

TEST_F(LaunchTest, PassesADescriptorAsAGridConstant) {
  ASSERT_NO_FATAL_FAILURE(build("sm_90a", [](Launcher &launcher, Expr memory) {
    Emitter &e = launcher.getEmitter();
    Expr map = launcher.encode({.base = memory,
                                .sizes = {e.i64(128), e.i64(8)},
                                .strides = {e.i64(128)},
                                .box = {128, 8}});
    auto body = [&](Workgroup &group) {
      e.intrinsic("llvm.nvvm.prefetch.tensormap", nullptr, map);
      group.barrier();
      // An op that has no intrinsic.
      NVVM::MBarrierTryWaitParityOp::create(e, group.allocate(8), e.i32(0),
                                            e.i32(1000));
      e.store(group.thread, memory, 4);
    };
    launcher.launch("copy", launcher.countProcessors(), 384, body, 1);
  }));
  // A copy in local memory would be no descriptor.
  expectAssembly({R"(\.param \.align 64 \.b8 test_copy_param_.\[128\])",
                  "cvta.param", R"(\.maxntid 384)", R"(\.minnctapersm 1)",
                  "mbarrier.try_wait.parity"});
  EXPECT_FALSE(llvm::cantFail(emitDeviceBinary(*device, *chip)).empty());
}

TEST_F(LaunchTest, CountsResidentsInWavesOnAMD) {
  ASSERT_NO_FATAL_FAILURE(build("gfx942", [](Launcher &launcher, Expr memory) {
    Emitter &e = launcher.getEmitter();
    launcher.launch(
        "fill", e.i64(1), 512,
        [&](Workgroup &group) { e.store(group.thread, memory, 4); }, 2);
  }));
  // Twice eight waves, on four SIMDs.
  EXPECT_EQ(device->getFunction("test_fill")
                ->getFnAttribute("amdgpu-waves-per-eu")
                .getValueAsString(),
            "4");
}

TEST_F(LaunchTest, KeepsTheWarningsOfPtxas) {
  ASSERT_NO_FATAL_FAILURE(build("sm_80", [](Launcher &launcher, Expr memory) {
    Emitter &e = launcher.getEmitter();
    auto body = [&](Workgroup &group) {
      Expr own = memory + group.thread * 512;
      Expr live = e.load(e.intType(32, 128), own, 16);
      group.barrier();
      e.store(live + 1, own, 16);
    };
    // That leaves 32 registers for the 128 values.
    launcher.launch("spill", e.i64(1), 1024, body, 2);
  }));
  std::string warnings;
  llvmContext.setDiagnosticHandlerCallBack(
      [](const llvm::DiagnosticInfo *info, void *text) {
        llvm::raw_string_ostream stream(*static_cast<std::string *>(text));
        llvm::DiagnosticPrinterRawOStream printer(stream);
        info->print(printer);
      },
      &warnings);
  EXPECT_FALSE(llvm::cantFail(emitDeviceBinary(*device, *chip)).empty());
  EXPECT_NE(warnings.find("spill stores"), std::string::npos) << warnings;
}
