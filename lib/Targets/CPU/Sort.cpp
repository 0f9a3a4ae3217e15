//===- Sort.cpp - Pairs in the order of their experts ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Generators.h"
#include "quantir/Codegen/Tensors.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::cpu;

/// A counting sort. It is too little work for threads.
static void emitSort(Emitter &e, Value idsMemref,
                     const StepArguments &arguments) {
  Expr ids = e.address(idsMemref), k = e.dim(idsMemref, 1);
  Expr pairs = e.dim(idsMemref, 0) * k;
  Expr numExperts = e.dim(arguments.output(0), 0);
  Expr counts = e.address(arguments.output(0));
  Expr tokens = e.address(arguments.output(1));
  Expr experts = e.address(arguments.output(2));
  Expr rows = e.address(arguments.output(3));
  Expr nextRows = e.stack(4 * *numExperts.getConstant());

  auto get = [&](Expr array, Expr index) {
    return e.load(e.intType(32), array + index * 4, 4).sext(64);
  };
  auto set = [&](Expr array, Expr index, Expr value) {
    e.store(value.sext(32), array + index * 4, 4);
  };
  auto forEachRouted = [&](function_ref<void(Expr pair, Expr id)> body) {
    e.repeat(pairs, [&](Expr pair) {
      Expr id = get(ids, pair);
      e.when((id >= 0) & (id < numExperts), [&] { body(pair, id); });
    });
  };

  e.repeat(numExperts, [&](Expr id) { set(counts, id, e.i64(0)); });
  forEachRouted([&](Expr, Expr id) { set(counts, id, get(counts, id) + 1); });
  e.loop(e.i64(0), numExperts, 1, {e.i64(0)},
         [&](Expr id, ArrayRef<Expr> before) -> Exprs {
           set(nextRows, id, before[0]);
           return {before[0] + get(counts, id)};
         });

  e.repeat(pairs, [&](Expr index) {
    for (Expr array : {tokens, experts, rows})
      set(array, index, e.i64(-1));
  });
  forEachRouted([&](Expr pair, Expr id) {
    Expr row = get(nextRows, id);
    set(nextRows, id, row + 1);
    set(tokens, row, pair / k);
    set(experts, row, id);
    set(rows, pair, row);
  });
}

Results cpu::generateSort(KernelBuilder &builder, SortByExpertOp op) {
  return builder.step("sort", op.getIds(), builder.emptyResults(),
                      [&](Emitter &e, const StepArguments &arguments) {
                        emitSort(e, arguments.lookup(op.getIds()), arguments);
                      });
}
