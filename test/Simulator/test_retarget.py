"""Plain LLVM IR must mean on the host what it means on the GPU."""

import re

import numpy as np
import pytest
from ml_dtypes import bfloat16

from Simulator.harness import write_kernel

CHIPS = ["sm_80", "gfx950"]


def test_simulator_shares_no_code_with_what_it_checks(source_dir):
    root = source_dir / "lib/Simulator"
    files = [*root.rglob("*.h"), *root.rglob("*.cpp")]
    files += (source_dir / "include/quantir/Simulator").iterdir()
    assert len(files) > 10
    for file in files:
        allowed = "llvm|quantir/Simulator" + "|mlir" * (file.parent.name == "Ascend")
        for name in re.findall(r'#\s*include\s*["<](.*)[">]', file.read_text()):
            local = (file.parent / name).resolve()
            assert re.fullmatch(rf"({allowed})/[\w/]+\.h|\w+", name) or (
                local.is_file() and local.is_relative_to(root)
            ), f"{file} includes {name}"
    assert not re.search(r"\b(LINK|MLIR)\b", (root / "CMakeLists.txt").read_text())
    ascend = (root / "Ascend/CMakeLists.txt").read_text()
    assert all(name.endswith("Simulator") for name in re.findall(r"QuantIR\w+", ascend))


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize(
    ("name", "dtype"), [("half", np.float16), ("bfloat", bfloat16)]
)
def test_16_bit_floats(simulator, chip, name, dtype):
    body = f"""
      %p = getelementptr <4 x float>, ptr addrspace(1) %data, i32 %t
      %x = load <4 x float>, ptr addrspace(1) %p
      %narrow = fptrunc <4 x float> %x to <4 x {name}>
      %sum = fadd <4 x {name}> %narrow, %narrow
      %wide = fpext <4 x {name}> %sum to <4 x float>
      store <4 x float> %wide, ptr addrspace(1) %p"""
    random = np.random.default_rng(0)
    exponents = random.choice([-135, -128, -20, -15, 0, 9], 4096)
    x = np.ldexp(random.uniform(-1, 1, 4096), exponents).astype(np.float32)
    (result,) = simulator.launch(write_kernel(chip, body, 1024), [x])
    np.testing.assert_array_equal(result, 2 * x.astype(dtype).astype(np.float32))


def test_only_what_the_ir_fuses_is_fused(simulator):
    body = """
      %x = load float, ptr addrspace(1) %data
      %square = fmul float %x, %x
      %apart = fadd float %square, -1.0
      %fused = call float @llvm.fmuladd.f32(float %x, float %x, float -1.0)
      %difference = fsub float %fused, %apart
      store float %difference, ptr addrspace(1) %data"""
    (result,) = simulator.launch(
        write_kernel("sm_80", body), [np.float32([1 + 2**-13])]
    )
    assert result[0] == 2**-26


def test_32_bit_pointers(simulator):
    """In memory they take four bytes, and their arithmetic wraps."""
    body = """
      %pair = alloca [2 x ptr addrspace(3)], addrspace(5)
      %second = getelementptr ptr addrspace(3), ptr addrspace(5) %pair, i32 1
      %far = getelementptr i8, ptr addrspace(3) @tile, i32 u0x80000000
      %back = getelementptr i8, ptr addrspace(3) %far, i32 u0x80000008
      store ptr addrspace(3) %back, ptr addrspace(5) %second, align 4
      store ptr addrspace(3) @tile, ptr addrspace(5) %pair, align 4
      %p = load ptr addrspace(3), ptr addrspace(5) %second, align 4
      store i32 42, ptr addrspace(3) %p
      %v = load <4 x i32>, ptr addrspace(3) @tile
      store <4 x i32> %v, ptr addrspace(1) %data"""
    prelude = "@tile = addrspace(3) global [4 x i32] undef, align 16"
    kernel = write_kernel("gfx950", body, prelude=prelude)
    assert list(simulator.launch(kernel, [np.zeros(4, np.int32)])[0]) == [
        -1,
        -1,
        42,
        -1,
    ]


@pytest.mark.parametrize("chip", CHIPS)
def test_generic_pointers_reach_every_space(simulator, chip):
    prelude = """
      @table = addrspace(4) constant [2 x i32] [i32 5, i32 1000]
      @fixed = addrspace(3) global i32 undef
      @dynamic = external addrspace(3) global [0 x i32]
      define void @increment(ptr %from, ptr %to) {
        %x = load i32, ptr %from
        %y = add i32 %x, 1
        store i32 %y, ptr %to
        ret void
      }"""
    body = """
      %private = alloca i32, addrspace(5)
      %a = addrspacecast ptr addrspace(5) %private to ptr
      %b = addrspacecast ptr addrspace(3) @fixed to ptr
      %c = addrspacecast ptr addrspace(3) @dynamic to ptr
      %d = addrspacecast ptr addrspace(1) %data to ptr
      call void @increment(ptr getelementptr (i32,
        ptr addrspacecast (ptr addrspace(4) @table to ptr), i32 1), ptr %a)
      call void @increment(ptr %a, ptr %b)
      call void @increment(ptr %b, ptr %c)
      call void @increment(ptr %c, ptr %d)
      %shared = addrspacecast ptr %b to ptr addrspace(3)
      %next = getelementptr i32, ptr %d, i32 1
      call void @llvm.memcpy.p0.p3.i32(ptr %next, ptr addrspace(3) %shared, i32 4, i1 0)
      %last = getelementptr i32, ptr %d, i32 2
      call void @llvm.memset.p0.i32(ptr %last, i8 1, i32 2, i1 0)"""
    kernel = write_kernel(chip, body, prelude=prelude, shared=4)
    assert list(simulator.launch(kernel, [np.zeros(3, np.int32)])[0]) == [
        1004,
        1002,
        257,
    ]


@pytest.mark.parametrize("chip", CHIPS)
def test_masked_lanes_touch_no_memory(simulator, chip):
    body = """
      %x = load i32, ptr addrspace(1) %data
      %bits = trunc i32 %x to i4
      %mask = bitcast i4 %bits to <4 x i1>
      %v = call <4 x i32> @llvm.masked.load.v4i32.p1(
        ptr addrspace(1) align 4 %data, <4 x i1> %mask, <4 x i32> zeroinitializer)
      %p = getelementptr i32, ptr addrspace(1) %data,
        <4 x i32> <i32 2, i32 1, i32 0, i32 9>
      call void @llvm.masked.scatter.v4i32.v4p1(
        <4 x i32> %v, <4 x ptr addrspace(1)> align 4 %p, <4 x i1> %mask)"""
    kernel = write_kernel(chip, body)
    assert list(simulator.launch(kernel, [np.int32([7, 8, 9])])[0]) == [9, 8, 7]
    message = simulator.fault(kernel, [np.int32([15, 8, 9])])
    assert "at offset 12 of an allocation of 12 bytes" in message


def test_barrier_does_not_wait_for_threads_that_have_exited(simulator):
    body = """
      store i32 0, ptr addrspace(3) @count
      call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)
      atomicrmw add ptr addrspace(3) @count, i32 1 monotonic
      %stays = icmp ult i32 %t, 40
      br i1 %stays, label %stay, label %leave
    stay:
      call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)
      %count = load i32, ptr addrspace(3) @count
      store i32 %count, ptr addrspace(1) %own
      br label %leave
    leave:"""
    kernel = write_kernel("sm_80", body, 100, "@count = addrspace(3) global i32 undef")
    assert list(simulator.launch(kernel, [np.zeros(40, np.int32)])[0]) == [100] * 40


def test_seed_decides_the_order_of_threads(simulator):
    body = """
      %counter = getelementptr i32, ptr addrspace(1) %data, i32 64
      %turn = atomicrmw add ptr addrspace(1) %counter, i32 1 monotonic
      store i32 %turn, ptr addrspace(1) %own"""
    kernel, data = write_kernel("sm_80", body, 64), np.zeros(65, np.int32)
    a, b, c = (list(simulator.launch(kernel, [data], seed=s)[0]) for s in (2, 2, 4))
    assert a == b != c
    assert sorted(a) == list(range(65))


def test_spinning_threads_let_others_run(simulator):
    body = """
      br label %spin
    spin:
      %turn = load volatile i32, ptr addrspace(1) %data
      %mine = icmp eq i32 %turn, %t
      br i1 %mine, label %pass, label %spin
    pass:
      atomicrmw add ptr addrspace(1) %data, i32 1 monotonic"""
    kernel = write_kernel("sm_80", body, 8)
    assert simulator.launch(kernel, [np.int32([0])])[0][0] == 8
