//===- CacheWrite.cpp - Keys and values into a paged cache ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Kernels.h"
#include "Tiles.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "quantir/Codegen/Tensors.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::ascend;

constexpr int64_t kMostLanes = 2048;

static void copyBytes(Launcher &launcher, Value from, Value to, Expr size) {
  constexpr TileShape kTile = {1, 32768};
  Emitter &e = launcher.e;
  launcher.launch("copy", Unit::Vector, [&](Core &core) {
    core.forEach(ceilDiv(size, kTile.columns), [&](Expr index) {
      auto locate = [&](Value memref) {
        return getWindow(memref, e.getI8Type(), e.i64(1), size)
            .from(e.i64(0), index * kTile.columns);
      };
      core.store(core.load(locate(from), kTile, {.isDoubleBuffered = true}),
                 locate(to));
    });
  });
}

/// The cache has a row of `width` channels for each of its `slots`.
static void writeSlots(Core &core, CacheWriteOp op,
                       const StepArguments &arguments, Expr slots, Expr width) {
  Emitter &e = core.e;
  Expr zero = e.i64(0), one = e.i64(1);
  TileShape tile = {
      1,
      std::min<int64_t>(llvm::alignTo(*width.getConstant(), 32), kMostLanes)};
  // Each slot has one owner, so tokens that share it do not race. An odd number
  // of owners spreads the same place in different pages.
  int64_t owners = core.spec.vectorCores - 1;
  core.forEach(ceilDiv(width, tile.columns) * owners, [&](Expr index) {
    Expr column = index / owners * tile.columns;
    auto locate = [&](Value memref, Expr row) -> Window {
      return {memref,
              {},
              row * width + column,
              one,
              getRemainder(width, column, tile.columns),
              width};
    };
    auto read = [&](Value tensor, Expr row) {
      return loadNumbers(core, getElementOf(tensor),
                         locate(arguments.lookup(tensor), row), tile);
    };
    Expr multipliers = 1.0 / read(op.getScale(), zero);
    Expr offsets = op.getOffset() ? read(op.getOffset(), zero) : Expr();
    Value table = arguments.lookup(op.getSlots());
    e.repeat(e.dim(table, 0), [&](Expr token) {
      Expr slot = core.loadScalar(table, e.getI32Type(), token).sext(64);
      Expr isOwn = eq(slot % owners, index % owners);
      e.when((slot >= 0) & (slot < slots) & isOwn, [&] {
        Expr numbers = read(op.getValues(), token) * multipliers;
        storeNumbers(core, getCacheFormat(op.getCache()),
                     offsets ? numbers + offsets : numbers,
                     locate(arguments.output(0), slot), /*finite=*/false);
      });
    });
  });
}

Values ascend::generateCacheWrite(KernelBuilder &builder, Operation *op) {
  auto write = cast<CacheWriteOp>(op);
  auto body = [&](Launcher &launcher, const StepArguments &arguments) {
    Emitter &e = launcher.e;
    Value cache = arguments.lookup(write.getCache());
    Value result = arguments.output(0);
    Expr slots = e.dim(cache, 0) * e.dim(cache, 1);
    Expr width = e.dim(cache, 2) * e.dim(cache, 3);
    auto getAddress = [&](Value memref) {
      return e.size(memref::ExtractAlignedPointerAsIndexOp::create(e, memref)
                        .getResult());
    };
    Expr source = getAddress(cache);
    e.when(ne(source, getAddress(result)),
           [&] { copyBytes(launcher, cache, result, slots * width); });
    launcher.launch("slots", Unit::Vector, [&](Core &core) {
      writeSlots(core, write, arguments, slots, width);
    });
  };
  return launchStep(builder, "write", Values(op->getOperands()),
                    builder.emptyResults(), body);
}
