"""At real sizes norms, activations and attention neither spill nor use scratch."""

import re

import pytest

from Reference.primitives import Format
from Targets.GPU.casts import TOKEN, Program
from Targets.GPU.rows import attention, norm, swiglu
from Targets.NVIDIA.test_resources import PTXAS


@pytest.fixture
def compile_block(run, rng):
    program = Program()
    for add, shape in [(norm, (3, 7168)), (swiglu, (3, 14336))]:
        floats = add(program, rng, shape)
        q = program.quantize(floats, Format("int8", "f32", TOKEN), shape)
        program.results.append(q["values"])
    y = attention(program, rng, [20], 64, (16, 8, 128), "int8", dynamic=True)
    program.results.append(y)
    flags = ["--emit=asm", "-o", "-"]
    return lambda chip: (
        run("quant-compile", "-", f"--target={chip}", *flags, input=str(program)).stdout
    )


def test_nvidia(run, tmp_path, compile_block):
    (tmp_path / "block.ptx").write_text(compile_block("sm_90a"))
    flags = ["-v", "-arch=sm_90a", "-o", tmp_path / "block.cubin"]
    report = run(PTXAS, *flags, tmp_path / "block.ptx").stderr
    assert set(re.findall(r"(\d+) bytes (?:stack frame|spill)", report)) == {"0"}, (
        report
    )


def test_amd(compile_block):
    scratch = re.findall(
        r"(?:private_segment_fixed_size|spill_count): +(\d+)", compile_block("gfx942")
    )
    assert set(scratch) == {"0"}
