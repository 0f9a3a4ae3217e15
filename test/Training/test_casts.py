"""`quant.quantize_both` and `quant.amax`. `--check` demands the reference's bytes."""

import re

import pytest
import torch

from Blocks import judges
from Blocks.programs import function, tensor
from Targets.Ascend import vendor
from Targets.GPU.presets import CHIPS as GPUS
from Targets.GPU.presets import SEED
from Training.layers import CASTS, cast_both


def hostile(rows, columns):
    """With blocks of zeros, huge and tiny values, an infinity and a NaN."""
    x = torch.randn(rows, columns) * 2.0 ** torch.randint(-9, 9, (rows, 1))
    x[:33, :33] = 0
    x[40, 50], x[-1, -1], x[-1, 3], x[5, -1] = torch.inf, torch.nan, 6e4, 1e-40
    return x


@pytest.mark.parametrize("name", CASTS)
@pytest.mark.in_turns
def test_both_equal_two_casts(execute, target, name):
    source = cast_both(name, "?", 137, beside_plain=True)
    x = hostile(131, 137)
    stored = [torch.tensor(0.37)] * len(CASTS[name].stored)
    count = 4 if CASTS[name].block else 2
    found = execute(source, target, [x, *stored], 2 * count + 1)
    assert found[count].isnan()
    for both, plain in zip(found[:count], found[count + 1 :], strict=True):
        assert both.numpy().tobytes() == plain.numpy().tobytes()


def test_one_scale_in_a_row_is_one_byte(execute):
    """On AVX-512, a wider store would reach the scales of another thread's rows."""
    execute(cast_both("mxfp8", 4096, 32), "cpu", results=0)
    assert "quantize_both: ok" in execute.report


def test_mxfp4_equals_torchaos(execute, target):
    x = judges.randn(160, 256)
    *found, amax = execute(cast_both("mxfp4", 160, "?"), target, [x], 5)
    wanted = [*judges.to_mxfp4(x)[:2], *judges.to_mxfp4(x.T.contiguous())[:2]]
    for ours, theirs in zip(found, wanted, strict=True):
        assert torch.equal(ours.view(torch.uint8), theirs.view(torch.uint8))
    assert amax == x.abs().max()


@pytest.mark.parametrize(
    ("flags", "unless", "wanted"),
    [("", 0, torch.inf), ("finite", 0, 77), ("finite", -1, 77), ("finite", 1e-30, 0)],
)
def test_amax(execute, target, flags, unless, wanted):
    x, one = torch.randn(75, 333), tensor((), "f32")
    x[74, 332], x[3, 9] = -77, -torch.inf
    source = function(
        {"x": "tensor<?x333xf16>", "unless": one},
        f"%y = quant.amax %x {flags} unless(unless) : $x -> $y",
        {"y": one},
    )
    assert execute(source, target, [x, torch.tensor(float(unless))])[0] == wanted


@pytest.mark.parametrize("name", CASTS)
@pytest.mark.in_turns
def test_the_vendors_take_it(run, tmp_path, name):
    """On a chip of each family by turns. No GPU kernel spills."""
    source, turn = cast_both(name, "?", 4096), SEED + list(CASTS).index(name)
    vendor.lower(run, tmp_path, source, vendor.CHIPS[turn % 2])
    chip = GPUS[turn % len(GPUS)]
    flags = ["-", f"--target={chip}", "-o"]
    if chip.startswith("sm_"):
        assert not run("quant-compile", *flags, tmp_path / "cubin", input=source).stderr
    else:
        code = run("quant-compile", *flags, "-", "--emit=asm", input=source).stdout
        assert set(re.findall(r"private_segment_fixed_size: +(\d+)", code)) == {"0"}


@pytest.mark.parametrize("name", ["mxfp8", "fp8_squares", "hif8"])
def test_ascend_reads_the_input_once(execute, name):
    execute(cast_both(name, 256, 384), "ascend910b", results=0, flags=["--count"])
    size = 256 * 384 * (4 if CASTS[name].input == "f32" else 2)
    assert re.findall(r"argument 0: (\d+) bytes read", execute.report) == [str(size)]
