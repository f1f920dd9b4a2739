"""The DTW recurrences in plain torch, Numba and Triton. `problem.Backend` is their contract."""

import importlib
from functools import cache
from typing import cast

from torchgait.distances.kernels.problem import Backend

_MODULES = {"torch": "reference", "numba": "cpu", "triton": "cuda"}
_FASTEST = {"cpu": "numba", "cuda": "triton"}
BACKEND_NAMES = ("auto", *_MODULES)


@cache
def load_backend(name: str, device_type: str) -> Backend:
    """Return the back end called `name`; for "auto", the fastest one that can be imported."""
    if name == "auto":
        try:
            return load_backend(_FASTEST.get(device_type, "torch"), device_type)
        except ValueError:
            return load_backend("torch", device_type)
    try:
        module = importlib.import_module(f"{__name__}.{_MODULES[name]}")
    except ImportError as error:
        raise ValueError(f"backend {name!r} cannot be used here: {error}") from error
    if not module.runs_on(device_type):
        raise ValueError(f"backend {name!r} does not run on {device_type} tensors")
    return cast(Backend, module)
