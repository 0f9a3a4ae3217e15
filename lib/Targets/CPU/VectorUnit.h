//===- VectorUnit.h - What a CPU's vectors can do -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_TARGETS_CPU_VECTORUNIT_H
#define QUANTIR_LIB_TARGETS_CPU_VECTORUNIT_H

#include "quantir/Codegen/Emitter.h"
#include "quantir/Numerics/Element.h"
#include "quantir/Selection/Chip.h"

namespace quantir::cpu {

constexpr int64_t kLineBytes = 64;

struct VectorUnit {
  /// The chip feature that it needs; empty for the portable unit.
  llvm::StringRef feature;
  /// 32-bit lanes in a register.
  int64_t lanes;
  /// The registers that a tile may fill with sums.
  int64_t accumulators;
  /// How much of the L1 cache widened weights may take.
  int64_t bufferBytes;
  /// The intrinsics that look up 16 bytes, and `lanes` floats, in a register.
  llvm::StringRef byteLookup = "";
  llvm::StringRef floatLookup = "";
  /// Whether it converts to and from f16.
  bool convertsHalf = false;
};

inline constexpr VectorUnit kAVX512 = {"avx512vnni",
                                       16,
                                       24,
                                       32768,
                                       "llvm.x86.avx512.pshuf.b.512",
                                       "llvm.x86.avx512.permvar.sf.512",
                                       true};
inline constexpr VectorUnit kAVX2 = {
    "avx2", 8, 12, 16384, "llvm.x86.avx2.pshuf.b", "llvm.x86.avx2.permps",
    true};
inline constexpr VectorUnit kPortable = {"", 4, 12, 16384};

inline const VectorUnit &getWidestUnit(const Chip &chip) {
  for (const VectorUnit *unit : {&kAVX512, &kAVX2})
    if (chip.has(unit->feature))
      return *unit;
  return kPortable;
}

} // namespace quantir::cpu

#endif // QUANTIR_LIB_TARGETS_CPU_VECTORUNIT_H
