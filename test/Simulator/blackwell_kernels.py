"""Kernels for Triton to compile for Ada and Blackwell. Matrices are [rows, K]."""

import triton
import triton.language as tl
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia import blackwell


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


@triton.jit
def load_tiled_scales(scales, step, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    tiles = scales.load([0, 0, step * (COLUMNS // 4), 0, 0])
    tiles = tiles.reshape(ROWS // 128, COLUMNS // 4, 32, 4, 4)
    return tiles.trans(0, 3, 2, 1, 4).reshape(ROWS, COLUMNS)


@triton.jit
def pipelined_scaled_dot(
    a, a_scales, b, b_scales, c, K,
    M: tl.constexpr, N: tl.constexpr, BK: tl.constexpr,
    A: tl.constexpr, B: tl.constexpr, BLOCK: tl.constexpr,
):  # fmt: skip
    """`scaled_dot` on tensor descriptors, with the scales in tiles of 128 x 4."""
    total = tl.zeros((M, N), tl.float32)
    for step in range(K // BK):
        x = a.load([0, step * a.block_shape[1]])
        w = b.load([0, step * b.block_shape[1]])
        x_scales = load_tiled_scales(a_scales, step, M, BK // BLOCK)
        w_scales = load_tiled_scales(b_scales, step, N, BK // BLOCK)
        total = tl.dot_scaled(x, x_scales, A, w.T, w_scales, B, total)
    tl.store(c + tl.arange(0, M)[:, None] * N + tl.arange(0, N)[None, :], total)


@triton.jit
def specialized_dot(a, b, c, K, tiles):
    """c = a @ b.T, with separate warps for loads, MMAs and stores."""
    for tile in tl.range(tiles, warp_specialize=True):
        total = tl.zeros((128, b.block_shape[0]), tl.float32)
        for k in range(0, K, 128):
            total = tl.dot(a.load([tile * 128, k]), b.load([0, k]).T, total)
        c.store([tile * 128, 0], total)


@gluon.jit
def get_offsets(layout: gl.constexpr, N: gl.constexpr):
    rows = gl.arange(0, 128, gl.SliceLayout(1, layout))
    return rows[:, None] * N + gl.arange(0, N, gl.SliceLayout(0, layout))[None, :]


@gluon.jit
def through_tensor_memory(x, y, N: gl.constexpr, IN: gl.constexpr, OUT: gl.constexpr):
    """y = x, of 128 x N words. IN and OUT are shapes of tcgen05.st and ld."""
    layout: gl.constexpr = blackwell.TensorMemoryLayout((128, N), col_stride=1)
    memory = blackwell.allocate_tensor_memory(gl.int32, (128, N), layout)
    stored: gl.constexpr = memory.get_reg_layout(instr_variant=IN)
    loaded: gl.constexpr = memory.get_reg_layout(instr_variant=OUT)
    memory.store(gl.load(x + get_offsets(stored, N)))
    gl.store(y + get_offsets(loaded, N), memory.load(loaded))


@gluon.jit
def copy_to_tensor_memory(x, y, N: gl.constexpr):
    """y = x, of 128 x N words, by way of shared memory."""
    layout: gl.constexpr = blackwell.TensorMemoryLayout((128, N), col_stride=1)
    memory = blackwell.allocate_tensor_memory(gl.int32, (128, N), layout)
    offsets = get_offsets(memory.get_reg_layout(), N)
    tile = gl.allocate_shared_memory(
        gl.int32, (128, N), gl.NVMMASharedLayout(4 * N, 32), gl.load(x + offsets)
    )
    barrier = gl.allocate_shared_memory(
        gl.int64, (1,), blackwell.mbarrier.MBarrierLayout()
    )
    blackwell.mbarrier.init(barrier, count=1)
    blackwell.fence_async_shared()
    blackwell.tcgen05_copy(tile, memory)
    blackwell.tcgen05_commit(barrier)
    blackwell.mbarrier.wait(barrier, 0, deps=[tile])
    gl.store(y + offsets, memory.load())
