"""Values that the CPU's shortcuts must not get wrong, worked by hand."""

import numpy as np
import pytest

from Targets.CPU.programs import ALL, Format, Program, tensor

MXFP4, MXFP8 = Format("e2m1", "e8m0", (1, 32)), Format("e4m3", "e8m0", (1, 32))
ONES = {MXFP4: 0x22, MXFP8: 0x38}


@pytest.fixture(params=["cpu", "portable"])
def evaluate(request, run, tmp_path):
    def evaluate(program, *inputs, integer=False):
        flags = []
        if request.param == "portable":
            flags = [f"--kernel=cpu.portable.{'int16' if integer else 'f32'}"]
        (tmp_path / "f.mlir").write_text(str(program))
        for index, array in enumerate(inputs):
            np.save(tmp_path / f"{index}.npy", array)
            flags.append(f"--input={index}.npy")
        run("quant-run", "f.mlir", *flags, "--output=y.npy", cwd=tmp_path)
        return np.load(tmp_path / "y.npy")

    return evaluate


def product(lhs, rhs, m, n, k):
    program = Program()
    program.scaled_mm(lhs, rhs, [m], n, k)
    return program


def ones(format_, rows, k):
    return np.full((rows, k // 2 if format_ == MXFP4 else k), ONES[format_], np.uint8)


@pytest.mark.parametrize("format_", [MXFP4, MXFP8], ids=["mxfp4", "mxfp8"])
def test_extreme_and_nan_scales(evaluate, format_):
    values, scales = ones(format_, 5, 32), np.uint8([[0], [254], [127], [134], [255]])
    found = evaluate(
        product(format_, format_, 5, 5, 32),
        *(values, values, scales, scales),
        integer=format_ == MXFP4,
    )
    powers = np.array([2.0**-127, 2.0**127, 1, 128, np.nan])
    with np.errstate(over="ignore"):
        expected = (32 * np.outer(powers, powers)).astype(np.float32)
    np.testing.assert_array_equal(found, expected)


def test_a_nan_element_spoils_only_its_results(evaluate):
    x, w = ones(MXFP8, 7, 64), ones(MXFP8, 70, 64)
    x[2, 40], w[65, 3], w[1, 63] = 0x7F, 0xFF, 0x7F
    scales = [np.full((rows, 2), 127, np.uint8) for rows in (7, 70)]
    expected = np.full((7, 70), 64, np.float32)
    expected[2, :] = expected[:, 65] = expected[:, 1] = np.nan
    found = evaluate(product(MXFP8, MXFP8, 7, 70, 64), x, w, *scales)
    np.testing.assert_array_equal(found, expected)


def test_integer_sums_do_not_overflow(evaluate):
    k, int8 = 2**18, Format("int8", block=(ALL, ALL))
    values, one = np.full((5, k), -128, np.int8), np.float32(1)
    found = evaluate(
        product(int8, int8, 5, 5, k), values, values, one, one, integer=True
    )
    np.testing.assert_array_equal(found, np.full((5, 5), 2.0**32))


def test_partial_blocks_take_their_own_scales(evaluate):
    lhs, rhs = Format("e4m3", block=(1, 128)), Format("e4m3", block=(128, 128))
    scales = np.float32(np.add.outer(np.arange(5), np.arange(2)) + 1)
    found = evaluate(
        product(lhs, rhs, 1, 576, 192),
        *(ones(MXFP8, 1, 192), ones(MXFP8, 576, 192), np.ones((1, 2), "f"), scales),
    )
    np.testing.assert_array_equal(found[0], 192 * (np.arange(576) // 128) + 256)


@pytest.mark.parametrize("recipe", ["mxfp4", "nvfp4", "fp8_block", "w8a8_dynamic"])
def test_nan_and_infinity_stay_in_their_rows(run, tmp_path, recipe):
    rng = np.random.default_rng(0)
    x, w = (rng.standard_normal((rows, 200), np.float32) for rows in (9, 20))
    x[1, 199], x[4, 0], x[6] = np.nan, -np.inf, 0
    program, types = Program(), [tensor(a.shape, "f32") for a in (x, w)]
    operands = ", ".join(map(program.argument, types))
    program.add(f"quant.linear @r {operands} : {', '.join(types)}", "tensor<9x20xf32>")
    (tmp_path / "f.mlir").write_text(f'quant.recipe @r = "{recipe}"\n{program}')
    np.save(tmp_path / "x.npy", x)
    np.save(tmp_path / "w.npy", w)
    flags = "--input=x.npy --input=w.npy --output=y.npy --check"
    run("quant-run", "f.mlir", *flags.split(), cwd=tmp_path)

    y = np.load(tmp_path / "y.npy")
    assert np.isnan(y[[1, 4]]).all()
    assert np.isfinite(np.delete(y, [1, 4], axis=0)).all()
    assert not y[6].any()
