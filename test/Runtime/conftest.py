"""Stand-ins for CUDA and HIP, built on the vendors' headers in Triton's wheel."""

import functools
import importlib.util
import os
import re
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
VENDORS = {"nvidia": ("Cuda.cpp", "libcuda.so.1"), "amd": ("Hip.cpp", "libamdhip64.so")}


class StandIn:
    def __init__(self, run, source_dir, build_dir, folder):
        self.run, self.folder = run, folder
        self.core = build_dir / "lib" / "libQuantIRStandIn.so"
        rules = "".join(
            path.read_text() for path in build_dir.glob("CMakeFiles/*/CMakeC*er.cmake")
        )
        self.cc, self.cxx = (
            re.search(rf'set\(CMAKE_{language}_COMPILER "(.+)"\)', rules)[1]
            for language in ("C", "CXX")
        )
        # Importing Triton would take seconds.
        triton = Path(importlib.util.find_spec("triton").origin).parent
        for vendor, (source, library) in VENDORS.items():
            headers = triton / "backends" / vendor / "include"
            flags = ["-std=c++20", "-shared", "-fPIC", "-Wall", "-Werror"]
            flags += ["-I", source_dir / "include", "-isystem", headers]
            sources = [HERE / "StandIn" / source, self.core]
            run(self.cxx, *flags, *sources, "-o", folder / library)
        (folder / "dump").mkdir()
        self.library = functools.cache(self.compile)

    def environment(self, devices, **more):
        return {
            **os.environ,
            "LD_LIBRARY_PATH": f"{self.folder}:{self.core.parent}",
            "QUANTIR_DUMP_DEVICE": str(self.folder / "dump"),
            "STAND_IN_CHIPS": devices,
            "OPENBLAS_NUM_THREADS": "1",
            **more,
        }

    def compile(self, name, chip, *flags):
        path = self.folder / "".join([chip, *flags]) / f"lib{name}.so"
        path.parent.mkdir(exist_ok=True)
        source = HERE / "Inputs" / f"{name}.mlir"
        flags = [f"--target={chip}", *flags, "-o", path]
        self.run("quant-compile", source, *flags, env=self.environment(chip))
        return path

    def play(self, scenario, chip, name="blend", flags=(), devices=None, **more):
        """Runs a function of scenarios.py, and returns what it prints."""
        library = self.library(name, chip, *flags)
        arguments = [HERE / "scenarios.py", scenario, chip, library, self.core]
        environment = self.environment(devices or f"{chip},{chip}", **more)
        return self.run(sys.executable, *arguments, env=environment).stdout


@pytest.fixture(scope="session")
def stand_in(run, source_dir, build_dir, tmp_path_factory):
    return StandIn(run, source_dir, build_dir, tmp_path_factory.mktemp("stand-in"))
