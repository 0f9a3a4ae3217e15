"""Runs a function on each Ascend chip, in the interpreter."""

import pytest

from Targets.Ascend.vendor import CHIPS
from Targets.GPU.conftest import rng, simulate

__all__ = ["rng", "simulate"]


@pytest.fixture(params=CHIPS)
def chip(request):
    return request.param
