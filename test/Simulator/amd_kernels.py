"""Kernels that make Triton emit AMD's matrix and conversion instructions."""

import triton
import triton.language as tl
from ml_dtypes import float8_e4m3fn, float8_e4m3fnuz, float8_e5m2, float8_e5m2fnuz

# The types that "fp8" and "bf8" stand for in the name of an instruction.
OCP = {"fp8": float8_e4m3fn, "bf8": float8_e5m2}
FNUZ = {"fp8": float8_e4m3fnuz, "bf8": float8_e5m2fnuz}


@triton.jit
def gemm(a, b, c, K, SIZE: tl.constexpr, BK: tl.constexpr):
    """c = a @ b.T for one square tile, whose operands may differ in type."""
    rows = tl.arange(0, SIZE)
    k = tl.arange(0, BK)
    total = tl.zeros((SIZE, SIZE), c.dtype.element_ty)
    for start in range(0, K, BK):
        x = tl.load(a + rows[:, None] * K + start + k[None, :])
        w = tl.load(b + rows[None, :] * K + start + k[:, None])
        total = tl.dot(x, w, total, out_dtype=c.dtype.element_ty)
    tl.store(c + rows[:, None] * SIZE + rows[None, :], total)


@triton.jit
def round_trip(x, codes, y, SIZE: tl.constexpr):
    """Narrows x into codes, and widens those into y."""
    index = tl.arange(0, SIZE)
    narrow = tl.load(x + index).to(codes.dtype.element_ty)
    tl.store(codes + index, narrow)
    tl.store(y + index, narrow.to(y.dtype.element_ty))
