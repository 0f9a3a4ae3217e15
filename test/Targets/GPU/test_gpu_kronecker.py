"""kronecker_quant on simulated chips."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from Reference.primitives import BF16, F16, F32, Format, cast, pack
from Targets.GPU.casts import MXFP4, TOKEN, Program, execute, noise

INT4 = Format("int4", "f32", TOKEN)
# The sizes of the factors, for each chip whose instruction differs.
SIZES = {
    "sm_80": [(64, 64, "bf16", MXFP4), (86, 36, "f16", INT4), (5, 7, "f16", MXFP4)],
    "gfx942": [(34, 38, "f16", MXFP4)],
    "gfx950": [(86, 40, "bf16", MXFP4), (3, 33, "f16", INT4)],
    "gfx1201": [(40, 36, "bf16", INT4)],
}


def transform(program, x, left, right, element, to, **operands):
    values = [program.argument(array, element) for array in (x, left, right)]
    q = program.quantize(values[0], to, x.shape, values[1:], **operands)
    program.results += [q["values"], q["scale"]]


@pytest.mark.parametrize("chip", SIZES)
def test_the_matrix_unit(run, tmp_path, rng, chip):
    program = Program()
    clip = program.argument(np.array(0.9, F32))
    for left, right, element, to in SIZES[chip]:
        factors = [rng.standard_normal((n, n), F32) / n**0.5 for n in (left, right)]
        x = noise(rng, (6, left * right))
        transform(program, x, *factors, element, to, clip_ratio=clip)
    _, report = execute(run, tmp_path, chip, program, "--check", "--explain")
    assert report.count(".kronecker: native") == len(SIZES[chip])


@pytest.mark.parametrize(
    ("chip", "left", "right", "element", "kernel"),
    [
        ("sm_90a", 256, 40, "bf16", "kronecker: native"),
        ("gfx942", 168, 176, "bf16", "kronecker: native"),  # It fills shared memory.
        ("sm_80", 5, 7, "f32", "kronecker.fma: emulated"),
    ],
)
def test_exact_sums_equal_numpy(run, tmp_path, rng, chip, left, right, element, kernel):
    x, a, b = (
        rng.integers(-2, 3, shape).astype(F32)
        for shape in [(2, left * right), (left, left), (right, right)]
    )
    x[1] *= 2
    program = Program()
    transform(program, x, a, b, element, INT4)

    (values, scales), report = execute(run, tmp_path, chip, program, "--explain")

    def rounded(y):
        return y.astype({"bf16": BF16, "f16": F16, "f32": F32}[element]).astype(F32)

    y = rounded(a.T @ rounded(x.reshape(2, left, right) @ b)).reshape(2, -1)
    assert_array_equal(scales, np.abs(y).max(axis=1, keepdims=True) / F32.type(7))
    assert_array_equal(values.view(np.uint8), pack(cast("int4", y * (1 / scales))))
    assert kernel in report


def test_wide_factors_are_not_rounded(run, tmp_path, rng):
    """Each factor's rows cancel, but for their last bit."""
    size = 32
    wide = [np.zeros((size, size), dtype) for dtype in (F16, F32)]
    for factor in wide:
        factor[0] = rng.uniform(1, 1.9, size)
        factor[1] = -np.nextafter(factor[0], factor.dtype.type(0))
    x = np.ones((1, size * size), F32)
    program = Program()
    values = [program.argument(x, "bf16"), *map(program.argument, wide)]
    q = program.quantize(values[0], INT4, x.shape, values[1:])
    program.results += [q["values"], q["scale"]]

    (codes, scale), report = execute(run, tmp_path, "sm_80", program, "--explain")

    assert_array_equal(codes, 0x77)
    assert_array_equal(scale, F32.type(2.0**-10 * 2.0**-23) / F32.type(7))
    assert "with factors split into bf16 terms" in report


@pytest.mark.parametrize(
    ("size", "elements", "reason"),
    [
        (8, ["f32"] * 3, "the input is f32, but must be bf16 or fp16"),
        (8, ["f16", "f16", "f32"], "the right factor is f32, but must be fp16"),
        (256, ["bf16"] * 3, "a row takes 131136 bytes of shared memory"),
    ],
)
def test_why_the_plain_kernel_runs(run, size, elements, reason):
    program = Program()
    shapes = [(1, size**2), (size, size), (size, size)]
    x, *factors = map(program.argument, map(np.zeros, shapes), elements)
    program.results.append(program.quantize(x, MXFP4, shapes[0], factors)["values"])
    flag = "--quant-select-kernels=target=sm_89 explain"
    report = run("quant-opt", flag, input=str(program)).stderr
    assert "chose nvidia.kronecker.fma: emulated" in report
    assert f"not nvidia.kronecker: {reason}" in report
