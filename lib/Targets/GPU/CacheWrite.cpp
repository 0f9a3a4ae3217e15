//===- CacheWrite.cpp - Quantizes tokens into a paged cache ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "CastOutput.h"
#include "Chunks.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "quantir/Codegen/Numerics.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::device;

/// A thread's channels. They are few, since each takes a division, and a step
/// of decoding has few tokens.
constexpr int64_t kWidth = 8;

/// `multiple` divides `bytes`.
static void copyUnlessSame(Launcher &launcher, Expr from, Expr to, Expr bytes,
                           int64_t multiple) {
  constexpr int64_t kBytes = 16;
  Emitter &e = launcher.getEmitter();
  Value differs =
      LLVM::ICmpOp::create(e, LLVM::ICmpPredicate::ne, Value(from), Value(to));
  e.when(e.wrap(differs), [&] {
    launcher.forEach("copy", ceilDiv(bytes, kBytes), [&](Expr index) {
      Expr row = e.i64(0), byte = index * kBytes;
      Expr chunk = ByteRows(e, from, bytes, multiple).load(row, byte, kBytes);
      ByteRows(e, to, bytes, multiple).store(row, byte, kBytes, chunk);
    });
  });
}

Values device::generateCacheWrite(KernelBuilder &builder, Operation *base,
                                  const Vendor &vendor) {
  auto op = cast<CacheWriteOp>(base);
  Format format = getCacheFormat(op.getCache());
  ArrayRef<int64_t> shape = op.getCache().getType().getShape();
  // The heads of a token are one row.
  int64_t channels = shape[2] * shape[3];

  auto body = [&](Launcher &launcher, const StepArguments &arguments) {
    Emitter &e = launcher.getEmitter();
    auto getRows = [&](Value tensor) -> std::optional<Rows> {
      if (!tensor)
        return std::nullopt;
      return Rows(e, arguments.lookup(tensor), getElementOf(tensor),
                  e.i64(channels));
    };
    Rows values = *getRows(op.getValues());
    Rows scale = *getRows(op.getScale());
    std::optional<Rows> offset = getRows(op.getOffset());
    Expr slots = e.address(arguments.lookup(op.getSlots()));
    Expr result = e.address(arguments.output(0));
    Expr capacity = e.dim(arguments.output(0), 0) * shape[1];
    copyUnlessSame(launcher, e.address(arguments.lookup(op.getCache())), result,
                   capacity * channels, shape[1] * channels);

    int64_t perToken = llvm::divideCeilSigned(channels, kWidth);
    Expr chunks = values.matrices * perToken;
    auto write = [&](Workgroup &group) {
      Narrower narrower(group, vendor.narrowings, format);
      Expr index = min(group.getGlobalThread(), chunks - 1);
      Expr token = floorDiv(index, perToken);
      Expr column = (index - token * perToken) * kWidth;
      Expr slot = e.load(e.intType(32), slots + token * 4, 4).sext(64);
      Expr numbers =
          values.loadNumbers(token, column, kWidth) *
          emitMultiplier(format, scale.load(e.i64(0), column, kWidth), {});
      if (offset)
        numbers = numbers + offset->loadNumbers(e.i64(0), column, kWidth);
      Expr codes = narrowAny(e, narrower, format.element, numbers);
      e.when((group.getGlobalThread() < chunks) & (slot >= 0) &
                 (slot < capacity),
             [&] {
               ByteRows(e, result, e.i64(channels), channels)
                   .store(slot, column, kWidth, codes);
             });
    };
    launcher.launch("slots", ceilDiv(chunks, kThreads), kThreads, write);
  };
  return launchStep(builder, "write",
                    {op.getCache(), op.getValues(), op.getSlots(),
                     op.getScale(), op.getOffset()},
                    builder.emptyResults(), body);
}
