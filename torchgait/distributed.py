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

_COMPARED_VALUES = 4096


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
    """Return the sum of a contiguous `tensor` over all ranks. It may be overwritten."""
    if world_size() == 1:
        return tensor
    # Gloo writes from its own thread, where inference mode is off. NCCL takes no CPU tensor.
    with torch.inference_mode(False):
        device = "cuda" if tensor.is_cpu and dist.get_backend() == "nccl" else tensor.device
        total = tensor.detach().to(device, copy=tensor.is_inference())
        dist.all_reduce(total)
        return total.to(tensor.device)


def gather(value: Value) -> list[Value]:
    """Return every rank's `value`, in rank order, on every rank."""
    if world_size() == 1:
        return [value]
    values: list[Any] = [None] * world_size()
    with torch.inference_mode(False):
        dist.all_gather_object(values, value)
    return values


def require_same(what: str, *tensors: Tensor, settings: Any = None) -> None:
    """Raise an error on every rank unless all were given the same input to share.

    It compares `settings`, shapes and a sample of the values, which machines may round differently.
    """
    if world_size() == 1:
        return
    layout = [settings, *((tensor.dtype, tensor.shape) for tensor in tensors)]
    (first_layout, first), *others = gather((layout, [_sample(tensor) for tensor in tensors]))
    for number, (other_layout, other) in enumerate(others, 1):
        if other_layout != first_layout or not all(map(_agree, first, other)):
            raise ValueError(
                f"{what} must be the same on all ranks, which share the work among themselves, "
                f"but rank {number} differs from rank 0"
            )


def _sample(tensor: Tensor) -> Tensor:
    count = min(tensor.numel(), _COMPARED_VALUES)
    places = torch.arange(count, device=tensor.device) * tensor.numel() // max(count, 1)
    return tensor.detach().take(places).cpu().double().nan_to_num(0, 0, 0)


def _agree(a: Tensor, b: Tensor) -> bool:
    return bool((a - b).norm() <= 1e-4 * a.norm())


@contextmanager
def torchrun_group() -> Iterator[None]:
    """Join the group that `torchrun` describes in the environment, if there is one.

    Raises:
        ConnectionError: Another rank ended before the work was done.
    """
    if _has_group() or not dist.is_available() or not dist.is_torchelastic_launched():
        yield
        return
    if torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
    store, me, ranks = next(dist.rendezvous("env://"))
    # torchrun's store outlives a restart, and still holds the addresses of the ranks that died.
    attempt = dist.PrefixStore(f"attempt {os.environ.get('TORCHELASTIC_RESTART_COUNT')}", store)
    backend = "cpu:gloo,cuda:nccl" if torch.cuda.is_available() else "gloo"
    dist.init_process_group(backend, store=attempt, rank=me, world_size=ranks)
    try:
        yield
    except RuntimeError as error:
        if not isinstance(error, dist.DistError) and "gloo" not in str(error):
            raise
        reason = str(error).splitlines()[0]
        raise ConnectionError(f"rank {me} lost touch with another rank: {reason}") from error
    finally:
        dist.destroy_process_group()
