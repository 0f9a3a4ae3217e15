"""Kernels for Triton to compile for Ada and Blackwell. Matrices are [rows, K]."""

import triton
import triton.language as tl


@triton.jit
def dot(
    a, b, c, N, K,
    BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, TRANS: tl.constexpr,
):  # fmt: skip
    """c = a @ b.T for one tile of rows. With TRANS, a and b are stored [K, rows]."""
    m = tl.arange(0, BM)[:, None]
    n = tl.program_id(0) * BN + tl.arange(0, BN)[None, :]
    total = tl.zeros((BM, BN), c.dtype.element_ty)
    for start in range(0, K, BK):
        ka = start + tl.arange(0, BK)[None, :]
        kb = start + tl.arange(0, BK)[:, None]
        x = tl.load(a + (ka * BM + m if TRANS else m * K + ka))
        w = tl.load(b + (kb * N + n if TRANS else n * K + kb))
        total = tl.dot(x, w, total, out_dtype=c.dtype.element_ty)
    tl.store(c + m * N + n, total)


@triton.jit
def scaled_dot(
    a, a_scales, b, b_scales, c, K,
    M: tl.constexpr, N: tl.constexpr, BK: tl.constexpr,
    A: tl.constexpr, B: tl.constexpr, BLOCK: tl.constexpr,
):  # fmt: skip
    """c = a @ b.T for elements A and B, with a scale for each BLOCK of them."""
    PACK_A: tl.constexpr = 2 if A == "e2m1" else 1
    PACK_B: tl.constexpr = 2 if B == "e2m1" else 1
    m, n = tl.arange(0, M), tl.arange(0, N)
    a += m[:, None] * (K // PACK_A) + tl.arange(0, BK // PACK_A)[None, :]
    b += n[None, :] * (K // PACK_B) + tl.arange(0, BK // PACK_B)[:, None]
    a_scales += m[:, None] * (K // BLOCK) + tl.arange(0, BK // BLOCK)[None, :]
    b_scales += n[:, None] * (K // BLOCK) + tl.arange(0, BK // BLOCK)[None, :]
    total = tl.zeros((M, N), tl.float32)
    for _ in range(0, K, BK):
        x, w = tl.load(a), tl.load(b)
        total = tl.dot_scaled(x, tl.load(a_scales), A, w, tl.load(b_scales), B, total)
        a += BK // PACK_A
        b += BK // PACK_B
        a_scales += BK // BLOCK
        b_scales += BK // BLOCK
    tl.store(c + m[:, None] * N + n[None, :], total)


@triton.jit
def cast(x, y, SIZE: tl.constexpr):
    index = tl.arange(0, SIZE)
    tl.store(y + index, tl.load(x + index).to(y.dtype.element_ty))
