"""Takes a program through Huawei's compiler, as far as it goes without CANN."""

import functools
import importlib.metadata
import os
import re
from pathlib import Path

CHIPS = ["ascend910b", "ascend950"]
CORES = {"ascend910b": "c220", "ascend950": "c310"}
WHEEL = Path(importlib.metadata.distribution("ascendnpu-ir").locate_file("ascendnpuir"))
STAND_IN = Path(__file__).parent / "Inputs" / "cann"


@functools.cache
def library(chip):
    """The functions of the device library that CANN would link to."""
    names = set()
    for unit in ["aic", "aiv"]:
        # LLVM cannot read this bitcode, but its table of names is plain text.
        bitcode = (WHEEL / "lib" / f"meta_op.{unit}.{CORES[chip]}.bc").read_bytes()
        for text in bitcode.split(b"_mlir_ciface_")[1:]:
            names.add(re.match(rb"(?:(?!llvm\.|_Z)\w)*", text)[0].decode())
    return names


def environment():
    path = [str(STAND_IN), str(WHEEL / "bin"), os.environ["PATH"]]
    return os.environ | {"PATH": os.pathsep.join(path)}


def lower(run, tmp_path, source, chip, *flags):
    """The module that reaches CANN, with memory planned and pipes synchronized."""
    program, output = tmp_path / "vendor.mlir", tmp_path / "vendor.o"
    program.write_text(source)
    flags = [f"--target={chip}", "--emit=binary", "-o", output, *flags]
    run("quant-compile", program, *flags, env=environment())
    module = output.read_text()  # The archive's members are the stand-in's text.

    assert "tensor<" not in module
    assert "memref.alloc(" not in module
    assert "hivm.hir.set_flag" in module
    declared = set(re.findall(r"func\.func private @(?:_mlir_ciface_)?(\w+)", module))
    assert declared
    assert declared <= library(chip), declared - library(chip)
    return module
