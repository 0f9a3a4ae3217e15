"""tcgen05's intrinsics, with descriptors worked out from the PTX ISA."""

import re

import numpy as np
import pytest

from Simulator.harness import write_kernel
from Simulator.products import TYPES, make_scales, make_values, pack, tile_scales

# Offsets in shared memory, of unswizzled matrices.
A, B, SCALES, BYTES = 0, 4096, 12288, 14336
PRELUDE = f"""
  @image = internal addrspace(3) global [{BYTES} x i8] undef, align 1024
  @barrier = internal addrspace(3) global i64 undef, align 8
  @slot = internal addrspace(3) global i32 undef, align 4"""
TMEM = "ptr addrspace(6)"
SYNC = "call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)"
WAIT = """%done = call i1 @llvm.nvvm.mbarrier.try.wait.parity.scope.cta.space.cta(
  ptr addrspace(3) @barrier, i32 0)"""


def describe(name, offset, leading, stride):
    bits = 1 << 46 | stride >> 4 << 32 | leading >> 4 << 16 | offset >> 4
    return f"%{name} = add i64 %start, {bits}"


def write_product(instruction, descriptor):
    """Block b multiplies with N larger by 8 b, and stores 256 columns after its input.

    Tensor memory holds D, then A's scales, B's, and a copy of A.
    """
    body = f"""
      %block = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
      %from = getelementptr [112 x i8], ptr addrspace(1) %data, i32 %t
      %to = getelementptr [112 x i8], ptr addrspace(3) @image, i32 %t
      call void @llvm.memcpy(
        ptr addrspace(3) %to, ptr addrspace(1) %from, i32 112, i1 0)
      call void @llvm.nvvm.fence.proxy.async.shared_cta()
      %manages = icmp ult i32 %t, 32
      br i1 %manages, label %allocate, label %allocated
    allocate:
      call void @llvm.nvvm.tcgen05.alloc.shared.cg1(ptr addrspace(3) @slot, i32 512)
      call void @llvm.nvvm.tcgen05.relinq.alloc.permit.cg1()
      br label %allocated
    allocated:
      {SYNC}
      %d = load {TMEM}, ptr addrspace(3) @slot, align 4
      %issues = icmp eq i32 %t, 0
      br i1 %issues, label %issue, label %issued
    issue:
      call void @llvm.nvvm.mbarrier.init.shared(ptr addrspace(3) @barrier, i32 1)
      %address = ptrtoint ptr addrspace(3) @image to i64
      %start = lshr i64 %address, 4
      {describe("a", A, 128, 256)}
      {describe("b", B, 128, 256)}"""
    for index, name in enumerate(["sa", "sb", "sb2"]):
        body += f"""
      {describe(name + ".source", SCALES + 512 * index, 0, 128)}
      %{name} = getelementptr i8, {TMEM} %d, i32 {256 + 4 * index}
      call void @llvm.nvvm.tcgen05.cp.32x128b_warpx4.cg1(
        {TMEM} %{name}, i64 %{name}.source)"""
    body += f"""
      %ta = getelementptr i8, {TMEM} %d, i32 272
      call void @llvm.nvvm.tcgen05.cp.128x256b.cg1({TMEM} %ta, i64 %a)
      %wider = shl i32 %block, 17
      %shape = add i32 %wider, {descriptor}
      call void @llvm.nvvm.tcgen05.mma.{instruction}
      call void @llvm.nvvm.tcgen05.commit.shared.cg1(ptr addrspace(3) @barrier)
      br label %issued
    issued:
      {SYNC}
      br label %wait
    wait:
      {WAIT}
      br i1 %done, label %read, label %wait
    read:
      call void @llvm.nvvm.tcgen05.fence.after.thread.sync()
      %first = and i32 %t, 96
      %lane = shl i32 %first, 16
      %rows = getelementptr i8, {TMEM} %d, i32 %lane
      %c = getelementptr i8, ptr addrspace(1) %data, i32 {BYTES}"""
    for half in range(2):
        body += f"""
      %in{half} = getelementptr i8, {TMEM} %rows, i32 {128 * half}
      %x{half} = call <128 x i32> @llvm.nvvm.tcgen05.ld.32x32b.x128(
        {TMEM} %in{half}, i1 false)
      %out{half} = getelementptr [128 x [2 x <128 x i32>]], ptr addrspace(1) %c,
        i32 %block, i32 %t, i32 {half}
      store <128 x i32> %x{half}, ptr addrspace(1) %out{half}, align 4"""
    body += f"""
      call void @llvm.nvvm.tcgen05.wait.ld()
      {SYNC}
      br i1 %manages, label %free, label %freed
    free:
      call void @llvm.nvvm.tcgen05.dealloc.cg1({TMEM} %d, i32 512)
      br label %freed
    freed:"""
    return write_kernel("sm_100a", body, 128, PRELUDE)


def spell(kind, source="shared"):
    a = "i64 %a" if source == "shared" else f"{TMEM} %ta"
    operands = f"{TMEM} %d, {a}, i64 %b, i32 %shape, i1 false"
    if isinstance(kind, int):
        return f"{source}({operands}, i32 {kind}, i32 1, i32 0)"
    return f"{source}.{kind}({operands}, {TMEM} %sa, {TMEM} %sb, i32 1, i32 0)"


def encode(a=0, b=0, n=256, m=128, rest=0):
    return rest | a << 7 | b << 10 | n >> 3 << 17 | m >> 4 << 24


F32, S32, E8M0, NEGATE_B = 1 << 4, 2 << 4, 1 << 23, 1 << 14
MXF8, MXF4 = "mxf8f6f4.block_scale", "mxf4.block_scale"
NVF4 = "mxf4nvf4.block_scale.block16"


def multiply(simulator, kernel, element, scale=None, bytes_=(0, 0), blocks=1):
    """Each block's accumulator as bytes, and the product for N = 256."""
    random = np.random.default_rng(0)
    k = {"bf16": 16, "e2m1": 64}.get(element, 32)
    parts, scales, values = [], [], []
    for rows, first in zip((128, 256), bytes_, strict=True):
        value = make_values(random, (rows, k), element)
        data = value.astype(TYPES[element]).view(np.uint8)
        data = pack(data) if element == "e2m1" else data
        parts.append(data.reshape(-1, 8, 2, 16).transpose(0, 2, 1, 3).ravel())
        stored, factors = make_scales(random, (rows, 4), scale)
        scales.append(tile_scales(stored.view(np.uint8)).ravel())
        if scale:
            block = 16 if scale == "ue4m3" else 32
            value = value * np.repeat(factors[:, first:], block, axis=1)[:, :k]
        values.append(value)
    data = np.zeros(BYTES + blocks * 128 * 1024, np.uint8)
    data[: SCALES + 1536] = np.concatenate(parts + scales)
    [data] = simulator.launch(kernel, [data], (blocks,))
    return data[BYTES:].reshape(blocks, 128, 1024), values[0] @ values[1].T


@pytest.mark.parametrize(
    ("instruction", "descriptor", "element", "scale", "sign"),
    [
        (spell(0, "tensor"), encode(1, 1, rest=F32), "bf16", None, 1),
        (spell(2), encode(1, 1, rest=F32 | NEGATE_B), "e5m2", None, -1),
        (spell(3), encode(1, 1, rest=S32), "s8", None, 1),
        (spell(MXF8), encode(rest=E8M0), "e4m3", "ue8m0", 1),
        (spell(NVF4, "tensor"), encode(1, 1), "e2m1", "ue4m3", 1),
    ],
    ids=["f16", "f8f6f4", "i8", "mxf8f6f4", "mxf4nvf4"],
)
def test_kinds(simulator, instruction, descriptor, element, scale, sign):
    kernel = write_product(instruction, descriptor)
    [result], expected = multiply(simulator, kernel, element, scale)
    result = result.view(np.int32 if element == "s8" else np.float32)
    np.testing.assert_array_equal(result, sign * expected)


def test_every_n(simulator):
    """The columns after N keep their poison. A's scales start at byte 2."""
    kernel = write_product(spell(MXF4), encode(1, 1, n=8, rest=E8M0 | 2 << 29))
    results, expected = multiply(simulator, kernel, "e2m1", "ue8m0", (2, 0), blocks=32)
    for n, result in zip(range(8, 257, 8), results.view(np.float32), strict=True):
        np.testing.assert_array_equal(result[:, :n], expected[:, :n])
        assert np.isnan(result[:, n:]).all()


def fault(simulator, kernel, seed=0):
    return simulator.fault(kernel, [np.zeros(BYTES + 128 * 1024, np.uint8)], seed=seed)


@pytest.mark.parametrize(
    ("kind", "descriptor", "message"),
    [
        (0, encode(0, 1, rest=F32), "mixes f16 and bf16"),
        (0, encode(rest=S32), "gives D the type 2"),
        (1, encode(2, 2, rest=F32), "no model for tcgen05.mma of kind 1"),
        (2, encode(rest=F32 | 4), "sets the reserved bit 2"),
        (2, encode(n=24, rest=F32 | 1 << 16), "illegal N = 24"),
        (3, encode(n=40, rest=S32), "illegal N = 40"),
        (MXF8, encode(m=64, rest=E8M0), "sets the reserved bit 26"),
        (MXF8, encode(m=256, rest=E8M0), "illegal M = 256"),
        (MXF8, encode(), "has ue4m3 scales"),
        (MXF4, encode(1, 5, rest=E8M0), "gives B the type 5"),
        (MXF4, encode(1, 1, rest=E8M0 | 1 << 15), "transposes the 4-bit operand A"),
        (NVF4, encode(1, 1, rest=2 << 4), "takes 4 scales of B from byte 2"),
    ],
)
def test_illegal_instruction_descriptor(simulator, kind, descriptor, message):
    assert message in fault(simulator, write_product(spell(kind), descriptor))


MMA = r"call void @llvm.nvvm.tcgen05.mma.*"
ALLOC = r"call void @llvm.nvvm.tcgen05.alloc.*"
NARROWER = str(encode(n=8, rest=E8M0))
STORE = f"call void @llvm.nvvm.tcgen05.st.32x32b.x1({TMEM} %p, i32 7, i1 false)"


def store_early(column):
    """Every warp stores to a column before the MMA has been waited for."""
    return rf"""\g<0>
      %quarter = and i32 %t, 96
      %high = shl i32 %quarter, 16
      %p = getelementptr [1 x i8], {TMEM} %d, i32 %high, i32 {column}
      {STORE}"""


@pytest.mark.parametrize(
    ("pattern", "replacement", "message"),
    [
        (r"%a = add i64", "%a = sub i64", "must have 1 in bits 46 to 48"),
        (r"(%b = add i64 %start, )(\d+)", lambda m: f"{m[1]}{int(m[2]) | 1 << 61}",
         "swizzle mode 1"),
        (r".*fence.proxy.async.*", "", "missing fence"),
        (r"br i1 %done", "br i1 true", "missing wait: tcgen05.ld .* the tcgen05.mma"),
        (r"issued:\s+call.*", store_early(0), "missing wait: tcgen05.st .* 0 to 0"),
        (r"issued:\s+call.*", store_early(263), "missing wait: tcgen05.st .* 263"),
        (MMA, r"\g<0>" "\n store i8 1, ptr addrspace(3) @image",
         "missing wait: write .* the tcgen05.mma"),
        (MMA, lambda m: m[0] + "\n" + m[0].replace("%shape", NARROWER),
         "missing wait: .* overlaps another accumulator"),
        (r"i32 260", "i32 261", "scales of B of tcgen05.mma must start at an even"),
        (r"%lane = shl i32 %first", "%lane = shl i32 0", "may access lanes"),
        (r"%lane = shl i32 %first", "%lane = shl i32 %t", "must agree on operand 0"),
        (r"i32 512\)", "i32 256)", "out of bounds: tcgen05.cp .* columns 256 to 259"),
        (r"i32 512\)", "i32 384)", "must be a power of two"),
        (r"%d, i32 512\)", "%d, i32 256)", "no allocation of 256 columns"),
        (ALLOC, r"\g<0>" "\n" r"\g<0>", "too few are free"),
        (ALLOC, lambda m: m[0].replace("512", "32") + "\n" + m[0], "took only 32"),
        (f"({ALLOC})\n(.*)", r"\2" "\n" r"\1", "has relinquished its permit"),
    ],
)  # fmt: skip
def test_misuse(simulator, pattern, replacement, message):
    kernel = write_product(spell(MXF8), encode(rest=E8M0)).mutate(pattern, replacement)
    assert re.search(message, fault(simulator, kernel))


def test_scales_must_be_in_every_quarter(simulator):
    kernel = write_product(spell(MXF8), encode(rest=E8M0))
    kernel = kernel.mutate(
        r"32x128b_warpx4(.*\s+.* %sa,) i64 %sa.source", r"128x256b\1 i64 %a"
    )
    data = np.random.default_rng(0).integers(0, 99, BYTES + 128 * 1024, np.uint8)
    assert "must be the same in each 32 lanes" in simulator.fault(kernel, [data])
