"""Kernels with TMA and wgmma, for Triton to compile. Matrices are [rows, K]."""

import triton
import triton.language as tl
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia import hopper
from triton.experimental.gluon.language.nvidia.ampere import async_copy
from triton.experimental.gluon.language.nvidia.hopper import mbarrier, tma


@triton.jit
def gemm(a, b, c, K, TRANS: tl.constexpr, NEGATE: tl.constexpr):
    """c = a @ b.T. With TRANS both are stored [K, rows]. NEGATE takes -a, and so
    brings it into registers."""
    BM: tl.constexpr = c.block_shape[0]
    BN: tl.constexpr = c.block_shape[1]
    m, n = tl.program_id(0) * BM, tl.program_id(1) * BN
    total = tl.zeros((BM, BN), c.dtype)
    for k in range(0, K, a.block_shape[0 if TRANS else 1]):
        x = a.load([k, m]).T if TRANS else a.load([m, k])
        w = b.load([k, n]) if TRANS else b.load([n, k]).T
        total = tl.dot(-x if NEGATE else x, w, total, out_dtype=c.dtype)
    c.store([m, n], total)


@triton.jit
def product(a, b, c, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr):
    """c = a @ b.T, through plain loads and stores."""
    m, n, k = tl.arange(0, M)[:, None], tl.arange(0, N)[None, :], tl.arange(0, K)
    total = tl.dot(tl.load(a + m * K + k[None, :]), tl.load(b + n * K + k[:, None]))
    tl.store(c + m * N + n, total)


@triton.jit
def shift(source, target, AT: tl.constexpr, TO: tl.constexpr):
    """Moves a block through registers, adding its elements' last coordinates."""
    block = source.load(AT)
    target.store(TO, block + tl.arange(0, block.shape[-1]).to(block.dtype))


@triton.jit
def extremes(x, out):
    values = tl.load(x + tl.arange(0, 128))
    tl.store(out, tl.sum(values))
    tl.store(out + 1, tl.min(values))
    tl.store(out + 2, tl.max(values))
    tl.store(out + 3, tl.xor_sum(values))
    tl.store(out + 4, tl.min(values.to(tl.uint32)))
    tl.store(out + 5, tl.max(values.to(tl.uint32)))


@gluon.jit
def produce(a, b, xs, ws, full, empty, K):
    STAGES: gl.constexpr = xs.shape[0]
    for step in range(gl.cdiv(K, xs.shape[2])):
        slot, k = step % STAGES, step * xs.shape[2]
        mbarrier.wait(empty.index(slot), step // STAGES & 1 ^ 1)
        mbarrier.expect(full.index(slot), a.block_type.nbytes + b.block_type.nbytes)
        tma.async_load(a, [0, k], full.index(slot), xs.index(slot))
        tma.async_load(b, [0, k], full.index(slot), ws.index(slot))


@gluon.jit
def consume(c, xs, ws, full, empty, K):
    STAGES: gl.constexpr = xs.shape[0]
    layout: gl.constexpr = gl.NVMMADistributedLayout(
        [3, 0], [gl.num_warps(), 1], [16, ws.shape[1], 32]
    )
    total = gl.zeros(c.block_shape, gl.float32, layout)
    for step in range(gl.cdiv(K, xs.shape[2])):
        slot = step % STAGES
        mbarrier.wait(full.index(slot), step // STAGES & 1)
        w = ws.index(slot).permute((1, 0))
        part = hopper.warpgroup_mma(
            xs.index(slot), w, gl.zeros_like(total), use_acc=False, is_async=True
        )
        total += hopper.warpgroup_mma_wait(0, (part,))
        mbarrier.arrive(empty.index(slot))
    tile = gl.allocate_shared_memory(
        c.dtype, c.block_shape, c.layout, total.to(c.dtype)
    )
    hopper.fence_async_shared()
    tma.async_store(c, [0, 0], tile)
    tma.store_wait(0)


@gluon.jit
def ring_gemm(a, b, c, K, STAGES: gl.constexpr):
    """One tile of a @ b.T in FP8, with a producer warp and promoted sums."""
    xs = gl.allocate_shared_memory(a.dtype, [STAGES] + a.block_shape, a.layout)  # noqa: RUF005
    ws = gl.allocate_shared_memory(b.dtype, [STAGES] + b.block_shape, b.layout)  # noqa: RUF005
    full = gl.allocate_shared_memory(gl.int64, [STAGES, 1], mbarrier.MBarrierLayout())
    empty = gl.allocate_shared_memory(gl.int64, [STAGES, 1], mbarrier.MBarrierLayout())
    for slot in gl.static_range(STAGES):
        mbarrier.init(full.index(slot), 1)
        mbarrier.init(empty.index(slot), 1)
    gl.warp_specialize(
        [
            (consume, (c, xs, ws, full, empty, K)),
            (produce, (a, b, xs, ws, full, empty, K)),
        ],
        [1],
        [40],
    )


@gluon.jit
def reverse(x, y):
    """Threads read what others have copied, once an mbarrier says so."""
    layout: gl.constexpr = gl.BlockedLayout([4], [32], [4], [0])
    index = gl.arange(0, 512, layout)
    tile = gl.allocate_shared_memory(
        gl.int32, [512], gl.SwizzledSharedLayout(1, 1, 1, [0])
    )
    landed = mbarrier.allocate_mbarrier()
    mbarrier.init(landed, 128)
    async_copy.async_load(tile, x + index)
    async_copy.mbarrier_arrive(landed, increment_count=False)
    mbarrier.wait(landed, 0)
    other: gl.constexpr = gl.BlockedLayout([1], [32], [4], [0])
    gl.store(y + 511 - gl.arange(0, 512, other), tile.load(other))


@gluon.jit
def padded_nibbles(source, out):
    """Unpacks what a padded load of FP4 leaves in shared memory."""
    tile = gl.allocate_shared_memory(gl.uint8, source.block_shape, source.layout)
    landed = mbarrier.allocate_mbarrier()
    mbarrier.init(landed, 1)
    mbarrier.expect(landed, source.block_type.nbytes)
    tma.async_load(source, [0, 64], landed, tile)
    mbarrier.wait(landed, 0)
    layout: gl.constexpr = gl.BlockedLayout([1, 8], [4, 8], [4, 1], [1, 0])
    rows = gl.arange(0, 16, gl.SliceLayout(1, layout))[:, None]
    columns = gl.arange(0, 64, gl.SliceLayout(0, layout))[None, :]
    gl.store(out + rows * 64 + columns, tile.load(layout))
