"""Kernels for Triton to compile. Matrices are [rows, K], as weights are."""

import triton
import triton.language as tl


@triton.jit
def gemm(
    a, b, c, M, N, K,
    BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, TRANS_B: tl.constexpr,
):  # fmt: skip
    """c = a @ b.T with ragged edges masked. With TRANS_B, b is stored [K, N]."""
    m = tl.program_id(0) * BM + tl.arange(0, BM)[:, None]
    n = tl.program_id(1) * BN + tl.arange(0, BN)[None, :]
    total = tl.zeros((BM, BN), c.dtype.element_ty)
    for start in range(0, K, BK):
        ka = start + tl.arange(0, BK)[None, :]
        kb = start + tl.arange(0, BK)[:, None]
        x = tl.load(a + m * K + ka, (m < M) & (ka < K), 0)
        offsets = kb * N + n if TRANS_B else n * K + kb
        w = tl.load(b + offsets, (n < N) & (kb < K), 0)
        total = tl.dot(x, w, total, out_dtype=c.dtype.element_ty)
    tl.store(c + m * N + n, total, (m < M) & (n < N))


@triton.jit
def scaled_gemm(
    a, a_scales, b, b_scales, c, N, K,
    BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr,
    A: tl.constexpr, B: tl.constexpr,
):  # fmt: skip
    """c = a @ b.T for MX operands with elements A and B."""
    PACK_A: tl.constexpr = 2 if A == "e2m1" else 1
    PACK_B: tl.constexpr = 2 if B == "e2m1" else 1
    m = tl.program_id(0) * BM + tl.arange(0, BM)
    n = tl.program_id(1) * BN + tl.arange(0, BN)
    a += m[:, None] * (K // PACK_A) + tl.arange(0, BK // PACK_A)[None, :]
    b += n[None, :] * (K // PACK_B) + tl.arange(0, BK // PACK_B)[:, None]
    a_scales += m[:, None] * (K // 32) + tl.arange(0, BK // 32)[None, :]
    b_scales += n[:, None] * (K // 32) + tl.arange(0, BK // 32)[None, :]
    total = tl.zeros((BM, BN), tl.float32)
    for _ in range(0, K, BK):
        x, w = tl.load(a), tl.load(b)
        total = tl.dot_scaled(x, tl.load(a_scales), A, w, tl.load(b_scales), B, total)
        a += BK // PACK_A
        b += BK // PACK_B
        a_scales += BK // 32
        b_scales += BK // 32
    tl.store(c + m[:, None] * N + n[None, :], total)


@triton.jit
def row_statistics(x, sums, maxima, prefixes, COLUMNS: tl.constexpr):
    """The sum, the maximum and the running sum of each row."""
    row = tl.program_id(0)
    offsets = row * COLUMNS + tl.arange(0, COLUMNS)
    values = tl.load(x + offsets)
    tl.store(sums + row, tl.sum(values))
    tl.store(maxima + row, tl.max(values))
    tl.store(prefixes + offsets, tl.cumsum(values, 0))


@triton.jit
def product_maxima(a, b, maxima, SIZE: tl.constexpr):
    """The maximum of each row of a @ b."""
    index = tl.arange(0, SIZE)
    offsets = index[:, None] * SIZE + index[None, :]
    product = tl.dot(tl.load(a + offsets), tl.load(b + offsets))
    tl.store(maxima + index, tl.max(product, 1))
