"""TMA, mbarriers and wgmma must run Triton's kernels to NumPy's exact answer."""

import re
from dataclasses import replace

import numpy as np
import pytest
from ml_dtypes import bfloat16
from triton.experimental.gluon.language import NVMMASharedLayout

from Simulator import hopper_kernels
from Simulator.harness import Descriptor, compile_kernel
from Simulator.products import TYPES
from Simulator.test_triton import Case


def make_case(function, arguments, expected, grid=(1,), chip="sm_90a", **keywords):
    """Keywords in capitals are constants, and the others are options."""
    constants = {key: keywords.pop(key) for key in list(keywords) if key.isupper()}
    kernel = compile_kernel(function, chip, arguments, constants, **keywords)
    return Case(kernel, arguments, grid, expected)


def gemm(left, right, tile, transpose=False, negate=False, **options):
    """Ragged in M, N and K. All sums are exact in 14 bits, or else in 32."""
    m, n, k = 80, 112, 400
    limit = 4 if left[0] == "e" else 127
    random = np.random.default_rng(0)
    a, b = (random.integers(-limit, limit + 1, (rows, k)) for rows in (m, n))
    order = slice(None, None, -1 if transpose else 1)
    arguments = [
        Descriptor(
            (values.T if transpose else values).astype(TYPES[element], order="C"),
            (rows, tile[2])[order],
        )
        for values, element, rows in ((a, left, tile[0]), (b, right, tile[1]))
    ]
    c = np.full((m, n), -1, np.int32 if left == "s8" else np.float32)
    return make_case(
        hopper_kernels.gemm,
        [*arguments, Descriptor(c, tile[:2]), k],
        {2: (-a if negate else a) @ b.T},
        (-(-m // tile[0]), -(-n // tile[1])),
        TRANS=transpose,
        NEGATE=negate,
        **options,
    )


def ring_gemm():
    """Two warpgroups take seven steps through three stages."""
    m, n, k = 120, 24, 800
    random = np.random.default_rng(1)
    a, b = (random.integers(-4, 5, (rows, k)) for rows in (m, n))
    arguments = [
        Descriptor(a.astype(TYPES["e4m3"]), (128, 128), NVMMASharedLayout(128, 8)),
        Descriptor(b.astype(TYPES["e4m3"]), (32, 128), NVMMASharedLayout(128, 8)),
        Descriptor(np.ones((m, n), bfloat16), (128, 32), NVMMASharedLayout(64, 16)),
        k,
    ]
    expected = {2: (a @ b.T).astype(bfloat16)}
    return make_case(
        hopper_kernels.ring_gemm, arguments, expected, STAGES=3, num_warps=8
    )


@pytest.mark.parametrize(
    ("left", "right", "tile", "transpose", "negate", "wgmma"),
    [
        ("e4m3", "e5m2", (64, 64, 128), False, False, r"n64k32.f32.e4m3.e5m2 \S+ \$"),
        ("e5m2", "e4m3", (64, 16, 64), False, False, r"n16k32.f32.e5m2.e4m3 \S+ \$"),
        ("s8", "s8", (64, 32, 32), False, False, r"n32k32.s32.s8.s8 \S+ \$"),
        ("s8", "s8", (64, 32, 128), False, True, r"n32k32.s32.s8.s8 \S+ {"),
        ("bf16", "bf16", (64, 256, 64), False, False, r"n256k16.f32.bf16.bf16 \S+ \$"),
        ("bf16", "bf16", (64, 16, 32), True, True, r"n16k16.f32.bf16.bf16 \S+ {"),
        ("f16", "f16", (64, 128, 32), True, False, r"n128k16.f32.f16.f16 .* 1, 1, 1, 1;"),
    ],
)
def test_wgmma(simulator, left, right, tile, transpose, negate, wgmma):
    gemm(left, right, tile, transpose, negate).check(
        simulator, f"wgmma.mma_async.*{wgmma}", "tensor.2d.shared", "tensor.2d.global"
    )


def test_producer_and_consumers(simulator):
    ring_gemm().check(simulator, "setmaxnreg.inc", "stmatrix", "aligned.count", "elect")
