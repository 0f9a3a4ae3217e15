//===- CastOutput.h - What a quantize step writes -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_TARGETS_GPU_CASTOUTPUT_H
#define QUANTIR_LIB_TARGETS_GPU_CASTOUTPUT_H

#include "Casts.h"
#include "Traversal.h"
#include "quantir/Targets/GPU/Narrowing.h"

namespace quantir::device {

/// The scale of a chunk. What the format lacks is null.
struct ChunkScale {
  Expr code;
  Expr multiplier;
  Expr zeroPoint;
};

/// The results of a quantize step, public or staged. It is made on the host.
class CastOutput {
public:
  CastOutput(Launcher &launcher, const Cast &cast, const RowShape &shape,
             const Staged &memrefs, Expr clipRatio, Expr scratch,
             mlir::Value sum);

  /// Emits a step that reads the operands of `cast` and `inputs`, and has
  /// `scratchBytes` for its own use. It replaces the sum of a norm that it
  /// computes.
  static Staged emitStep(
      KernelBuilder &builder, const Cast &cast,
      llvm::ArrayRef<mlir::Value> inputs, int64_t scratchBytes,
      llvm::function_ref<void(const CastOutput &, const StepArguments &)> body,
      std::optional<int64_t> columns = std::nullopt);

  Element getStoredElement() const {
    return staging ? staging->stored : format.element;
  }
  /// The widest chunk that lies within one block and fills an access.
  int64_t chooseWidth() const;

  /// Launches `body`, which stores chunks of `width`, together with workgroups
  /// that zero the padding around them.
  void launch(const llvm::Twine &name, Expr workgroups, int64_t threads,
              int64_t width, llvm::function_ref<void(Workgroup &)> body,
              int64_t residents = 0) const;

  ChunkScale chooseScale(Expr amax, Expr outerScale) const;
  ChunkScale loadScale(const Spot &spot) const;
  /// Does nothing if only the staged form is wanted.
  void storeScale(const Spot &spot, Expr code) const;

  Launcher &launcher;
  Emitter &e;
  const Cast &cast;
  const Format &format;
  const Staging *staging;
  RowShape shape;
  /// The public ones, stored or computed.
  Scales scales;
  Expr scratch;
  /// The memref for the sum of a norm that the step computes, or null.
  mlir::Value sum;

private:
  friend class ChunkWriter;

  /// Stores the i32 `entry` of the plane for an element of a batch.
  void storeEntry(Expr batch, Expr row, Expr column, Expr entry) const;
  void clearRow(Expr batch, Expr row, Expr lane, int64_t width) const;

  Expr clipRatio;
  Expr values;
  Expr rowBytes;
  Expr plane;
  /// The rows of one batch of the plane.
  Expr batchRows;
  Divisor batchDivisor;
};

/// Narrows `numbers`, of which none is NaN if `isRegular`, and gives a NaN
/// `nanCode`. Only the rare chunk that needs it pays for that.
Expr narrowAny(Emitter &e, const Narrower &narrower, Element element,
               Expr numbers, Expr isRegular, int64_t nanCode);
/// The same for `numbers` of which nothing is known, with the element's NaN.
Expr narrowAny(Emitter &e, const Narrower &narrower, Element element,
               Expr numbers);

/// Quantizes and stores chunks.
class ChunkWriter {
public:
  /// Every thread of the workgroup must get here. `multiple` divides the length
  /// of a row.
  ChunkWriter(const CastOutput &output, Workgroup &group, int64_t multiple);

  struct Item {
    Spot spot;
    Expr chunk;
    ChunkScale scale;
  };
  /// Stores a `Patch::run` of chunks together.
  void write(llvm::ArrayRef<Item> run) const;

private:
  Expr encode(Expr chunk, const ChunkScale &scale) const;
  Expr encodeInF32(Expr chunk, const ChunkScale &scale) const;
  Expr restage(Expr codes, int64_t width, const ChunkScale &scale) const;
  void storeEntry(const Item &item, int64_t width) const;

  const CastOutput &output;
  Emitter &e;
  const Chip &chip;
  Element input;
  int64_t multiple;
  Narrower narrower;
  /// To the staged element, where that has 8 bits and is not the format's.
  std::optional<Narrower> recoder;
};

} // namespace quantir::device

#endif // QUANTIR_LIB_TARGETS_GPU_CASTOUTPUT_H
