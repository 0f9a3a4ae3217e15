"""Quantize and dequantize on simulated chips: `--check` requires equal bytes."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from Reference.primitives import BF16, F16, F32, Format, cast, pack
from Targets.GPU.casts import (
    ALL,
    MXFP4,
    NAN_CODES,
    NVFP4,
    TOKEN,
    Program,
    check_elements,
    compute_scales,
    execute,
    use_stored_scales,
)
from Targets.GPU.shapes import tensor

ONE = np.array(1, F32)
# The portable code, then the elements that each chip converts by itself.
CONVERTED = {
    "sm_80": ["e1m2", "e2m1", "int4", "int8", *NAN_CODES],
    "sm_89": ["e4m3", "e5m2"],
    "sm_100a": ["e2m1"],
    "gfx942": ["e4m3", "e5m2", "e4m3fnuz", "e5m2fnuz"],
    "gfx950": ["e2m1", "e4m3", "e5m2"],
    "gfx1201": ["e2m1", "e4m3", "e5m2", "hif8"],
}


@pytest.mark.parametrize("chip", CONVERTED)
def test_elements_equal_the_libraries(run, tmp_path, chip):
    check_elements(run, tmp_path, chip, CONVERTED[chip])


def test_conversions_that_divide_by_the_scale(run, tmp_path, rng):
    """Blocks reach down from every binade, past what their elements can hold."""
    tops = np.arange(0, 0x7F80, 21)[:, None]
    bits = np.maximum(tops - np.arange(32) * rng.integers(1, 160, tops.shape), 0)
    bits |= rng.integers(2, size=bits.shape) << 15
    x = (bits.astype(np.uint32) << 16).view(F32)
    program = Program()
    floats = program.argument(x, "bf16")
    limits = {"e2m1": 6, "e4m3": 448, "e5m2": 57344}
    for element in limits:
        q = program.quantize(floats, Format(element, "e8m0", (1, 32)), x.shape)
        program.results.append(q["values"])

    results, _ = execute(run, tmp_path, "gfx950", program)

    for found, (element, limit) in zip(results, limits.items(), strict=True):
        exponents = np.maximum((tops >> 7) - int(np.log2(limit)), 0) - 127
        wanted = cast(element, np.clip(x / 2.0**exponents, -limit, limit))
        wanted = pack(wanted) if element == "e2m1" else wanted
        assert_array_equal(found.view(np.uint8), wanted, element)
    source, flags = (
        tmp_path / "casts.mlir",
        ["--target=gfx950", "--emit=asm", "-o", "-"],
    )
    assembly = run("quant-compile", source, *flags).stdout
    for name in ["fp4", "fp8", "bf8"]:
        assert f"v_cvt_scalef32_pk_{name}_bf16" in assembly


@pytest.mark.parametrize("chip", ["sm_80", "gfx942"])
def test_results_round_as_numpy_does(run, tmp_path, rng, chip):
    scales = rng.integers(2**32, size=(4096, 1), dtype=np.uint32)
    scales[::2] &= 0xFFFFF000  # Ties.
    scales = scales.view(F32)
    program = Program()
    q = {
        "format": Format("int8", "f32", TOKEN),
        "values": program.argument(np.ones((4096, 2), np.int8)),
        "scale": program.argument(scales),
    }
    for element in ["bf16", "f16"]:
        program.results.append(program.dequantize(q, tensor((4096, 2), element)))
    results, _ = execute(run, tmp_path, chip, program)
    for found, dtype in zip(results, [BF16, F16], strict=True):
        with np.errstate(over="ignore", invalid="ignore"):
            assert_array_equal(found[:, 1:], scales.astype(dtype).astype(found.dtype))


# A format, a shape, a float type, and options.
COMPUTED = [
    # A team of threads holds a block.
    (Format("int8", "f32", TOKEN), (9, 1024), "bf16", ""),
    (Format("int8", "f32", TOKEN), (2, 5, 4203), "f16", "clip"),
    (Format("e4m3", "f32", TOKEN), (5, 32768), "bf16", ""),
    (Format("int4", "f32", TOKEN), (5, 33000), "f16", ""),  # More than it can hold.
    (Format("int4", "f32", TOKEN), (6, 77), "f32", "dynamic"),
    (Format("e5m2", "f32", TOKEN), (5, 8208), "bf16", "dynamic"),
    (Format("e1m2", "f32", (1, 6)), (7, 45), "bf16", ""),  # Chunks of one byte.
    (Format("e4m3", "f32", (128, 128)), (2, 130, 200), "bf16", ""),
    (Format("e5m2", "f32", (3, 24)), (2, 7, 50), "f16", "dynamic"),
    (Format("e4m3fnuz", "f32", (ALL, 16)), (2, 9, 40), "f32", ""),
    (Format("e5m2fnuz", "f32", TOKEN), (33,), "f32", ""),
    (Format("int8", "f32", (1, 48), outer="row"), (6, 104), "bf16", ""),
    # Neighbouring lanes share a block.
    (MXFP4, (70, 1184), "bf16", ""),
    (Format("e2m1", "e8m0", (1, 32), "even"), (2, 5, 101), "f16", "clip"),
    (Format("e4m3", "e8m0", (1, 32), "rceil"), (7, 96), "f32", "dynamic"),
    (Format("e4m3", "f32", (1, 128)), (19, 648), "bf16", "away"),
    (Format("int4", "f32", (1, 128), outer="row"), (6, 300), "f16", ""),
    # The tensor is searched first.
    (NVFP4, (40, 440), "bf16", ""),
    (NVFP4, (5, 544), "f16", ""),  # Two blocks share a store.
    (Format("hif8", "f32"), (3, 3, 1501), "bf16", "clip"),
    (Format("int8", "f32"), (5, 20), "f32", ""),  # One NaN spoils it all.
    (Format("e4m3", "e4m3", outer="tensor"), (3, 21), "f16", ""),
    # Nothing has a scale too.
    (Format("int8", "f32", TOKEN), (3, 0), "bf16", "dynamic"),
    (Format("int8", "f32"), (0, 16), "bf16", ""),
    (Format("fp16"), (6, 21), "f32", ""),
]


@pytest.mark.parametrize(("chip", "turn"), [("sm_90a", 0), ("gfx950", 1)])
def test_computed_scales(run, tmp_path, rng, chip, turn):
    cases = COMPUTED[turn::2]
    program = compute_scales(rng, cases)
    results, _ = execute(run, tmp_path, chip, program, "--check")
    assert [y.shape for y in results] == [case[1] for case in cases]


@pytest.mark.parametrize("chip", ["sm_100a", "gfx1201"])
def test_stored_scales(run, tmp_path, rng, chip):
    program = use_stored_scales(rng)
    results, _ = execute(run, tmp_path, chip, program, "--check")
    assert_array_equal(results[0][1], 0)


def test_the_amax_of_a_tensor_that_takes_two_rounds(run, tmp_path):
    x = np.ones((2**11 + 1, 2**11), np.float16)
    x[-1, -1] = -254
    program = Program()
    q = program.quantize(program.argument(x), Format("int8", "f32"), x.shape)
    program.results.append(q["scale"])
    assert execute(run, tmp_path, "sm_80", program)[0] == [2]
