//===- TensorMemoryDescriptors.cpp - tcgen05's descriptors ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "TensorMemory.h"

#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace quantir::sim;
using namespace quantir::sim::nvidia;

namespace {
struct Fields {
  const Thread &thread;
  const char *descriptor;
  uint64_t bits;

  unsigned get(unsigned first, unsigned count = 1) const {
    return bits >> first & maskTrailingOnes<uint64_t>(count);
  }
  void require(bool condition, const Twine &problem) const {
    if (!condition)
      thread.fault(formatv("the {0} descriptor {1:x} of '{2}' ", descriptor,
                           bits, thread.getSite().name) +
                   problem);
  }
  void requireZero(uint64_t mask) const {
    require(!(bits & mask),
            "sets the reserved bit " + Twine(countr_zero(bits & mask)));
  }
};
} // namespace

SharedMatrix nvidia::decodeSharedDescriptor(const Thread &thread,
                                            uint64_t bits) {
  Fields fields{thread, "shared-memory", bits};
  fields.require(fields.get(46, 3) == 1, "must have 1 in bits 46 to 48");
  fields.requireZero(0x1FF0'0000'C000'C000);
  unsigned mode = fields.get(61, 3);
  fields.require(!mode || !fields.get(49, 3),
                 "offsets its swizzle, which has no model");
  fields.require(mode % 2 == 0, "has the swizzle mode " + Twine(mode) +
                                    ", which is illegal or has no model");
  return {.start = fields.get(0, 14) << 4,
          .leadingBytes = fields.get(16, 14) << 4,
          .strideBytes = fields.get(32, 14) << 4,
          .swizzleBytes = mode ? 256U >> (mode / 2) : 0};
}

/// By their codes.
static ArrayRef<std::optional<Element>> getElements(MMAKind kind) {
  using enum Element;
  using Code = std::optional<Element>;
  static constexpr Code kHalves[] = {F16, BF16}, kIntegers[] = {U8, S8},
                        kBytes[] = {E4M3, E5M2, {}, {}, {}, E2M1},
                        kNibbles[] = {{}, E2M1};
  // In the order of `MMAKind`.
  static constexpr ArrayRef<Code> kKinds[] = {
      kHalves, {}, kBytes, kIntegers, kBytes, kNibbles, kNibbles};
  return kKinds[unsigned(kind)];
}

static MMADescriptor::Operand decodeOperand(const Fields &fields, MMAKind kind,
                                            unsigned blocks, bool isB) {
  const char *name = isB ? "B" : "A";
  ArrayRef<std::optional<Element>> elements = getElements(kind);
  unsigned code = fields.get(isB ? 10 : 7, 3);
  fields.require(code < elements.size() && elements[code],
                 Twine("gives ") + name + " the type " + Twine(code) +
                     ", which is illegal or has no model");
  MMADescriptor::Operand operand = {
      .element = *elements[code],
      .isNegated = fields.get(13 + isB) != 0,
      .isTransposed = fields.get(15 + isB) != 0,
      .scaleByte = kind >= MMAKind::MXF8F6F4 ? fields.get(isB ? 4 : 29, 2) : 0};
  fields.require(!operand.isTransposed || operand.element != Element::E2M1,
                 Twine("transposes the 4-bit operand ") + name);
  fields.require(operand.scaleByte % blocks == 0,
                 "takes " + Twine(blocks) + " scales of " + name +
                     " from byte " + Twine(operand.scaleByte));
  return operand;
}

MMADescriptor MMADescriptor::decode(const Thread &thread, MMAKind kind,
                                    unsigned blocks, uint32_t bits) {
  Fields fields{thread, "instruction", bits};
  bool isScaled = kind >= MMAKind::MXF8F6F4, isInteger = kind == MMAKind::I8;
  // What only sparse or weight-stationary forms use counts as reserved.
  fields.requireZero(isScaled    ? 0x8700'004F
                     : isInteger ? 0xE080'6047
                                 : 0xE080'004F);
  MMADescriptor result = {
      .m = fields.get(24, 5) << 4,
      .n = fields.get(17, 6) << 3,
      .k = kind == MMAKind::F16 ? 16U : (kind >= MMAKind::MXF4 ? 64U : 32U),
      .a = decodeOperand(fields, kind, blocks, /*isB=*/false),
      .b = decodeOperand(fields, kind, blocks, /*isB=*/true),
      .scale = std::nullopt,
      .saturates = fields.get(3) != 0};

  if (isScaled) {
    result.scale = fields.get(23) ? Element::E8M0 : Element::E4M3;
    fields.require(fields.get(23) || blocks == 4,
                   "has ue4m3 scales, which need blocks of 16");
  } else {
    fields.require(fields.get(4, 2) == (isInteger ? 2 : 1),
                   "gives D the type " + Twine(fields.get(4, 2)) +
                       ", which is illegal or has no model");
  }
  fields.require(kind != MMAKind::F16 || result.a.element == result.b.element,
                 "mixes f16 and bf16");
  fields.require(result.m == 128 || (result.m == 64 && !isScaled),
                 "has the illegal M = " + Twine(result.m));
  bool stepsBy16 =
      (isInteger && result.n > 32) || (result.b.isTransposed && result.k == 32);
  fields.require(result.n && result.n <= 256 && !(stepsBy16 && result.n % 16),
                 "has the illegal N = " + Twine(result.n));
  return result;
}
