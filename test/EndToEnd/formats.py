"""What each recipe does to a matrix, in NumPy and ml_dtypes alone."""

from functools import partial

import numpy as np
from ml_dtypes import bfloat16, finfo, float4_e2m1fn, float8_e4m3fn

f32 = np.float32


def relative_error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def block_amax(x, rows, columns):
    """The largest magnitude in each element's block. None spans a whole row."""
    columns = columns or x.shape[1]
    blocks = np.abs(x).reshape(-1, rows, x.shape[1] // columns, columns)
    return blocks.max(axis=(1, 3)).repeat(rows, axis=0).repeat(columns, axis=1)


def cast(x, dtype):
    """Rounds and saturates to a float type, or to an integer of that many bits."""
    if isinstance(dtype, int):
        return np.rint(x).clip(-(2 ** (dtype - 1)), 2 ** (dtype - 1) - 1)
    limit = float(finfo(dtype).max)
    return x.clip(-limit, limit).astype(dtype).astype(f32)


def scaled(x, dtype, limit, rows=1, columns=None):
    scale = block_amax(x, rows, columns) / f32(limit)
    return cast(x * (1 / scale), dtype).astype(np.float64) * scale


def mx_exponents(x, dtype):
    return np.frexp(block_amax(x, 1, 32))[1] - np.frexp(float(finfo(dtype).max))[1]


def mx(x, dtype):
    scale = np.ldexp(1.0, mx_exponents(x, dtype))
    return cast(x / scale, dtype) * scale


def nvfp4(x):
    outer = np.abs(x).max() / f32(2688)
    scale = cast((block_amax(x, 1, 16) / 6 / outer).clip(2**-6), float8_e4m3fn)
    return cast(x * (1 / outer / scale), float4_e2m1fn).astype(float) * scale * outer


def pack_mxfp4(x):
    """The values and scales as a checkpoint stores them."""
    exponents = mx_exponents(x, float4_e2m1fn)
    codes = np.ldexp(x, -exponents).clip(-6, 6).astype(float4_e2m1fn).view(np.uint8)
    values = codes[:, ::2] | codes[:, 1::2] << 4
    scales = (exponents[:, ::32] + 127).astype(np.uint8)
    return np.ascontiguousarray(values), np.ascontiguousarray(scales)


int8 = partial(scaled, dtype=8, limit=127)
fp8 = partial(scaled, dtype=float8_e4m3fn, limit=448, columns=128)
mxfp8 = partial(mx, dtype=float8_e4m3fn)
mxfp4 = partial(mx, dtype=float4_e2m1fn)

# What becomes of the inputs, and of the [N, K] weight.
RECIPES = {
    "w8a8_dynamic": (int8, int8),
    "fp8_block": (fp8, partial(fp8, rows=128)),
    "mxfp8": (mxfp8, mxfp8),
    "mxfp4": (mxfp4, mxfp4),
    "nvfp4": (nvfp4, nvfp4),
    "w4a16": (
        partial(cast, dtype=bfloat16),
        partial(scaled, dtype=4, limit=7, columns=128),
    ),
}
