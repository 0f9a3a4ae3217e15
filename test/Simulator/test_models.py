"""Forms that Triton does not emit, against values worked out from the manuals."""

import numpy as np
import pytest
from ml_dtypes import float4_e2m1fn, float8_e4m3fn, float8_e5m2, float8_e8m0fnu

from Simulator.harness import write_kernel

LANES = np.arange(64)
POISON = -1
TILE = "@tile = internal addrspace(3) global [256 x i32] undef, align 16"


def evaluate(simulator, chip, body, threads, seed=0):
    """Each thread's `%r`, where `%x` is 100 plus its index."""
    body = f"""
      %x = load i32, ptr addrspace(1) %own
      {body}
      store i32 %r, ptr addrspace(1) %own"""
    data = np.arange(100, 100 + threads, dtype=np.int32)
    kernel = write_kernel(chip, body, threads, TILE)
    return simulator.launch(kernel, [data], seed=seed)[0]


@pytest.mark.parametrize(
    ("mode", "b", "c", "source"),
    [
        ("down", 3, 31, lambda i: i + 3 if i < 29 else i),
        ("down", 2, 0x181F, lambda i: i + 2 if i % 8 < 6 else i),
        ("up", 2, 0x1800, lambda i: i - 2 if i % 8 >= 2 else i),
        ("bfly", 8, 0x181F, lambda i: i - 8 if i & 8 else i),
        ("idx", 13, 0x181F, lambda i: i // 8 * 8 + 5),
    ],
)
def test_shuffle(simulator, mode, b, c, source):
    body = f"""%r = call i32 @llvm.nvvm.shfl.sync.{mode}.i32(
      i32 -1, i32 %x, i32 {b}, i32 {c})"""
    result = evaluate(simulator, "sm_80", body, 32)
    assert list(result) == [100 + source(i) for i in range(32)]


def test_shuffle_says_whether_the_source_is_in_range(simulator):
    body = """
      %p = call {i32, i1} @llvm.nvvm.shfl.sync.down.i32p(i32 -1, i32 %x, i32 4, i32 31)
      %valid = extractvalue {i32, i1} %p, 1
      %r = zext i1 %valid to i32"""
    assert list(evaluate(simulator, "sm_80", body, 32)) == [1] * 28 + [0] * 4


def test_half_warps_meet_by_their_masks(simulator):
    body = """
      %half = and i32 %t, 16
      %mask = shl i32 65535, %half
      %odd = trunc i32 %t to i1
      %r = call i32 @llvm.nvvm.vote.ballot.sync(i32 %mask, i1 %odd)"""
    result = evaluate(simulator, "sm_80", body, 32).view(np.uint32)
    assert list(result) == [0xAAAA] * 16 + [0xAAAA0000] * 16


@pytest.mark.parametrize(
    ("chip", "callee", "selector", "expected"),
    [
        ("sm_80", "@llvm.nvvm.prmt", 0x8F41, 0x00FF5522),
        ("sm_80", 'asm "prmt.b32 $0, $1, $2, $3;", "=r,r,r,r"', 0x0123, 0x11223344),
        ("gfx950", "@llvm.amdgcn.perm", 0x0C0D0401, 0x00FF1166),
        ("gfx950", "@llvm.amdgcn.perm", 0x0B0A0908, 0x0000FF00),
    ],
)
def test_byte_permutes(simulator, chip, callee, selector, expected):
    body = f"%r = call i32 {callee}(i32 u0x44332211, i32 u0x88776655, i32 {selector})"
    assert evaluate(simulator, chip, body, 1)[0] == expected


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("inline", [False, True])
def test_ldmatrix_of_one_matrix(simulator, transposed, inline):
    trans = ".trans" * transposed
    callee = f"@llvm.nvvm.ldmatrix.sync.aligned.m8n8.x1{trans}.b16.p3"
    if inline:
        opcode = f"ldmatrix.sync.aligned.m8n8.x1{trans}.shared.b16"
        callee = f'asm sideeffect "{opcode} {{$0}}, [$1];", "=r,r"'
    body = f"""
      %word = getelementptr i32, ptr addrspace(3) @tile, i32 %t
      store i32 %x, ptr addrspace(3) %word
      call void @llvm.nvvm.bar.warp.sync(i32 -1)
      %flipped = xor i32 %t, 7
      %row = getelementptr [8 x i16], ptr addrspace(3) @tile, i32 %flipped
      %r = call i32 {callee}(ptr addrspace(3) %row)"""
    matrix = np.arange(100, 132, dtype=np.int32).view(np.int16).reshape(8, 8)[::-1]
    result = evaluate(simulator, "sm_80", body, 32).view(np.int16).reshape(8, 8)
    np.testing.assert_array_equal(result, matrix.T if transposed else matrix)


@pytest.mark.parametrize(("size", "source_size"), [(4, 4), (8, 4), (16, 8), (16, 0)])
def test_cp_async_pads_with_zeros(simulator, size, source_size):
    body = f"""
      call void @llvm.nvvm.cp.async.ca.shared.global.{size}.s(
        ptr addrspace(3) @tile, ptr addrspace(1) %data, i32 {source_size})
      call void @llvm.nvvm.cp.async.wait.all()
      %v = load <5 x i32>, ptr addrspace(3) @tile, align 4
      store <5 x i32> %v, ptr addrspace(1) %data, align 4"""
    kernel = write_kernel("sm_80", body, prelude=TILE)
    (result,) = simulator.launch(kernel, [np.int32([1, 2, 3, 4, 5])])
    copied = [1, 2, 3, 4][: source_size // 4] + [0] * ((size - source_size) // 4)
    assert list(result) == copied + [POISON] * (5 - size // 4)


@pytest.mark.parametrize(("seed", "expected"), [(0, 7), (1, 100)])
def test_seed_decides_when_a_copy_reads_its_source(simulator, seed, expected):
    body = """
      call void @llvm.nvvm.cp.async.ca.shared.global.4(
        ptr addrspace(3) @tile, ptr addrspace(1) %data)
      store i32 7, ptr addrspace(1) %data
      call void @llvm.nvvm.cp.async.wait.all()
      %r = load i32, ptr addrspace(3) @tile"""
    assert evaluate(simulator, "sm_80", body, 1, seed)[0] == expected


@pytest.mark.parametrize(
    ("form", "expected"), [("s8", -(2**31) + 30), ("satfinite.s8", 2**31 - 1)]
)
def test_integer_mma_overflow(simulator, form, expected):
    operands = ", ".join(["i32 u0x01010101"] * 6 + [f"i32 {2**31 - 2}"] * 4)
    body = f"""
      %d = call {{i32, i32, i32, i32}} @llvm.nvvm.mma.m16n8k32.row.col.{form}(
        {operands})
      %r = extractvalue {{i32, i32, i32, i32}} %d, 3"""
    assert set(evaluate(simulator, "sm_80", body, 32)) == {expected}


@pytest.mark.parametrize(
    ("pattern", "sources"),
    [(0x401F, LANES ^ 16), (0x0078, LANES // 8 * 8 + 3), (0x801B, LANES ^ 3)],
)
def test_ds_swizzle(simulator, pattern, sources):
    body = f"%r = call i32 @llvm.amdgcn.ds.swizzle(i32 %x, i32 {pattern})"
    np.testing.assert_array_equal(
        evaluate(simulator, "gfx950", body, 64), 100 + sources
    )


@pytest.mark.parametrize(
    ("control", "rows", "banks", "sources"),
    [
        (0x103, 15, 15, np.where(LANES % 16 < 13, LANES + 3, -1)),
        (0x128, 15, 15, LANES ^ 8),
        (0x138, 15, 15, LANES - 1),
        (0x140, 5, 15, np.where(LANES & 16, -1, LANES ^ 15)),
        (0x141, 15, 3, np.where(LANES & 8, -1, LANES ^ 7)),
    ],
)
def test_dpp(simulator, control, rows, banks, sources):
    """A source of -1 stands for the old value."""
    body = f"""%r = call i32 @llvm.amdgcn.update.dpp.i32(
      i32 99, i32 %x, i32 {control}, i32 {rows}, i32 {banks}, i1 false)"""
    np.testing.assert_array_equal(
        evaluate(simulator, "gfx950", body, 64), 100 + sources
    )


def test_lane_index_and_first_active_lane(simulator):
    body = """
      %low = call i32 @llvm.amdgcn.mbcnt.lo(i32 -1, i32 0)
      %lane = call i32 @llvm.amdgcn.mbcnt.hi(i32 -1, i32 %low)
      %late = icmp uge i32 %lane, 40
      br i1 %late, label %some, label %all
    some:
      %first = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %x)
      br label %all
    all:
      %r = phi i32 [%first, %some], [%lane, %entry]
      call void @llvm.amdgcn.s.barrier()"""
    expected = [*range(40), *[140] * 24, *range(40), *[204] * 24]
    assert list(evaluate(simulator, "gfx950", body, 128)) == expected


def test_buffer_range_check(simulator):
    body = """
      %buffer = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p1(
        ptr addrspace(1) %data, i16 0, i64 8, i32 u0x27000)
      %v = call <4 x i32> @llvm.amdgcn.raw.ptr.buffer.load.v4i32(
        ptr addrspace(8) %buffer, i32 0, i32 0, i32 0)
      store <4 x i32> %v, ptr addrspace(1) %data
      call void @llvm.amdgcn.raw.ptr.buffer.store.v2i32(
        <2 x i32> splat (i32 9), ptr addrspace(8) %buffer, i32 4, i32 0, i32 0)"""
    (result,) = simulator.launch(write_kernel("gfx950", body), [np.int32([1, 2, 3, 4])])
    assert list(result) == [1, 9, 0, 0]


@pytest.mark.parametrize(("scale", "expected"), [(0, 128), (128, 512), (255, np.nan)])
def test_special_mfma_scales(simulator, scale, expected):
    ones = "<4 x i32> splat (i32 u0x22222222)"
    body = f"""
      %d = call <4 x float> @llvm.amdgcn.mfma.scale.f32.16x16x128.f8f6f4.v4i32.v4i32(
        {ones}, {ones}, <4 x float> zeroinitializer, i32 4, i32 4,
        i32 0, i32 {scale}, i32 0, i32 {scale})
      %f = extractelement <4 x float> %d, i32 1
      %r = bitcast float %f to i32"""
    result = evaluate(simulator, "gfx950", body, 64).view(np.float32)
    np.testing.assert_array_equal(result, np.full(64, expected))


@pytest.mark.parametrize(
    ("dtype", "count", "operands"),
    [
        (float8_e4m3fn, 256, (0, "%code", 127)),
        (float8_e5m2, 256, (1, "%code", 127)),
        (float4_e2m1fn, 16, (4, "%code", 127)),
        (float8_e8m0fnu, 256, (4, "2", "%code")),
    ],
)
def test_every_code_decodes_as_in_ml_dtypes(simulator, dtype, count, operands):
    """Block `%code` multiplies ones by a B whose only element is that code."""
    kind, element, scale = operands
    body = f"""
      %code = call i32 @llvm.amdgcn.workgroup.id.x()
      %is_first = icmp eq i32 %t, 0
      %word = select i1 %is_first, i32 {element}, i32 0
      %b = insertelement <8 x i32> zeroinitializer, i32 %word, i32 0
      %d = call <4 x float> @llvm.amdgcn.mfma.scale.f32.16x16x128.f8f6f4.v4i32.v8i32(
        <4 x i32> splat (i32 u0x22222222), <8 x i32> %b, <4 x float> zeroinitializer,
        i32 4, i32 {kind}, i32 0, i32 127, i32 0, i32 {scale})
      %value = extractelement <4 x float> %d, i32 0
      %p = getelementptr [64 x float], ptr addrspace(1) %own, i32 %code
      store float %value, ptr addrspace(1) %p"""
    kernel = write_kernel("gfx950", body, 64)
    (result,) = simulator.launch(kernel, [np.zeros((count, 64), np.float32)], (count,))
    codes = np.arange(count, dtype=np.uint8)
    np.testing.assert_array_equal(result[:, 0], codes.view(dtype).astype(np.float32))


@pytest.mark.parametrize(
    ("register", "expected"),
    [("laneid", LANES % 32), ("warpsize", 32), ("ntid.x", 64), ("nctaid.y", 1)],
)
def test_special_registers(simulator, register, expected):
    body = f"%r = call i32 @llvm.nvvm.read.ptx.sreg.{register}()"
    np.testing.assert_array_equal(evaluate(simulator, "sm_80", body, 64), expected)


@pytest.mark.parametrize(
    ("name", "function"), [("add", np.add), ("mul", np.multiply), ("div", np.divide)]
)
def test_rounded_arithmetic(simulator, name, function):
    body = f"""
      %a = sitofp i32 %x to float
      %b = call float @llvm.nvvm.{name}.rn.f(float %a, float 7.0)
      %r = bitcast float %b to i32"""
    result = evaluate(simulator, "sm_80", body, 64).view(np.float32)
    np.testing.assert_array_equal(result, function(np.float32(100 + LANES), 7))


def test_amd_ballot(simulator):
    body = """
      %late = icmp uge i32 %t, 60
      %votes = call i64 @llvm.amdgcn.ballot.i64(i1 %late)
      %high = lshr i64 %votes, 56
      %r = trunc i64 %high to i32"""
    assert set(evaluate(simulator, "gfx950", body, 64)) == {0xF0}
