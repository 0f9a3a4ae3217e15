//===- Casts.h - Kernels into and out of a format -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_TARGETS_GPU_CASTS_H
#define QUANTIR_LIB_TARGETS_GPU_CASTS_H

#include "Kernels.h"
#include "quantir/Targets/GPU/Staging.h"

namespace quantir::device {

/// Whom a kernel quantizes for.
struct CastTarget {
  const Vendor &vendor;
  /// The form that a product reads, or null for the public one.
  const Staging *staging = nullptr;
  bool isBatched = false;
};

/// What the op being generated asks of its quantize step.
struct Cast {
  /// The floats, or a tensor of their rows and type.
  mlir::Value input;
  /// The format and the scales that are not computed. It has no values.
  Quantized stored;
  mlir::Value clipRatio;
  CastTarget target;
  /// The norm or activation that the step computes of `input`, or null.
  mlir::Operation *producer = nullptr;

  bool computesScale() const { return stored.format.scale && !stored.scale; }
  bool computesOuterScale() const {
    return stored.format.outer != OuterScale::None && !stored.outerScale;
  }
};

// Without a staging these give the public results, as `values` and `rest`.
Staged emitQuantizeStep(KernelBuilder &builder, const Cast &cast);
Staged generateQuantize(KernelBuilder &builder, mlir::Operation *op,
                        const CastTarget &target);
Staged generateKronecker(KernelBuilder &builder, mlir::Operation *op,
                         const CastTarget &target);
Staged generatePlainKronecker(KernelBuilder &builder, mlir::Operation *op,
                              const CastTarget &target);

Fit fitKronecker(mlir::Operation *op, const Chip &chip, const Vendor &vendor);

Values generateDequantize(KernelBuilder &builder, mlir::Operation *op,
                          const Vendor &vendor);
Values generateQuantizeBoth(KernelBuilder &builder, mlir::Operation *base,
                            const Vendor &vendor);
Values generateAmax(KernelBuilder &builder, mlir::Operation *base,
                    const Vendor &vendor);
/// A `quant.rms_norm` or `quant.swiglu` that no cast takes in.
Values generateFloats(KernelBuilder &builder, mlir::Operation *op,
                      const Vendor &vendor);
Values generateCacheWrite(KernelBuilder &builder, mlir::Operation *base,
                          const Vendor &vendor);
Values generateAttention(KernelBuilder &builder, mlir::Operation *base,
                         const Vendor &vendor);

/// The first `count` elements of `chunk` as f32s.
Expr decodeChunk(Emitter &e, const Vendor &vendor, const Chip &chip,
                 Element element, Expr chunk, int64_t count);

void addCastKernels(KernelRegistry &registry, const Vendor &vendor);

/// Has the kernel that quantizes `operand` write it as `target` says, if there
/// is one that can. `k` may be dynamic.
std::optional<Staged> stageInProducer(KernelBuilder &builder,
                                      const Quantized &operand, int64_t k,
                                      const CastTarget &target);

} // namespace quantir::device

#endif // QUANTIR_LIB_TARGETS_GPU_CASTS_H
