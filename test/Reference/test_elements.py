"""Element casts against ml_dtypes and en-dtypes."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from Reference.primitives import BF16, DTYPES, F16, F32, Format, cast, decode, pack

ONE = np.array(1, F32)
NARROW = [name for name in DTYPES if name not in ("bf16", "fp16", "e8m0", "f32")]


def every_value(dtype):
    return np.arange(2**16, dtype=np.uint16).view(dtype)


def every_code(element):
    return np.arange(16 if Format(element).packed else 256, dtype=np.uint8)


def assert_same_floats(found, wanted):
    """Tells the zeros apart, but not the NaNs."""
    assert_array_equal(found, wanted)
    assert_array_equal(np.signbit(found[found == 0]), np.signbit(wanted[wanted == 0]))


@pytest.mark.parametrize("dtype", [BF16, F16], ids=str)
@pytest.mark.parametrize("element", NARROW)
def test_every_16_bit_input(reference, element, dtype):
    """In range the library decides alone; beyond it, on the nearest end."""
    values = decode(element, every_code(element))
    values = values[np.isfinite(values)]
    x = every_value(dtype)
    x = x[~np.isnan(decode("f32", x))]
    to = Format(element, "f32")

    (found,) = reference.quantize(x, to, scale=ONE)

    wanted = cast(element, np.clip(x.astype(F32), values.min(), values.max()))
    assert_array_equal(found, pack(wanted) if to.packed else wanted)


@pytest.mark.parametrize("element", NARROW)
def test_every_code(reference, element):
    source = Format(element, "f32")
    codes = every_code(element)
    stored = pack(codes) if source.packed else codes
    found = reference.dequantize(stored, source, len(codes), scale=ONE)
    assert_same_floats(found, decode(element, codes))


@pytest.mark.parametrize(("element", "dtype"), [("bf16", BF16), ("fp16", F16)])
def test_16_bit_formats_saturate_but_keep_infinity(reference, rng, element, dtype):
    x = rng.integers(2**32, size=2**16, dtype=np.uint32).view(F32)
    x[:4] = [np.inf, -np.inf, 3.4e38, 65520]
    x = x[~np.isnan(x)]
    largest = {"bf16": (2 - 2**-7) * 2.0**127, "fp16": 65504}[element]

    (found,) = reference.quantize(x, Format(element))

    wanted = np.where(np.isinf(x), x, np.clip(x, -largest, largest)).astype(dtype)
    assert_same_floats(found.astype(F32), wanted.astype(F32))


def test_e8m0_has_no_zero_and_no_infinity(reference):
    ones = np.ones((256, 2), np.uint8)
    scale = np.arange(256, dtype=np.uint8).reshape(256, 1)
    found = reference.dequantize(ones, Format("int8", "e8m0", (1, 2)), 2, scale=scale)
    assert_array_equal(found[:, :1], decode("e8m0", scale))
    assert_array_equal(found[[0, 127, 254, 255], 0], [2.0**-127, 1, 2.0**127, np.nan])


def test_e2m1_ties_go_to_even_codes(reference):
    x = np.array([0.25, 0.75, 1.25, 1.75, 2.5, 3.5, 5, 6], F32)
    (found,) = reference.quantize(x, Format("e2m1", "f32"), scale=ONE)
    assert found.tobytes() == bytes.fromhex("20 42 64 76")
