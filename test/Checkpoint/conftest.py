import pytest

from Checkpoint.importing import Importer


@pytest.fixture
def importer(run, tmp_path):
    return Importer(run, tmp_path)
