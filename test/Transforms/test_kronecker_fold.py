"""A Kronecker layer with a float weight still approximates x W^T."""

import numpy as np
import pytest

from Transforms.programs import Program, tensor


def layer(x, w, left, right, recipe="w4a4_int4_flatquant"):
    program = Program(f'quant.recipe @r = "{recipe}"')
    types = [tensor(data.shape) for data in (x, w, left, right)]
    names = [
        program.argument(data.astype(np.float32), type_, weight=data is not x)
        for data, type_ in zip((x, w, left, right), types, strict=True)
    ]
    result = tensor((len(x), len(w)))
    y = program.op(
        f"quant.linear @r {names[0]}, {names[1]} left({names[2]} : {types[2]}) "
        f"right({names[3]} : {types[3]}) : {types[0]}, {types[1]} -> {result}"
    )
    program.result(y, result)
    return program


def skewed(rng, size):
    """Neither orthogonal nor symmetric, with singular values from 1.5 to 3."""
    u, v = (np.linalg.qr(rng.normal(size=(size, size)))[0] for _ in range(2))
    return u * np.linspace(1.5, 3, size) @ v


def relative_error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize("recipe", ["w4a4_mxfp4_flatquant", "w4a4_int4_flatquant"])
def test_error_is_that_of_four_bits(run, tmp_path, recipe):
    rng = np.random.default_rng(1)
    x, w = rng.normal(size=(9, 96)), rng.normal(size=(21, 96))
    [y] = layer(x, w, skewed(rng, 8), skewed(rng, 12), recipe).run(run, tmp_path)
    # Each side is off by about 0.12, which the skew enlarges by a tenth.
    assert relative_error(y, x @ w.T) < 0.25


@pytest.mark.parametrize("sizes", [(1, 2), (3, 5), (56, 64), (2, 256)], ids=str)
def test_exact_where_the_transformed_sides_are_int4(run, tmp_path, sizes):
    rng = np.random.default_rng(2)
    left, right = (skewed(rng, size) for size in sizes)
    right[0, 0] = 0  # Elimination must swap rows.
    codes = rng.integers(-7, 8, (2, 3, *sizes))
    codes[..., 0, 0] = 7
    x = np.linalg.inv(left).T @ codes[0] @ np.linalg.inv(right)
    w = left @ codes[1] @ right.T
    x, w = x.reshape(3, -1), w.reshape(3, -1)
    [y] = layer(x, w, left, right).run(run, tmp_path)
    assert relative_error(y, x @ w.T) < 1e-4


@pytest.mark.parametrize(
    "left",
    [np.zeros((3, 3)), np.arange(1.0, 10).reshape(3, 3), np.diag([1, np.inf, 1])],
    ids=["zero", "dependent rows", "infinite"],
)
def test_singular_factor_gives_nan(run, tmp_path, left):
    [y] = layer(np.ones((2, 12)), np.ones((3, 12)), left, np.eye(4)).run(run, tmp_path)
    assert np.isnan(y).all()
