"""scaled_mm and kronecker_quant against NumPy and cases worked by hand."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from Reference.primitives import (
    BF16,
    DTYPES,
    F16,
    F32,
    MXFP4,
    NVFP4,
    Format,
    cast,
    pack,
)

INT4_ROW = Format("int4", "f32", (1, "all"))
FP8_GROUP = Format("e4m3", "f32", (1, 128))
FP8_BLOCK = Format("e4m3", "f32", (128, 128))
FACTORS = [(64, 64), (86, 128), (112, 128), (128, 148), (256, 256), (56, 64)]


def random_side(rng, source, shape):
    x = rng.standard_normal(shape).clip(-1.75, 1.75)
    if not source.scale:
        return source, {"values": x.astype(DTYPES[source.element])}
    codes = cast(source.element, 4 * x if source.element[0] == "i" else x)
    parts = {"values": pack(codes) if source.packed else codes}
    shapes = {name: part[1] for name, part in source.parts(shape).items()}
    scale = np.array(rng.uniform(0.25, 4, shapes["scale"]), F32)
    parts["scale"] = scale if source.scale == "f32" else cast(source.scale, scale)
    if source.zero_point:
        parts["zero_point"] = rng.integers(-8, 8, shapes["scale"], np.int8)
    if source.outer:
        parts["outer_scale"] = np.array(rng.uniform(0.5, 2, shapes["outer_scale"]), F32)
    return source, parts


def round_once(x, dtype):
    """ml_dtypes goes from float64 to bf16 through f32, which rounds twice."""
    if dtype == BF16:
        fraction, exponent = np.frexp(x)
        x = np.ldexp(np.rint(fraction * 256), exponent - 8)
    return x.astype(dtype).astype(np.float64)


@pytest.mark.parametrize(
    ("lhs_shape", "rhs_shape", "dtype"),
    [
        ((259, 133), (131, 133), F32),
        ((2, 3, 64), (5, 64), BF16),
        ((2, 3, 33), (2, 17, 33), F16),
        ((33,), (5, 33), F32),
    ],
    ids=["ragged", "rank3", "batched", "vector"],
)
@pytest.mark.parametrize(
    ("lhs_format", "rhs_format"),
    [
        (MXFP4, NVFP4),
        (FP8_GROUP, FP8_BLOCK),
        (Format("bf16"), Format("int4", "f32", (1, 16), zero_point=True, outer="row")),
        (Format("int8", "f32", zero_point=True), Format("e1m2", "e8m0", (2, 32))),
        (Format("hif8", "f32", (2, "all")), Format("e5m2fnuz", "f32", ("all", 8))),
        (INT4_ROW, Format("fp16")),
    ],
    ids=lambda source: source.element,
)
def test_scaled_mm(reference, rng, lhs_format, rhs_format, lhs_shape, rhs_shape, dtype):
    k = lhs_shape[-1]
    lhs = random_side(rng, lhs_format, lhs_shape)
    rhs = random_side(rng, rhs_format, rhs_shape)
    alpha = np.array(0.3, F32)
    bias = rng.standard_normal(rhs_shape[-2]).astype(dtype)

    found = reference.scaled_mm(lhs, rhs, k, dtype, alpha=alpha, bias=bias)

    a, b = lhs_format.expand(k, **lhs[1]), rhs_format.expand(k, **rhs[1])
    wanted = alpha * (a @ b.swapaxes(-1, -2)) + bias.astype(np.float64)
    assert_array_equal(found, round_once(wanted, dtype))


def test_extreme_e8m0_scales_cancel(reference):
    ones = pack(cast("e2m1", np.ones((1, 32))))
    lhs, rhs = (
        (MXFP4, {"values": ones, "scale": np.full((1, 1), byte, np.uint8)})
        for byte in (0, 254)
    )
    assert reference.scaled_mm(lhs, rhs, 32) == 32


def test_partial_fp8_blocks(reference):
    ones = cast("e4m3", np.ones((576, 192)))
    scale = (np.add.outer(np.arange(5), np.arange(2)) + 1).astype(F32)
    lhs = FP8_GROUP, {"values": ones[:1], "scale": np.ones((1, 2), F32)}
    found = reference.scaled_mm(lhs, (FP8_BLOCK, {"values": ones, "scale": scale}), 192)
    assert_array_equal(found[0], 192 * (np.arange(576) // 128) + 256)


def kron_product(x, left, right):
    """Three bands of the columns of x @ kron(left, right), which can be 32 GB."""
    x, left, right = (a.astype(np.float64) for a in (x, left, right))
    bands = [0, len(left) // 2 + 1, len(left) - 1]
    columns = np.add.outer(np.multiply(bands, len(right)), np.arange(len(right)))
    products = [x @ np.kron(left[:, [band]], right) for band in bands]
    return columns.ravel(), np.concatenate(products, axis=-1)


def quantize_rows(z, to, clip_ratio):
    """The bytes of the f32 rows `z`, in MXFP4 or int4."""
    blocks = z.reshape(*z.shape[:-1], -1, 32 if to == MXFP4 else z.shape[-1])
    amax = np.abs(blocks).max(axis=-1, keepdims=True) * clip_ratio
    if to == MXFP4:
        scale = np.exp2(np.floor(np.log2(amax.astype(np.float64))) - 2).astype(F32)
        scaled, stored = np.clip(blocks / scale, -6, 6), cast("e8m0", scale)
    else:
        stored = amax / F32.type(7)
        scaled = np.clip(blocks * (1 / stored), -8, 7)
    return pack(cast(to.element, scaled).reshape(z.shape)), stored[..., 0]


@pytest.mark.parametrize(
    ("to", "dtype", "factor_dtype"),
    [
        (MXFP4, BF16, BF16),
        (MXFP4, F16, F32),
        (INT4_ROW, BF16, F32),
        (INT4_ROW, F16, F16),
    ],
    ids=["mxfp4-bf16", "mxfp4-f16-f32", "int4-bf16-f32", "int4-f16"],
)
@pytest.mark.parametrize("sizes", FACTORS, ids=str)
def test_kronecker_quant(reference, rng, sizes, to, dtype, factor_dtype):
    x = rng.standard_normal((2, 2, np.prod(sizes))).astype(dtype)
    left, right = (
        (rng.standard_normal((n, n)) / np.sqrt(n)).astype(factor_dtype) for n in sizes
    )
    clip_ratio = np.array(0.9, F32)

    values, scale = reference.kronecker_quant(x, left, right, to, clip_ratio=clip_ratio)

    tiles = x.astype(np.float64).reshape(2, 2, *sizes)
    middle = round_once(tiles @ right.astype(np.float64), dtype)
    z = round_once(left.astype(np.float64).T @ middle, dtype).reshape(x.shape)
    wanted_values, wanted_scale = quantize_rows(z.astype(F32), to, clip_ratio)
    assert_array_equal(scale, wanted_scale)
    assert_array_equal(values, wanted_values)


@pytest.mark.parametrize("sizes", FACTORS, ids=str)
def test_the_transform_is_numpys_kron(reference, rng, sizes):
    """In f32 the roundings between products vanish beside half an int4 step."""
    k = np.prod(sizes)
    x = rng.standard_normal((1, k), F32)
    left, right = (rng.standard_normal((n, n), F32) for n in sizes)

    values, scale = reference.kronecker_quant(x, left, right, INT4_ROW)

    columns, wanted = kron_product(x, left, right)
    found = INT4_ROW.expand(k, values, scale)[:, columns]
    assert_allclose(found, wanted, rtol=0, atol=0.5001 * scale.item())
