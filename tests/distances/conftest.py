import pytest
import torch


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.fixture(params=["auto", "torch"])
def backend(request):
    """The device's fast back end, and the plain torch one."""
    return request.param
