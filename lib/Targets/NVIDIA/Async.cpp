//===- Async.cpp - mbarriers, TMA and warps with roles --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Async.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace quantir::device::nvidia {

constexpr int64_t kAllLanes = -1;
constexpr int64_t kBarrierBytes = 8;

static void call(Emitter &e, const Twine &name, ArrayRef<Expr> operands = {}) {
  e.intrinsic(("llvm.nvvm." + name).str(), Type(), operands);
}

//===----------------------------------------------------------------------===//
// Warps
//===----------------------------------------------------------------------===//

Expr getWarp(const Workgroup &group) {
  Emitter &e = group.e;
  Expr warp = e.intrinsic(
      "llvm.nvvm.shfl.sync.idx.i32", e.getI32Type(),
      {e.i32(kAllLanes), group.thread / kWarp, e.i32(0), e.i32(kWarp - 1)});
  // The mask gives LLVM back the range that the shuffle hides.
  return warp & (llvm::bit_ceil<uint32_t>(group.threads / kWarp) - 1);
}

void inOneLane(Emitter &e, function_ref<void()> body) {
  auto type = LLVM::LLVMStructType::getLiteral(e.getContext(),
                                               {e.getI32Type(), e.getI1Type()});
  Value election =
      e.intrinsic("llvm.nvvm.elect.sync", type, {e.i32(kAllLanes)});
  e.when(e.wrap(LLVM::ExtractValueOp::create(e, election, 1)), body);
}

void syncWarp(Emitter &e) { call(e, "bar.warp.sync", {e.i32(kAllLanes)}); }

void syncThreads(Emitter &e, Expr barrier, int64_t threads) {
  call(e, "barrier.cta.sync.aligned.count", {barrier, e.i32(threads)});
}

void shrinkRegisters(Emitter &e, int64_t count) {
  call(e, "setmaxnreg.dec.sync.aligned.u32", {e.i32(count)});
}

void growRegisters(Emitter &e, int64_t count) {
  call(e, "setmaxnreg.inc.sync.aligned.u32", {e.i32(count)});
}

//===----------------------------------------------------------------------===//
// Barriers
//===----------------------------------------------------------------------===//

void Barrier::initialize(int64_t arrivals) const {
  call(e, "mbarrier.init.shared", {address, e.i32(arrivals)});
}

void Barrier::arrive() const {
  e.intrinsic("llvm.nvvm.mbarrier.arrive.scope.cta.space.cta", e.getI64Type(),
              {address, e.i32(1)});
}

void Barrier::arriveExpecting(int64_t bytes) const {
  e.intrinsic("llvm.nvvm.mbarrier.arrive.expect.tx.scope.cta.space.cta",
              e.getI64Type(), {address, e.i32(bytes)});
}

void Barrier::wait(Expr parity) const {
  auto loop = scf::WhileOp::create(e, TypeRange(), ValueRange());
  OpBuilder::InsertionGuard guard(e);
  e.createBlock(&loop.getBefore());
  Expr hasEnded =
      e.intrinsic("llvm.nvvm.mbarrier.try.wait.parity.scope.cta.space.cta",
                  e.getI1Type(), {address, parity});
  scf::ConditionOp::create(e, eq(hasEnded, 0), ValueRange());
  e.createBlock(&loop.getAfter());
  scf::YieldOp::create(e);
}

// A cursor is twice its slot, plus the parity of its lap.
BarrierRing::BarrierRing(Workgroup &group, int64_t slots, int64_t fills,
                         int64_t releases)
    : e(&group.e), barriers(group.allocate(countBytes(slots))), slots(slots) {
  e->when(eq(group.thread, 0), [&] {
    for (int64_t slot = 0; slot < slots; ++slot) {
      getFull(e->i32(2 * slot)).initialize(fills);
      getEmpty(e->i32(2 * slot)).initialize(releases);
    }
    call(*e, "fence.mbarrier_init.release.cluster");
    fenceAsyncProxy(*e);
  });
}

int64_t BarrierRing::countBytes(int64_t slots) {
  return slots * 2 * kBarrierBytes;
}

Expr BarrierRing::advance(Expr cursor) const {
  return select(cursor < 2 * (slots - 1), cursor + 2, (cursor & 1) ^ 1);
}

Barrier BarrierRing::getFull(Expr cursor) const {
  return {*e, barriers + getSlot(cursor) * kBarrierBytes};
}

Barrier BarrierRing::getEmpty(Expr cursor) const {
  return {*e, getFull(cursor).address + e->i32(slots * kBarrierBytes)};
}

//===----------------------------------------------------------------------===//
// TMA
//===----------------------------------------------------------------------===//

static void copyBox(Emitter &e, StringRef direction, Exprs operands,
                    ArrayRef<Expr> at, int64_t cachePolicy = 0) {
  for (Expr coordinate : at)
    operands.push_back(coordinate.zext(32));
  operands.append({e.i64(cachePolicy), ne(e.i64(cachePolicy), 0)});
  call(e,
       "cp.async.bulk.tensor." + direction + ".tile." + Twine(at.size()) + "d",
       operands);
}

void loadBox(Barrier done, Expr shared, Expr map, ArrayRef<Expr> at,
             bool isReadOnce) {
  // What `createpolicy.fractional.L2::evict_first` gives, as CUTLASS has it.
  constexpr int64_t kEvictFirst = 0x12F0000000000000;
  copyBox(done.e, "g2s.cta", {shared, done.address, map}, at,
          isReadOnce ? kEvictFirst : 0);
}

void storeBox(Emitter &e, Expr shared, Expr map, ArrayRef<Expr> at) {
  copyBox(e, "s2g", {shared, map}, at);
}

void prefetchMap(Emitter &e, Expr map) { call(e, "prefetch.tensormap", {map}); }

void fenceAsyncProxy(Emitter &e) { call(e, "fence.proxy.async.shared_cta"); }

void commitStores(Emitter &e) { call(e, "cp.async.bulk.commit.group"); }

void awaitStoreReads(Emitter &e, int64_t pending) {
  call(e, "cp.async.bulk.wait.group.read", {e.i32(pending)});
}

// The fields are those of "Matrix Descriptor Format" in the PTX ISA, and count
// 16 bytes.
Expr describeMatrix(Emitter &e, const SharedTile &tile, Expr row,
                    int64_t byte) {
  int64_t width = tile.getPanelWidth();
  assert((width == 32 || width == 64 || width == 128) && "not a swizzle");
  int64_t swizzle = 8 - llvm::Log2_64(width);
  int64_t eightRows = 8 * width / 16;

  // The swizzle acts on whole addresses, so a start may lie within a row.
  Expr base = e.wrap(LLVM::PtrToIntOp::create(e, e.getI32Type(), tile.base));
  Expr start = ((base + row * width) & 0x3FFFF) >> 4;
  int64_t offset = byte / width * tile.rows * width + byte % width;
  // The high word is a constant, which costs ptxas no carry.
  Expr low = start + (offset / 16 + (1 << 16));
  return makeVector(e, {low, e.i32(swizzle << 30 | eightRows)})
      .asInt(64)
      .lane(0);
}

} // namespace quantir::device::nvidia
