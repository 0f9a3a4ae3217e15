//===- Amax.cpp - The largest magnitude in a tensor -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Amax.h"

#include "Casts.h"
#include "Chunks.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::device;

/// The elements that a thread loads at once.
constexpr int64_t kAtOnce = 32;

Expr device::countSearchers(const DenseRows &input) {
  return min(
      ceilDiv(max(input.getCount() * input.columns, 1), kAtOnce * kLargeTeam),
      kPartials);
}

void device::storePartial(Workgroup &group, Expr amax, Expr partials) {
  amax = group.reduceMax(amax, group.threads);
  group.e.when(eq(group.thread, 0), [&] {
    storeCode(group.e, Element::F32, partials, group.index, amax);
  });
}

void device::searchTensor(Launcher &launcher, StringRef name,
                          const DenseRows &input, bool isFinite, Expr partials,
                          Expr unless) {
  Emitter &e = launcher.getEmitter();
  int64_t size = infoOf(input.element).bits / 8;
  Expr total = input.getCount() * input.columns;
  auto body = [&](Workgroup &group) {
    auto search = [&](Expr first, Expr end, int64_t elements, Expr amax) {
      return e.loop(
          first + group.getGlobalThread() * elements, end,
          kPartials * kLargeTeam * elements, {amax},
          [&](Expr index, ArrayRef<Expr> largest) -> Exprs {
            Expr chunk = loadUnits(
                e, elements * size, std::min<int64_t>(elements * size, 16),
                [&](int64_t byte) { return input.base + index * size + byte; });
            return {
                max(largest[0], findAmax(e, input.element, chunk, isFinite))};
          })[0];
    };
    Expr count =
        unless ? select(e.load(e.floatType(), unless, 4) > 0, e.i64(0), total)
               : total;
    Expr whole = count & -kAtOnce;
    Expr amax = search(e.i64(0), whole, kAtOnce, e.i32(0));
    storePartial(group, search(whole, count, 1, amax), partials);
  };
  launcher.launch(name, countSearchers(input), kLargeTeam, body);
}

void device::finishAmax(Launcher &launcher, Expr partials, Expr count,
                        Expr result) {
  Emitter &e = launcher.getEmitter();
  launcher.launch("finish", e.i64(1), kThreads, [&](Workgroup &group) {
    auto visit = [&](Expr index, ArrayRef<Expr> largest) -> Exprs {
      return {max(largest[0], loadCode(e, Element::F32, partials, index))};
    };
    Expr amax =
        e.loop(group.thread.zext(64), count, kThreads, {e.i32(0)}, visit)[0];
    storePartial(group, amax, result);
  });
}

Values device::generateAmax(KernelBuilder &builder, Operation *base,
                            const Vendor &) {
  auto op = cast<AmaxOp>(base);
  Values outputs = builder.emptyResults();
  Emitter host(builder.getLoc(), builder);
  outputs.push_back(builder.emptyBytes(host.i64(kPartials * 4)));
  auto body = [&](Launcher &launcher, const StepArguments &arguments) {
    Emitter &e = launcher.getEmitter();
    DenseRows input(e, arguments.lookup(op.getInput()));
    Expr partials = e.address(arguments.output(1));
    searchTensor(launcher, "search", input, op.getFinite(), partials,
                 e.address(arguments.lookup(op.getUnless())));
    finishAmax(launcher, partials, countSearchers(input),
               e.address(arguments.output(0)));
  };
  return {launchStep(builder, "amax", {op.getInput(), op.getUnless()}, outputs,
                     body)[0]};
}
