"""The tables that widen HiFloat8 weights, judged by en-dtypes."""

import numpy as np
import pytest

from Reference.primitives import decode
from Targets.CPU.programs import ALL, Format, Program


@pytest.mark.parametrize(("chip", "wide"), [("gfx90a", "bf16"), ("gfx942", "f16")])
def test_every_hif8_code_times_every_other(run, tmp_path, chip, wide):
    codes = np.arange(256, dtype=np.uint8)[:, None]
    np.save(tmp_path / "codes.npy", codes)
    np.save(tmp_path / "one.npy", np.ones((), np.float32))
    program = Program()
    program.scaled_mm(*[Format("hif8", block=(ALL, ALL))] * 2, [256], 256, 1)
    flags = [f"--input={name}.npy" for name in ("codes", "codes", "one", "one")]
    flags += [f"--target={chip}", "--simulate", "--explain", "--output=y.npy"]
    report = run("quant-run", "-", *flags, input=str(program), cwd=tmp_path)
    assert f"chose amd.mfma.{wide}.k16" in report.stdout + report.stderr
    values = decode("hif8", codes)
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), values * values.T)
