"""What the default kernels are made of, by their IR and their code objects."""

import os
import re

import numpy as np
import pytest

from Targets.AMD.banks import READ_GROUPS, Function, count_ways
from Targets.GPU.presets import PRESETS, layers


@pytest.mark.parametrize("chip", READ_GROUPS)
def test_the_calculation_finds_conflicts(chip):
    lane = np.arange(32)
    plain_rows = lane % 16 * 128 + lane // 16 * 16
    assert count_ways(chip, True, 16, plain_rows) == (8 if chip == "gfx1201" else 4)
    assert count_ways(chip, True, 16, lane * 16) == 1
