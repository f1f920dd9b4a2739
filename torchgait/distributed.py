"""Sharing work among `torch.distributed` ranks. Without a process group there is one rank."""

import heapq
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

Value = TypeVar("Value")


def _has_group() -> bool:
    return dist.is_available() and dist.is_initialized()


def rank() -> int:
    """Return this process's number in the default group."""
    return dist.get_rank() if _has_group() else 0


def world_size() -> int:
    """Return the number of processes in the default group."""
    return dist.get_world_size() if _has_group() else 1


def is_main() -> bool:
    """Tell whether this is the one rank that prints and writes."""
    return rank() == 0


def my_share(costs: Sequence[float]) -> list[int]:
    """Return the indices of this rank's jobs, dealt so that all ranks' total costs are close."""
    loads = [(0.0, worker) for worker in range(world_size())]
    me, mine = rank(), []
    for job in sorted(range(len(costs)), key=lambda job: -costs[job]):
        load, worker = loads[0]
        heapq.heapreplace(loads, (load + costs[job], worker))
        if worker == me:
            mine.append(job)
    return sorted(mine)


def sum_over_ranks(tensor: Tensor) -> Tensor:
    """Add up a contiguous `tensor` over all ranks, in place."""
    if world_size() > 1:
        dist.all_reduce(tensor)
    return tensor


def gather(value: Value) -> list[Value]:
    """Return every rank's `value`, in rank order, on every rank."""
    if world_size() == 1:
        return [value]
    values: list[Any] = [None] * world_size()
    dist.all_gather_object(values, value)
    return values


@contextmanager
def torchrun_group() -> Iterator[None]:
    """Join the group that `torchrun` describes in the environment, if there is one."""
    if _has_group() or not dist.is_available() or not dist.is_torchelastic_launched():
        yield
        return
    if torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
    dist.init_process_group("cpu:gloo,cuda:nccl" if torch.cuda.is_available() else "gloo")
    try:
        yield
    finally:
        dist.destroy_process_group()
