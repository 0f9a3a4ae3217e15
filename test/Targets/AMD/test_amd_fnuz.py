"""gfx942 multiplies FNUZ floats, which must not show in any tensor."""

import re

import ml_dtypes
import numpy as np
import pytest

from Targets.CPU.programs import ALL, Format, Program

OCP = {"e4m3": ml_dtypes.float8_e4m3fn, "e5m2": ml_dtypes.float8_e5m2}
CODES = np.arange(256, dtype=np.uint8)[:, None]
ONE = np.ones((), np.float32)


@pytest.fixture
def simulate(run, tmp_path):
    """Gives the kernel of the product, and the results."""

    def simulate(source, inputs, results, *flags):
        for index, array in enumerate(inputs):
            np.save(tmp_path / f"in{index}.npy", array)
            flags += (f"--input=in{index}.npy",)
        flags += tuple(f"--output=out{index}.npy" for index in range(results))
        flags += ("--target=gfx942", "--simulate", "--explain")
        report = run("quant-run", "-", *flags, input=source, cwd=tmp_path)
        (kernel,) = re.findall(r"chose amd\.(mfma\S+):", report.stdout + report.stderr)
        return kernel, *(np.load(tmp_path / f"out{i}.npy") for i in range(results))

    return simulate


def multiply(a, b):
    with np.errstate(invalid="ignore"):
        return a.astype(np.float32) * b.astype(np.float32).T


@pytest.mark.parametrize(
    ("lhs", "rhs", "expected"),
    [
        ("e4m3", "e4m3", "mfma.fnuz"),
        # FNUZ has no infinity.
        ("e5m2", "e4m3", "mfma.f16.k16"),
        ("e4m3", "e5m2", "mfma.f16.k16"),
    ],
)
def test_every_supplied_code_times_every_other(simulate, lhs, rhs, expected):
    program = Program()
    formats = (Format(element, block=(ALL, ALL)) for element in (lhs, rhs))
    program.scaled_mm(*formats, [256], 256, 1)
    kernel, y = simulate(str(program), [CODES, CODES, ONE, ONE], 1)
    assert kernel == expected
    np.testing.assert_array_equal(
        y, multiply(CODES.view(OCP[lhs]), CODES.view(OCP[rhs]))
    )


@pytest.mark.parametrize("element", OCP)
def test_quantized_inputs_saturate_and_keep_their_bytes(simulate, element):
    facts = ml_dtypes.finfo(OCP[element])
    least, most = float(facts.smallest_subnormal), float(facts.max)
    edges = np.array([0, least / 4, least, 1, most, np.inf], np.float32)
    x = np.array([*edges, *-edges, np.nan], np.float32)[:, None]
    source = f"""
      func.func @f(%x: tensor<13x1xf32>, %w: tensor<256x1xi8>, %s: tensor<f32>)
          -> (tensor<13x1xi8>, tensor<13x256xf32>) {{
        %q = quant.quantize %x to <{element}, scale = f32> scale(%s : tensor<f32>)
            : tensor<13x1xf32> -> tensor<13x1xi8>
        %y = quant.scaled_mm %q as <{element}, scale = f32>, %w as <e4m3, scale = f32>
            lhs_scale(%s : tensor<f32>) rhs_scale(%s : tensor<f32>)
            : tensor<13x1xi8>, tensor<256x1xi8> -> tensor<13x256xf32>
        return %q, %y : tensor<13x1xi8>, tensor<13x256xf32>
      }}"""
    kernel, codes, y = simulate(source, [x, CODES, ONE], 2, "--check")
    assert kernel == "mfma.fnuz"
    quantized = np.clip(x, -most, most).astype(OCP[element])
    assert codes[:-1].tobytes() == quantized[:-1].tobytes()
    assert np.isnan(codes[-1].view(OCP[element]))
    np.testing.assert_array_equal(y, multiply(quantized, CODES.view(OCP["e4m3"])))
