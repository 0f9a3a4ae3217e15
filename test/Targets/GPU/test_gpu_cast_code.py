"""At real sizes the casts make 16-byte accesses, and neither spill nor use scratch."""

import re

import numpy as np
import pytest

from Reference.primitives import Format
from Targets.GPU.casts import MXFP4, NVFP4, TOKEN, Program
from Targets.NVIDIA.test_resources import PTXAS

INT4 = Format("int4", "f32", TOKEN)
# A format, and the length of a row or the sizes of its factors.
CASES = [
    (Format("e4m3", "f32", (1, 128)), [7168]),
    (Format("int8", "f32", TOKEN), [14336]),
    (NVFP4, [7168]),
    (MXFP4, [112, 128]),
    (INT4, [256, 74]),
]


@pytest.fixture
def compile_casts(run):
    program = Program()
    for to, sizes in CASES:
        shape = (3, int(np.prod(sizes)))
        x = program.argument(np.empty(shape), "bf16")
        factors = [
            program.argument(np.empty((n, n)), "bf16") for n in sizes if sizes[1:]
        ]
        program.results.append(program.quantize(x, to, shape, factors)["values"])
    source = str(program).replace("<3x", "<?x")
    flags = ["--emit=asm", "-o", "-"]
    return lambda chip: (
        run("quant-compile", "-", f"--target={chip}", *flags, input=source).stdout
    )


def list_accesses(assembly, start, access):
    """The global loads and stores of each kernel that quantizes."""
    _, *parts = re.split(start, assembly)
    kernels = [
        set(re.findall(access, body))
        for name, body in zip(parts[::2], parts[1::2], strict=True)
        if name.endswith(("strips", "blocks", "rows"))
    ]
    assert len(kernels) == len(CASES)
    return kernels


def test_nvidia(run, tmp_path, compile_casts):
    ptx = compile_casts("sm_90a")
    for accesses in list_accesses(
        ptx, r"\.entry (\w+)", r"(ld|st)\.global\.(v\d\.b\d+)"
    ):
        assert accesses == {("ld", "v4.b32"), ("st", "v4.b32")}
    (tmp_path / "casts.ptx").write_text(ptx)
    flags = ["-v", "-arch=sm_90a", "-o", tmp_path / "casts.cubin"]
    report = run(PTXAS, *flags, tmp_path / "casts.ptx").stderr
    assert set(re.findall(r"(\d+) bytes (?:stack frame|spill)", report)) == {"0"}, (
        report
    )


def test_amd(compile_casts):
    assembly = compile_casts("gfx942")
    for accesses in list_accesses(assembly, r"\n(quantir\w+):", r"global_(\w+x\d)"):
        assert accesses == {"load_dwordx4", "store_dwordx4"}
    scratch = re.findall(
        r"(?:private_segment_fixed_size|spill_count): +(\d+)", assembly
    )
    assert set(scratch) == {"0"}
