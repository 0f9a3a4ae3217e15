import numpy as np
import pytest

from Reference.primitives import Reference


@pytest.fixture
def reference(run, tmp_path):
    return Reference(run, tmp_path)


@pytest.fixture
def rng():
    return np.random.default_rng(1)
