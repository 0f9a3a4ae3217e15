//===- CacheWrite.cpp - Into the paged cache ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Generators.h"
#include "Matrix.h"
#include "Threads.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "quantir/Codegen/Numerics.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::cpu;

/// A library's caller may pass the same memory for both.
static void copyUnlessSame(Threads &threads, Expr source,
                           const Matrix &target) {
  Emitter &e = target.e;
  Value differ =
      LLVM::ICmpOp::create(e, LLVM::ICmpPredicate::ne, source, target.base);
  e.when(e.wrap(differ), [&] {
    threads.forRanges(target.getCount() * target.columns, e.i64(1),
                      [&](Expr begin, Expr end) {
                        Expr to = target.base + begin, from = source + begin;
                        LLVM::MemcpyOp::create(e, to, from, end - begin,
                                               /*isVolatile=*/false);
                      });
  });
}

static void emitCacheWrite(Emitter &e, Threads &threads, const VectorUnit &unit,
                           CacheWriteOp op, const StepArguments &arguments) {
  Format format = getCacheFormat(op.getCache());
  Matrix cache(e, unit, format.element, arguments.output(0), Expr());
  Matrix values(e, unit, arguments.lookup(op.getValues()));
  Matrix scale(e, unit, arguments.lookup(op.getScale()));
  std::optional<Matrix> offset =
      getMatrix(e, unit, arguments.lookup(op.getOffset()));
  Expr slots = e.address(arguments.lookup(op.getSlots()));
  Expr heads = cache.height, tokens = values.matrices;
  int64_t depth = *cache.columns.getConstant(), lanes = unit.lanes;

  auto forEachChannel = [&](function_ref<void(Expr, Expr)> body) {
    forEachVector(e, e.i64(0), e.i64(depth), lanes, depth, {},
                  [&](Expr at, Expr count, ArrayRef<Expr>) {
                    body(at, count);
                    return Exprs();
                  });
  };

  copyUnlessSame(threads, e.address(arguments.lookup(op.getCache())), cache);
  // One thread has all of a head, so of two tokens in a slot the later wins.
  threads.forEach(heads, tokens * depth, [&](Expr head) {
    Expr multipliers = e.stack(4 * (depth + lanes));
    forEachChannel([&](Expr at, Expr count) {
      e.store(emitMultiplier(format, scale.loadCodes(head, at, lanes, count),
                             Expr()),
              multipliers + at * 4);
    });
    e.repeat(tokens, [&](Expr token) {
      Expr slot = e.load(e.intType(32), slots + token * 4, 4).sext(64);
      e.when((slot >= 0) & (slot < cache.matrices), [&] {
        forEachChannel([&](Expr at, Expr count) {
          Expr floats =
              values.loadFloats(token * heads + head, at, lanes, count);
          Expr multiplier = e.load(e.floatType(lanes), multipliers + at * 4);
          Expr codes = emitQuantizeStored(
              format, floats, multiplier,
              offset ? offset->loadFloats(head, at, lanes, count) : Expr());
          cache.storeCodes(codes, slot * heads + head, at, count);
        });
      });
    });
  });
}

Results cpu::generateCacheWrite(KernelBuilder &builder, CacheWriteOp op) {
  return builder.step(
      "write",
      {op.getCache(), op.getValues(), op.getSlots(), op.getScale(),
       op.getOffset()},
      builder.emptyResults(), [&](Emitter &e, const StepArguments &arguments) {
        Threads threads(e, builder.getSymbols());
        emitCacheWrite(e, threads, getWidestUnit(builder.getChip()), op,
                       arguments);
      });
}
