"""The casts and the Kronecker transform: `--check` requires equal bytes."""

import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from Reference.primitives import F32, Format
from Targets.Ascend.vendor import CHIPS, lower
from Targets.GPU.casts import (
    ALL,
    MXFP4,
    NVFP4,
    TOKEN,
    Program,
    check_elements,
    compute_scales,
    execute,
    use_stored_scales,
)


@pytest.fixture
def check(run, tmp_path, chip):
    """Takes a program through the vendor's compiler and the interpreter."""

    def check(program):
        module = lower(run, tmp_path, str(program), chip)
        # A product and a sum round one after the other.
        assert not re.search("vmula|vmadd|vaxpy", module)
        return execute(run, tmp_path, chip, program, "--check")[0]

    return check


@pytest.mark.parametrize(
    ("chip", "elements"),
    [
        ("ascend910b", ["e1m2", "e2m1", "int4", "int8", "e4m3", "e5m2fnuz", "hif8"]),
        ("ascend950", ["e4m3", "e5m2"]),
    ],
)
def test_elements_equal_the_libraries(run, tmp_path, chip, elements):
    lower(run, tmp_path, str(check_elements(run, tmp_path, chip, elements)), chip)


# A format, a shape, a float type, and options.
COMPUTED = [
    # Blocks that fill their rows are rows of a tile.
    (MXFP4, (11, 1184), "bf16", ""),
    (Format("e4m3", "e8m0", (1, 32), "ceil"), (9, 1184), "bf16", ""),
    (Format("e4m3", "f32", (1, 128)), (19, 640), "bf16", "away"),
    (NVFP4, (40, 432), "bf16", ""),
    # Others take the same block of several rows.
    (Format("e4m3", "e8m0", (1, 32), "rceil"), (7, 100), "f32", "dynamic"),
    (Format("e2m1", "e8m0", (1, 32), "even"), (2, 5, 101), "f16", "clip"),
    (Format("int4", "f32", (1, 128), outer="row"), (6, 300), "f16", ""),
    (Format("e1m2", "f32", (1, 6)), (7, 45), "bf16", ""),
    # A row is one tile or several, and there are more rows than cores.
    (Format("int8", "f32", TOKEN), (60, 4096), "bf16", ""),
    (Format("int4", "f32", TOKEN), (5, 8301), "f16", "dynamic"),
    # Blocks of several rows.
    (Format("e5m2", "f32", (3, 24)), (2, 7, 50), "f16", "dynamic"),
    (Format("e4m3", "f32", (128, 128)), (2, 130, 200), "bf16", ""),
    (Format("e4m3fnuz", "f32", (ALL, 16)), (2, 9, 40), "f32", ""),
    # The tensor is searched first.
    (Format("hif8", "f32"), (3, 3, 2801), "bf16", "clip"),
    (Format("int4", "f32"), (5, 21), "f32", "dynamic"),  # One NaN spoils it all.
    # Nothing has a scale too.
    (Format("int8", "f32", TOKEN), (3, 0), "bf16", "dynamic"),
    (Format("fp16"), (6, 21), "f32", ""),
    (Format("int8", "f32"), (0, 16), "bf16", ""),
]


def test_computed_scales(check, rng, chip):
    cases = COMPUTED[CHIPS.index(chip) :: 2]
    results = check(compute_scales(rng, cases))
    assert [y.shape for y in results] == [case[1] for case in cases]


def test_stored_scales(check, rng):
    assert_array_equal(check(use_stored_scales(rng))[0][1], 0)


def test_kronecker(check, rng):
    """Factors of the input's type, then wider ones of more than a tile."""
    program = Program()
    clip = program.argument(np.array(0.875, F32))
    wanted = []
    for to, tokens, sizes, types in [
        (Format("int4", "f32", TOKEN), 30, (5, 7), ("f16", "f16")),
        (MXFP4, 2, (130, 144), ("bf16", "f32")),
    ]:
        x = rng.integers(-3, 4, (tokens, sizes[0] * sizes[1])).astype(F32)
        left, right = (rng.integers(-3, 4, (n, n)).astype(F32) for n in sizes)
        factors = [program.argument(factor, types[1]) for factor in (left, right)]
        rows = program.argument(x, types[0], dynamic=to != MXFP4)
        q = program.quantize(rows, to, x.shape, factors, clip_ratio=clip)
        program.results.append(q["scale"])
        wanted.append(left.T @ x.reshape(-1, *sizes) @ right)
    assert_array_equal(check(program)[0][:, 0], np.abs(wanted[0]).max((1, 2)) / 8)
