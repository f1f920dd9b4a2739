"""Class labels of any kind, turned into consecutive numbers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

Labels = Tensor | np.ndarray | Sequence[Any]


def encode_labels(**labels: Labels) -> list[Tensor]:
    """Number the labels of all arguments together, from 0 and in sorted order, on the CPU.

    >>> encode_labels(probes=["bo", "al"], gallery=["al", "cy", "bo"])
    [tensor([1, 0]), tensor([0, 2, 1])]
    """
    arrays = [_as_array(values, name) for name, values in labels.items()]
    if len({array.dtype.kind == "U" for array in arrays if array.size}) > 1:
        raise ValueError(f"{' and '.join(labels)} must be all text or all numbers")
    joined = np.concatenate([array.ravel() for array in arrays])
    codes = torch.from_numpy(np.unique(joined, return_inverse=True)[1])
    parts = codes.split([array.size for array in arrays])
    return [part.reshape(array.shape) for part, array in zip(parts, arrays, strict=True)]


def _as_array(labels: Labels, name: str) -> np.ndarray:
    array = np.asarray(labels.detach().cpu() if isinstance(labels, Tensor) else labels)
    if array.dtype.kind == "O" and all(isinstance(label, str) for label in array.flat):
        return array.astype(str)
    is_whole = array.dtype.kind == "f" and np.array_equal(array, array.round())
    if array.dtype.kind not in "biuU" and not is_whole:
        raise ValueError(f"{name} must be whole numbers or text, with none missing")
    return array


def class_members(codes: Tensor, classes: int) -> tuple[Tensor, ...]:
    """Return the positions of each class's samples.

    >>> class_members(torch.tensor([1, 0, 1]), 2)
    (tensor([1]), tensor([0, 2]))
    """
    return codes.argsort(stable=True).split(codes.bincount(minlength=classes).tolist())
