from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pytest
import torch

from tests.conftest import needs_cuda
from tests.distances.cuda import worker


@pytest.fixture(scope="session")
def interpreter():
    """A process in which Triton interprets. Tensors sent to it are shared, so outputs come back."""
    pytest.importorskip("triton")
    with ProcessPoolExecutor(1, get_context("spawn"), worker.start_interpreter) as process:
        yield process


class Kernels:
    """The Triton back end, on CUDA or in the interpreter, with a count of its launches."""

    def __init__(self, process):
        self.process = process
        self.device = torch.device("cpu" if process else "cuda")
        self.lanes = 2 if process else 32  # The interpreter is too slow for whole warps.
        self.settings = {}
        self.launches = Counter()

    @property
    def tile(self):
        return 4 * self.lanes

    def __getattr__(self, name):
        def call(*arguments):
            task = name, arguments, self.settings | {"cells.LANES.value": self.lanes}
            if self.process:
                result, self.launches = self.process.submit(worker.call, *task).result()
            else:
                result, self.launches = worker.call(*task)
            return result

        return call


@pytest.fixture(params=["interpreter", pytest.param("cuda", marks=needs_cuda)])
def kernels(request):
    interpreted = request.param == "interpreter"
    return Kernels(request.getfixturevalue("interpreter") if interpreted else None)
