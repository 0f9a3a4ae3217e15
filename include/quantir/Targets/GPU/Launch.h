//===- Launch.h - Device functions and their launches ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_TARGETS_GPU_LAUNCH_H
#define QUANTIR_TARGETS_GPU_LAUNCH_H

#include "mlir/IR/SymbolTable.h"
#include "quantir/Codegen/Emitter.h"
#include "quantir/Selection/Chip.h"

namespace quantir::device {

/// The size of a workgroup where nothing calls for another.
constexpr int64_t kThreads = 256;

/// What the body of a device function sees.
struct Workgroup {
  Emitter &e;
  const Chip &chip;
  int64_t threads;
  /// Which workgroup of the launch this is, as an i64.
  Expr index;
  /// Which of its threads, as an i32.
  Expr thread;
  int64_t sharedBytes = 0;

  /// Counts through all threads of the launch, as an i64.
  Expr getGlobalThread() const { return index * threads + thread.zext(64); }
  /// Reserves shared memory. `alignment` is at most 1024.
  Expr allocate(int64_t bytes, int64_t alignment = 16);
  /// Under dependent launch, waits for the kernel before this one. A body that
  /// never calls it waits before all else.
  void awaitInputs();
  void barrier() const;
  /// The largest i32 `value` in each run of `team` threads, a power of two.
  /// Every thread of the workgroup must get here.
  Expr reduceMax(Expr value, int64_t team);
};

/// A tensor that TMA copies in boxes, the innermost dimension first. Outside
/// it, loads give zeros and stores do nothing.
struct TileMap {
  /// `PaddedNibbles` takes 16 bytes of shared memory for each 16 elements.
  enum class Unit : uint8_t { Bytes, Halves, Words, PaddedNibbles };

  Unit unit = Unit::Bytes;
  Expr base;
  /// In units, and at least 1.
  Exprs sizes;
  /// In bytes, of every dimension but the first.
  Exprs strides;
  llvm::SmallVector<int64_t> box;
  /// 0, 32, 64 or 128.
  int64_t swizzleBytes = 0;
};

/// Emits launches at the insertion point of a host function.
///
/// A body may use the host's values as they are. Constants are copied into the
/// device function, so that static sizes specialize it, and the other values
/// become its parameters.
class Launcher {
public:
  /// `symbols` are the module's, and device functions are named after `prefix`.
  Launcher(Emitter &e, mlir::SymbolTable &symbols, const Chip &chip,
           llvm::StringRef prefix)
      : e(e), symbols(symbols), chip(chip), prefix(prefix) {}

  Emitter &getEmitter() const { return e; }

  const Chip &getChip() const { return chip; }

  /// The multiprocessors of the device that runs the call, as an i64.
  Expr countProcessors();
  /// A pointer to the descriptor, which a body may give to TMA instructions.
  Expr encode(const TileMap &map);

  /// Runs `body` in any number of `workgroups`, zero included. Registers are
  /// shared out so that `residents` fit a processor; 0 leaves that open.
  void launch(const llvm::Twine &name, Expr workgroups, int64_t threads,
              llvm::function_ref<void(Workgroup &)> body,
              int64_t residents = 0);

  /// Runs `body` in a thread of its own for each i64 below `count`.
  void forEach(const llvm::Twine &name, Expr count,
               llvm::function_ref<void(Expr)> body);

private:
  Emitter &e;
  mlir::SymbolTable &symbols;
  const Chip &chip;
  std::string prefix;
};

} // namespace quantir::device

#endif // QUANTIR_TARGETS_GPU_LAUNCH_H
