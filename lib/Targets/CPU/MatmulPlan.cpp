//===- MatmulPlan.cpp - The packed layouts of a product -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "MatmulPlan.h"

#include <numeric>

using namespace quantir;
using namespace quantir::cpu;

static int64_t getPassSteps(const Dot &dot) { return dot.isFloat() ? 4 : 2; }

/// The most steps, in whole passes, that one segment may take.
static int64_t getMostSteps(const Dot &dot, const Format &input,
                            const Format &weight) {
  int64_t steps = dot.unit.bufferBytes / kPanelRowBytes;
  if (!dot.finish)
    return steps;
  // The input is padded with its zero point, which may be any i8.
  const IntegerView &a =
      *getIntegerView(input.zeroPoint ? Element::INT8 : input.element);
  const IntegerView &w = *getIntegerView(weight.element);
  int64_t largestPair = 2 * -a.lowest * (w.largest - w.lowest);
  return std::min<int64_t>(
      steps, llvm::alignDown(INT16_MAX / largestPair, getPassSteps(dot)));
}

std::string MatmulPlan::whyNot(const Dot &dot, const Format &input,
                               const Format &weight) {
  if (dot.isFloat())
    return "";
  for (Element element : {input.element, weight.element})
    if (!getIntegerView(element))
      return ("needs int8, int4, e2m1 or e1m2 on both sides, not " +
              infoOf(element).name)
          .str();
  if (getMostSteps(dot, input, weight) == 0)
    return ("its 16-bit sums would saturate on " + input.info().name + " by " +
            weight.info().name)
        .str();
  return "";
}

/// The longest even segment of at most `most` elements that no block ends in.
static int64_t chooseSegmentLength(const Format &input, const Format &weight,
                                   int64_t k, int64_t most) {
  // kAll is 0, which gcd ignores.
  if (int64_t block = std::gcd(input.blockColumns, weight.blockColumns)) {
    int64_t length = std::min(block, most);
    while (block % length != 0)
      length -= 2;
    return length;
  }
  // The last segment is padded, so keep them short, or else equal.
  if (k <= 0)
    return std::min<int64_t>(most, 128);
  int64_t even = llvm::divideCeilSigned(k, llvm::divideCeilSigned(k, most));
  int64_t grain = std::gcd(most, 64);
  return llvm::divideCeilSigned(even, grain) * grain;
}

/// Takes `bytes` from the end of a layout of `size` bytes, if `needed`.
static Field append(int64_t &size, bool needed, int64_t bytes) {
  return needed ? Field(std::exchange(size, size + bytes)) : std::nullopt;
}

MatmulPlan::MatmulPlan(const Dot &dot, const Format &input,
                       const Format &weight, int64_t k, bool isGrouped)
    : dot(dot), input(input), weight(weight), isGrouped(isGrouped),
      weightValues(dot.unit, weight.element),
      weightScales(dot.unit, weight.scale.value_or(Element::F32)),
      weightOffset(dot.depth == 4 ? -getIntegerView(weight.element)->lowest
                                  : 0),
      sliceSteps(weight.info().bits == 4 ? 2 : 1),
      passSteps(getPassSteps(dot)) {
  int64_t pass = passSteps * dot.depth;
  segmentLength = chooseSegmentLength(
      input, weight, k, getMostSteps(dot, input, weight) * dot.depth);
  segmentSteps = llvm::divideCeilSigned(segmentLength, pass) * passSteps;
  // LLVM turns a loop of two or three passes into spills.
  if (segmentSteps <= 3 * passSteps)
    passSteps = segmentSteps;
  chunkSegments = dot.unit.bufferBytes / kPanelRowBytes / segmentSteps;

  // Floats have their zero points taken off; integers have the sums corrected.
  bool correctsInput = input.zeroPoint && !dot.isFloat();
  bool correctsWeight = weight.zeroPoint && !dot.isFloat();

  unitBytes = sliceSteps * dot.depth * weight.info().bits / 8;
  weightSegmentBytes = segmentSteps / sliceSteps * unitBytes * kPanelColumns;
  weightScale = append(weightSegmentBytes, variesAlongK(weight),
                       rowBytes(weightScales.element, kPanelColumns));
  weightZeroPoint = append(weightSegmentBytes, weight.zeroPoint, kPanelColumns);
  weightSum = append(weightSegmentBytes, correctsInput, kPanelRowBytes);

  inputScale = append(fieldsBytes, variesAlongK(input), 4);
  inputStart = append(fieldsBytes, weightOffset != 0, 4);
  inputSum = append(fieldsBytes, correctsWeight, 4);
  inputZeroPoint = append(fieldsBytes, correctsInput, 4);
  recordBytes = chunkSegments * (4 * segmentSteps + fieldsBytes);
}
