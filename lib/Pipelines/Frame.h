//===- Frame.h - Runs the halves in the caller's memory -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_PIPELINES_FRAME_H
#define QUANTIR_LIB_PIPELINES_FRAME_H

#include "Stages.h"
#include "mlir/IR/IRMapping.h"

namespace quantir {

/// The blocks of memory that allocations are cut from.
enum class Arena : uint8_t {
  Prepared,  ///< What `prepare` hands to `run`.
  Scratch,   ///< What else `prepare` needs.
  Workspace, ///< What `run` needs, but for its results.
};
constexpr unsigned kNumArenas = 3;

template <typename T>
struct PerArena : std::array<T, kNumArenas> {
  T &operator[](Arena arena) { return this->at(llvm::to_underlying(arena)); }
};

/// What a function knows of one call. All values are i64 or pointers.
struct Frame {
  Exprs dims;
  Exprs arguments;
  Exprs results;
  PerArena<Expr> arenas;
  /// Of every allocation.
  int64_t alignment = 0;
};

/// What is kept of a half when it is copied into a function.
enum class Keep : uint8_t {
  Sizes,          ///< What follows from the arguments' shapes alone.
  SizesAndChecks, ///< Also the checks of that.
  Everything,
};

/// Copies the halves, and turns their allocations into views of a frame.
class FrameEmitter {
public:
  FrameEmitter(Emitter &emitter, Halves halves, Frame frame);

  mlir::LogicalResult emit(Keep ofPrepare, Keep ofRun);

  /// The bytes that were cut from an arena.
  Expr getUsedBytes(Arena arena) { return used[arena]; }
  /// The dimensions of all results.
  Exprs getResultSizes();

private:
  void bindArguments(bool check);
  mlir::LogicalResult emitHalf(mlir::func::FuncOp half, Keep keep);
  bool isKnown(mlir::Operation *op) const;
  Expr countBytes(mlir::ShapedType type, llvm::ArrayRef<Expr> shape,
                  bool check);
  Expr cut(Arena arena, Expr bytes);
  mlir::Value view(Expr address, mlir::MemRefType type,
                   llvm::ArrayRef<Expr> shape);

  Emitter &e;
  Halves halves;
  Frame frame;
  PerArena<Expr> used;
  mlir::IRMapping mapping;
};

/// The shape of `type`, which takes its dynamic sizes off the front of `dims`.
Exprs takeShape(Emitter &emitter, mlir::ShapedType type,
                llvm::ArrayRef<Expr> &dims);

} // namespace quantir

#endif // QUANTIR_LIB_PIPELINES_FRAME_H
