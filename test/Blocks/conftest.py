"""Runs a function on a target, with every kernel checked against the reference."""

import zlib

import numpy as np
import pytest
import torch

from Targets.Ascend.vendor import CHIPS as ASCEND
from Targets.GPU.presets import CHIPS as GPUS
from Targets.GPU.presets import SEED

# A test gets one chip of each family; QUANTIR_TEST_SEED moves on to the next.
FAMILIES = {
    "reference": ["reference"],
    "linalg": ["linalg"],
    "cpu": ["cpu"],
    "nvidia": [chip for chip in GPUS if chip.startswith("sm_")],
    "amd": [chip for chip in GPUS if chip.startswith("gfx")],
    "ascend": ASCEND,
}


@pytest.fixture(params=FAMILIES)
def target(request):
    chips = FAMILIES[request.param]
    return chips[(SEED + zlib.crc32(request.node.name.encode())) % len(chips)]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(SEED)


@pytest.fixture
def execute(run, tmp_path):
    """Gives the results as tensors. Its `report` is what the last run printed."""

    def execute(source, target, inputs=(), results=1, flags=()):
        flags = [f"--target={target}", "--check", *flags]
        if target in GPUS or target in ASCEND:
            flags.append("--simulate")
        for index, value in enumerate(inputs):
            if value.is_floating_point():
                value = (
                    value.view(torch.uint8) if value.itemsize == 1 else value.float()
                )
            np.save(tmp_path / f"in{index}.npy", value.numpy())
            flags.append(f"--input={tmp_path}/in{index}.npy")
        outputs = [tmp_path / f"out{index}.npy" for index in range(results)]
        flags += [f"--output={path}" for path in outputs]
        execute.report = run("quant-run", "-", *flags, input=source).stdout
        return [torch.from_numpy(np.load(path)) for path in outputs]

    return execute
