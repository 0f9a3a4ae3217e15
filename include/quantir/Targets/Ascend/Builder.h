//===- Builder.h - Ascend device functions and their launches -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_TARGETS_ASCEND_BUILDER_H
#define QUANTIR_TARGETS_ASCEND_BUILDER_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "quantir/Selection/KernelBuilder.h"

// A device function computes on tiles: `Expr`s of static 2-D tensor type. The
// operators of `Expr`, and so all of Codegen/Numerics.h, work on them.

namespace quantir::ascend {

/// What one core can hold, in bytes.
struct Buffers {
  int64_t l1 = 0;
  int64_t l0a = 0;
  int64_t l0b = 0;
  int64_t l0c = 0;
  int64_t ub = 0;
};

struct Spec {
  llvm::StringRef chip;
  /// The vendor's name for the part, and the suffix of its tools.
  llvm::StringRef device;
  llvm::StringRef toolSuffix;
  int64_t cubeCores;
  int64_t vectorCores;
  Buffers buffers;
  /// Whether it has FP8 and MX arithmetic, vector registers, and paths between
  /// its cube and vector units that avoid global memory.
  bool isA5;
};

const Spec &getSpec(const Chip &chip);

/// A matrix in global memory. All numbers are i64 and count `element`s, which
/// need not be the memref's own.
struct Window {
  /// The host's. `offset` starts at its aligned pointer.
  mlir::Value memref;
  mlir::Type element;
  Expr offset;
  Expr rows;
  Expr columns;
  Expr rowStride;

  /// What lies at or after (row, column), which is inside the window.
  Window from(Expr row, Expr column) const;
};

/// The window on a whole dense memref.
Window getWindow(mlir::Value memref, mlir::Type element, Expr rows,
                 Expr columns);

struct TileShape {
  int64_t rows;
  int64_t columns;

  static TileShape of(Expr tile);
  mlir::RankedTensorType typeOf(mlir::Type element) const;
};

struct LoadOptions {
  /// A scalar for what lies outside the window; undefined if null.
  Expr pad = {};
  /// Leaves the rows below the window undefined even so.
  bool padsOnlyColumns = false;
  /// Lets the next turn of the loop load while this one computes.
  bool isDoubleBuffered = false;
};

/// What the body of a device function sees. It may use the host's integers and
/// floats, and the sizes of its memrefs: they become constants or parameters.
class Core {
public:
  /// Shares the i64s below `count` among the cores, in no order. If `taken`
  /// items were shared before, the first goes to the core whose turn it is.
  void forEach(Expr count, llvm::function_ref<void(Expr)> body,
               Expr taken = {});

  /// The window's top left corner, of which at least one element must exist.
  Expr load(const Window &window, TileShape shape,
            const LoadOptions &options = {});
  /// Writes the part of `tile` that lies inside the window.
  void store(Expr tile, const Window &window);
  /// Reads one element with the scalar unit.
  Expr loadScalar(mlir::Value memref, mlir::Type element, Expr index);

  /// a[M, K] times b[K, N], or b[N, K] if `isTransposed`, on the cube unit: in
  /// i32 for i8, else in f32. Any `sums` are added, unless `isFirst` is true.
  Expr multiply(Expr a, Expr b, bool isTransposed, Expr sums = {},
                Expr isFirst = {});

  /// An undefined tile, for the `dst` of an op.
  mlir::Value empty(TileShape shape, mlir::Type element);

  Emitter &e;
  const Chip &chip;
  const Spec &spec;

private:
  friend class Launcher;
  Core(Emitter &e, const Chip &chip, mlir::func::FuncOp function,
       int64_t cores);

  mlir::Value getParameter(mlir::Value memref, mlir::Type element);
  mlir::Value view(const Window &window,
                   llvm::ArrayRef<mlir::OpFoldResult> sizes);

  mlir::func::FuncOp function;
  int64_t cores;
  /// How many of them have work.
  int64_t busyCores = 1;
  llvm::MapVector<std::pair<mlir::Value, mlir::Type>, mlir::Value> parameters;
};

/// A block of a `Cube` launch is a cube core and the two vector cores beside
/// it.
enum class Unit : uint8_t { Vector, Cube };

/// Emits launches at the insertion point of a host function.
class Launcher {
public:
  /// `symbols` are the module's, and device functions are named after `prefix`.
  Launcher(Emitter &e, mlir::SymbolTable &symbols, const Chip &chip,
           llvm::StringRef prefix)
      : e(e), chip(chip), spec(getSpec(chip)), symbols(symbols),
        prefix(prefix) {}

  /// Launches the first of `body`'s variants whose tiles fit the buffers. If
  /// none does, the last is kept, and fails verification.
  void launch(const llvm::Twine &name, Unit unit, int64_t variants,
              llvm::function_ref<void(Core &, int64_t variant)> body);
  void launch(const llvm::Twine &name, Unit unit,
              llvm::function_ref<void(Core &)> body);
  /// Whether the tiles of `body` fit the buffers, and leave `spare` bytes of
  /// the unified one. Launches nothing.
  bool fits(Unit unit, int64_t spare, llvm::function_ref<void(Core &)> body);

  Emitter &e;
  const Chip &chip;
  const Spec &spec;

private:
  Core build(const llvm::Twine &name, Unit unit,
             llvm::function_ref<void(Core &)> body);

  mlir::SymbolTable &symbols;
  std::string prefix;
};

/// `KernelBuilder::step`, for a body that launches.
llvm::SmallVector<mlir::Value>
launchStep(KernelBuilder &builder, llvm::StringRef name,
           llvm::ArrayRef<mlir::Value> inputs,
           llvm::ArrayRef<mlir::Value> outputs,
           llvm::function_ref<void(Launcher &, const StepArguments &)> body);

/// Replaces the upstream ops on tiles by the vector unit's.
void lowerArithmetic(mlir::func::FuncOp function, const Chip &chip);

/// Names the first buffer that would overflow, and by how much.
llvm::Error checkBuffers(mlir::func::FuncOp function, const Spec &spec);

} // namespace quantir::ascend

#endif // QUANTIR_TARGETS_ASCEND_BUILDER_H
