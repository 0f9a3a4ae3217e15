//===- MatrixInstruction.h - One record per instruction -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_TARGETS_GPU_MATRIXINSTRUCTION_H
#define QUANTIR_TARGETS_GPU_MATRIXINSTRUCTION_H

#include "quantir/Targets/GPU/Layouts.h"
#include "quantir/Targets/GPU/Widening.h"

namespace quantir::device {

struct MainLoop;

/// A lane's share of one operand.
struct Fragment {
  Element element;
  /// A vector of i32, with the elements packed.
  Expr values;
  /// An i32 with the block scales that the instruction applies, in the order of
  /// their layout from byte `firstScale` on. Null for scales of 1.
  Expr scales = {};
  int64_t firstScale = 0;
};

/// result[m, n] += sum over k of a[m, k] * b[n, k].
///
/// Either operand may be the weight. For one element, `a` and `b` must spread a
/// row's K over lanes and values alike, so that one order of weights serves
/// both.
struct MatrixInstruction {
  /// One element that the instruction takes on a side.
  struct Operand {
    Element element;
    /// Over [m, k] or [n, k], for one wave. Empty if it never is in registers.
    FragmentLayout layout = {};
    /// Over [m, k / scaleBlock] or [n, k / scaleBlock].
    FragmentLayout scaleLayout = {};
    /// For a 4-bit element that takes a byte of a register.
    std::optional<Widening> spread = std::nullopt;
    /// What rows in global memory must start at and be a multiple of, in bytes.
    int64_t rowAlignment = 16;
    /// Whether a 4-bit element takes a byte of shared memory.
    bool isPadded = false;

    int64_t getRegisterBits() const {
      return spread ? 8 : infoOf(element).bits;
    }
  };
  enum class Accumulator : uint8_t {
    I32,
    F32,
    /// An f32 that keeps 13 fraction bits of a sum.
    Narrow,
  };

  /// The name of the kernel that is built on it.
  llvm::StringRef kernel;
  /// As the vendor spells it.
  llvm::StringRef mnemonic;
  llvm::SmallVector<llvm::StringRef> chips;
  /// 8 to 15. Of the instructions that can run a product, the highest does.
  int priority;
  const MainLoop *loop;

  /// Where m and n are free, they are those of the layouts.
  int64_t m;
  int64_t n;
  int64_t k;
  /// An element that is in neither list becomes the first that holds it.
  llvm::SmallVector<Operand, 0> a;
  llvm::SmallVector<Operand, 0> b;
  /// The 8-bit type of the block scales that it applies, if any, and how much
  /// of k each covers.
  std::optional<Element> scale = std::nullopt;
  int64_t scaleBlock = 0;
  /// Whether it also serves products that have no such scales.
  bool isFastestUnscaled = false;
  Accumulator accumulator;
  FragmentLayout result = {};

  /// Returns the vector `sums` with the product added. Only instructions that
  /// one wave runs on registers have it.
  std::function<Expr(Emitter &, Fragment a, Fragment b, Expr sums)> emit = {};

  const Operand &getOperand(bool isA, Element element) const;
};

} // namespace quantir::device

#endif // QUANTIR_TARGETS_GPU_MATRIXINSTRUCTION_H
