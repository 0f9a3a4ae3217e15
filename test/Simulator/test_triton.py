"""Each model must run a kernel from another compiler to NumPy's exact answer."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pytest
from ml_dtypes import bfloat16, float4_e2m1fn, float8_e4m3fn, float8_e5m2

from Simulator import triton_kernels
from Simulator.harness import Kernel, compile_kernel

MX_TYPES = {"e2m1": float4_e2m1fn, "e4m3": float8_e4m3fn, "e5m2": float8_e5m2}


@dataclass(frozen=True)
class Case:
    kernel: Kernel
    arguments: list
    grid: tuple
    # The right value of some arguments after the launch, by position.
    expected: dict

    def check(self, simulator, *instructions):
        for instruction in instructions:
            assert re.search(f"call .*{instruction}", self.kernel.ir), instruction
        # Odd seeds complete asynchronous copies early, and even ones late.
        for seed in (0, 1):
            results = simulator.launch(self.kernel, self.arguments, self.grid, seed)
            for index, expected in self.expected.items():
                np.testing.assert_array_equal(results[index], expected)

    def fault(self, simulator, seed=0):
        return simulator.fault(self.kernel, self.arguments, self.grid, seed)

    def mutate(self, *arguments):
        return replace(self, kernel=self.kernel.mutate(*arguments))


def gemm(chip, dtype, transpose=False, tile=(64, 64, 64), **options):
    """Ragged in M, N and K. All sums are exact in 32 bits."""
    m, n, k = 80, 112, 272
    random = np.random.default_rng(0)
    a, b = (random.integers(-128, 128, (rows, k)) for rows in (m, n))
    c = np.full((m, n), -1, np.int32 if dtype == np.int8 else np.float32)
    arguments = [a.astype(dtype), (b.T if transpose else b).astype(dtype), c, m, n, k]
    constants = dict(zip(("BM", "BN", "BK"), tile, strict=True), TRANS_B=transpose)
    kernel = compile_kernel(
        triton_kernels.gemm, chip, arguments, constants, num_stages=3, **options
    )
    return Case(kernel, arguments, (-(-m // tile[0]), -(-n // tile[1])), {2: a @ b.T})


def mx_operand(random, rows, k, element):
    """Bytes, scales and values. Equal scales would hide a wrong order along K."""
    codes = random.integers(0, 16, (rows, k), np.uint8)
    values = codes.view(float4_e2m1fn).astype(np.float64)
    data = values.astype(MX_TYPES[element]).view(np.uint8)
    if element == "e2m1":
        data = data[:, ::2] | data[:, 1::2] << 4
    exponents = random.integers(-2, 3, (rows, k // 32))
    scales = (exponents + 127).astype(np.uint8)
    return data, scales, values * np.repeat(2.0**exponents, 32, axis=1)


def scaled_gemm(size, left, right):
    m, n, k = 64, 128, 768
    random = np.random.default_rng(1)
    *a, a_values = mx_operand(random, m, k, left)
    *b, b_values = mx_operand(random, n, k, right)
    arguments = [*a, *b, np.full((m, n), -1, np.float32), n, k]
    constants = {"BM": 64, "BN": 64, "BK": 256, "A": left, "B": right}
    kernel = compile_kernel(
        triton_kernels.scaled_gemm,
        "gfx950",
        arguments,
        constants,
        matrix_instr_nonkdim=size,
    )
    return Case(kernel, arguments, (1, 2), {4: a_values @ b_values.T})


@pytest.mark.parametrize(
    ("dtype", "transpose", "tile", "mma", "ldmatrix"),
    [
        (np.int8, False, (64, 64, 64), "m16n8k32.*s8.s8", "x4.b16"),
        (np.int8, False, (16, 32, 32), "m16n8k32.*s8.s8", "x2.b16"),
        (bfloat16, True, (64, 64, 32), "m16n8k16.*bf16.bf16", "x4.trans"),
        (np.float16, True, (16, 32, 16), "m16n8k16.*f32.f16.f16", "x2.trans"),
    ],
)
def test_mma_sync(simulator, dtype, transpose, tile, mma, ldmatrix):
    gemm("sm_80", dtype, transpose, tile).check(
        simulator, f"mma.sync.*{mma}", f"ldmatrix.*{ldmatrix}", "cp.async.c[ag]"
    )


@pytest.mark.parametrize(
    ("dtype", "intrinsic", "register"),
    [
        (np.int8, "m16n8k32.row.col.s8", "i32"),
        (bfloat16, "m16n8k16.row.col.bf16", "i32"),
        (np.float16, "m16n8k16.row.col.f32.f32", "<2 x half>"),
    ],
)
def test_intrinsics_in_place_of_inline_ptx(simulator, dtype, intrinsic, register):
    def call_intrinsic(match):
        # Triton ties the accumulators to the results, and so passes them first.
        operands = match["operands"].split(", ")
        names = [f"%mma{match.start()}.{index}" for index in range(6)]
        casts = "".join(
            f"{name} = bitcast {operand} to {register}\n"
            for name, operand in zip(names, operands[4:], strict=True)
        )
        operands = [f"{register} {name}" for name in names] + operands[:4]
        return f"{casts}{match[1]}@llvm.nvvm.mma.{intrinsic}({', '.join(operands)})"

    case = gemm("sm_80", dtype).mutate(
        r'(?m)^(.*)asm sideeffect "mma\..*"\((?P<operands>.*)\)', call_intrinsic
    )
    case = case.mutate(
        r'asm sideeffect "cp\.async\.cg.* 0x10, \$2;", "r,l,r"',
        "@llvm.nvvm.cp.async.cg.shared.global.16.s",
    )
    case.check(simulator)


@pytest.mark.parametrize(
    ("dtype", "size", "transpose", "buffers", "instructions"),
    [
        (np.int8, 16, False, False, ["mfma.i32.16x16x64.i8", "global.load.lds"]),
        (np.int8, 32, True, True, ["mfma.i32.32x32x32.i8", "ds.read.tr8"]),
        (bfloat16, 16, True, True, ["mfma.f32.16x16x32.bf16", "ds.read.tr16"]),
        (bfloat16, 32, False, True, ["mfma.f32.32x32x16.bf16", "buffer.load.lds"]),
        (np.float16, 16, False, True, ["mfma.f32.16x16x32.f16"]),
        (np.float16, 32, False, True, ["mfma.f32.32x32x16.f16"]),
    ],
)
def test_mfma(simulator, dtype, size, transpose, buffers, instructions):
    case = gemm("gfx950", dtype, transpose, buffers=buffers, matrix_instr_nonkdim=size)
    case.check(simulator, *instructions)


@pytest.mark.parametrize(
    ("size", "left", "right"),
    [
        (16, "e2m1", "e2m1"),
        (16, "e4m3", "e2m1"),
        (16, "e5m2", "e4m3"),
        (32, "e2m1", "e2m1"),
        (32, "e2m1", "e5m2"),
        (32, "e4m3", "e4m3"),
    ],
)
def test_scaled_mfma(simulator, size, left, right):
    instruction = f"mfma.scale.f32.{size}x{size}x{2048 // size}.f8f6f4"
    # op_sel, the operand before a scale, must pick a byte other than the first.
    scaled_gemm(size, left, right).check(simulator, instruction + r".*i32 [123], i32 %")


@pytest.mark.parametrize(
    ("chip", "instructions"),
    [
        ("sm_80", ["shfl.sync.bfly", "shfl.sync.up"]),
        ("gfx950", ["update.dpp", "ds.bpermute", "readlane", "readfirstlane"]),
    ],
)
def test_reductions(simulator, chip, instructions):
    x = np.random.default_rng(2).integers(-999, 999, (5, 1024)).astype(np.float32)
    arguments = [x, np.zeros(5, np.float32), np.zeros(5, np.float32), np.zeros_like(x)]
    kernel = compile_kernel(
        triton_kernels.row_statistics, chip, arguments, {"COLUMNS": 1024}
    )
    expected = {1: x.sum(1), 2: x.max(1), 3: x.cumsum(1)}
    Case(kernel, arguments, (5,), expected).check(simulator, *instructions)


def test_reduction_across_the_groups_of_an_mfma(simulator):
    a, b = np.random.default_rng(3).integers(-99, 99, (2, 64, 64))
    arguments = [a.astype(np.float16), b.astype(np.float16), np.zeros(64, np.float32)]
    kernel = compile_kernel(
        triton_kernels.product_maxima,
        "gfx950",
        arguments,
        {"SIZE": 64},
        matrix_instr_nonkdim=16,
    )
    case = Case(kernel, arguments, (1,), {2: (a @ b).max(1)})
    case.check(simulator, "permlane16.swap", "permlane32.swap")


@pytest.fixture(scope="module", params=["sm_80", "gfx950"])
def case(request):
    """A kernel that the tests above have found right, for those below to break."""
    if request.param == "sm_80":
        return gemm("sm_80", np.int8)
    return scaled_gemm(16, "e2m1", "e2m1")


PLACE = r"kernel '\w*gemm', block \(\d, \d, 0\), thread \(\d+, 0, 0\): "
BARRIER = r".*call void @llvm\.(nvvm\.barrier|amdgcn\.s\.barrier).*"


@pytest.mark.parametrize("seed", range(2))
def test_dropped_barrier(simulator, case, seed):
    message = case.mutate(BARRIER, "").fault(simulator, seed)
    assert re.search(PLACE + "(race|missing wait): .* shared address", message)


@pytest.mark.parametrize("seed", range(2))
def test_dropped_wait(simulator, case, seed):
    wait = r".*(call void @llvm.*(wait\.group|s\.waitcnt)|fence syncscope).*"
    message = case.mutate(wait, "").fault(simulator, seed)
    assert re.search(PLACE + "(race|missing wait): read of", message)


def test_wait_that_leaves_one_group_too_many(simulator):
    def loosen(match):
        return f"wait.group(i32 {int(match[1]) + 1})"

    case = gemm("sm_80", np.int8).mutate(r"wait\.group\(i32 (\d+)\)", loosen)
    assert re.search(PLACE + "missing wait: read of 16 bytes", case.fault(simulator))


def test_global_access_out_of_bounds(simulator, case):
    first, *rest = case.arguments
    message = replace(case, arguments=[first.ravel()[:-1], *rest]).fault(simulator)
    found = re.search(PLACE + r"out of bounds: read of (\d+) bytes at global", message)
    offset = first.size - int(found[1])
    assert f"offset {offset} of an allocation of {first.size - 1} bytes" in message


def test_shared_access_out_of_bounds(simulator, case):
    kernel = replace(case.kernel, shared=case.kernel.shared // 2)
    message = replace(case, kernel=kernel).fault(simulator)
    assert re.search(PLACE + "out of bounds: .* at shared address", message)


def test_deadlock(simulator):
    barrier_per_warp = r"""
      %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
      %warp = lshr i32 %thread, 5
      \1(i32 %warp)"""
    case = gemm("sm_80", np.int8).mutate(
        r"(.*call void @llvm\.nvvm\.barrier[\w.]*)\(i32 0\)", barrier_per_warp, 1
    )
    assert (
        "deadlock: thread (0, 0, 0) waits at barrier 0, "
        "thread (32, 0, 0) waits at barrier 1" in case.fault(simulator)
    )


def test_unknown_instruction(simulator):
    case = gemm("sm_80", np.int8).mutate(r"m16n8k32\.row\.col", "m16n8k32.col.col")
    assert (
        "kernel 'gemm': no model for the instruction "
        "'ptx.mma.sync.aligned.m16n8k32.col.col." in case.fault(simulator)
    )


def test_instruction_that_the_chip_lacks(simulator):
    case = gemm("gfx950", np.float16, matrix_instr_nonkdim=16)
    message = replace(case, kernel=replace(case.kernel, chip="gfx942")).fault(simulator)
    assert "gfx942 lacks the instruction 'llvm.amdgcn.mfma.f32.16x16x32.f16'" in message
