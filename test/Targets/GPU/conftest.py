"""Runs a function on a simulated GPU.

Each test gets one chip. Nine values of QUANTIR_TEST_SEED in a row give it them all.
"""

import zlib

import numpy as np
import pytest

from Targets.GPU.presets import CHIPS, SEED


@pytest.fixture
def chip(request):
    turn = SEED + zlib.crc32(request.node.name.encode())
    return CHIPS[turn % len(CHIPS)]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def simulate(run, chip, tmp_path):
    """Checks every kernel of `source` against the reference; gives its results."""

    def simulate(source, inputs=(), results=0):
        program = tmp_path / "program.mlir"
        program.write_text(source)
        flags = []
        for index, array in enumerate(inputs):
            np.save(tmp_path / f"in{index}.npy", array)
            flags.append(f"--input={tmp_path}/in{index}.npy")
        outputs = [tmp_path / f"out{index}.npy" for index in range(results)]
        flags += [f"--output={path}" for path in outputs]
        run("quant-run", program, f"--target={chip}", "--simulate", "--check", *flags)
        return [np.load(path) for path in outputs]

    return simulate
