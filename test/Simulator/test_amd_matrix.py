"""AMD's matrix instructions, against Triton's kernels and AMD's lane maps."""

import itertools

import numpy as np
import pytest
from ml_dtypes import (
    bfloat16,
    float8_e4m3fn,
    float8_e5m2,
)

from Simulator import amd_kernels
from Simulator.amd_kernels import FNUZ, OCP
from Simulator.harness import compile_kernel, write_kernel


def mixes(chip, stem, types):
    return [
        (chip, f"{stem}.{a}.{b}", types[a], types[b])
        for a, b in itertools.product(types, repeat=2)
    ]


GEMMS = [
    ("gfx90a", "mfma.f32.16x16x16f16", np.float16, np.float16),
    ("gfx90a", "mfma.f32.32x32x8bf16.1k", bfloat16, bfloat16),
    ("gfx90a", "mfma.i32.16x16x16i8", np.int8, np.int8),
    ("gfx90a", "mfma.i32.32x32x8i8", np.int8, np.int8),
    ("gfx942", "mfma.f32.32x32x8f16", np.float16, np.float16),
    ("gfx942", "mfma.f32.16x16x16bf16.1k", bfloat16, bfloat16),
    ("gfx942", "mfma.i32.16x16x32.i8", np.int8, np.int8),
    ("gfx942", "mfma.i32.32x32x16.i8", np.int8, np.int8),
    *mixes("gfx942", "mfma.f32.16x16x32", FNUZ),
    *mixes("gfx942", "mfma.f32.32x32x16", FNUZ),
    ("gfx950", "mfma.f32.16x16x32.fp8.bf8", float8_e4m3fn, float8_e5m2),
    ("gfx950", "mfma.f32.32x32x16.bf8.fp8", float8_e5m2, float8_e4m3fn),
    ("gfx1201", "wmma.f32.16x16x16.f16", np.float16, np.float16),
    ("gfx1201", "wmma.f32.16x16x16.bf16", bfloat16, bfloat16),
    ("gfx1201", "wmma.i32.16x16x16.iu8", np.int8, np.int8),
    *mixes("gfx1201", "wmma.f32.16x16x16", OCP),
]


@pytest.mark.parametrize(("chip", "instruction", "left", "right"), GEMMS)
def test_triton_gemm(simulator, chip, instruction, left, right):
    size, k = 64, 96
    random = np.random.default_rng(0)
    # Triton computes the transpose, so its b is the first operand.
    a, b = (random.integers(-128, 128, (size, k)).astype(t) for t in (right, left))
    c = np.full((size, size), -1, np.int32 if left == np.int8 else np.float32)
    kernel = compile_kernel(
        amd_kernels.gemm,
        chip,
        [a, b, c, k],
        {"SIZE": size, "BK": 32},
        matrix_instr_nonkdim=32 if ".32x32" in instruction else 16,
    )
    assert f"@llvm.amdgcn.{instruction}" in kernel.ir
    result = simulator.launch(kernel, [a, b, c, k], seed=int(left != right))[2]
    np.testing.assert_array_equal(result, np.float64(a) @ np.float64(b).T)


def execute(simulator, chip, calls, types, operands):
    """Runs each call on one wave, with a row of each operand as %a, %b and %c."""
    lanes = len(operands[0])
    data = np.zeros((3 + len(calls), lanes, 32), np.uint8)
    body = ""
    for index, name in enumerate([*"abc", *range(len(calls))]):
        body += f"""
          %p{name} = getelementptr [{lanes} x [32 x i8]], ptr addrspace(1) %data,
            i32 {index}, i32 %t\n"""
    for slot, name, kind, operand in zip(data, "abc", types, operands, strict=False):
        slot[:, : operand[0].nbytes] = operand.copy().view(np.uint8)
        body += f"%{name} = load {kind}, ptr addrspace(1) %p{name}\n"
    for index, call in enumerate(calls):
        call = call.format(*map("{} %{}".format, types, "abc"))
        body += f"""
          %d{index} = call {types[2]} @llvm.amdgcn.{call}
          store {types[2]} %d{index}, ptr addrspace(1) %p{index}\n"""
    (result,) = simulator.launch(write_kernel(chip, body, lanes), [data])
    return result[3:].view(operands[2].dtype)[..., : operands[2].shape[1]]


@pytest.mark.parametrize(("bits", "k"), [(4, 32), (4, 16), (8, 16)])
def test_integer_wmma_has_the_published_lane_maps(simulator, bits, k):
    """With every choice of signs, and sums that wrap or clamp at both ends.

    AMD's matrix instruction calculator puts A[i][k] and B[k][i] in lane
    16 * (k // (K / 2)) + i, from the low bits up, and D[i][j] in register i % 8
    of lane 16 * (i // 8) + j.
    """

    def pack(codes):
        rows = np.concatenate(np.hsplit(codes, 2))
        return rows if bits == 8 else rows[:, ::2] | rows[:, 1::2] << 4

    def spread(matrix):
        return np.concatenate([matrix[:8].T, matrix[8:].T])

    def decode(codes, is_signed):
        return np.int64(codes) - is_signed * (np.int64(codes) >> (bits - 1) << bits)

    random = np.random.default_rng(1)
    a, b = random.integers(0, 2**bits, (2, 16, k), np.uint8)
    c = random.choice([-(2**31) + 9, -5, 7, 2**31 - 9], (16, 16))
    forms = list(itertools.product((0, 1), repeat=3))
    name = f"wmma.i32.16x16x{k}.iu{bits}"
    calls = [f"{name}(i1 {x}, {{}}, i1 {y}, {{}}, {{}}, i1 {z})" for x, y, z in forms]
    kind = "i32" if bits * k == 64 else "<2 x i32>"
    operands = pack(a), pack(b), np.int32(spread(c))
    results = execute(simulator, "gfx1201", calls, (kind, kind, "<8 x i32>"), operands)
    for (a_signed, b_signed, clamps), result in zip(forms, results, strict=True):
        exact = decode(a, a_signed) @ decode(b, b_signed).T + c
        expected = exact.clip(-(2**31), 2**31 - 1) if clamps else exact.astype(np.int32)
        np.testing.assert_array_equal(result, spread(expected))


@pytest.mark.parametrize(
    ("chip", "dtype", "a", "b", "expected"),
    [
        ("gfx90a", np.float16, 2**-14, 1, 2**-10),
        ("gfx90a", np.float16, 2**-15, 1, 0),
        ("gfx90a", bfloat16, 2**20, 2**-127, 0),
        ("gfx90a", bfloat16, 2**-70, 2**-70, 0),
        ("gfx942", np.float16, 2**-15, 1, 2**-11),
    ],
)
def test_only_gfx90a_flushes_subnormals(simulator, chip, dtype, a, b, expected):
    name, kind = ("bf16.1k", "i16") if dtype == bfloat16 else ("f16", "half")
    call = f"mfma.f32.16x16x16{name}({{}}, {{}}, {{}}, i32 0, i32 0, i32 0)"
    types = f"<4 x {kind}>", f"<4 x {kind}>", "<4 x float>"
    values = (a, dtype), (b, dtype), (0, np.float32)
    operands = [np.full((64, 4), *value) for value in values]
    assert np.all(execute(simulator, chip, [call], types, operands) == expected)
