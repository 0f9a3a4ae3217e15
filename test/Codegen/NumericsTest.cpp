//===- NumericsTest.cpp - Emitted casts against the reference -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantir/Codegen/Numerics.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "quantir/Numerics/Scale.h"
#include "llvm/ADT/APFloat.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"
#include "llvm/Support/TargetSelect.h"

#include <gtest/gtest.h>

#include <numeric>
#include <random>

using namespace mlir;
using namespace quantir;

using Words = std::vector<uint32_t>;
/// Both take the bits of two values and give the bits of one.
using Emitted = llvm::function_ref<Expr(Expr, Expr)>;
using Expected = llvm::function_ref<uint32_t(uint32_t, uint32_t)>;

constexpr std::array kRoundings = {Rounding::NearestEven,
                                   Rounding::NearestAway};

static float asFloat(uint32_t bits) { return llvm::bit_cast<float>(bits); }

/// Arithmetic may give any NaN, so all count as one.
static uint32_t canonical(float value) {
  return std::isnan(value) ? 0x7FC00000 : llvm::bit_cast<uint32_t>(value);
}
static Expr canonical(Expr value) {
  Expr bits = value.asInt();
  return select(ne(value, value), bits.like(0x7FC00000), bits);
}

static Words everyCode(Element element) {
  Words codes(size_t{1} << std::min(infoOf(element).bits, 16U));
  std::iota(codes.begin(), codes.end(), 0);
  return codes;
}

/// Every bf16 and f16 value, the f32 on either side of each bf16, the ties of
/// both types, and seeded bits.
static const Words &floats() {
  static const Words words = [] {
    Words all;
    std::mt19937 random(1);
    for (uint32_t code : everyCode(Element::BF16)) {
      uint32_t bf16 = code << 16;
      auto f16 = llvm::bit_cast<uint32_t>(decode(Element::FP16, code));
      uint32_t subnormalTie = canonical((code % 1024 + 0.5F) * 0x1p-24F);
      llvm::append_values(all, bf16, bf16 - 1, bf16 + 1, bf16 + 0x8000, f16,
                          f16 + 0x1000, subnormalTie, random());
    }
    return all;
  }();
  return words;
}

/// Magnitudes on and beside every threshold of the scale rules.
static const Words &amaxes() {
  static const Words words = [] {
    Words all;
    for (uint32_t bits = 0; bits < 0x7FC00000; bits += 0x8000)
      if (bits < 0x1000000 || bits % 0x40000 == 0 || ~bits % 0x800000 < 0x20000)
        llvm::append_values(all, bits, bits + 1, bits + 0x7FFF);
    return all;
  }();
  return words;
}

/// Scales as they are stored: mostly ordinary, and some that are not.
static Words scales() {
  Words words;
  for (float scale : {1.0F, 0.37F, 3.0F, 0x1p-120F, 0.011F, 0x1p-8F, 0.0F,
                      -0.5F, 1e30F, NAN, INFINITY})
    words.push_back(canonical(scale));
  return words;
}

/// The elements that take a scale.
static auto narrowElements() {
  return llvm::make_filter_range(allElements(), [](const ElementInfo &info) {
    return info.isValueType() && info.bits <= 8;
  });
}

namespace {

class NumericsTest : public testing::Test {
protected:
  NumericsTest() {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
    context.loadDialect<arith::ArithDialect, LLVM::LLVMDialect>();
    registerBuiltinDialectTranslation(context);
    registerLLVMDialectTranslation(context);
  }

  /// Runs `emitted` as scalar and as vector code on each of `first`, paired
  /// with `second` in rotation.
  void check(Emitted emitted, Expected expected, Words first,
             const Words &second = {0}) {
    first.resize(llvm::alignTo(first.size(), kLanes));
    Words other;
    Words wanted;
    for (auto [index, word] : llvm::enumerate(first)) {
      other.push_back(second[index % second.size()]);
      wanted.push_back(expected(word, other.back()));
    }

    std::unique_ptr<llvm::orc::LLJIT> jit = compile(emitted);
    for (auto [name, step] : {std::pair("scalar", 1), {"vector", kLanes}}) {
      auto *run = llvm::cantFail(jit->lookup(name))
                      .toPtr<void(uint32_t *, uint32_t *, uint32_t *)>();
      Words found(first.size());
      for (size_t i = 0; i < first.size(); i += step)
        run(&first[i], &other[i], &found[i]);
      size_t at = llvm::mismatch(found, wanted).first - found.begin();
      ASSERT_EQ(at, found.size())
          << std::hex << name << " code made " << found[at] << " of "
          << first[at] << " and " << other[at] << ", not " << wanted[at];
    }
  }

  void checkBlockScale(const Format &format, bool clips) {
    SCOPED_TRACE(format.describe() + (clips ? ", clipped" : ""));
    ASSERT_FALSE(llvm::errorToBool(format.verify()));
    auto emit = [&](Expr amax, Expr extra) {
      bool hasOuter = format.outer != OuterScale::None;
      return emitBlockScale(format, amax, hasOuter ? extra.asFloat() : Expr(),
                            clips ? extra.asFloat() : Expr());
    };
    auto code = [&](uint32_t amax, uint32_t extra) {
      return chooseScale(format, asFloat(amax), asFloat(extra),
                         clips ? asFloat(extra) : 1);
    };
    // One run checks both results: a fault in either changes the mix.
    check(
        [&](Expr amax, Expr extra) {
          BlockScale scale = emit(amax, extra);
          return scale.code * 3 + canonical(scale.multiplier);
        },
        [&](uint32_t amax, uint32_t extra) {
          uint32_t scale = code(amax, extra);
          return scale * 3 +
                 canonical(multiplierOf(format, scale, asFloat(extra)));
        },
        amaxes(), scales());
  }

private:
  static constexpr int kLanes = 8;

  static void addFunction(ModuleOp module, StringRef name, int64_t lanes,
                          Emitted emitted) {
    Emitter builder(module.getLoc(), module.getContext());
    builder.setInsertionPointToEnd(module.getBody());
    Type pointer = builder.getType<LLVM::LLVMPointerType>();
    auto function = LLVM::LLVMFuncOp::create(
        builder, name,
        LLVM::LLVMFunctionType::get(builder.getType<LLVM::LLVMVoidType>(),
                                    {pointer, pointer, pointer}));
    builder.setInsertionPointToStart(function.addEntryBlock(builder));
    auto argument = [&](unsigned index) {
      return builder.wrap(function.getArgument(index));
    };
    Type words = builder.intType(32, lanes);
    Expr first = builder.load(words, argument(0));
    builder.store(emitted(first, builder.load(words, argument(1))),
                  argument(2));
    LLVM::ReturnOp::create(builder, ValueRange());
  }

  /// Lowers `arith` alone, so any other op that was emitted is a failure.
  std::unique_ptr<llvm::orc::LLJIT> compile(Emitted emitted) {
    OwningOpRef<ModuleOp> module = ModuleOp::create(UnknownLoc::get(&context));
    addFunction(*module, "scalar", 0, emitted);
    addFunction(*module, "vector", kLanes, emitted);
    PassManager passes(&context);
    passes.addPass(createArithToLLVMConversionPass());
    EXPECT_TRUE(succeeded(passes.run(*module)));

    auto llvmContext = std::make_unique<llvm::LLVMContext>();
    auto translated = translateModuleToLLVMIR(*module, *llvmContext);
    auto jit = llvm::cantFail(llvm::orc::LLJITBuilder().create());
    llvm::cantFail(
        jit->addIRModule({std::move(translated), std::move(llvmContext)}));
    return jit;
  }

  MLIRContext context{MLIRContext::Threading::DISABLED};
};

TEST_F(NumericsTest, DecodesEveryCode) {
  for (const ElementInfo &info : allElements()) {
    SCOPED_TRACE(info.name.data());
    check([&](Expr code,
              Expr) { return canonical(emitDecode(info.element, code)); },
          [&](uint32_t code, uint32_t) {
            return canonical(decode(info.element, code));
          },
          everyCode(info.element));
  }
}

TEST_F(NumericsTest, EncodesUnderBothRoundings) {
  for (const ElementInfo &info : allElements()) {
    SCOPED_TRACE(info.name.data());
    for (Rounding rounding : kRoundings)
      check(
          [&](Expr bits, Expr) {
            return emitEncode(info.element, rounding, bits.asFloat());
          },
          [&](uint32_t bits, uint32_t) {
            return encode(info.element, asFloat(bits), rounding);
          },
          floats());
  }
}

TEST_F(NumericsTest, RoundsResultsAsAPFloatDoes) {
  for (auto [element, semantics] :
       {std::pair(Element::BF16, &APFloat::BFloat()),
        {Element::FP16, &APFloat::IEEEhalf()}})
    check([&](Expr bits, Expr) { return emitRound(element, bits.asFloat()); },
          [&](uint32_t bits, uint32_t) -> uint32_t {
            APFloat value(asFloat(canonical(asFloat(bits))));
            bool inexact = false;
            value.convert(*semantics, APFloat::rmNearestTiesToEven, &inexact);
            return value.bitcastToAPInt().getZExtValue();
          },
          floats());
}

TEST_F(NumericsTest, ChoosesPowerOfTwoScales) {
  using enum ScaleRule;
  for (const ElementInfo &info : narrowElements())
    for (ScaleRule rule : {Floor, Even, RCeil, Ceil})
      checkBlockScale({info.element, Element::E8M0, 1, 32, rule}, false);
  checkBlockScale({Element::E2M1, Element::E8M0, 1, 32, RCeil, 5.0F}, false);
  checkBlockScale({Element::E2M1, Element::E8M0, 1, 32}, true);
}

TEST_F(NumericsTest, ChoosesFloatScales) {
  for (const ElementInfo &info : narrowElements())
    checkBlockScale({info.element, Element::F32, 1}, false);
  checkBlockScale({Element::INT4, Element::F32, 1}, true);
}

TEST_F(NumericsTest, ChoosesTwoLevelScales) {
  for (Element scale : {Element::E4M3, Element::F32}) {
    Format format{Element::E2M1, scale, 1, 16};
    format.outer = OuterScale::Tensor;
    checkBlockScale(format, false);
    check(
        [&](Expr bits, Expr) {
          return emitOuterScale(format, emitFiniteMagnitude(bits.asFloat()))
              .asInt();
        },
        [&](uint32_t bits, uint32_t) {
          float value = asFloat(bits);
          return canonical(chooseOuterScale(
              format, std::isfinite(value) ? std::abs(value) : 0));
        },
        floats());
  }
}

TEST_F(NumericsTest, InvertsStoredScales) {
  Format mx{Element::E4M3, Element::E8M0, 1, 32};
  check([&](Expr code,
            Expr) { return canonical(emitMultiplier(mx, code, Expr())); },
        [&](uint32_t code, uint32_t) {
          return canonical(multiplierOf(mx, code));
        },
        everyCode(Element::E8M0));
}

TEST_F(NumericsTest, QuantizesUnderComputedScales) {
  for (const ElementInfo &info : narrowElements()) {
    SCOPED_TRACE(info.name.data());
    Format format{info.element, Element::F32};
    check(
        [&](Expr value, Expr multiplier) {
          return emitQuantize(format, value.asFloat(), multiplier.asFloat());
        },
        [&](uint32_t value, uint32_t multiplier) {
          return quantize(format, asFloat(value), asFloat(multiplier));
        },
        floats(), scales());
  }
}

TEST_F(NumericsTest, AppliesZeroPoints) {
  Format format{
      .element = Element::INT8, .scale = Element::F32, .zeroPoint = true};
  check(
      [&](Expr bits, Expr multiplier) {
        Expr value = bits.asFloat();
        return emitQuantizeStored(format, value, multiplier.asFloat(),
                                  value.like(-37));
      },
      [&](uint32_t value, uint32_t multiplier) {
        return quantizeStored(format, asFloat(value), asFloat(multiplier), -37);
      },
      floats(), scales());
  check(
      [&](Expr code, Expr bits) {
        Expr scale = bits.asFloat();
        return canonical(emitDequantize(format, code, scale.like(-37), scale,
                                        scale.like(0.3F)));
      },
      [&](uint32_t code, uint32_t scale) {
        return canonical(
            dequantize(decode(Element::INT8, code), -37, asFloat(scale), 0.3F));
      },
      everyCode(Element::INT8), scales());
}

} // namespace
