"""Block scales against torchao, NumPy and cases worked by hand."""

import dataclasses

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal
from torchao.prototype.mx_formats import nvfp4_tensor
from torchao.prototype.mx_formats.config import ScaleCalculationMode
from torchao.prototype.mx_formats.mx_tensor import to_mx

from Reference.primitives import BF16, F32, MXFP4, NVFP4, Format, cast, pack, unpack

TORCH_ELEMENTS = {
    "e2m1": torch.float4_e2m1fn_x2,
    "e4m3": torch.float8_e4m3fn,
    "e5m2": torch.float8_e5m2,
}


def to_torch(x):
    dtype = torch.bfloat16 if x.dtype == BF16 else torch.float32
    return torch.from_numpy(x.astype(F32)).to(dtype)


def as_bytes(tensor):
    return tensor.view(torch.uint8).numpy()


def ordinary_blocks(rng, dtype, spread):
    """Normal values whose size changes every 16, by up to 2^spread either way."""
    sizes = np.exp2(rng.uniform(-spread, spread, (128, 32, 1)))
    return (rng.standard_normal((128, 32, 16)) * sizes).reshape(128, 512).astype(dtype)


def block(*values, size=32):
    return np.pad(np.array([values], F32), [(0, 0), (0, size - len(values))])


@pytest.mark.parametrize("dtype", [BF16, F32], ids=str)
@pytest.mark.parametrize("rule", ["floor", "even", "rceil", "ceil"])
@pytest.mark.parametrize("element", TORCH_ELEMENTS)
def test_mx_equals_torchao(reference, rng, element, rule, dtype):
    x = ordinary_blocks(rng, dtype, spread=3)
    x *= np.exp2(rng.integers(-40, 40, (128, 1))).astype(dtype)
    x[0, :32] = 0

    values, scale = reference.quantize(x, Format(element, "e8m0", (1, 32), rule))

    mode = ScaleCalculationMode(rule)
    wanted_scale, wanted = to_mx(to_torch(x), TORCH_ELEMENTS[element], 32, mode)
    assert_array_equal(scale, as_bytes(wanted_scale))
    assert_array_equal(values, as_bytes(wanted))


@pytest.mark.parametrize("dtype", [BF16, F32], ids=str)
@pytest.mark.parametrize("stored", [None, 2e-3])
def test_nvfp4_equals_torchao(reference, rng, stored, dtype):
    x = ordinary_blocks(rng, dtype, spread=9)
    x[0, :16] = 0

    if stored:
        outer = np.array(stored, F32)
        values, scale = reference.quantize(x, NVFP4, outer_scale=outer)
    else:
        values, scale, outer = reference.quantize(x, NVFP4)
        assert outer == nvfp4_tensor.per_tensor_amax_to_scale(to_torch(x).abs().max())

    wanted_scale, wanted = nvfp4_tensor.nvfp4_quantize(to_torch(x), 16, to_torch(outer))
    assert_array_equal(scale, as_bytes(wanted_scale))
    assert_array_equal(values, as_bytes(wanted))


@pytest.mark.parametrize(
    ("element", "limit", "extents", "shape"),
    [
        ("int8", 127, None, (2, 5, 33)),
        ("int8", 127, (1, "all"), (2, 5, 33)),
        ("int4", 7, (1, 16), (33,)),
        ("e4m3", 448, (4, 16), (2, 5, 33)),
        ("e4m3fnuz", 240, ("all", 2), (2, 5, 33)),
        ("hif8", 15, (2, "all"), (5, 33)),
    ],
)
def test_f32_scales_over_ragged_blocks(reference, rng, element, limit, extents, shape):
    to = Format(element, "f32", extents)
    x = rng.standard_normal(shape, F32)
    index, counts = to.block_of(shape)
    amax = np.zeros(index.max() + 1, F32)
    np.maximum.at(amax, index, np.abs(x))
    wanted_scale = amax / F32.type(limit)
    wanted = cast(element, x * (1 / wanted_scale)[index])

    values, scale = reference.quantize(x, to)

    assert_array_equal(scale, wanted_scale.reshape(counts))
    assert_array_equal(values, pack(wanted) if to.packed else wanted)
    restored = to.expand(shape[-1], values, scale).astype(F32)
    assert_array_equal(reference.fake_quant(x, to), restored)


@pytest.mark.parametrize(
    ("rule", "byte", "decoded"), [("even", 127, [6, 0.5]), ("rceil", 128, [6, 0])]
)
def test_the_rule_decides_the_small_values(reference, rule, byte, decoded):
    to = dataclasses.replace(MXFP4, rule=rule)
    assert reference.quantize(block(6.5, 0.5), to)[1] == byte
    assert_array_equal(reference.fake_quant(block(6.5, 0.5), to), block(*decoded))


def test_nvfp4_by_hand(reference):
    x = np.hstack([block(3, 1.3, -0.2, size=16), block(10.5, size=16)])
    values, scale, outer = reference.quantize(x, NVFP4)
    assert outer == 2**-8
    assert_array_equal(scale, cast("e4m3", [[128, 448]]))
    assert_array_equal(unpack(values, 3), cast("e2m1", [[6, 3, -0.5]]))
    assert_array_equal(reference.fake_quant(x, NVFP4)[0, :3], [3, 1.5, -0.25])


def test_an_outer_scale_per_row_by_hand(reference):
    x = np.array([[14, -2, 3.5, 1], [0, 0, 7, 2.5]], F32)
    values, scale, outer = reference.quantize(
        x, Format("int4", "f32", (1, 2), outer="row")
    )
    assert_array_equal(outer, [[2], [1]])
    assert_array_equal(scale, [[1, 0.25], [2**-6, 1]])
    assert_array_equal(values, pack(cast("int4", [[7, -1, 7, 2], [0, 0, 7, 2]])))


def test_a_stored_scale_keeps_its_mantissa(reference):
    (values,) = reference.quantize(
        np.array([6], F32), Format("e2m1", "f32"), scale=np.array(3, F32)
    )
    assert_array_equal(values, cast("e2m1", [2]))


def test_a_zero_point_is_added_before_the_cast(reference):
    to = Format("int8", "f32", zero_point=True)
    stored = {"scale": np.array(2, F32), "zero_point": np.array(-3, np.int8)}
    x = np.array([0, 5, 7, 300, -np.inf, np.nan], F32)
    (values,) = reference.quantize(x, to, **stored)
    assert_array_equal(values.view(np.int8), [-3, 0, 0, 127, -128, 0])
    restored = reference.dequantize(values, to, 6, **stored)
    assert_array_equal(restored, [0, 6, 6, 260, -250, 6])


def test_clip_ratio_shrinks_amax(reference):
    x = np.array([[28, -28, 5]], F32)
    to = Format("int4", "f32", (1, "all"))
    values, scale = reference.quantize(x, to, clip_ratio=np.array(0.5, F32))
    assert scale == 2
    assert_array_equal(values, pack(cast("int4", [[7, -8, 2]])))


@pytest.mark.parametrize("bad", [np.nan, -np.inf])
@pytest.mark.parametrize("to", [MXFP4, NVFP4, Format("e5m2", "f32", (1, 32))], ids=str)
def test_a_non_finite_value_spoils_only_its_block(reference, rng, to, bad):
    width = to.block[1]
    clean = rng.standard_normal((2, 64), F32)
    clean[1, :width] = 0
    x = clean.copy()
    x[1, :2] = [bad, -0.5]

    wanted = reference.fake_quant(clean, to)
    wanted[1, :width] = np.nan
    assert_array_equal(reference.fake_quant(x, to), wanted)
    assert reference.quantize(x, to)[0][1, 0] == 0
