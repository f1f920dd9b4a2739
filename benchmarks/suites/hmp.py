"""The classic motion-prediction metrics beside the per-query loops that papers use.

The data is synthetic, at Human3.6M's size: 5,168 queries with about 90 multimodal ground truths
each, 50 samples, 100 frames and 16 joints.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from benchmarks.harness import Sampled, Workload
from torchgait import hmp

QUERIES, SAMPLES, FRAMES, JOINTS = 5168, 50, 100, 16
BATCH = 64
LOOPED_QUERIES = 16


def synthetic_windows(queries: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """Return pasts and futures that wander over a six-dimensional space of poses."""
    generator = torch.Generator().manual_seed(0)
    basis = 0.1 * torch.randn(6, 3 * JOINTS, generator=generator)
    start = torch.randn(queries, 1, 6, generator=generator)
    walk = 0.05 * torch.randn(queries, 25 + FRAMES, 6, generator=generator).cumsum(1)
    poses = ((start + walk) @ basis).unflatten(2, (JOINTS, 3)).to(device)
    return poses[:, :25].contiguous(), poses[:, 25:].contiguous()


def synthetic_predictions(future: Tensor, samples: int = SAMPLES) -> Tensor:
    """Return each future with `samples` drifts added."""
    drift = torch.randn(samples, FRAMES, JOINTS, 3, generator=torch.Generator().manual_seed(1))
    return future[:, None] + 0.01 * drift.cumsum(1).to(future.device)


def query_loop(pred: Tensor, past: Tensor, future: Tensor, threshold: float) -> list[Tensor]:
    """Score the first `len(pred)` queries one by one, by broadcasting.

    It is spared the limb metrics, and APDE's reference, which the papers read from a file.
    """
    last, flat = past[:, -1].flatten(1), future.flatten(2)
    results = []
    for query, samples in enumerate(pred):
        truths = flat[(last - last[query]).norm(dim=1) < threshold]
        own = (samples.flatten(2) - flat[query]).norm(dim=2)
        every = (samples.flatten(2)[:, None] - truths).norm(dim=3)
        results += [
            own.mean(1).min(),
            own[:, -1].min(),
            every.mean(2).amin(0).mean(),
            every[..., -1].amin(0).mean(),
            torch.pdist(samples.flatten(1)).mean(),
            samples.diff(dim=1).norm(dim=3).mean((0, 2)),
        ]
    return results


def workloads(device: torch.device) -> Iterator[Workload]:
    """Yield the suite's workloads."""
    past, future = synthetic_windows(QUERIES, device)
    threshold = hmp.suggest_threshold(past, share=90 / QUERIES)
    settings = {"threshold": threshold, "limbs": hmp.PROTOCOLS["h36m"].limbs}
    batch = synthetic_predictions(future[:BATCH])

    def loop(queries: int) -> dict[str, Sampled]:
        pred, pool = batch[:LOOPED_QUERIES], (past[:queries], future[:queries])
        return {"loop": Sampled(lambda: query_loop(pred, *pool, threshold), len(pred) / queries)}

    def evaluator() -> object:
        # One batch stands for all: the time does not depend on the values, and all would be 5 GB.
        metric = hmp.Evaluator(past, future, **settings)
        for index in torch.arange(QUERIES).split(BATCH):
            metric.update(batch[: len(index)], index)
        return metric.compute()

    yield Workload("Evaluator, all classic metrics, 5,168 queries", evaluator, loop(QUERIES), 20)

    small = synthetic_predictions(future[:32], samples=10), past[:32], future[:32]
    yield Workload(
        "evaluate, 32 queries of 10 samples",
        lambda: hmp.evaluate(*small, threshold=5 * threshold, limbs=[], device=device),
        {"loop": lambda: query_loop(*small, 5 * threshold)},
    )

    last = past[:, -1].flatten(1)
    yield Workload(
        "multimodal ground truths, 5,168 queries",
        lambda: hmp.find_multimodal(past, threshold),
        {"torch.cdist": lambda: (torch.cdist(last.double(), last.double()) < threshold).nonzero()},
    )

    truth = future[:BATCH]
    yield Workload(
        "ade, 64 queries",
        lambda: hmp.ade(batch, truth),
        {"broadcast": lambda: (batch - truth[:, None]).flatten(3).norm(dim=3).mean(2).amin(1)},
    )
    yield Workload(
        "apd, 64 queries",
        lambda: hmp.apd(batch),
        {
            "torch.pdist": lambda: [torch.pdist(samples.flatten(1)).mean() for samples in batch],
            "torch.cdist": lambda: torch.cdist(batch.flatten(2), batch.flatten(2)).mean((1, 2)),
        },
    )

    with tempfile.TemporaryDirectory() as folder:
        path, part = Path(folder) / "model.npz", (past[:256], future[:256])

        def saved() -> Path:
            if not path.exists():
                arrays = {
                    "pred": synthetic_predictions(part[1]),
                    "past": part[0],
                    "future": part[1],
                }
                np.savez(path, **{name: array.cpu().numpy() for name, array in arrays.items()})
            return path

        yield Workload(
            "score_files, 256 queries in an .npz of 250 MB",
            lambda: hmp.score_files([saved()], device=device, **settings),
            target=None,
        )
