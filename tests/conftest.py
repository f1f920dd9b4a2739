import os
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from hypothesis import settings

from torchgait.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=30)
settings.load_profile("seeded")

if "PYTEST_XDIST_WORKER" in os.environ:
    torch.set_num_threads(1)  # The workers already fill the cores.

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=needs_cuda)])
def device(request):
    return torch.device(request.param)


@pytest.fixture(scope="session")
def real_data():
    """The folder with walks/, activities/, formats/, trials.tsv and cycles.csv."""
    if "TORCHGAIT_DATA" not in os.environ:
        pytest.skip("needs real recordings: set TORCHGAIT_DATA")
    return Path(os.environ["TORCHGAIT_DATA"])


@pytest.fixture
def cli(capsys):
    """Run a torchgait command in this process, and return its status and output."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=stop.value.code, out=out, err=err)

    return run
