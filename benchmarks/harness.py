"""Timing torchgait beside its peers in one run."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import torch


@dataclass(frozen=True)
class Sampled:
    """A peer too slow to run in full: `call` does `share` of the work, and its time is scaled."""

    call: Callable[[], object]
    share: float


@dataclass(frozen=True)
class Workload:
    """One job, done by torchgait and by each peer. `target` is the ratio asked of the fastest."""

    name: str
    ours: Callable[[], object]
    peers: Mapping[str, Callable[[], object] | Sampled] = field(default_factory=dict)
    target: float | None = 2.0


def best_seconds(call: Callable[[], object] | Sampled, budget: float = 0.5) -> float:
    """Return the best time of the runs that fit in `budget` seconds, after one to warm up."""
    if isinstance(call, Sampled):
        return best_seconds(call.call, budget) / call.share
    times = [_seconds(call)]
    deadline = time.perf_counter() + budget
    while len(times) < 2 or time.perf_counter() < deadline:
        times.append(_seconds(call))
    return min(times)


def _seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter() - start
