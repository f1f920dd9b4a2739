"""Training motions in batches, for the autoencoder."""

from typing import Any

import torch
from torch import Tensor
from torch.utils.data import DataLoader, DistributedSampler


def motion_loader(motions: Any, batch_size: int, seed: int, rank: int, ranks: int) -> DataLoader:
    """Return one rank's batches, in an order that follows from the seed and the epoch alone."""
    sampler: DistributedSampler = DistributedSampler(motions, ranks, rank, seed=seed)
    return DataLoader(motions, batch_size, sampler=sampler, generator=torch.Generator())


def root_mean_square(motions: Tensor) -> float:
    """Return the size of a typical coordinate."""
    return float(motions[:, 0].double().square().mean().sqrt())
