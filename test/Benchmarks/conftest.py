import pytest
import torch


@pytest.fixture(autouse=True)
def one_thread():
    """On tensors this small, PyTorch's other threads would only spin."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)
