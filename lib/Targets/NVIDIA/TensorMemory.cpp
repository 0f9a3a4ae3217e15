//===- TensorMemory.cpp - The tcgen05 instructions ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "TensorMemory.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "llvm/IR/NVVMIntrinsicUtils.h"

using namespace mlir;

namespace quantir::device::nvidia::tcgen05 {

constexpr unsigned kTensorSpace = 6;
/// Every shared-memory descriptor has it, unlike those of wgmma.
constexpr int64_t kVersionBit = int64_t{1} << 46;

static Expr call(Emitter &e, const Twine &name, ArrayRef<Expr> operands = {},
                 Type result = {}) {
  return e.intrinsic(("llvm.nvvm.tcgen05." + name).str(), result, operands);
}

static Expr asPointer(Emitter &e, Expr address) {
  return e.wrap(LLVM::IntToPtrOp::create(
      e, e.getType<LLVM::LLVMPointerType>(kTensorSpace), Value(address)));
}

void allocate(Emitter &e, Expr shared, int64_t columns) {
  call(e, "alloc.shared.cg1", {shared, e.i32(columns)});
  call(e, "relinq.alloc.permit.cg1");
}

void deallocate(Emitter &e, Expr address, int64_t columns) {
  call(e, "dealloc.cg1", {asPointer(e, address), e.i32(columns)});
}

void fenceBeforeSync(Emitter &e) { call(e, "fence.before.thread.sync"); }
void fenceAfterSync(Emitter &e) { call(e, "fence.after.thread.sync"); }

Expr getQuarter(Expr address, Expr warp) {
  return address + ((warp & 3) * kWarp << 16);
}

Expr load(Emitter &e, Expr quarter, int64_t columns) {
  Expr packs = e.zero(e.getI1Type());
  return call(e, "ld.32x32b.x" + Twine(columns), {asPointer(e, quarter), packs},
              e.intType(32, columns));
}

void store(Emitter &e, Expr quarter, Expr words) {
  Expr unpacks = e.zero(e.getI1Type());
  call(e, "st.32x32b.x" + Twine(words.getLanes()),
       {asPointer(e, quarter), words, unpacks});
}

void awaitLoads(Emitter &e) { call(e, "wait.ld"); }
void awaitStores(Emitter &e) { call(e, "wait.st"); }

void copyScales(Emitter &e, Expr address, Expr shared, int64_t offset) {
  // The tile is 32 unswizzled rows of 16 bytes. The fields count 16 bytes, and
  // that at bit 32 is the distance between groups of eight rows.
  Expr start = e.wrap(LLVM::PtrToIntOp::create(e, e.getI32Type(), shared));
  Expr descriptor = ((start & 0x3FFFF) >> 4).zext(64) +
                    (kVersionBit | int64_t{8} << 32 | offset / 16);
  call(e, "cp.32x128b_warpx4.cg1", {asPointer(e, address), descriptor});
}

Expr describe(Emitter &e, const SharedTile &tile, int64_t byte) {
  return describeMatrix(e, tile, e.i32(0), byte) + kVersionBit;
}

static bool isPacked(const MatrixInstruction &instruction) {
  return instruction.k == 2 * kRowBytes;
}

/// The fields are those of "Instruction descriptor" in the PTX ISA.
static Expr describeProduct(const MatrixInstruction &instruction, Element a,
                            Element b, Expr n, int64_t firstScale) {
  auto encode = [&](Element element) -> int64_t {
    if (element == Element::E2M1)
      return isPacked(instruction) ? 1 : 5;
    return element == Element::FP16 || element == Element::E4M3 ? 0 : 1;
  };
  int64_t fields = encode(a) << 7 | encode(b) << 10 | kLanes / 16 << 24;
  if (instruction.scale)
    fields |= firstScale << 4 | firstScale << 29 |
              (instruction.scale == Element::E8M0) << 23;
  else
    fields |= (infoOf(a).isInteger() ? 2 : 1) << 4;
  return (n >> 3 << 17) | fields;
}

void multiply(Emitter &e, const MatrixInstruction &instruction, Expr sums,
              const Operand &a, const Operand &b, Expr n, int64_t firstScale,
              Expr adds) {
  bool isShared = a.values.getType().isInteger(64);
  std::string name = isShared ? "mma.shared" : "mma.tensor";
  Exprs operands = {
      asPointer(e, sums), isShared ? a.values : asPointer(e, a.values),
      b.values,
      describeProduct(instruction, a.element, b.element, n, firstScale), adds};

  if (instruction.scale) {
    name += !isPacked(instruction)         ? ".mxf8f6f4.block_scale.block32"
            : instruction.scaleBlock == 32 ? ".mxf4.block_scale.block32"
                                           : ".mxf4nvf4.block_scale.block16";
    operands.append({asPointer(e, a.scales), asPointer(e, b.scales)});
  } else {
    using enum llvm::nvvm::Tcgen05MMAKind;
    const ElementInfo &info = infoOf(a.element);
    auto kind = info.isInteger() ? I8 : info.bits == 16 ? F16 : F8F6F4;
    operands.push_back(e.i32(static_cast<int64_t>(kind)));
  }
  // One workgroup, and no reuse of `a`.
  operands.append({e.i32(1), e.i32(0)});
  call(e, name, operands);
}

void commit(Barrier done) { call(done.e, "commit.shared.cg1", {done.address}); }

} // namespace quantir::device::nvidia::tcgen05
