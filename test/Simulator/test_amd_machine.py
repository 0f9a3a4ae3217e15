"""What differs between AMD's chips in memory, barriers and moves between lanes."""

import numpy as np
import pytest

from Simulator import triton_kernels
from Simulator.harness import compile_kernel, write_kernel

TILE = "@tile = internal addrspace(3) global [256 x i32] undef, align 16"
LANES = np.arange(32)
DATA = np.arange(256, dtype=np.int32) * 0x01030507


def kernel(chip, *steps, threads=64):
    return write_kernel(chip, "\n".join(steps), threads, TILE)


def buffer(size, flags=0x31027000):
    return f"""%buffer = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p1(
      ptr addrspace(1) %data, i16 0, i64 {size}, i32 {flags})"""


def load_into_lds(size, destination="@tile"):
    return f"""
      %source = getelementptr [4 x i32], ptr addrspace(1) %data, i32 %t
      call void @llvm.amdgcn.global.load.lds(ptr addrspace(1) %source,
        ptr addrspace(3) {destination}, i32 {size}, i32 0, i32 0)"""


COPY_TILE_OUT = """
  call void @llvm.amdgcn.s.waitcnt(i32 0)
  call void @llvm.amdgcn.s.barrier()
  %from = getelementptr [4 x i32], ptr addrspace(3) @tile, i32 %t
  %to = getelementptr [4 x i32], ptr addrspace(1) %data, i32 %t
  %words = load <4 x i32>, ptr addrspace(3) %from
  store <4 x i32> %words, ptr addrspace(1) %to"""


@pytest.mark.parametrize(
    ("chip", "size", "stride"),
    [("gfx90a", 1, 4), ("gfx942", 2, 4), ("gfx942", 4, 4), ("gfx950", 12, 16)],
)
def test_sizes_of_loads_into_lds(simulator, chip, size, stride):
    expected = np.full(1024, 0xFF, np.uint8)
    lanes = expected[: 64 * stride].reshape(64, stride)
    lanes[:, :4] = 0
    lanes[:, :size] = DATA.view(np.uint8).reshape(64, 16)[:, :size]
    (result,) = simulator.launch(
        kernel(chip, load_into_lds(size), COPY_TILE_OUT), [DATA]
    )
    np.testing.assert_array_equal(result.view(np.uint8), expected)


def test_range_check_counts_the_scalar_offset(simulator):
    load = """
      %offset = mul i32 %t, 16
      call void @llvm.amdgcn.raw.ptr.buffer.load.lds(ptr addrspace(8) %buffer,
        ptr addrspace(3) @tile, i32 16, i32 %offset, i32 32, i32 0, i32 0)"""
    steps = buffer(4 * 50 + 3), load, COPY_TILE_OUT
    (result,) = simulator.launch(kernel("gfx950", *steps), [DATA])
    assert list(result) == [*DATA[8:50], *[0] * 214]


@pytest.mark.parametrize(
    ("mask", "offsets", "is_enough"),
    [(0, (0, 16), True), (0, (0, 4), False), (0, (0,), False), (0x20, (0, 16), False)],
)
def test_vmcnt_counts_loads_that_stay_in_place(simulator, mask, offsets, is_enough):
    loads = [
        f"""call i32 @llvm.amdgcn.raw.ptr.buffer.load.i32(
          ptr addrspace(8) %buffer, i32 {offset}, i32 0, i32 0)"""
        for offset in offsets
    ]
    limit = f"call void @llvm.amdgcn.sched.barrier(i32 {mask})"
    finish = COPY_TILE_OUT.replace("waitcnt(i32 0)", "waitcnt(i32 2)")
    program = kernel("gfx950", buffer(64), load_into_lds(16), limit, *loads, finish)
    if is_enough:
        np.testing.assert_array_equal(simulator.launch(program, [DATA])[0], DATA)
    else:
        assert "missing wait" in simulator.fault(program, [DATA])


SIGNAL = "call void @llvm.amdgcn.s.barrier.signal(i32 -1)"
WAIT = "call void @llvm.amdgcn.s.barrier.wait(i16 -1)"
MINE = "%mine = getelementptr i32, ptr addrspace(3) @tile, i32 %t"
WRITE = "store i32 %t, ptr addrspace(3) %mine"
READ = """
  %partner = xor i32 %t, 32
  %theirs = getelementptr i32, ptr addrspace(3) @tile, i32 %partner
  %x = load i32, ptr addrspace(3) %theirs
  store i32 %x, ptr addrspace(1) %own"""
DRAIN = "call void @llvm.amdgcn.s.wait.dscnt(i16 0)"


def test_split_barrier(simulator):
    steps = MINE, WRITE, DRAIN, SIGNAL, WAIT, READ
    for seed in (0, 1):
        (result,) = simulator.launch(kernel("gfx1201", *steps), [DATA], seed=seed)
        np.testing.assert_array_equal(result[:64], np.arange(64) ^ 32)


@pytest.mark.parametrize(
    ("seed", "steps"),
    [
        (0, [WRITE, DRAIN, SIGNAL, READ, WAIT]),
        (1, [SIGNAL, WRITE, DRAIN, WAIT, READ]),
        (0, [WRITE, DRAIN.replace("ds", "load"), SIGNAL, WAIT, READ]),
    ],
)
def test_race_around_a_split_barrier(simulator, seed, steps):
    message = simulator.fault(kernel("gfx1201", MINE, *steps), [DATA], seed=seed)
    assert ": race: " in message


def dpp(control):
    return f"""%r = call i32 @llvm.amdgcn.update.dpp.i32(
      i32 0, i32 %t, i32 {control}, i32 15, i32 15, i1 false)"""


def permlane(name, low):
    return f"""%r = call i32 @llvm.amdgcn.{name}.i32(
      i32 0, i32 %t, i32 {low}, i32 u0x01234567, i1 false, i1 false)"""


OLD_MFMA = """call <4 x i32> @llvm.amdgcn.mfma.i32.16x16x16i8(
  i32 0, i32 0, <4 x i32> zeroinitializer, i32 0, i32 0, i32 0)"""
WAVE64_WMMA = """call <4 x float> @llvm.amdgcn.wmma.f32.16x16x16.fp8.fp8(
  i32 0, i32 0, <4 x float> zeroinitializer)"""
LOAD_AT_SCALAR_OFFSET = """call i32 @llvm.amdgcn.raw.ptr.buffer.load.i32(
  ptr addrspace(8) %buffer, i32 0, i32 8, i32 0)"""


@pytest.mark.parametrize(
    ("chip", "steps", "message"),
    [
        ("gfx942", [load_into_lds(16)], "gfx942 lacks loads of 16 bytes into LDS"),
        ("gfx950", [load_into_lds(8)], "gfx950 lacks loads of 8 bytes into LDS"),
        ("gfx1201", [load_into_lds(4)], "gfx1201 lacks the instruction"),
        ("gfx942", [OLD_MFMA], "gfx942 lacks the instruction"),
        ("gfx1201", [WAVE64_WMMA], "takes 4 bytes, but its format takes 8"),
        ("gfx942", [MINE, load_into_lds(4, "%mine")], "not uniform: the destination"),
        ("gfx1201", [permlane("permlane16", "%t")], "not uniform: operand 2"),
        ("gfx942", [buffer(8, 0)], "flags need a data format"),
        ("gfx1201", [buffer(8, 0x27000)], "flags lack OOB_SELECT = 3"),
        ("gfx1201", [buffer(8), LOAD_AT_SCALAR_OFFSET], "the scalar offset decides"),
        ("gfx1201", [WAIT], "waits at a barrier that it has not signalled"),
        ("gfx1201", [SIGNAL, SIGNAL], "signals the barrier twice"),
        ("gfx1201", [dpp(0x142)], "gfx1201 lacks the DPP control 0x142"),
        ("gfx942", [dpp(0x161)], "gfx942 lacks the DPP control 0x161"),
    ],
)
def test_fault(simulator, chip, steps, message):
    assert message in simulator.fault(kernel(chip, *steps), [DATA])


@pytest.mark.parametrize(
    ("step", "sources"),
    [
        (permlane("permlane16", 0x89ABCDEF), LANES ^ 15),
        (permlane("permlanex16", 0x89ABCDEF), LANES ^ 31),
        (dpp(0x153), LANES & 16 | 3),
        ("%r = call i32 @llvm.amdgcn.ds.bpermute(i32 132, i32 %t)", LANES * 0 + 1),
    ],
)
def test_moves_stay_in_a_wave_of_32(simulator, step, sources):
    store = "store i32 %r, ptr addrspace(1) %own"
    (result,) = simulator.launch(kernel("gfx1201", step, store), [DATA])
    assert list(result[:64]) == [*sources, *(sources + 32)]


def test_triton_reductions_on_rdna(simulator):
    x = np.random.default_rng(0).integers(-999, 999, (2, 1024)).astype(np.float32)
    arguments = [x, np.zeros(2, np.float32), np.zeros(2, np.float32), np.zeros_like(x)]
    compiled = compile_kernel(
        triton_kernels.row_statistics, "gfx1201", arguments, {"COLUMNS": 1024}
    )
    for name in ("permlanex16", "update.dpp", "ds.bpermute", "wave.id"):
        assert f"@llvm.amdgcn.{name}" in compiled.ir
    results = simulator.launch(compiled, arguments, (2,))
    for result, expected in zip(
        results[1:], (x.sum(1), x.max(1), x.cumsum(1)), strict=True
    ):
        np.testing.assert_array_equal(result, expected)
