//===- Method.cpp - How the cube unit computes a product ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Method.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <cmath>
#include <numeric>

using namespace mlir;
using namespace quantir;
using namespace quantir::ascend;
using llvm::Error;
using llvm::Expected;

/// An i32 holds this many products of int8s, less a zero point.
constexpr int64_t kLongestRun = 65536;

ArrayRef<CubeMode> ascend::getCubeModes() {
  using enum Element;
  static const CubeMode modes[] = {
      {"mx", {E4M3, E5M2, E2M1}, 14, /*needsA5=*/true, /*takesScales=*/true},
      {"int8", {INT8}, 12},
      {"fp8", {E4M3, E5M2}, 11, /*needsA5=*/true},
      {"bf16", {BF16}, 9},
      {"fp16", {FP16}, 8},
      {"f32", {F32}, 5},
  };
  return modes;
}

template <typename... Arguments>
static Error reject(const char *format, Arguments &&...arguments) {
  return llvm::createStringError(
      llvm::formatv(format, std::forward<Arguments>(arguments)...));
}

/// Whether widening to `wide` changes no value of `narrow`.
static bool holds(Element wide, Element narrow) {
  if (wide == narrow || wide == Element::F32)
    return true;
  unsigned bits = infoOf(narrow).bits;
  return bits < infoOf(wide).bits &&
         llvm::all_of(
             llvm::seq(1U << bits),
             [&](uint32_t code) {
               float value = decode(narrow, code);
               return std::isnan(value) ||
                      decode(wide, encode(wide, value,
                                          Rounding::NearestEven)) == value;
             });
}

int64_t Side::getWideningBlock() const {
  bool applies = format.zeroPoint || scaleUse == ScaleUse::Folded;
  return applies && scaleUse != ScaleUse::Epilogue ? format.blockColumns : 0;
}

/// Four bits times an e4m3 fit either 16-bit float.
static bool foldsExactly(const Format &format) {
  return format.scale == Element::E4M3 && format.info().bits == 4 &&
         !format.zeroPoint;
}

/// `mayRound` lets a weight be rounded to `element` once it is scaled.
static Side chooseSide(const Format &format, Element element, int64_t k,
                       bool mayRound) {
  Side side = {format};
  bool isExact = foldsExactly(format) && infoOf(element).bits >= 16;
  if (!format.scale)
    side.scaleUse = ScaleUse::Absent;
  else if (format.blockColumns == Format::kAll ||
           (k > 0 && format.blockColumns >= k))
    side.scaleUse = ScaleUse::Epilogue;
  else
    side.scaleUse = isExact || mayRound ? ScaleUse::Folded : ScaleUse::Partial;
  side.isWidened = format.element != element || format.zeroPoint;
  return side;
}

static Expected<Method> chooseScaled(ProductOp op, const CubeMode &mode) {
  Format lhs = op.getQuantizedLhs().format, rhs = op.getQuantizedRhs().format;
  for (auto [name, format] : {std::pair("lhs", lhs), std::pair("rhs", rhs)})
    if (format.scale != Element::E8M0 || format.blockColumns != kMxBlock)
      return reject("the {0} has no e8m0 scale per {1} columns", name,
                    kMxBlock);
  if (lhs.element != rhs.element ||
      !llvm::is_contained(mode.elements, lhs.element))
    return reject("the elements are {0} and {1}, but must be both e4m3, both "
                  "e5m2 or both e2m1",
                  lhs.info().name, rhs.info().name);
  int64_t k = op.getStaticK();
  auto dense = dyn_cast<ScaledMMOp>(*op);
  if (dense && dense.getK() && (ShapedType::isDynamic(k) || k % 2 != 0))
    return reject("K may be odd, but it multiplies whole bytes");

  // The vendor's mmadmxL1 overwrites its sums, so each is a run. Its loop over
  // L0A and L0B is only sound for FP8, so FP4 must fit their halves at once.
  int64_t perByte = 8 / lhs.info().bits;
  int64_t run = perByte == 2 ? 256 : 512;
  if (k > 0)
    run = std::clamp<int64_t>(llvm::bit_ceil<uint64_t>(k), 64 * perByte, run);
  return Method{&mode,
                lhs.element,
                {lhs, ScaleUse::Instruction},
                {rhs, ScaleUse::Instruction},
                run};
}

static int64_t chooseRun(const Method &method, int64_t k) {
  int64_t run = 0;
  for (const Side *side : {&method.lhs, &method.rhs})
    if (side->scaleUse == ScaleUse::Partial)
      run = std::gcd(run, side->format.blockColumns);
  // Tiles hold whole blocks of the weight, or lie inside one.
  if (int64_t block = method.rhs.getWideningBlock();
      block != 0 && (!llvm::isPowerOf2_64(block) || run % block != 0))
    run = std::gcd(run, block);
  // A K that may be empty needs the loop over runs for its zeros.
  bool mayOverflow = method.element == Element::INT8 && k > kLongestRun;
  if ((k <= 0 || mayOverflow) && (run == 0 || run > kLongestRun))
    run = std::gcd(run, kLongestRun);
  return run;
}

Expected<Method> ascend::chooseMethod(ProductOp op, const CubeMode &mode) {
  if (mode.takesScales)
    return chooseScaled(op, mode);
  Format lhs = op.getQuantizedLhs().format, rhs = op.getQuantizedRhs().format;
  const Element *element = llvm::find_if(mode.elements, [&](Element wide) {
    return holds(wide, lhs.element) && holds(wide, rhs.element);
  });
  if (element == mode.elements.end()) {
    Element wide = mode.elements.front();
    bool blamesLhs = !holds(wide, lhs.element);
    return reject("the {0} elements are {1}, which {2} cannot hold",
                  blamesLhs ? "lhs" : "rhs",
                  (blamesLhs ? lhs : rhs).info().name, infoOf(wide).name);
  }

  // Only bf16 has the range for any scaled weight.
  bool mayRound = lhs.element == Element::BF16 && *element == Element::BF16;
  int64_t k = op.getStaticK();
  Method method = {&mode, *element, chooseSide(lhs, *element, k, false),
                   chooseSide(rhs, *element, k, mayRound)};
  for (const Side *side : {&method.lhs, &method.rhs})
    if (side->scaleUse == ScaleUse::Partial && foldsExactly(side->format))
      return reject("each block's sums would pass through the vector unit, "
                    "where 16-bit elements can hold the e4m3 scales");
  method.run = chooseRun(method, k);
  if (infoOf(*element).bits >= 16 || (!lhs.zeroPoint && !rhs.zeroPoint))
    return method;

  if (rhs.zeroPoint || *element != Element::INT8)
    return reject("the {0} has a zero point, but must have none",
                  rhs.zeroPoint ? "rhs" : "lhs");
  if (method.run != 0)
    return reject("the lhs has a zero point, so one scale must cover a whole "
                  "row of each side, and K must be static and at most {0}",
                  kLongestRun);
  method.sumsRows = true;
  method.lhs.format.zeroPoint = false;
  method.lhs.isWidened = lhs.element != *element;
  return method;
}

Fit Method::describe() const {
  SmallVector<std::string> emulations;
  auto note = [&](const Twine &text) {
    if (!llvm::is_contained(emulations, text.str()))
      emulations.push_back(text.str());
  };
  for (const Side *side : {&lhs, &rhs}) {
    const Format &format = side->format;
    if (side->isWidened)
      note(format.info().name + " widened to " + infoOf(element).name);
    if (side->scaleUse == ScaleUse::Folded)
      note(infoOf(*format.scale).name + " scales folded in");
    if (side->scaleUse == ScaleUse::Partial && format.scale != Element::F32)
      note(infoOf(*format.scale).name + " scales on partial sums");
  }
  std::string instruction =
      ((mode->takesScales ? "mmadmxL1 of " : "mmadL1 of ") +
       Twine(infoOf(element).name))
          .str();
  return emulations.empty() ? Fit::native(instruction)
                            : Fit::emulated(instruction + " with " +
                                            llvm::join(emulations, ", "));
}
