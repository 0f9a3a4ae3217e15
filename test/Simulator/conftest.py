import pytest

from Simulator.harness import Simulator


@pytest.fixture
def simulator(run, tmp_path):
    return Simulator(run, tmp_path)
