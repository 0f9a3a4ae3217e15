"""A product in Triton, with the schedules that it is tuned over."""

from dataclasses import dataclass

import torch
import triton
import triton.language as tl
from torch import Tensor

from .device import Launch, Tensors
from .quantized import Quantized

SCALINGS = {
    "fp8_block": "block",
    "fp8_dynamic": "row",
    "w8a8_dynamic": "row",
    "bf16": "none",
    "mxfp8": "e4m3",
    "mxfp4": "e2m1",
}


@dataclass(frozen=True)
class Config:
    rows: int
    columns: int
    warps: int
    stages: int
    uses_tma: bool = False

    def __str__(self) -> str:
        name = f"{self.rows}x{self.columns},warps={self.warps},stages={self.stages}"
        return name + ",tma" * self.uses_tma


CONFIGS = [
    Config(16, 32, 4, 6),
    Config(16, 64, 4, 6),
    Config(64, 32, 4, 6),
    Config(64, 64, 4, 5),
    Config(64, 128, 4, 4),
    Config(128, 128, 8, 3),
    Config(64, 64, 4, 6, uses_tma=True),
    Config(64, 128, 4, 4, uses_tma=True),
    Config(128, 128, 8, 4, uses_tma=True),
    Config(128, 256, 8, 3, uses_tma=True),
]


def list_configs(recipe: str, m: int, has_tma: bool) -> list[Config]:
    if recipe not in SCALINGS:
        return []
    heights = (16, 64) if m <= 16 else (64,) if m <= 64 else (64, 128)
    configs = [c for c in CONFIGS if c.rows in heights and c.uses_tma <= has_tma]
    if m <= 64:
        return [config for config in configs if config.columns <= 64]
    return [config for config in configs if config.columns >= (64 if m <= 256 else 128)]


@triton.jit(do_not_specialize=["m"])  # type: ignore[untyped-decorator]
def multiply(  # type: ignore[no-untyped-def]
    a,
    b,
    a_scales,
    b_scales,
    y,
    m,
    n,
    row_size,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    STEP: tl.constexpr,
    SCALING: tl.constexpr,
    SUM_TYPE: tl.constexpr,
    USES_TMA: tl.constexpr,
):
    """`STEP` divides `row_size`. Both count stored elements, so FP4 in pairs."""
    # Tiles run in bands of eight rows, which share operands in the L2 cache.
    band_size = 8 * tl.cdiv(n, COLUMNS)
    band_top = tl.program_id(0) // band_size * 8
    height = tl.minimum(tl.cdiv(m, ROWS) - band_top, 8)
    index = tl.program_id(0) % band_size
    top = (band_top + index % height) * ROWS
    left = index // height * COLUMNS

    rows = top + tl.arange(0, ROWS)
    columns = left + tl.arange(0, COLUMNS)
    a_rows = tl.minimum(rows, m - 1)
    b_rows = tl.minimum(columns, n - 1)
    steps = row_size // STEP
    sums = tl.zeros((ROWS, COLUMNS), SUM_TYPE)
    for step in range(steps):
        if USES_TMA:
            lhs = a.load([top, step * STEP])
            rhs = b.load([left, step * STEP]).T
        else:
            along = step * STEP + tl.arange(0, STEP)
            lhs = tl.load(a + a_rows[:, None] * row_size + along[None, :])
            rhs = tl.load(b + b_rows[None, :] * row_size + along[:, None])

        if SCALING == "block":
            scales = tl.load(a_scales + a_rows * steps + step)
            if COLUMNS <= 128:
                scales *= tl.load(b_scales + left // 128 * steps + step)
                sums += tl.dot(lhs, rhs) * scales[:, None]
            else:
                across = tl.load(b_scales + b_rows // 128 * steps + step)
                sums += tl.dot(lhs, rhs) * scales[:, None] * across[None, :]
        elif SCALING == "e4m3" or SCALING == "e2m1":
            BLOCKS: tl.constexpr = STEP // (32 if SCALING == "e4m3" else 16)
            blocks = step * BLOCKS + tl.arange(0, BLOCKS)[None, :]
            lhs_scales = tl.load(a_scales + a_rows[:, None] * steps * BLOCKS + blocks)
            rhs_scales = tl.load(b_scales + b_rows[:, None] * steps * BLOCKS + blocks)
            sums = tl.dot_scaled(
                lhs, lhs_scales, SCALING, rhs, rhs_scales, SCALING, sums
            )
        else:
            sums = tl.dot(lhs, rhs, sums, out_dtype=SUM_TYPE)

    results = sums.to(tl.float32)
    if SCALING == "row":
        results *= tl.load(a_scales + a_rows)[:, None]
        results *= tl.load(b_scales + b_rows)[None, :]
    inside = (rows < m)[:, None] & (columns < n)[None, :]
    tl.store(y + rows[:, None] * n + columns[None, :], results.to(tl.bfloat16), inside)


def make_launch(recipe: str, config: Config, lhs: Quantized, rhs: Quantized) -> Launch:
    dtypes = {"e4m3": torch.float8_e4m3fn, "int8": torch.int8}
    dtype = dtypes.get(lhs.format.element, lhs.values.dtype)
    (m, row_size), n = lhs.values.shape, len(rhs.values)
    step = 64 if lhs.format.element in ("bf16", "e2m1") else 128
    if row_size % step:
        raise ValueError(f"a row must be a multiple of {step} long")

    def describe(values: Tensor, rows: int) -> object:
        if not config.uses_tma:
            return values.view(dtype)
        # Triton has it from 3.4 on.
        from triton.tools.tensor_descriptor import TensorDescriptor

        return TensorDescriptor.from_tensor(values.view(dtype), [rows, step])

    def call(tensors: Tensors) -> object:
        tiles = triton.cdiv(m, config.rows) * triton.cdiv(n, config.columns)
        return multiply[(tiles,)](
            describe(tensors["lhs_values"], config.rows),
            describe(tensors["rhs_values"], config.columns),
            tensors.get("lhs_scale"),
            tensors.get("rhs_scale"),
            tensors["y"],
            m,
            n,
            row_size,
            ROWS=config.rows,
            COLUMNS=config.columns,
            STEP=step,
            SCALING=SCALINGS[recipe],
            SUM_TYPE=tl.int32 if dtype == torch.int8 else tl.float32,
            USES_TMA=config.uses_tma,
            num_warps=config.warps,
            num_stages=config.stages,
            enable_fp_fusion=True,
        )

    y = lhs.values.new_empty((m, n), dtype=torch.bfloat16)
    return Launch(lhs.get_parts("lhs_") | rhs.get_parts("rhs_") | {"y": y}, call)
