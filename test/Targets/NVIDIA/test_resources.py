"""The pinned ptxas assembles every default kernel without spills or warnings."""

import re
import sysconfig
from pathlib import Path

import pytest

from Targets.GPU.presets import PRESETS, layers

PTXAS = Path(sysconfig.get_path("purelib"), "nvidia/cu13/bin/ptxas")
CHIPS = ["sm_80", "sm_89", "sm_90a", "sm_100a", "sm_120a"]


@pytest.fixture
def assert_fits(run, tmp_path):
    def assert_fits(source, chip, *flags):
        ptx, cubin = tmp_path / "out.ptx", tmp_path / "out.cubin"
        run("quant-compile", "-", f"--target={chip}", *flags, "-o", ptx, input=source)
        report = run(PTXAS, "-v", f"-arch={chip}", ptx, "-o", cubin).stderr
        frames = re.findall(r"(\d+) bytes stack frame, (\d+) bytes spill", report)
        assert frames == [("0", "0")] * ptx.read_text().count(".entry "), report
        # Serialized wgmmas and an ignored setmaxnreg come with a code.
        assert not re.search(r"warning|\(C75\d\d\)", report), report
        assert "product_large" in report
        assert "product_small" in report

    return assert_fits


@pytest.mark.parametrize("preset", [*PRESETS, "dynamic_pertensor_BF16_BF16_BF16"])
@pytest.mark.parametrize("chip", CHIPS)
def test_preset(assert_fits, chip, preset):
    assert_fits(layers([("?", 7168, 4096)]), chip, f"--recipe={preset}")


@pytest.mark.parametrize("chip", CHIPS)
def test_dynamic_sizes(assert_fits, source_dir, chip):
    assert_fits(
        (source_dir / "test/Targets/GPU/Inputs/products.mlir").read_text(), chip
    )
