"""The Triton kernels that QuantIR's main loops are counted against.

They have every advantage that ours have: N and K are constants, nothing in the
loop is masked, and scales lie in the order in which the loop wants them.
"""

# mypy: ignore-errors
# Triton reads annotations as its own types.

import triton
import triton.language as tl


@triton.jit
def fp8_block(
    x,
    w,
    x_scales,
    w_scales,
    y,
    m,
    N: tl.constexpr,
    K: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    STEP: tl.constexpr,
):
    tl.assume(m > 0)
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    columns = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)
    x_offsets = (rows % m)[:, None] * K + tl.arange(0, STEP)[None, :]
    w_offsets = columns[None, :] * K + tl.arange(0, STEP)[:, None]
    x_scales += tl.program_id(0) * ROWS * (K // STEP)
    w_scales += tl.program_id(1) * COLUMNS // 128 * (K // STEP)
    total = tl.zeros((ROWS, COLUMNS), tl.float32)
    for _ in range(K // STEP):
        scale = tl.load(x_scales + tl.arange(0, ROWS))[:, None]
        if COLUMNS == 128:
            scale *= tl.load(w_scales)
        else:
            scale *= tl.load(w_scales + tl.arange(0, COLUMNS) // 128)[None, :]
        total += tl.dot(tl.load(x + x_offsets), tl.load(w + w_offsets)) * scale
        x += STEP
        w += STEP
        x_scales += ROWS
        w_scales += COLUMNS // 128
    y += rows[:, None] * N + columns[None, :]
    tl.store(y, total.to(tl.bfloat16), rows[:, None] < m)


@triton.jit
def load_scales(scales, ROWS: tl.constexpr, STEP: tl.constexpr, K: tl.constexpr):
    """Reads tiles of 32 x 8 scales, in which each lane has four side by side."""
    tiles = tl.load(
        scales + tl.arange(0, ROWS // 32)[:, None] * K + tl.arange(0, STEP)[None, :]
    )
    tiles = tiles.reshape(ROWS // 32, STEP // 256, 4, 16, 2, 2)
    return tiles.permute(0, 5, 3, 1, 4, 2).reshape(ROWS, STEP // 32)


@triton.jit
def mxfp4(
    x,
    w,
    x_scales,
    w_scales,
    y,
    m,
    N: tl.constexpr,
    K: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    STEP: tl.constexpr,
):
    tl.assume(m > 0)
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    columns = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)
    x_offsets = (rows % m)[:, None] * (K // 2) + tl.arange(0, STEP // 2)[None, :]
    w_offsets = columns[None, :] * (K // 2) + tl.arange(0, STEP // 2)[:, None]
    x_scales += tl.program_id(0) * ROWS * (K // 32)
    w_scales += tl.program_id(1) * COLUMNS * (K // 32)
    total = tl.zeros((ROWS, COLUMNS), tl.float32)
    for _ in range(K // STEP):
        total = tl.dot_scaled(
            tl.load(x + x_offsets),
            load_scales(x_scales, ROWS, STEP, K),
            "e2m1",
            tl.load(w + w_offsets),
            load_scales(w_scales, COLUMNS, STEP, K),
            "e2m1",
            total,
        )
        x += STEP // 2
        w += STEP // 2
        x_scales += STEP
        w_scales += STEP
    y += rows[:, None] * N + columns[None, :]
    tl.store(y, total.to(tl.bfloat16), rows[:, None] < m)
