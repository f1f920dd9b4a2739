"""The conventions that every tensor operation shares: types, devices and precision."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

TensorLike = Tensor | np.ndarray
Device = torch.device | str | None


def as_tensor(value: Any, name: str) -> Tensor:
    """Return the argument called `name` as a tensor, sharing its memory where torch can."""
    if isinstance(value, Tensor):
        return value
    try:
        array = np.asarray(value)
        # torch refuses negative strides and foreign byte order, and warns about read-only memory.
        return torch.from_numpy(np.require(array, array.dtype.newbyteorder("="), ["C", "W"]))
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a tensor or a regular array of numbers") from error


def as_float(value: Any, name: str) -> Tensor:
    """Return float32 and float64 input as it is, and other real input as float32."""
    tensor = as_tensor(value, name)
    if tensor.dtype in (torch.float32, torch.float64):
        return tensor
    if tensor.is_complex():
        raise ValueError(f"{name} must be real, got {tensor.dtype}")
    return tensor.float()


def require_same_device(**tensors: Tensor) -> None:
    """Raise an error that names each argument's device unless they all share one."""
    if len({tensor.device for tensor in tensors.values()}) > 1:
        places = " and ".join(f"{name} is on {tensor.device}" for name, tensor in tensors.items())
        raise ValueError(f"{places}; move them to one device")


def require_finite(samples: Tensor, name: str) -> None:
    """Raise an error that names the first sample, along axis 0, that holds a NaN or an infinity."""
    # The sum is one pass without a mask; only a sum that is not finite needs the closer look.
    if samples.sum().isfinite():
        return
    bad = (~samples.isfinite()).reshape(len(samples), -1).any(1).nonzero()
    if len(bad):
        raise ValueError(f"{name}[{int(bad[0])}] holds a NaN or an infinite value")


def resolve_device(device: Device) -> torch.device:
    """Return the device to work on: the one given, or else CUDA when it is there."""
    if device is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.empty(0, device=device).device
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).splitlines()[0]
        raise ValueError(f"device {str(device)!r} cannot be used: {reason}") from error


def exact_matmul(a: Tensor, b: Tensor) -> Tensor:
    """Return `a @ b` at the inputs' full precision, whatever autocast and TF32 are set to."""
    with torch.autocast(a.device.type, enabled=False):
        if a.dtype == torch.float32 and _float32_matmul_is_reduced(a.device.type):
            # The switch is global: turning it off here would race with other threads.
            return (a.double() @ b.double()).float()
        return a @ b


def _float32_matmul_is_reduced(device_type: str) -> bool:
    backend: Any = {"cuda": torch.backends.cuda, "cpu": torch.backends.mkldnn}.get(device_type)
    return backend is not None and backend.matmul.fp32_precision not in ("ieee", "none")
